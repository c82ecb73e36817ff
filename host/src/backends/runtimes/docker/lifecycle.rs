//! Places, lists and removes the containers of one instance.
//!
//! An engine finishes a request whose sender has gone. So each change runs in a task of its own, which keeps the
//! container's lock until the engine has answered, whether or not the call that began it is still there.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::containers::{Phase, label};
use super::directory::Site;
use super::engine::Engine;
use super::spec::ContainerSpec;
use super::task::detached;
use super::{causes, gpus};
use crate::backends::files::PlaceOptions;
use crate::backends::runtimes::locks::LockHandle;
use crate::model::calls::within;
use crate::model::contract::{CallError, CallResult, ContainerRequest, Exit, ListedContainer};
use crate::util::sync::lock;

/// After this long a change releases its lock. A creation that ends even later is never followed by a start.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(120);

/// How soon an unplace cuts the copying of files short.
const COPY_POLL: Duration = Duration::from_millis(100);

#[derive(PartialEq)]
enum Launch {
    Started,
    LacksImage,
}

impl Site {
    pub async fn place(&self, request: ContainerRequest, extras: PlaceOptions) -> CallResult<()> {
        let handle = Arc::new(self.engine.context.locks.handle(&request.id));
        let spec = Arc::new(ContainerSpec::new(&self.instance_id, request, extras, &self.engine.context.config)?);
        if self.launch_locked(&handle, &spec).await? == Launch::Started {
            return Ok(());
        }
        // Without the lock, so that an unplace need not wait for it.
        let image = &spec.options.image;
        self.engine.pull(image).await?;
        match self.launch_locked(&handle, &spec).await? {
            Launch::Started => Ok(()),
            Launch::LacksImage => Err(CallError::unknown(format!("the engine still lacks {image} after pulling it"))),
        }
    }

    async fn launch_locked(&self, handle: &Arc<LockHandle>, spec: &Arc<ContainerSpec>) -> CallResult<Launch> {
        let permit = self.engine.starts.clone().acquire_owned().await.map_err(CallError::unknown)?;
        let guard = handle.lock().await;
        let (site, handle, spec) = (self.clone(), handle.clone(), spec.clone());
        let has_files = !spec.extras.files.is_empty();
        let copy_time = if has_files { self.engine.context.config.pull_timeout.0 } else { Duration::ZERO };
        detached(CHANGE_TIMEOUT.saturating_add(copy_time), async move {
            let _held = (permit, guard);
            site.launch(&handle, &spec).await
        })
        .await
    }

    async fn launch(&self, handle: &LockHandle, spec: &ContainerSpec) -> CallResult<Launch> {
        let (client, ContainerRequest { id, owner, .. }) = (&self.engine.client, &spec.request);
        let is_unwanted = || handle.is_unplaced() || self.is_terminated();
        let unplaced = || CallError::fatal(format!("container {id} has been unplaced"));
        if is_unwanted() {
            return Err(unplaced());
        }
        let engine_id = match client.find(owner, id).await? {
            Some(container) if container.phase() == Phase::NeverStarted => container.id,
            // One that has exited must not run a second time.
            Some(_) => return Ok(Launch::Started),
            None => match self.create(spec).await? {
                Some(engine_id) => engine_id,
                None => return Ok(Launch::LacksImage),
            },
        };
        if let Some(scratch) = &spec.scratch {
            client.open_to_all(&engine_id, Path::new(&scratch.path)).await?;
        }
        if let Some(user) = &spec.options.user {
            client.add_user(&engine_id, user, &spec.options).await?;
        }
        if !spec.extras.files.is_empty() {
            let given_up = async {
                while !is_unwanted() {
                    tokio::time::sleep(COPY_POLL).await;
                }
            };
            tokio::select! {
                copied = client.copy_in(&engine_id, &spec.extras.files) => copied?,
                () = given_up => {}
            }
        }
        if is_unwanted() {
            client.remove(&engine_id).await?;
            return Err(unplaced());
        }
        client.start(&engine_id).await.map(|()| Launch::Started)
    }

    async fn create(&self, spec: &ContainerSpec) -> CallResult<Option<String>> {
        let client = &self.engine.client;
        let (mut gpus, mut _choosing) = (Vec::new(), None);
        if spec.options.gpus > 0 {
            _choosing = Some(self.engine.choosing_gpus.lock().await);
            let others = client.list(&[(label::OWNER, &spec.request.owner)]).await?;
            gpus = gpus::choose(&self.instance_id, spec.asked_gpus(), spec.options.gpus, &others);
        }
        let cores = if spec.limits_cpus() { client.milli_cpus().await? } else { None };
        let body = spec.body(&self.engine.context.config, &*client.info().await?, &gpus, cores)?;
        let Some(created) = client.create(spec.name(), body).await? else { return Ok(None) };
        self.engine.context.note_warnings(created.warnings);
        Ok(Some(created.id))
    }

    pub async fn unplace(&self, container_id: &str) -> CallResult<()> {
        let handle = self.engine.context.locks.handle(container_id);
        handle.mark_unplaced();
        let guard = handle.lock().await;
        let (engine, container_id) = (self.engine.clone(), container_id.to_owned());
        let grace = engine.context.config.stop_seconds();
        detached(CHANGE_TIMEOUT + Duration::from_secs(grace), async move {
            let _held = (handle, guard);
            let (client, owner) = (&engine.client, &engine.context.owner);
            // If it is gone already, an earlier try may have got no further than that.
            if let Some(container) = client.find(owner, &container_id).await? {
                if container.phase() == Phase::Running {
                    client.stop(&container.id, grace).await?;
                }
                client.remove(&container.id).await?;
                lock(&engine.context.overflows).remove(&container.id);
                if container.label(label::SCRATCH).is_empty() {
                    return Ok(());
                }
            }
            client.remove_unused_volumes(owner).await
        })
        .await
    }

    pub async fn list(&self, owner: &str) -> CallResult<Vec<ListedContainer>> {
        let found = self.engine.client.list(&[(label::OWNER, owner), (label::INSTANCE, &self.instance_id)]).await?;
        let Engine { context, client, .. } = &*self.engine;
        if found
            .iter()
            .any(|container| container.phase() == Phase::Running && !container.label(label::SCRATCH_SIZE).is_empty())
        {
            self.engine.clone().check_volumes();
        }
        let mut listed = Vec::new();
        for container in found {
            let id = container.label(label::CONTAINER).to_owned();
            let exit = match container.phase() {
                Phase::Running => None,
                // Its outcome is settled, and its files may be going.
                Phase::Exited(code) if context.locks.handle(&id).is_unplaced() => {
                    Some(Exit::new(code, String::new(), None))
                }
                Phase::Exited(code) => {
                    let cause =
                        causes::of_exit(context, client, &container.id, code, container.label(label::LEFTOVERS));
                    Some(Exit::new(code, String::new(), cause.await?))
                }
                Phase::NeverStarted => {
                    self.discard_if_abandoned(id);
                    continue;
                }
            };
            let extensions = crate::backends::label::listed(container.label(label::ADOPTION), None);
            listed.push(ListedContainer { id, exit, extensions });
        }
        Ok(listed)
    }

    /// A container that was never started neither runs nor has exited, so the manager never hears of it. If it is
    /// still wanted, the next place creates it again.
    fn discard_if_abandoned(&self, container_id: String) {
        let engine = self.engine.clone();
        if engine.context.locks.is_in_use(&container_id) {
            return;
        }
        let handle = engine.context.locks.handle(&container_id);
        // If this fails, the next listing tries again.
        tokio::spawn(within(CHANGE_TIMEOUT, async move {
            let _guard = handle.lock().await;
            match engine.client.find(&engine.context.owner, &container_id).await? {
                Some(container) if container.phase() == Phase::NeverStarted => {
                    engine.client.remove(&container.id).await
                }
                _ => Ok(()),
            }
        }));
    }

    /// The instances of this owner's containers that run on the engine.
    pub async fn occupants(&self) -> CallResult<Vec<String>> {
        let found = self.engine.client.list(&[(label::OWNER, &self.engine.context.owner)]).await?;
        let running = found.iter().filter(|container| container.phase() == Phase::Running);
        Ok(running.map(|container| container.label(label::INSTANCE).to_owned()).collect())
    }

    /// Unplaces this owner's containers on the engine whose instance's id passes the test.
    pub async fn clear(&self, is_gone: impl Fn(&str) -> bool) -> CallResult<()> {
        let mut found = self.engine.client.list(&[(label::OWNER, &self.engine.context.owner)]).await?;
        found.retain(|container| is_gone(container.label(label::INSTANCE)));
        join_all(found.iter().map(|container| self.unplace(container.label(label::CONTAINER))))
            .await
            .into_iter()
            .collect()
    }
}
