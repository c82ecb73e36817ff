//! The `[provider]` table, and how an instance type's own `parameters` override it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::shape::{Parameters, Shape, TAG_PREFIX};
use crate::model::fleet::InstanceType;
use crate::model::units::{Size, Span};
use crate::util::files::locate;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub region: Option<String>,
    /// A profile in `~/.aws`, for credentials and the region.
    pub aws_profile: Option<String>,
    /// Stands in for EC2, STS and SQS.
    pub endpoint: Option<String>,
    /// How long a new instance may stay invisible.
    #[serde(default = "lag_that_aws_advises")]
    pub consistency_lag: Span,
    /// The URL of the SQS queue that EventBridge sends spot interruption warnings to.
    pub interruption_queue: Option<String>,

    pub image: Option<String>,
    #[serde(default)]
    pub subnets: Vec<String>,
    #[serde(default)]
    pub security_groups: Vec<String>,
    pub public_ip: Option<bool>,
    pub instance_profile: Option<String>,
    pub key_name: Option<String>,
    pub disk: Option<Size>,
    pub disk_type: Option<String>,
    pub disk_throughput: Option<u32>,
    pub launch_template: Option<String>,
    pub encrypt_disk: Option<bool>,
    pub user_data: Option<String>,
    pub user_data_file: Option<PathBuf>,
    pub spot_max_price: Option<f64>,
    #[serde(default)]
    pub tags: BTreeMap<String, String>,
}

fn lag_that_aws_advises() -> Span {
    Span::seconds(5 * 60)
}

/// The settings that shape a launch, in the form of a type's `parameters`.
pub struct Defaults {
    parameters: Parameters,
    folder: PathBuf,
}

impl Config {
    /// All that can be said against these types without asking EC2.
    pub(crate) fn check_types(&self, types: &[InstanceType], folder: &Path) -> Result<()> {
        let defaults = self.defaults(folder)?;
        types.iter().try_for_each(|given| {
            let shape = defaults.overridden_by(given).and_then(Shape::parse);
            shape.map(drop).with_context(|| format!("cannot use the instance type {:?}", given.name))
        })
    }

    pub(super) fn defaults(&self, folder: &Path) -> Result<Defaults> {
        let settings = [
            ("image", self.image.clone()),
            ("subnets", Some(self.subnets.join(","))),
            ("security_groups", Some(self.security_groups.join(","))),
            ("public_ip", self.public_ip.map(|wanted| wanted.to_string())),
            ("instance_profile", self.instance_profile.clone()),
            ("key_name", self.key_name.clone()),
            ("disk", self.disk.map(|size| size.to_string())),
            ("disk_type", self.disk_type.clone()),
            ("disk_throughput", self.disk_throughput.map(|mib| mib.to_string())),
            ("launch_template", self.launch_template.clone()),
            ("encrypt_disk", self.encrypt_disk.map(|wanted| wanted.to_string())),
            ("user_data", self.user_data.clone()),
            ("user_data_file", self.user_data_file.as_ref().map(|path| path.to_string_lossy().into_owned())),
            ("spot_max_price", self.spot_max_price.map(|price| price.to_string())),
        ];
        let given = settings.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        let tags = self.tags.iter().map(|(name, value)| (format!("{TAG_PREFIX}{name}"), value.clone()));
        Ok(Defaults { parameters: read_user_data(given.chain(tags).collect(), folder)?, folder: folder.to_owned() })
    }
}

impl Defaults {
    pub fn overridden_by(&self, instance_type: &InstanceType) -> Result<Parameters> {
        for key in ["zone", "market"] {
            let is_misplaced = instance_type.parameters.contains_key(key);
            ensure!(!is_misplaced, "`{key}` is not a parameter: set it on the type itself, beside `name`");
        }
        let mut parameters = self.parameters.clone();
        parameters.extend(instance_type.market.clone().map(|market| ("market".to_owned(), market)));
        parameters.insert("instance_type".to_owned(), instance_type.name.clone());
        parameters.extend(read_user_data(instance_type.parameters.clone(), &self.folder)?);
        Ok(parameters)
    }
}

/// The file's text is what gets committed, since the file may change before a launch is repeated.
fn read_user_data(mut parameters: Parameters, folder: &Path) -> Result<Parameters> {
    if let Some(path) = parameters.remove("user_data_file").map(|path| locate(folder, path)) {
        ensure!(!parameters.contains_key("user_data"), "give either user_data or user_data_file, not both");
        // With a byte order mark or a carriage return in its first line, a script would silently not run.
        parameters.insert("user_data".to_owned(), crate::util::text::read(&path).context("user_data_file")?);
    }
    Ok(parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_that_windows_saved_reaches_the_instance_as_a_script() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("boot.sh"), "\u{feff}#!/bin/sh\r\necho ${HOME} é\r\n").unwrap();
        let parameters = read_user_data([("user_data_file".into(), "boot.sh".into())].into(), folder.path()).unwrap();
        assert_eq!(parameters["user_data"], "#!/bin/sh\necho ${HOME} é\n");
    }
}
