//! `berth up`, `scale` and `down`.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use reqwest::Method;
use serde_json::json;

use super::args::{Down, Format, Global, Scale, Up, Wait};
use super::client::Client;
use super::progress::{Interrupt, Outcome, follow};
use super::{EXIT_UNFINISHED, discover, print, serve, show};
use crate::config::read_toml;
use crate::spark::WORKER;
use crate::spec::{ClusterSpec, GroupSpec, SparkSpec};
use crate::units::Resources;
use crate::views::{Cluster, Status};

pub async fn up(arguments: Up, global: &Global) -> Result<ExitCode> {
    let mut spec = match &arguments.file {
        Some(path) => read_toml(path)?,
        None => spec_from_flags(&arguments),
    };
    let name = arguments.name.or(spec.name.take());
    let name = name.context("the cluster needs a name: give one after `up`, or as `name` in the file")?;
    spec.name = None;

    let (client, is_new_server) = discover::connect_or_start(global).await?;
    let submitted = submit(&client, &name, spec, arguments.replace).await;
    if is_new_server {
        if submitted.is_err() && is_idle(&client).await {
            // A refused request leaves nothing behind, not even the server that it started.
            serve::stop_server(&client, global).await?;
        } else {
            let (url, data_dir, stop) = (client.url(), global.data_dir()?.0, global.command("stop"));
            print::note(&format!(
                "Started a local server at {url}, with its state in {}. Stop it with `{stop}`.",
                data_dir.display()
            ));
        }
    }
    finish(&client, submitted?, "running", &arguments.wait, global).await
}

async fn is_idle(client: &Client) -> bool {
    client.list::<Cluster>("clusters", &[]).await.is_ok_and(|clusters| clusters.iter().all(Cluster::has_ended))
}

fn spec_from_flags(arguments: &Up) -> ClusterSpec {
    let resources = Resources::from_flags(arguments.memory, arguments.cpus, &arguments.resource);
    let (count, min_count, env) =
        (arguments.count.unwrap_or(1), arguments.min_count, arguments.env.iter().cloned().collect());
    let image = arguments.image.clone().map(|image| ("image".to_owned(), image));
    let options = arguments.option.iter().cloned().chain(image).collect();

    if arguments.spark || arguments.master.is_some() {
        let (master, master_memory) = (arguments.master.clone(), arguments.master_memory);
        let spark = SparkSpec {
            workers: count,
            min_workers: min_count,
            resources,
            master,
            master_memory,
            env,
            options,
            ..SparkSpec::default()
        };
        return ClusterSpec { spark: Some(spark), ..ClusterSpec::default() };
    }
    let command = arguments.command.clone();
    let group = GroupSpec {
        name: WORKER.to_owned(),
        count,
        min_count,
        resources,
        command,
        env,
        options,
        ..GroupSpec::default()
    };
    ClusterSpec { groups: vec![group], ..ClusterSpec::default() }
}

async fn submit(client: &Client, name: &str, mut spec: ClusterSpec, replace: bool) -> Result<Cluster> {
    if let Some(spark) = spec.spark.as_mut().filter(|_| client.is_local())
        && client.get::<Status>(&["status"], &[]).await?.runtime == "process"
    {
        // This shell may know of a Spark that the server does not. If not, the server looks, and says what is missing.
        let _ = spark.locate();
    }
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
    let cluster = client.call(Method::DELETE, &["clusters", &arguments.cluster], |request| request).await?;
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
                show::summary(&cluster)?;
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
