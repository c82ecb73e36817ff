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

pub enum WasmPlugin {}
#[derive(Clone, Copy)]
pub enum Role {
    Provider,
    Runtime,
    Both,
}
impl WasmPlugin {
    pub fn load(_config: &Config, _role: Role, _folder: &Path, _cache_dir: &Path) -> Result<Self> {
        bail!("not available in this build")
    }
}
#[async_trait]
impl Provider for WasmPlugin {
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

#[async_trait]
impl Runtime for WasmPlugin {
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
