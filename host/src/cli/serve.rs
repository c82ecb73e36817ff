//! `berth serve` and `berth stop`.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::json;

use super::args::{Format, Global, Serve};
use super::client::Client;
use super::{discover, print};
use crate::config::{ExecConfig, LocalConfig, ProviderConfig, SimConfig, machine_memory};
use crate::server;
use crate::views::Status;

pub const LISTEN_VARIABLE: &str = "BERTH_LISTEN";

const STOP_PATIENCE: Duration = Duration::from_secs(60);

pub fn parse_provider(text: &str) -> Result<ProviderConfig, &'static str> {
    match (text, text.strip_prefix("exec:").and_then(shlex::split)) {
        ("local", _) => Ok(ProviderConfig::Local(LocalConfig::default())),
        ("sim", _) => Ok(ProviderConfig::Sim(SimConfig::default())),
        (_, Some(command)) if !command.is_empty() => Ok(ProviderConfig::Exec(ExecConfig { command })),
        _ => Err("use local, sim, or exec: and a command, such as \"exec:python3 my_cloud.py\""),
    }
}

pub fn serve(arguments: Serve, global: &Global) -> Result<()> {
    if arguments.detach {
        rustix::process::setsid()?;
    }
    let mut file = global.config_file()?;
    file.provider = arguments.provider.or(file.provider);
    file.listen = arguments.listen.or(file.listen);
    file.container.memory = arguments.container_memory.or(file.container.memory);
    file.fleet.max_instances = arguments.max_instances.or(file.fleet.max_instances);
    file.component.path = arguments.component.map(std::path::absolute).transpose()?.or(file.component.path);
    if let Some(memory) = arguments.instance_memory {
        file.set_instance_memory(memory)?;
    }
    let settings = file.resolve(machine_memory())?;
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).log_internal_errors(false).init();
    server::serve(settings)
}

pub async fn stop(global: &Global) -> Result<()> {
    let Some(client) = discover::find(global).await? else {
        return match global.output {
            Format::Json => print::json(&json!({"stopped": false})),
            Format::Text => print::line("No server is running."),
        };
    };
    // A server whose component is broken cannot say, and must still be stoppable.
    let status = client.get::<Status>(&["status"], &[]).await.ok();
    stop_server(&client, global).await?;

    let (instances, containers) = status.as_ref().map(|status| (status.instances, status.containers)).unzip();
    if global.output == Format::Json {
        return print::json(&json!({"stopped": true, "instances": instances, "containers": containers}));
    }
    print::line("The server has stopped.")?;
    // Slices of this machine cost nothing, so only their containers are worth a word.
    match status.filter(|status| status.containers > 0 || status.provider != "local" && status.instances > 0) {
        Some(Status { containers, instances, .. }) => print::line(&format!(
            "Still running: {} on {}. The next server on this data directory takes them over.",
            print::counted(containers, "container"),
            print::counted(instances, "instance"),
        )),
        None => Ok(()),
    }
}

/// Returns once the server has let go of its port and its data directory.
pub async fn stop_server(client: &Client, global: &Global) -> Result<()> {
    let data_dir = global.data_dir().ok().filter(|data_dir| data_dir.url().as_deref() == Some(client.url()));
    client.call::<IgnoredAny>(Method::POST, &["stop"], |request| request).await?;
    let give_up_at = Instant::now() + STOP_PATIENCE;
    loop {
        let is_running = match &data_dir {
            Some(data_dir) => data_dir.is_in_use(),
            None => client.answers_as_berth().await,
        };
        if !is_running {
            return Ok(());
        }
        ensure!(Instant::now() < give_up_at, "the server at {} was asked to stop, but is still running", client.url());
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
