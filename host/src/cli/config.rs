//! `berth config check`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};

use super::args::fleet::{LISTEN_VARIABLE, Setup};
use super::exit::WrongUsage;
use super::global::{Format, Global};
use super::{print, serve, wording};
use crate::admin::dry_run::DryRun;
use crate::config::Settings;
use crate::config::file::parse_listen_address;
use crate::config::pools::Pool;
use crate::model::fleet::{InstanceType, Objective};

/// JSON has all of them.
const TYPES_SHOWN: usize = 20;

/// Those of a `berth serve` with no flags of its own.
pub fn settings(global: &Global) -> Result<Settings> {
    let mut settings = serve::settings(Setup::default(), global)?;
    if let Ok(address) = std::env::var(LISTEN_VARIABLE) {
        settings.listen = parse_listen_address(&address).map_err(|cause| anyhow!("{LISTEN_VARIABLE}: {cause}"))?;
    }
    Ok(settings)
}

pub async fn check(file: Option<PathBuf>, global: &Global) -> Result<()> {
    let file = file
        .or(global.config.clone())
        .ok_or(WrongUsage("name the file to check: berth config check FILE".to_owned()))?;
    let global = &Global { config: Some(file.clone()), ..global.clone() };
    // Its errors name the file already.
    global.config_file()?;
    let in_file = || file.display().to_string();
    let given = settings(global).with_context(in_file)?;
    let dry_run = DryRun::offline(settings(global)?).await.with_context(in_file)?;
    let tried = &dry_run.assembly.settings;
    let types = dry_run.assembly.machines.as_ref().map(|machines| given.machine_types().with(machines));
    let (types, container_memory) = (types.as_ref().unwrap_or(&given.instance_types), tried.container_memory()?);
    let describe = |pool: &Pool| {
        let limit = pool.max_instances.map(|limit| format!(", at most {limit}")).unwrap_or_default();
        format!("provider {}, runtime {}, priority {}{limit}", pool.provider_kind(), pool.runtime_kind(), pool.priority)
    };
    let pools =
        given.pools.iter().filter(|_| given.names_pools).map(|pool| [format!("pools.{}", pool.name), describe(pool)]);

    let ((provider, runtime), fleet) = (given.kinds(), &given.fleet);
    let url = format!("{}://{}", if given.tls.is_some() { "https" } else { "http" }, given.listen);
    let release_idle_after = given.type_defaults().release_idle_after(types);
    let only_priced =
        if fleet.release_idle_after.is_none() && release_idle_after.is_some() { ", if it costs money" } else { "" };
    let tenants: Vec<_> = given.tenants.keys().map(String::as_str).collect();
    if global.output == Format::Json {
        return print::json(&json!({
            "listen": given.listen, "url": url, "warnings": tried.warnings(),
            "data_dir": given.data_dir.to_string_lossy(), "provider": provider, "runtime": runtime,
            "container_memory": container_memory, "max_instances": fleet.max_instances, "objective": fleet.objective,
            "release_idle_after": release_idle_after, "warm_instances": fleet.warm_instances, "tenants": tenants,
            "instance_types": types.iter().map(type_as_json).collect::<Vec<_>>(),
        }));
    }

    print::line(&format!("{} is valid.\n", file.display()))?;
    let rows = [
        ("listen", url),
        ("data_dir", given.data_dir.display().to_string()),
        ("provider", provider.to_owned()),
        ("runtime", runtime.to_owned()),
        ("container.memory", container_memory.to_string()),
        ("fleet.max_instances", fleet.max_instances.map_or("no limit".to_owned(), |limit| limit.to_string())),
        ("fleet.release_idle_after", format!("{}{only_priced}", crate::model::units::SpanOrNever(release_idle_after))),
        ("fleet.warm_instances", fleet.warm_instances.to_string()),
        ("fleet.objective", if fleet.objective == Objective::Cost { "cost" } else { "count" }.to_owned()),
        ("tenants", if tenants.is_empty() { "none".to_owned() } else { tenants.join(", ") }),
    ];
    print::table(["SETTING", "IN FORCE"], rows.into_iter().map(|(name, value)| [name.to_owned(), value]).chain(pools))?;
    type_table(types)?;
    tried.warnings().iter().for_each(|warning| print::note(&format!("warning: {warning}")));
    Ok(())
}

fn type_as_json(given @ InstanceType { name, zone, market, resources, price, .. }: &InstanceType) -> Value {
    json!({"name": name, "pool": given.pool(), "zone": zone, "market": market, "resources": resources, "price_per_hour": price})
}

fn type_table(types: &[InstanceType]) -> Result<()> {
    if types.is_empty() {
        return print::line("\nThere are no machines yet. Add one with `berth instances add`.");
    }
    let row = |given @ InstanceType { name, zone, market, resources, price, .. }: &InstanceType| {
        let size =
            if resources.0.is_empty() { "as the provider says".to_owned() } else { wording::resources(resources) };
        [wording::offering(name, given.pool(), zone, market), size, price.map(wording::price).unwrap_or_default()]
    };
    print::line("")?;
    print::terse_table(["TYPE", "RESOURCES", "AN HOUR"], &[("AN HOUR", "")], types.iter().take(TYPES_SHOWN).map(row))?;
    match types.len().saturating_sub(TYPES_SHOWN) {
        0 => Ok(()),
        rest => print::line(&format!("and {rest} more, which `-o json` lists")),
    }
}
