//! Instances that exist only in a file.
//!
//! As `sim` it imitates a cloud, with its containers too. As `local` it is instant and unlimited, and only
//! keeps the books on slices of this machine, where the `process` runtime runs the containers.

mod books;
mod cloud;

use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;
use async_trait::async_trait;
use books::Books;
pub use cloud::{Behaviour, Cloud, Instance};

use super::Provider;
use crate::contract::{
    CallResult, ContainerRequest, InstanceRef, LaunchRequest, ListedContainer, ListedInstance, Millis, Probe,
};
use crate::lock;
use crate::runtimes::Runtime;
use crate::service::Clock;

pub struct Sim {
    books: Mutex<Books>,
    clock: Clock,
    /// The address of every instance.
    address: String,
    /// Whether containers must be on this cloud's own instances.
    is_provider: bool,
}

impl Sim {
    /// A provider, which can also be its own runtime. Its state is kept in `file`.
    pub fn provider(file: &Path, cloud: Cloud, address: &str, clock: Clock) -> Result<Self> {
        let books = Mutex::new(Books::open(file, cloud, clock.now())?);
        Ok(Self { books, clock, address: address.to_owned(), is_provider: true })
    }

    /// A provider and runtime that never keeps anyone waiting. It creates the folder of `file` if need be.
    pub fn instant(file: &Path) -> Result<Self> {
        file.parent().map(std::fs::create_dir_all).transpose()?;
        Self::provider(file, Cloud::new("sim", Behaviour::default()), "127.0.0.1", Clock::start(0))
    }

    /// A runtime that pretends to run containers on another provider's instances.
    pub fn runtime(file: &Path, clock: Clock) -> Result<Self> {
        Ok(Self { is_provider: false, ..Self::provider(file, Cloud::default(), "", clock)? })
    }

    fn call<T>(&self, call: impl FnOnce(&mut Cloud, Millis) -> CallResult<T>) -> CallResult<T> {
        let now = self.clock.now();
        lock(&self.books).call(now, |cloud| call(cloud, now))
    }

    fn call_on<T>(
        &self,
        instance: &InstanceRef,
        call: impl FnOnce(&mut Cloud, Millis) -> CallResult<T>,
    ) -> CallResult<T> {
        self.call(|cloud, now| {
            if self.is_provider {
                cloud.find(&instance.id)?;
            }
            call(cloud, now)
        })
    }
}

#[async_trait]
impl Provider for Sim {
    async fn launch(&self, request: LaunchRequest) -> CallResult<Vec<String>> {
        self.call(|cloud, now| cloud.launch(now, &request))
    }

    async fn await_instance(&self, id: &str) -> CallResult<String> {
        loop {
            let wait = self.clock.until(self.call(|cloud, _| Ok(cloud.find(id)?.ready_at))?);
            if wait.is_zero() {
                return Ok(self.address.clone());
            }
            tokio::time::sleep(wait).await;
        }
    }

    async fn terminate(&self, id: &str) -> CallResult<()> {
        self.call(|cloud, now| cloud.terminate(now, id))
    }

    async fn list_instances(&self, owner: &str) -> CallResult<Vec<ListedInstance>> {
        self.call(|cloud, now| cloud.list_instances(now, owner))
    }
}

#[async_trait]
impl Runtime for Sim {
    async fn place(&self, instance: &InstanceRef, container: ContainerRequest) -> CallResult<()> {
        self.call_on(instance, |cloud, _| cloud.place(&instance.id, &container.id))
    }

    async fn unplace(&self, instance: &InstanceRef, container_id: &str) -> CallResult<()> {
        self.call_on(instance, |cloud, now| {
            cloud.unplace(now, &instance.id, container_id);
            Ok(())
        })
    }

    async fn list_containers(&self, instance: &InstanceRef, _owner: &str) -> CallResult<Vec<ListedContainer>> {
        self.call_on(instance, |cloud, _| Ok(cloud.list_containers(&instance.id)))
    }

    /// Nothing really listens, so there is nothing to probe.
    async fn await_ready(&self, _probe: &Probe) -> CallResult<()> {
        Ok(())
    }

    async fn instance_terminated(&self, instance_id: &str) -> CallResult<()> {
        self.call(|cloud, now| {
            for container in cloud.list_containers(instance_id) {
                cloud.unplace(now, instance_id, &container.id);
            }
            Ok(())
        })
    }

    fn warnings(&self) -> Vec<String> {
        vec!["containers are simulated: nothing really runs".to_owned()]
    }
}
