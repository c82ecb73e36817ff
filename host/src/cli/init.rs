//! `berth init`: sets a cloud up for a first fleet, and writes its configuration.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::global::{Format, Global, usual_config};
use super::{print, wording};
use crate::backends::providers::ec2::setup::{Setup, USER_DATA};
use crate::util::random;

const DISK: &str = "100GiB";

#[derive(clap::Subcommand)]
pub enum Init {
    /// Find a network and an image on Amazon EC2, create a security group and a key, and write a configuration
    Ec2(Ec2),
}

#[derive(clap::Args)]
pub struct Ec2 {
    /// The region [default: AWS_REGION, or the profile's]
    #[arg(long)]
    region: Option<String>,
    /// A profile in ~/.aws
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// A VPC that is routed to this machine [default: the one that it is in]
    #[arg(long, value_name = "ID")]
    vpc: Option<String>,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

pub async fn init(Init::Ec2(Ec2 { region, profile, vpc, yes }): Init, global: &Global) -> Result<()> {
    let path =
        global.config.clone().or_else(usual_config).context("there is no home folder; name a file with --config")?;
    ensure!(!path.exists(), "{} is there already; remove it, or name another file with --config", path.display());
    let access = serde_json::from_value(json!({"region": region, "aws_profile": profile}))?;
    let setup = Setup::find(&access, format!("berth-{}", random::hex::<6>()?), vpc).await?;
    let plan = describe(&setup, &path);
    if yes {
        print::note(&plan)
    } else {
        print::confirm(&plan)?
    }

    // First, so that nothing is created whose key could not be kept.
    let folder = path.parent().unwrap_or(Path::new(""));
    let beside = |ending: &str| folder.join(format!("{}{ending}", setup.owner));
    let written = fs::create_dir_all(folder).and_then(|()| fs::write(beside(".sh"), USER_DATA));
    written.with_context(|| format!("cannot write to {}", folder.display()))?;
    let (group, key) = setup.create().await.inspect_err(|_| drop(fs::remove_file(beside(".sh"))))?;
    File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(beside(".pem"))?
        .write_all(format!("{}\n", key.trim_end()).as_bytes())?;
    fs::write(&path, configuration(&setup, &group, profile.as_deref()))?;
    match global.output {
        Format::Json => print::json(&json!({"config": path.to_string_lossy(), "owner": setup.owner})),
        Format::Text => print::line(&format!(
            "Wrote {}. `{}` starts a cluster, and `{}` removes all of this.",
            path.display(),
            global.command("up etl --spark"),
            global.command("destroy --purge")
        )),
    }
}

/// Once the group and the key pair are gone. The configuration may have been added to, so it is kept under another name.
pub fn set_aside(config: &Path, owner: &str) -> Result<()> {
    for ending in ["pem", "sh"] {
        let _ = fs::remove_file(config.with_file_name(format!("{owner}.{ending}")));
    }
    let aside = config.with_added_extension("old");
    fs::rename(config, &aside).with_context(|| format!("cannot rename {}", config.display()))?;
    print::note(&format!("Its configuration is now {}.", aside.display()));
    Ok(())
}

fn describe(
    Setup { owner, region, address, vpc, subnets, image, types, max_instances, .. }: &Setup,
    path: &Path,
) -> String {
    let types = types.iter().map(|(name, price)| match price {
        Ok(price) => format!("{name} at ${} an hour", wording::price(*price)),
        Err(error) => format!("{name} at a price that is not known ({error:#})"),
    });
    format!(
        "In {region}, this creates, free of charge:\n  \
         the security group {owner} in {vpc}, open to its own members and to {address}\n  \
         the key pair {owner}\n\
         It writes {}, with which Berth launches as clusters need them, and AWS bills:\n  \
         up to {} of type {}\n  \
         each with {DISK} of disk and Amazon Linux 2023 ({image}), in {}",
        path.display(),
        print::counted(*max_instances as u32, "instance"),
        types.collect::<Vec<_>>().join(", or "),
        subnets.join(", "),
    )
}

fn configuration(setup: &Setup, group: &str, profile: Option<&str>) -> String {
    let Setup { owner, region, subnets, image, types, memory_gib, max_instances, .. } = setup;
    let profile = profile.map(|name| format!("aws_profile = {}\n", json!(name))).unwrap_or_default();
    let types = types.iter().map(|(name, _)| {
        format!("\n[[instance_types]]\nname = \"{name}\"\nresources = {{ memory = \"{memory_gib}GiB\" }}\n")
    });
    format!(
        r#"owner = "{owner}"
data_dir = "{owner}"

[fleet]
max_instances = {max_instances}
release_idle_after = "10m"

[runtime]
kind = "docker"
endpoint = "ssh://ec2-user@{{address}}"
ssh = {{ identity_file = "{owner}.pem", host_keys = "first-use" }}

[provider]
kind = "ec2"
region = "{region}"
{profile}image = {}
subnets = {}
security_groups = {}
key_name = "{owner}"
# Shuffle files go here, unless the type has NVMe disks of its own.
disk = "{DISK}"
disk_throughput = 250
user_data_file = "{owner}.sh"
{}"#,
        json!(image),
        json!(subnets),
        json!([group]),
        String::from_iter(types)
    )
}
