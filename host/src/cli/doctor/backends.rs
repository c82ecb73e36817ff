//! Whether the provider and the runtime can be reached. Every call only reads.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::{StreamExt, stream};

use super::finding::Finding;
use crate::admin::dry_run::DryRun;
use crate::config::Settings;
use crate::config::backends::provider_kind;
use crate::config::data_dir::DataDir;
use crate::config::file::{ProviderConfig, RuntimeConfig};
use crate::model::calls::within;
use crate::model::contract::InstanceRef;
use crate::server::Assembly;
use crate::util::files::find_program;

const TIMEOUT: Duration = Duration::from_secs(30);
const PINGS_AT_ONCE: usize = 32;
const ENGINE_ADVICE: &str =
    "Check that Docker or Podman runs there, that this user may use it, and `endpoint` in the configuration.";

pub async fn examine(settings: Settings) -> Vec<Finding> {
    let has_exec_plugin = matches!(settings.provider, ProviderConfig::Exec(_))
        || matches!(settings.runtime, Some(RuntimeConfig::Exec(_)));
    if has_exec_plugin && DataDir(settings.data_dir.clone()).is_in_use() {
        // A second copy might write to the first one's files. The server's warnings cover it.
        return Vec::new();
    }
    let advice = match provider_kind(&settings) {
        "ec2" => "Check the AWS credentials, the region and the IAM policy.",
        _ => "Check the plugin and its settings. `berth provider check` tests it in full.",
    };
    let mut dry_run = match DryRun::open(settings).await {
        Ok(dry_run) => dry_run,
        Err(error) => return vec![Finding::problem("provider", format!("{error:#}"), advice)],
    };
    let assembly = &mut dry_run.assembly;
    let mut findings = Vec::new();
    if matches!(assembly.settings.provider, ProviderConfig::Ec2(_) | ProviderConfig::Exec(_) | ProviderConfig::Wasm(_))
    {
        findings.push(match ask_provider(assembly).await {
            Ok(detail) => Finding::ok("provider", detail),
            Err(error) => Finding::problem("provider", format!("{error:#}"), advice),
        });
    }
    findings.extend(engines(assembly).await);
    findings
}

async fn ask_provider(assembly: &mut Assembly) -> Result<String> {
    let provider = assembly.backends.provider.clone();
    let listed = async { provider.list_instances(&assembly.owner).await.and(provider.identity().await) };
    let cloud =
        within(TIMEOUT, listed).await.map_err(|error| anyhow!("it cannot list instances: {}", error.message))?;
    assembly.complete_types().await?;
    Ok(format!("it lists instances{}", cloud.map(|cloud| format!(", in {cloud}")).unwrap_or_default()))
}

/// Those that exist before any launch.
async fn engines(assembly: &Assembly) -> Vec<Finding> {
    let Some(RuntimeConfig::Docker(docker)) = &assembly.settings.runtime else { return Vec::new() };
    let site = |id: &str, address: &str| InstanceRef { id: id.to_owned(), address: address.to_owned() };
    let sites = match (&assembly.machines, &assembly.settings.provider, docker.endpoint()) {
        (Some(machines), ..) if machines.list().is_empty() => {
            return vec![Finding::warning("provider", "it has no machines", "Add one with `berth instances add`.")];
        }
        (Some(machines), ..) => machines.list().iter().map(|machine| site(&machine.name, &machine.address)).collect(),
        (_, ProviderConfig::Local(local), _) => vec![site("this machine", &local.address)],
        (.., Some(endpoint)) if !endpoint.contains("{address}") => vec![site(endpoint, "")],
        (.., Some(endpoint)) if endpoint.starts_with("ssh:") && find_program("ssh", Path::new(".")).is_none() => {
            return vec![Finding::problem("runtime", "there is no ssh in PATH", "Install OpenSSH's client.")];
        }
        _ => {
            return vec![Finding::ok(
                "runtime",
                "not tried, as that takes an instance; `berth provider check` launches one",
            )];
        }
    };
    let ping = async |site: &InstanceRef| {
        let error = within(TIMEOUT, assembly.backends.runtime.instances().ping(site)).await.err()?;
        Some(Finding::problem("runtime", format!("{}: {}", site.id, error.message), ENGINE_ADVICE))
    };
    let problems: Vec<_> = stream::iter(&sites).map(ping).buffered(PINGS_AT_ONCE).collect().await;
    let problems: Vec<_> = problems.into_iter().flatten().collect();
    let answers = format!("{} of {} container engines answer", sites.len() - problems.len(), sites.len());
    (problems.len() < sites.len()).then(|| Finding::ok("runtime", answers)).into_iter().chain(problems).collect()
}
