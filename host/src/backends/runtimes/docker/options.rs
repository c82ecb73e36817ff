//! What a group asks of this runtime.

use super::config::Config;
use super::mounts::{self, Mount};
use crate::backends::runtimes::image::Image;
use crate::model::contract::{Amount, Property, amount_of};

const NAMES: &str = "image, mounts, user, workdir and java_options";

/// More than any machine has, so that a mistake cannot ask for an endless list of devices.
const MAX_GPUS: u64 = 1024;

#[derive(Debug)]
pub struct Options {
    pub image: Image,
    pub mounts: Vec<Mount>,
    pub user: Option<String>,
    pub workdir: Option<String>,
    pub java_options: Option<String>,
    pub gpus: usize,
}

impl Options {
    pub fn parse(options: &[Property], resources: &[Amount], config: &Config) -> Result<Self, String> {
        let (mut image, mut mounts) = (config.image.clone(), Vec::new());
        let (mut user, mut workdir, mut java_options) = (None, None, None);
        for Property { name, value } in options {
            let refusal = |cause: String| format!("options.{name}: {cause}");
            match name.as_str() {
                "image" => image = Some(Image::try_from(value.clone()).map_err(refusal)?),
                "mounts" => mounts = mounts::parse(value, &config.allowed_mounts).map_err(refusal)?,
                "user" => user = Some(value.clone()),
                "java_options" => java_options = Some(value.clone()).filter(|value| !value.is_empty()),
                "workdir" if value.starts_with('/') => workdir = Some(value.clone()),
                "workdir" => return Err(refusal(format!("{value:?} must be an absolute path"))),
                _ => return Err(refusal(format!("the docker runtime has only {NAMES}"))),
            }
        }
        let image =
            image.ok_or("the docker runtime needs an image: pass --image, or set runtime.image on the server")?;
        let milli_gpus = amount_of(resources, "gpus").unwrap_or(0);
        if milli_gpus > MAX_GPUS * 1000 {
            return Err(format!("gpus: the docker runtime hands out at most {MAX_GPUS} devices"));
        }
        Ok(Self { image, mounts, user, workdir, java_options, gpus: milli_gpus.div_ceil(1000) as usize })
    }
}
