//! `berth provider check`.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::json;

use super::args::fleet::Check;
use super::global::{Format, Global};
use super::progress::Interrupt;
use super::{print, serve};
use crate::admin::dry_run::DryRun;
use crate::backends::providers::conformance::{Conformance, Finding};
use crate::backends::providers::sim::stock_names;
use crate::manager::clusters::spec::ClusterSpec;
use crate::model::contract::{Config, ContainerRequest, LaunchRequest, Offering, Template, amount_of};
use crate::model::units::Size;

/// Enough for `sleep` under any runtime.
const CONTAINER_MEMORY: Size = Size(128);

pub async fn check(arguments: Check, global: &Global) -> Result<()> {
    let settings = serve::settings(arguments.setup, global)?;
    let names: Vec<_> = settings.pools.iter().map(|pool| pool.name.clone()).collect();
    let pool = arguments.pool.as_ref().or(names.first().filter(|_| names.len() == 1));
    let pool = pool.with_context(|| format!("name the pool to check with --pool: one of {}", names.join(", ")))?;
    let mut dry_run = DryRun::open(settings.of_pool(pool)?).await?;
    let assembly = &mut dry_run.assembly;
    let owner = assembly.owner.clone();
    assembly.complete_types().await?;

    let config = assembly.settings.for_component(owner.clone());
    let offering = choose(&config, arguments.instance_type.as_deref())?;
    let template = template(offering, arguments.image, &arguments.command)?;
    assembly
        .backends
        .runtime
        .unfit_pools(|own| own.checks.check(&template))
        .map_err(|cause| anyhow!("cannot make a container to check with: {cause}"))?;
    let details: Vec<_> = [&offering.zone, &offering.market].into_iter().flatten().map(String::as_str).collect();
    let details = if details.is_empty() { String::new() } else { format!(" ({})", details.join(", ")) };
    let warning = format!(
        "This launches one instance of type {}{details} from the {} provider, with owner {owner}, and terminates it. A cloud bills for that.",
        offering.instance_type,
        assembly.settings.kinds().0,
    );
    if arguments.yes {
        print::note(&warning)
    } else {
        print::confirm(&warning)?
    }

    let mut conformance = Conformance {
        backends: &assembly.backends,
        config: &config,
        launch: launch_request(&owner, offering),
        container: container_request(&owner, template),
        launched: [].into(),
    };
    let mut findings = Vec::new();
    let mut report = |finding: Finding| {
        let line = match &finding.failure {
            None => format!("ok      {}", finding.promise),
            Some(failure) => format!("FAILED  {}: {failure}", finding.promise),
        };
        // Whatever has become of the output, the clean-up must follow.
        if global.output == Format::Text {
            drop(print::line(&line))
        } else {
            print::note(&line)
        }
        findings.push(finding);
    };
    let mut interrupt = Interrupt::listen()?;
    let was_interrupted = tokio::select! {
        _ = conformance.run(&mut report) => false,
        () = interrupt.arrived() => true,
    };
    let cleaned = conformance.clean_up().await;

    let broken = findings.iter().filter(|finding| finding.failure.is_some()).count();
    if global.output == Format::Json {
        print::json(&json!({"owner": owner, "checks": findings, "cleaned_up": cleaned.is_ok()}))?;
    }
    if let Err(cause) = cleaned {
        bail!(
            "the clean-up failed, and an instance may be left: {cause}; \
             end it with `berth destroy --owner {owner}` and the same configuration"
        );
    }
    print::note("Cleaned up: the provider lists no instance of this check.");
    ensure!(!was_interrupted, "interrupted");
    ensure!(broken == 0, "{broken} of {} promises are broken", findings.len());
    Ok(())
}

/// The cheapest, or else the smallest. `name` can be `TYPE`, `TYPE/ZONE`, `TYPE/ZONE/MARKET` or `TYPE//MARKET`.
fn choose<'a>(config: &'a Config, name: Option<&str>) -> Result<&'a Offering> {
    let is_meant = |offering: &&Offering| {
        let mut names = stock_names(&offering.instance_type, offering.zone.as_deref(), offering.market.as_deref());
        name.is_none_or(|name| names.any(|known| known == name))
    };
    let candidates = config.offerings.iter().filter(is_meant);
    let cheapest = candidates
        .min_by_key(|offering| (offering.price.unwrap_or(u64::MAX), amount_of(&offering.resources, "memory")));
    cheapest.with_context(|| format!("the configuration has no instance type {}", name.unwrap_or("at all")))
}

fn template(offering: &Offering, image: Option<String>, command: &[String]) -> Result<Template> {
    let mut spec = ClusterSpec::workers(1, command);
    spec.groups[0].options.extend(image.map(|image| ("image".to_owned(), image)));
    let memory =
        amount_of(&offering.resources, "memory").map_or(CONTAINER_MEMORY, |memory| Size(memory).min(CONTAINER_MEMORY));
    Ok(spec.into_contract("check", memory).map_err(anyhow::Error::msg)?.groups.remove(0).template)
}

fn launch_request(owner: &str, offering: &Offering) -> LaunchRequest {
    LaunchRequest {
        zone: offering.zone.clone(),
        market: offering.market.clone(),
        token: format!("{owner}-1"),
        owner: owner.to_owned(),
        instance_type: offering.instance_type.clone(),
        count: 1,
        parameters: offering.parameters.clone(),
        extensions: Vec::new(),
    }
}

fn container_request(owner: &str, template: Template) -> ContainerRequest {
    ContainerRequest {
        devices: Vec::new(),
        id: format!("{owner}-container"),
        owner: owner.to_owned(),
        cluster: "check".to_owned(),
        group: "check".to_owned(),
        tenant: "default".to_owned(),
        limits: template.resources.clone(),
        resources: template.resources,
        command: template.command,
        env: Vec::new(),
        ports: Vec::new(),
        options: template.options,
        extensions: Vec::new(),
        scratch: None,
    }
}
