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

pub enum Ec2 {}
impl Ec2 {
    pub async fn connect(_config: &Config, _folder: &Path, _data_dir: &Path) -> Result<Self> {
        bail!("not available in this build")
    }
}
#[async_trait]
impl Provider for Ec2 {
    async fn launch(&self, _: LaunchRequest) -> CallResult<Vec<String>> {
        match *self {}
    }
    async fn await_instance(&self, _: &str) -> CallResult<String> {
        match *self {}
    }
    async fn terminate(&self, _: &str) -> CallResult<()> {
        match *self {}
    }
    async fn list_instances(&self, _: &str) -> CallResult<Vec<ListedInstance>> {
        match *self {}
    }
}
