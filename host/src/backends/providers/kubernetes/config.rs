//! The `[provider]` table, and what a group asks of this runtime.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde::Deserialize;

use crate::backends::runtimes::image::Image;
use crate::model::contract::Property;
use crate::model::units::Span;
use crate::util::files::locate;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub(super) namespace: Option<String>,
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
    image: Option<Image>,
    spark_image: Option<Image>,
    user: u32,
    pub(super) service_account: Option<String>,
    pub(super) image_pull_secrets: Vec<String>,
    pub(super) node_selector: BTreeMap<String, String>,
    pub(super) scheduling_timeout: Span,
    pub(super) stop_grace: Span,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            namespace: None,
            kubeconfig: None,
            context: None,
            image: None,
            spark_image: None,
            // That of Spark's official image.
            user: 185,
            service_account: None,
            image_pull_secrets: Vec::new(),
            node_selector: BTreeMap::new(),
            scheduling_timeout: Span::seconds(10),
            stop_grace: Span::seconds(10),
        }
    }
}

impl Config {
    pub fn spark_image(&self) -> Option<&str> {
        self.spark_image.as_ref().map(Image::as_str)
    }

    /// Reads files, and contacts nothing.
    pub(super) async fn access(&self, folder: &Path) -> Result<kube::Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let found = async {
            anyhow::Ok(match (&self.kubeconfig, &self.context) {
                (Some(path), _) => {
                    kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(locate(folder, path))?, &options).await?
                }
                (None, Some(_)) => kube::Config::from_kubeconfig(&options).await?,
                (None, None) => kube::Config::infer().await?,
            })
        };
        // The manager owns every retry.
        let found = found.await.map(|mut access| {
            access.default_retry = false;
            access
        });
        found.context("cannot find a Kubernetes cluster; set KUBECONFIG or `kubeconfig`, or run the server in a pod")
    }
}

pub struct Options {
    pub image: Image,
    pub user: u32,
    pub workdir: Option<String>,
    pub java_options: Option<String>,
}

impl Options {
    pub fn parse(options: &[Property], config: &Config) -> Result<Self, String> {
        let (mut image, mut user, mut workdir, mut java_options) = (config.image.clone(), config.user, None, None);
        for Property { name, value } in options {
            let refusal = |cause: &str| format!("options.{name}: {cause}");
            match name.as_str() {
                "image" => image = Some(Image::try_from(value.clone()).map_err(|cause| refusal(&cause))?),
                "user" => {
                    user = value.parse().ok().filter(|id| *id > 0).ok_or_else(|| refusal("give a number above 0"))?
                }
                "java_options" => java_options = Some(value.clone()).filter(|value| !value.is_empty()),
                "workdir" if value.starts_with('/') => workdir = Some(value.clone()),
                "workdir" => return Err(refusal("it must be an absolute path")),
                _ => return Err(refusal("Kubernetes has only image, user, workdir and java_options")),
            }
        }
        let image = image.ok_or("Kubernetes needs an image: pass --image, or set the provider's `image`")?;
        Ok(Self { image, user, workdir, java_options })
    }
}
