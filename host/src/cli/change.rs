//! `berth up`, `scale` and `down`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use reqwest::Method;
use serde_json::json;

use super::args::clusters::{Down, Scale, Up, Wait};
use super::client::{Client, ClientError};
use super::exit::EXIT_UNFINISHED;
use super::global::{Format, Global};
use super::progress::{Interrupt, Outcome, follow};
use super::work::Work;
use super::{discover, print};
use crate::manager::clusters::spec::ClusterSpec;
use crate::manager::clusters::view::Cluster;
use crate::model::views::Status;
use crate::spark::WORKER;

pub async fn up(arguments: Up, global: &Global) -> Result<ExitCode> {
    let (name, spec) = arguments.cluster.to_spec()?;
    let (client, is_new_server) = discover::connect_or_start(global).await?;
    let submitted = submit(&client, &name, spec, arguments.cluster.replace).await;
    if is_new_server {
        discover::keep_or_stop_new_server(&client, submitted.is_ok(), global).await?;
    }
    finish(&client, submitted?, "running", &arguments.wait, global).await
}

/// This shell may know of a Spark that the server does not. If not, the server looks, and says what is missing.
pub async fn locate_spark(client: &Client, spec: &mut ClusterSpec) -> Result<()> {
    if let Some(spark) = spec.spark.as_mut().filter(|_| client.is_local())
        && client.get::<Status>(&["status"], &[]).await?.runtime == "process"
    {
        let _ = spark.locate();
    }
    Ok(())
}

async fn submit(client: &Client, name: &str, mut spec: ClusterSpec, replace: bool) -> Result<Cluster> {
    locate_spark(client, &mut spec).await?;
    Ok(client
        .call(Method::PUT, &["clusters", name], |request| request.query(&[("replace", replace)]).json(&spec))
        .await?)
}

pub async fn scale(arguments: Scale, global: &Global) -> Result<ExitCode> {
    let client = discover::connect(global).await?;
    let group = match arguments.group {
        Some(group) => group,
        None => obvious_group(&client.cluster(&arguments.cluster).await?)?,
    };
    let path = ["clusters", &arguments.cluster, "groups", &group];
    let cluster = client.call(Method::PATCH, &path, |request| request.json(&json!({"count": arguments.count}))).await?;
    finish(&client, cluster, "running", &arguments.wait, global).await
}

fn obvious_group(cluster: &Cluster) -> Result<String> {
    let names: Vec<&str> = cluster.groups.iter().map(|group| group.name.as_str()).collect();
    match names[..] {
        [only] => Ok(only.to_owned()),
        _ if names.contains(&WORKER) => Ok(WORKER.to_owned()),
        _ => bail!("cluster {} has the groups {}; choose one with --group", cluster.name, names.join(", ")),
    }
}

pub async fn down(arguments: Down, global: &Global) -> Result<ExitCode> {
    let client = discover::connect(global).await?;
    let name = &arguments.cluster;
    let stopped = client.call(Method::DELETE, &["clusters", name], |request| request).await;
    if stopped.as_ref().is_err_and(ClientError::is_not_found)
        && let Ok(Some(work)) = Work::find(&client, name).await
    {
        bail!("{name} is a {}, not a cluster; end it with `{}`", work.kind(), global.command_of(["cancel", name]));
    }
    let cluster = stopped?;
    finish(&client, cluster, "stopped", &arguments.wait, global).await
}

/// Waits for the cluster to reach `goal`, and prints how that went.
async fn finish(client: &Client, mut cluster: Cluster, goal: &str, wait: &Wait, global: &Global) -> Result<ExitCode> {
    let outcome = if wait.no_wait {
        None
    } else {
        Some(follow(client, &mut cluster, goal, wait.timeout.0, Interrupt::listen()?).await?)
    };
    if global.output == Format::Json {
        print::json(&cluster)?;
    }
    let (name, state) = (&cluster.name, &cluster.state);
    let reason = cluster.reason.as_deref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let cause = match outcome {
        None | Some(Outcome::Reached) => {
            if global.output == Format::Text {
                super::summary::summary(client, &cluster, global).await?;
            }
            return Ok(ExitCode::SUCCESS);
        }
        Some(Outcome::Ended) if state == "failed" => bail!("cluster {name} has failed{reason}"),
        Some(Outcome::Ended) => bail!("cluster {name} is {state}, because somebody else changed it meanwhile"),
        Some(Outcome::TimedOut) => format!("After {}", wait.timeout),
        Some(Outcome::Interrupted) => "Interrupted".to_owned(),
    };
    print::note(&format!("{cause}, cluster {name} is still {state}{reason}"));
    let mut advice = format!("The request stands. Follow it with `{}`", global.command(&format!("status {name}")));
    if goal == "running" {
        advice += &format!(", or end it with `{}`", global.command(&format!("down {name}")));
    }
    print::note(&format!("{advice}."));
    Ok(ExitCode::from(EXIT_UNFINISHED))
}
