//! Not available in this build.
#![allow(unused_imports)]
use crate::contract::*;
use crate::providers::Provider;
use crate::runtimes::Runtime;
use crate::service::Reporter;
use anyhow::{Result, bail};
use async_trait::async_trait;
use std::path::Path;
use std::sync::Arc;

#[derive(Clone, Debug, serde::Deserialize)]
pub struct Config {}

pub enum Docker {}
impl Docker {
    pub fn new(
        _config: &Config,
        _folder: &Path,
        _data_dir: &Path,
        _owner: &str,
        _provider: Arc<dyn Provider>,
        _reporter: Reporter,
    ) -> Result<Self> {
        bail!("not available in this build")
    }
}
#[async_trait]
impl Runtime for Docker {
    async fn place(&self, _: &InstanceRef, _: ContainerRequest) -> CallResult<()> {
        match *self {}
    }
    async fn unplace(&self, _: &InstanceRef, _: &str) -> CallResult<()> {
        match *self {}
    }
    async fn list_containers(&self, _: &InstanceRef, _: &str) -> CallResult<Vec<ListedContainer>> {
        match *self {}
    }
}
