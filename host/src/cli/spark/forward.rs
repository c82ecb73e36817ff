//! `berth forward`: a port on this machine's loopback that leads to a container's.

use std::net::Ipv4Addr;

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::Method;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};

use crate::cli::client::Client;
use crate::cli::exec::running_container;
use crate::cli::global::{Format, Global};
use crate::cli::{discover, print};
use crate::manager::clusters::view::Cluster;
use crate::spark::{CONNECT, MASTER};

/// Where Spark Connect's clients look by default.
const CONNECT_PORT: u16 = 15002;

/// Further ones wait until one of these has ended.
const MOST_CONNECTIONS: usize = 128;

#[derive(clap::Args)]
pub struct Forward {
    /// The cluster's name
    cluster: String,
    /// A group or a container's id, and the name of its port unless that is obvious
    #[arg(value_name = "TARGET[:PORT]")]
    target: Option<String>,
    /// The driver of the run with this name or key
    #[arg(long, conflicts_with = "target", value_name = "RUN", value_parser = crate::cli::args::names::name)]
    run: Option<String>,
    /// The port to listen on [default: any free one; for Spark Connect, 15002 if that is free]
    #[arg(short, long, value_name = "NUMBER")]
    port: Option<u16>,
}

/// It is looked up for each connection, so the tunnel follows a group whose container is replaced.
struct Target {
    cluster: String,
    /// A group's name or a container's id.
    name: String,
    port: Option<String>,
}

pub async fn forward(arguments: Forward, global: &Global) -> Result<()> {
    let client = discover::connect(global).await?;
    let cluster = client.cluster(&arguments.cluster).await?;
    let written = arguments.target.or(arguments.run.map(|run| format!("run.{run}")));
    let written = written.map_or_else(|| obvious_group(&cluster), Ok)?;
    let (name, port) = written.split_once(':').map_or((written.as_str(), None), |(name, port)| (name, Some(port)));
    let target = Target { cluster: arguments.cluster, name: name.to_owned(), port: port.map(str::to_owned) };
    let (container, port) = target.find(&client).await?;

    let spark = cluster.spark.as_ref();
    let is_connect = spark.is_some() && port == CONNECT;
    let listener = listen(arguments.port, is_connect).await?;
    let local = listener.local_addr()?.port();
    let url = match port.as_str() {
        // Clients send a token without TLS only to this name.
        _ if is_connect => format!("sc://localhost:{local}"),
        "ui" | "http" => format!("http://127.0.0.1:{local}"),
        _ => format!("127.0.0.1:{local}"),
    };
    match global.output {
        Format::Json => {
            print::json_line(&json!({"url": url, "local_port": local, "container": container, "port": port}))?
        }
        Format::Text => print::line(&url)?,
    }
    print::note(&format!("That leads to port {port} of {container}, until you press Ctrl-C."));
    if is_connect && spark.is_some_and(|spark| spark.authenticates) {
        let secret = global.command(&format!("secret {}", target.cluster));
        print::note(&format!("Clients need: export SPARK_CONNECT_AUTHENTICATE_TOKEN=$({secret})"));
    }

    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            accepted = listener.accept(), if connections.len() < MOST_CONNECTIONS => {
                connections.push(target.relay(&client, accepted.context("cannot accept a connection")?.0));
            }
            Some(ended) = connections.next() => ended.unwrap_or_else(|error| print::note(&format!("warning: {error:#}"))),
        }
    }
}

fn obvious_group(cluster: &Cluster) -> Result<String> {
    let names: Vec<&str> = cluster.groups.iter().map(|group| group.name.as_str()).collect();
    match ([CONNECT, MASTER].into_iter().find(|name| names.contains(name)), &names[..]) {
        (Some(name), _) | (None, &[name]) => Ok(name.to_owned()),
        _ => bail!("cluster {} has the groups {}; name one after the cluster", cluster.name, names.join(", ")),
    }
}

async fn listen(port: Option<u16>, is_connect: bool) -> Result<TcpListener> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    if is_connect
        && port.is_none()
        && let Ok(listener) = bind(CONNECT_PORT).await
    {
        return Ok(listener);
    }
    let port = port.unwrap_or(0);
    bind(port).await.with_context(|| format!("cannot listen on port {port}; choose another with --port"))
}

impl Target {
    /// The container's id and the port's name.
    async fn find(&self, client: &Client) -> Result<(String, String)> {
        let Self { cluster, name, port } = self;
        let container = running_container(client, cluster, name).await?;

        let ports: Vec<String> =
            container.endpoint.into_iter().flat_map(|endpoint| endpoint.ports.into_keys()).collect();
        let usual = [CONNECT, "ui"].into_iter().find(|usual| ports.iter().any(|port| port == usual));
        let only = ports.first().filter(|_| ports.len() == 1).map(String::as_str);
        match port.as_deref().or(usual).or(only).filter(|chosen| ports.iter().any(|port| port == chosen)) {
            Some(port) => Ok((container.id, port.to_owned())),
            None if ports.is_empty() => bail!("{name} has no ports; name them under `ports` in its group"),
            None => bail!("{name} has the ports {}; choose one, as in {name}:{}", ports.join(", "), ports[0]),
        }
    }

    async fn relay(&self, client: &Client, mut local: TcpStream) -> Result<()> {
        let (container, port) = self.find(client).await?;
        let mut tunnel =
            client.upgrade(Method::GET, &["containers", &container, "ports", &port], "tcp", |request| request).await?;
        local.set_nodelay(true)?;
        // Either end may hang up as it likes.
        let _ = tokio::io::copy_bidirectional(&mut local, &mut tunnel).await;
        Ok(())
    }
}
