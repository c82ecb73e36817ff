//! `berth ui`: opens the dashboard or Spark's UI, signed in with this command's token.

use std::env;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Method, Url};
use serde_json::json;

use super::client::if_found;
use super::global::{Format, Global};
use super::{discover, print};
use crate::manager::runs::Run;
use crate::model::names::TOKEN_VARIABLE;
use crate::model::units::Span;
use crate::server::api::{Ticket, UiLink};
use crate::server::tickets::TICKET_LIFE;

/// An opener that fails does so at once. One that goes on for longer is the browser itself.
const OPENER_TIMEOUT: Duration = Duration::from_secs(2);

/// After this, the browser goes on waiting.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const ASK_EVERY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Ui {
    /// The run, live or ended, or else the cluster whose Spark UI to open
    #[arg(value_name = "RUN|CLUSTER", value_parser = crate::cli::args::names::name)]
    name: Option<String>,
    /// Only print the link
    #[arg(long)]
    no_open: bool,
}

async fn link_to_dashboard(global: &Global) -> Result<String> {
    let (client, is_new_server) = discover::connect_or_start(global).await?;
    let issued = client.call(Method::POST, &["tickets"], |request| request).await;
    if is_new_server {
        discover::keep_or_stop_new_server(&client, issued.is_ok(), global).await?;
    }
    let Ticket { ticket } = issued?;
    // A browser sends no fragment, so no proxy's log gets it.
    Ok(format!("{}/#ticket={ticket}", client.url()))
}

/// Waits until there is something to see.
async fn link_to_spark(name: &str, global: &Global) -> Result<String> {
    let client = discover::connect(global).await?;
    let kind = if if_found(client.get::<Run>(&["runs", name], &[]).await)?.is_some() { "runs" } else { "clusters" };
    ensure!(
        kind == "runs" || if_found(client.cluster(name).await)?.is_some(),
        "there is no run or cluster named {name:?}"
    );
    let (began, mut told) = (Instant::now(), None);
    loop {
        let UiLink { url, waiting } = client.call(Method::POST, &[kind, name, "ui"], |request| request).await?;
        let Some(cause) = waiting.filter(|_| began.elapsed() < LONGEST_WAIT) else { return Ok(url) };
        if told.replace(cause.clone()).is_none_or(|told| told != cause) {
            print::note(&format!("Waiting, since {cause}."));
        }
        tokio::time::sleep(ASK_EVERY).await;
    }
}

pub async fn ui(Ui { name, no_open }: Ui, global: &Global) -> Result<()> {
    let url = match name {
        Some(name) => link_to_spark(&name, global).await?,
        None => link_to_dashboard(global).await?,
    };
    match global.output {
        Format::Json => print::json(&json!({"url": url}))?,
        Format::Text => print::line(&url)?,
    }
    print::note(&format!("That link signs in once, within {}.", Span(TICKET_LIFE)));
    if !no_open && let Err(error) = open(&url).await {
        print::note(&format!("Open it yourself: {error:#}."));
    }
    Ok(())
}

async fn open(url: &str) -> Result<()> {
    let (program, arguments) = opener()?;
    let mut command = Command::new(&program);
    command
        .args(arguments)
        .arg(page_leading_to(url).context("cannot write a page for the browser")?)
        .env_remove(TOKEN_VARIABLE);
    // The browser outlives this command, and must neither hold its pipes nor get the terminal's Ctrl-C.
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    let mut child = tokio::process::Command::from(command).spawn().with_context(|| format!("cannot run {program}"))?;
    if let Ok(status) = tokio::time::timeout(OPENER_TIMEOUT, child.wait()).await {
        let status = status?;
        ensure!(status.success(), "{program} has failed ({status})");
    }
    Ok(())
}

/// Every user of the machine can read a command line, and could use the link first. Only this one can read the page.
fn page_leading_to(url: &str) -> Result<PathBuf> {
    let mut page = tempfile::Builder::new().prefix("berth-ui-").suffix(".html").tempfile()?;
    let url = Url::parse(url)?.as_str().replace('"', "%22");
    writeln!(page, r#"<!doctype html><meta http-equiv="refresh" content="0; url={url}">"#)?;
    Ok(page.keep()?.1)
}

fn opener() -> Result<(String, Vec<String>)> {
    let variable = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
    let line = match variable("BROWSER") {
        Some(line) => line,
        None if cfg!(target_os = "macos") => "open".to_owned(),
        None if variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).is_some() => "xdg-open".to_owned(),
        // xdg-open would start a text browser, which cannot run the page.
        None => bail!("there is no display here, and BROWSER is not set"),
    };
    let mut words = shlex::split(&line).unwrap_or_default().into_iter();
    Ok((words.next().with_context(|| format!("BROWSER is not a command: {line}"))?, words.collect()))
}
