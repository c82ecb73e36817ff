//! Containers as process groups on this machine. It is a convenience, not a security boundary: they run as
//! the server's user.

mod cgroups;
mod container;
mod exec;
mod folder;
mod log;
mod platform;
mod scratch;
mod search;
mod supervisor;
mod tree;
mod work_folder;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result};
use async_trait::async_trait;
use cgroups::Cgroups;
use container::Container;
pub use container::SUPERVISE_COMMAND;
pub use exec::{EXEC_COMMAND, attend};
use folder::{Condition, Folder, Launch};
use platform::send_signal;
use scratch::Volume;
pub use supervisor::supervise;

use super::bounds::Bounds;
use super::meter::Meter;
use super::signals;
use crate::backends::capabilities::{Capabilities, Checks, ContainerFiles, Exec, InstanceHooks};
use crate::backends::files::{FileSearch, PlaceOptions};
use crate::backends::inbox::Reporter;
use crate::backends::logs::{LogChunk, LogStart};
use crate::backends::runtime::{Runtime, Usage};
use crate::model::contract::{
    CallError, CallResult, ContainerRequest, InstanceRef, ListedContainer, Template, from_properties,
};
use crate::model::exec::{CONTAINER_ENDED, ExecSpec, Stream};
use crate::model::output::{FILES_VARIABLE, Output};
use crate::util::files::private_folder;
use crate::util::sync::lock;

/// All that containers get of the server's environment, which may hold its token and cloud credentials.
const INHERITED: [&str; 9] = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR", "JAVA_HOME"];
const SCRATCH: &str = "scratch";

/// A late place can only come from this process, so only recent unplaces need remembering.
const UNPLACES_REMEMBERED: usize = 10_000;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Whether to use cgroups where that is permitted.
    pub limits: bool,
    pub log_bytes: u64,
    /// Between SIGTERM and SIGKILL.
    pub stop_grace: Duration,
}

#[derive(Default)]
struct Registry {
    containers: HashMap<String, Arc<Container>>,
    unplaced: VecDeque<String>,
}

pub struct ProcessRuntime {
    root: PathBuf,
    settings: Settings,
    cgroups: Cgroups,
    meter: Meter,
    reporter: Reporter,
    registry: Mutex<Registry>,
}

impl ProcessRuntime {
    /// Adopts the containers under `root`. Must be called within a Tokio runtime, in a program that answers to
    /// [`SUPERVISE_COMMAND`].
    pub fn open(root: &Path, settings: Settings, reporter: Reporter) -> Result<Self> {
        let adopt_all = || -> io::Result<Registry> {
            // Launches hold secrets, and so can logs and files.
            private_folder(root)?;
            let scratch = root.with_file_name(SCRATCH);
            scratch.exists().then(|| private_folder(&scratch)).transpose()?;
            let mut registry = Registry::default();
            for entry in fs::read_dir(root)? {
                let entry = entry?;
                let (id, folder) = (entry.file_name().to_string_lossy().into_owned(), Folder(entry.path()));
                // Without a launch no supervisor was started, and a repeated place or unplace deals with the rest.
                if let Ok(launch) = folder.launch() {
                    let container = Container::new(id.clone(), launch.instance, folder);
                    container.watch(reporter.clone());
                    registry.containers.insert(id, container);
                }
            }
            Ok(registry)
        };
        let registry = Mutex::new(adopt_all().with_context(|| format!("cannot read {}", root.display()))?);
        let cgroups = if settings.limits { Cgroups::discover() } else { Cgroups::default() };
        Ok(Self { root: root.to_owned(), settings, cgroups, meter: Meter::default(), reporter, registry })
    }

    fn folder(&self, container_id: &str) -> CallResult<Folder> {
        let is_plain =
            !container_id.is_empty() && !container_id.starts_with('.') && !container_id.contains(['/', '\0']);
        let folder = is_plain.then(|| Folder(self.root.join(container_id)));
        folder.ok_or_else(|| CallError::fatal(format!("{container_id:?} cannot be the name of a folder")))
    }

    /// Beside the containers' folders, and named after one of them.
    fn volume(&self, id: &str) -> CallResult<Volume> {
        self.folder(id).map(|_| Volume(self.root.with_file_name(SCRATCH).join(id)))
    }

    fn entry(&self, registry: &mut Registry, instance_id: &str, container_id: &str) -> CallResult<Arc<Container>> {
        let folder = self.folder(container_id)?;
        let entry = registry.containers.entry(container_id.to_owned());
        Ok(entry.or_insert_with(|| Container::new(container_id.to_owned(), instance_id.to_owned(), folder)).clone())
    }

    fn containers_on(&self, instance_id: &str) -> Vec<Arc<Container>> {
        lock(&self.registry)
            .containers
            .values()
            .filter(|container| container.instance == instance_id)
            .cloned()
            .collect()
    }

    async fn remove(&self, instance_id: &str, container_id: &str) -> CallResult<()> {
        let container = {
            let mut registry = lock(&self.registry);
            if registry.unplaced.len() == UNPLACES_REMEMBERED {
                registry.unplaced.pop_front();
            }
            registry.unplaced.push_back(container_id.to_owned());
            self.entry(&mut registry, instance_id, container_id)?
        };
        container.remove().await.map_err(CallError::unknown)?;
        lock(&self.registry).containers.remove(container_id);
        Ok(())
    }
}

#[async_trait]
impl Runtime for ProcessRuntime {
    async fn place(&self, instance: &InstanceRef, request: ContainerRequest) -> CallResult<()> {
        self.place_with(instance, request, PlaceOptions::default()).await
    }

    async fn unplace(&self, instance: &InstanceRef, container_id: &str) -> CallResult<()> {
        self.remove(&instance.id, container_id).await
    }

    async fn list_containers(&self, instance: &InstanceRef, _owner: &str) -> CallResult<Vec<ListedContainer>> {
        let listed =
            self.containers_on(&instance.id).into_iter().filter_map(|container| container.listed().transpose());
        listed.collect::<io::Result<_>>().map_err(CallError::unknown)
    }

    async fn logs(&self, _instance: &InstanceRef, container_id: &str, start: LogStart) -> CallResult<LogChunk> {
        log::read(&self.folder(container_id)?.logs(), start).map_err(CallError::unknown)
    }

    async fn signal(&self, _instance: &InstanceRef, container_id: &str, signal: &str) -> CallResult<()> {
        let signal = signals::by_name(signal)?;
        match self.folder(container_id)?.condition().map_err(CallError::unknown)? {
            Condition::Starting => return Err(CallError::unknown("it is still starting")),
            // Once the supervisor has reaped it, the pid may be anybody's.
            Condition::Running { supervisor, main } if platform::may_be_child(main, supervisor) => {
                send_signal(main, signal);
            }
            _ => {}
        }
        Ok(())
    }

    fn can_report_usage(&self) -> bool {
        cfg!(target_os = "linux")
    }

    async fn usage(&self, _instance: &InstanceRef, container_id: &str) -> CallResult<Usage> {
        let folder = self.folder(container_id)?;
        let read = || async {
            let Condition::Running { supervisor, .. } = folder.condition().map_err(CallError::unknown)? else {
                return Err(CallError::unknown(format!("container {container_id} is not running")));
            };
            let reading = tokio::task::spawn_blocking(move || platform::read_descendants(supervisor));
            let reading = reading.await.map_err(CallError::unknown)?;
            reading.ok_or_else(|| CallError::fatal("the process runtime measures containers only on Linux"))
        };
        self.meter.usage(container_id, read).await
    }

    fn capabilities(&self) -> Capabilities<'_> {
        Capabilities { files: Some(self), exec: Some(self), instances: self, checks: self, ..Capabilities::NONE }
    }
}

#[async_trait]
impl ContainerFiles for ProcessRuntime {
    async fn place_with(
        &self,
        instance: &InstanceRef,
        mut request: ContainerRequest,
        with: PlaceOptions,
    ) -> CallResult<()> {
        let container = {
            let mut registry = lock(&self.registry);
            if registry.unplaced.contains(&request.id) {
                return Err(container::unplaced(&request.id));
            }
            self.entry(&mut registry, &instance.id, &request.id)?
        };
        let scratch = request.scratch.as_ref().map(|volume| self.volume(&volume.id)).transpose()?;
        if let Some(volume) = &scratch {
            super::scratch::announce(&mut request, &volume.files().to_string_lossy());
        }
        if matches!(with.output, Some(Output::InFolder(_))) {
            let files = self.folder(&request.id)?.work();
            super::containers::set_variable(&mut request, FILES_VARIABLE, &files.to_string_lossy());
        }
        let (bounds, scratch_size) = (Bounds::new(&request.resources, &request.limits), super::scratch::size(&request));
        let inherited = INHERITED.iter().filter_map(|name| Some(((*name).to_owned(), std::env::var(name).ok()?)));
        let launch = Launch {
            label: crate::backends::label::of(&request),
            instance: instance.id.clone(),
            command: request.command,
            env: inherited.chain(from_properties(request.env)).collect::<BTreeMap<_, _>>(),
            cgroups: self.cgroups.paths(&request.id, &bounds),
            oom_score_adjustment: bounds.oom_score_adjustment(),
            // The older half is dropped at once.
            log_bytes: self.settings.log_bytes.max(2 * with.log_bytes),
            stop_grace: self.settings.stop_grace,
            scratch,
            scratch_size,
            output: with.output,
        };
        container.receive(with.files).await?;
        let limit = || self.cgroups.create(&request.id, &bounds);
        container.start(&launch, limit).await?;
        container.watch(self.reporter.clone());
        Ok(())
    }

    async fn halt(&self, _instance: &InstanceRef, container_id: &str) -> CallResult<()> {
        container::halt(&self.folder(container_id)?).await.map_err(CallError::unknown)
    }

    async fn search(&self, _instance: &InstanceRef, container_id: &str, search: &mut FileSearch) -> CallResult<()> {
        let (work, mut copy) = (self.folder(container_id)?.work(), search.clone());
        let searched = tokio::task::spawn_blocking(move || {
            search::search(&work, &mut copy);
            copy
        });
        *search = searched.await.map_err(CallError::unknown)?;
        Ok(())
    }
}

#[async_trait]
impl Exec for ProcessRuntime {
    async fn exec(&self, _instance: &InstanceRef, container_id: &str, spec: &ExecSpec) -> CallResult<Box<dyn Stream>> {
        let folder = self.folder(container_id)?;
        if !matches!(folder.condition().map_err(CallError::unknown)?, Condition::Running { .. }) {
            return Err(CallError::unknown(CONTAINER_ENDED));
        }
        Ok(Box::new(exec::spawn(&folder, spec).map_err(CallError::unknown)?))
    }
}

#[async_trait]
impl InstanceHooks for ProcessRuntime {
    async fn instance_terminated(&self, instance_id: &str) -> CallResult<()> {
        for container in self.containers_on(instance_id) {
            self.remove(instance_id, &container.id).await?;
        }
        Ok(())
    }
}

impl Checks for ProcessRuntime {
    fn check(&self, template: &Template) -> Result<(), String> {
        match template.options.first() {
            _ if template.command.is_empty() => Err("the process runtime needs a command".to_owned()),
            _ if template.scratch.as_ref().is_some_and(|scratch| scratch.path.is_some()) => {
                Err("scratch.path: the process runtime has no mounts; leave it out, and use ${BERTH_SCRATCH}"
                    .to_owned())
            }
            Some(option) => Err(format!("options.{}: the process runtime has no options", option.name)),
            None => Ok(()),
        }
    }

    fn uses_local_programs(&self) -> bool {
        true
    }

    fn warnings(&self) -> Vec<String> {
        let missing = self.cgroups.missing().join(" and ");
        let cause =
            if self.settings.limits { "this user cannot create cgroups here" } else { "runtime.enforce_limits is off" };
        Vec::from_iter((!missing.is_empty()).then(|| format!("{missing} limits are not enforced: {cause}")))
    }
}
