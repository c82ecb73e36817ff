//! Whether the provider and the runtime can be reached. Every call only reads.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::{StreamExt, stream};

use super::finding::Finding;
use crate::admin::dry_run::DryRun;
use crate::config::Settings;
use crate::config::data_dir::DataDir;
use crate::config::file::{ProviderConfig, RuntimeConfig};
use crate::model::calls::within;
use crate::model::contract::InstanceRef;
use crate::server::Assembly;
use crate::util::files::find_program;

const TIMEOUT: Duration = Duration::from_secs(30);
const PINGS_AT_ONCE: usize = 32;
const QUOTA_ADVICE: &str = "Raise it in Service Quotas, or lower max_instances.";
const ENGINE_ADVICE: &str =
    "Check that Docker or Podman runs there, that this user may use it, and `endpoint` in the configuration.";

/// The settings have one pool.
pub async fn examine(settings: Settings) -> Vec<Finding> {
    let pool = settings.pools[0].clone();
    let has_exec_plugin =
        matches!(pool.provider, ProviderConfig::Exec(_)) || matches!(pool.runtime, Some(RuntimeConfig::Exec(_)));
    if has_exec_plugin && DataDir(settings.data_dir.clone()).is_in_use() {
        // A second copy might write to the first one's files. The server's warnings cover it.
        return Vec::new();
    }
    let advice = match pool.provider_kind() {
        "ec2" => "Check the AWS credentials, the region and the IAM policy.",
        "kubernetes" => "Check KUBECONFIG or the service account, the namespace, and the role.",
        _ => "Check the plugin and its settings. `berth provider check` tests it in full.",
    };
    let owner = settings.owner.clone().or(DataDir(settings.data_dir.clone()).owner().ok().flatten());
    let mut dry_run = match DryRun::open(settings).await {
        Ok(dry_run) => dry_run,
        Err(error) => return vec![Finding::problem("provider", format!("{error:#}"), advice)],
    };
    let assembly = &mut dry_run.assembly;
    let mut findings = Vec::new();
    if matches!(pool.provider_kind(), "ec2" | "exec" | "kubernetes" | "wasm") {
        match ask_provider(assembly, owner).await {
            Ok((detail, foreseen)) => {
                findings.push(Finding::ok("provider", detail));
                findings
                    .extend(foreseen.into_iter().map(|trouble| Finding::warning("provider", trouble, QUOTA_ADVICE)));
            }
            Err(error) => findings.push(Finding::problem("provider", format!("{error:#}"), advice)),
        }
    }
    findings.extend(engines(assembly).await);
    findings
}

/// With warnings about what `owner` may launch.
async fn ask_provider(assembly: &mut Assembly, owner: Option<String>) -> Result<(String, Vec<String>)> {
    let provider = assembly.backends.providers.0[0].1.clone();
    let listed = async { provider.list_instances(&assembly.owner).await.and(provider.identity().await) };
    let cloud =
        within(TIMEOUT, listed).await.map_err(|error| anyhow!("it cannot list instances: {}", error.message))?;
    assembly.complete_types().await?;
    let Settings { instance_types, fleet, .. } = &assembly.settings;
    let foreseen =
        provider.foresee(owner.as_ref().unwrap_or(&assembly.owner), instance_types, fleet.max_instances).await?;
    Ok((format!("it lists instances{}", cloud.map(|cloud| format!(", in {cloud}")).unwrap_or_default()), foreseen))
}

/// Those that exist before any launch.
async fn engines(assembly: &Assembly) -> Vec<Finding> {
    let Some(RuntimeConfig::Docker(docker)) = &assembly.settings.pools[0].runtime else { return Vec::new() };
    let site = |id: &str, address: &str| InstanceRef { id: id.to_owned(), address: address.to_owned() };
    let sites = match (&assembly.machines, &assembly.settings.pools[0].provider, docker.endpoint()) {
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
        let error = within(TIMEOUT, assembly.backends.runtime.capabilities_at("").instances.ping(site)).await.err()?;
        Some(Finding::problem("runtime", format!("{}: {}", site.id, error.message), ENGINE_ADVICE))
    };
    let problems: Vec<_> = stream::iter(&sites).map(ping).buffered(PINGS_AT_ONCE).collect().await;
    let problems: Vec<_> = problems.into_iter().flatten().collect();
    let answers = format!("{} of {} container engines answer", sites.len() - problems.len(), sites.len());
    (problems.len() < sites.len()).then(|| Finding::ok("runtime", answers)).into_iter().chain(problems).collect()
}
