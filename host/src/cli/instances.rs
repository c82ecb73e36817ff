//! `berth instances` and its subcommands.

use anyhow::Result;
use reqwest::Method;
use serde_json::{Value, json};

use super::args::fleet::{AddMachine, InstancesCommand};
use super::client::Client;
use super::global::{Format, Global};
use super::wording::offering;
use super::{discover, print};
use crate::backends::providers::machines::Machine;
use crate::model::pools::qualify;
use crate::model::units::Resources;
use crate::model::views::{Instance, Status};

pub async fn run(command: Option<InstancesCommand>, global: &Global) -> Result<()> {
    let client = discover::connect(global).await?;
    let plain = async |method, path: &[&str]| client.call::<Value>(method, path, |request| request).await;
    let delete = async |kind, id: &str, drain: bool| {
        client.call::<Value>(Method::DELETE, &[kind, id], |request| request.query(&[("drain", drain)])).await
    };
    let (answer, news) = match command {
        None => return list(&client, global).await,
        Some(InstancesCommand::Drain { id, undo: false }) => (
            plain(Method::PUT, &["instances", &id, "drain"]).await?,
            format!(
                "Instance {id} takes no new containers, and its own are being replaced elsewhere. It is kept until you release it."
            ),
        ),
        Some(InstancesCommand::Drain { id, undo: true }) => {
            (plain(Method::DELETE, &["instances", &id, "drain"]).await?, format!("Instance {id} is no longer drained."))
        }
        Some(InstancesCommand::Release { id, drain }) => (
            delete("instances", &id, drain).await?,
            format!(
                "Instance {id} is being released. `{}` lists it until the provider confirms.",
                global.command("instances")
            ),
        ),
        Some(InstancesCommand::Interrupt { id, notice }) => {
            let (path, query) = (["instances", &id, "interrupt"], [("notice", notice.to_string())]);
            let answer = client.call(Method::POST, &path, |request| request.query(&query)).await?;
            (
                answer,
                format!("Instance {id} is closed, and its containers are being replaced. It ends within {notice}."),
            )
        }
        Some(InstancesCommand::ResumeLaunches) => {
            let answer = plain(Method::POST, &["launches", "resume"]).await?;
            let types: Vec<_> = answer["resumed"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
            let news = if types.is_empty() {
                "No launches were halted, and no type was found to be smaller.".to_owned()
            } else {
                format!("Resumed launches of {}.", types.join(", "))
            };
            (answer, news)
        }
        Some(InstancesCommand::Add(arguments)) => {
            let machine = machine(*arguments);
            let answer =
                client.call(Method::PUT, &["machines", &machine.name], |request| request.json(&machine)).await?;
            (
                answer,
                format!(
                    "Machine {} is on the list. If it is in use, a change takes effect once it is empty.",
                    machine.name
                ),
            )
        }
        Some(InstancesCommand::Remove { name, drain }) => {
            (delete("machines", &name, drain).await?, format!("Machine {name} is removed."))
        }
    };
    if global.output == Format::Json { print::json(&answer) } else { print::line(&news) }
}

fn machine(arguments: AddMachine) -> Machine {
    Machine {
        address: arguments.address.unwrap_or_else(|| arguments.name.clone()),
        name: arguments.name,
        resources: Resources::from_flags(Some(arguments.memory), arguments.cpus, &arguments.resource),
        endpoint: arguments.endpoint,
        labels: arguments.label.into_iter().collect(),
        zone: arguments.zone,
        arch: arguments.arch.map(Into::into),
        price: arguments.price,
        taints: arguments.taint,
    }
}

async fn list(client: &Client, global: &Global) -> Result<()> {
    let instances: Vec<Instance> = client.list("instances", &[]).await?;
    let machines: Vec<Machine> = client.list("machines", &[]).await?;
    let orphans = client.get::<Status>(&["status"], &[]).await?.orphans;
    if global.output == Format::Json {
        return print::json(&json!({"items": instances, "next": null, "orphans": orphans, "machines": machines}));
    }

    let memory = |resources: &Resources| resources.memory().map_or("0".to_owned(), |size| size.to_string());
    let rows = instances.iter().cloned().map(|instance| {
        [
            instance.id,
            offering(&instance.instance_type, &instance.pool, &instance.zone, &instance.market),
            instance.state,
            instance.provider_id.map(|id| qualify(&instance.pool, &id)).unwrap_or_default(),
            instance.address.unwrap_or_default(),
            instance.containers.to_string(),
            format!("{} of {}", memory(&instance.used), memory(&instance.capacity)),
            instance.reason.unwrap_or_default(),
        ]
    });
    if instances.is_empty() {
        print::line("No instances. Berth launches them when a cluster needs capacity.")?;
    } else {
        print::table(["INSTANCE", "TYPE", "STATE", "PROVIDER ID", "ADDRESS", "CONTAINERS", "MEMORY", "REASON"], rows)?;
    }

    if !machines.is_empty() {
        let row = |machine: Machine| {
            let instance = instances.iter().find(|instance| instance.instance_type == machine.name);
            let labels: Vec<_> = machine.labels.iter().map(|(name, value)| format!("{name}={value}")).collect();
            let instance = instance.map_or("unused".to_owned(), |instance| instance.id.clone());
            [machine.name, machine.address, memory(&machine.resources), instance, labels.join(" ")]
        };
        print::line("")?;
        print::table(["MACHINE", "ADDRESS", "MEMORY", "INSTANCE", "LABELS"], machines.into_iter().map(row))?;
    }
    if orphans.is_empty() {
        return Ok(());
    }
    print::line(&format!(
        "\nOrphans carry our owner but are not in the journal. End one with `{}`:\n  {}",
        global.command("instances release ID"),
        orphans.join("\n  ")
    ))
}
