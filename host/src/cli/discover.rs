//! Finds the server that a command is for, and starts a local one for `up`, `run` or `ui` if there is none.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Method, Url};
use serde::de::IgnoredAny;

use super::args::fleet::LISTEN_VARIABLE;
use super::client::server_urls;
use super::client::{Client, is_loopback, server_url};
use super::global::Global;
use super::print;
use super::work::Unlisted;
use crate::config::DEFAULT_LISTEN;
use crate::config::data_dir::{DataDir, url_of};
use crate::config::file::ConfigFile;
use crate::manager::clusters::view::Cluster;
use crate::model::names::TOKEN_VARIABLE;
use crate::server::{own_log, token_from_environment};
use crate::util::files::locate;

/// The first start compiles the component, which is slow in a debug build on a busy machine.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(20);

impl Global {
    /// The configuration file, or an empty one, with `--data-dir` applied.
    pub fn config_file(&self) -> Result<ConfigFile> {
        let mut file = match &self.config {
            Some(path) => ConfigFile::read(path)?,
            None => {
                ConfigFile { folder: std::env::current_dir().unwrap_or_else(|_| "/".into()), ..ConfigFile::default() }
            }
        };
        if let Some(path) = &self.data_dir {
            file.data_dir =
                Some(std::path::absolute(locate(Path::new(""), path)).context("--data-dir is not a valid path")?);
        }
        Ok(file)
    }

    pub fn data_dir(&self) -> Result<DataDir> {
        Ok(DataDir(self.config_file()?.resolved_data_dir()?))
    }

    /// A `berth` command line that reaches the same server as this one.
    pub fn command(&self, words: &str) -> String {
        self.command_of(words.split(' '))
    }

    /// The same, for words that may hold a space.
    pub fn command_of<'a>(&self, words: impl IntoIterator<Item = &'a str>) -> String {
        let paths = [
            ("--config", self.named_config(), "BERTH_CONFIG"),
            ("--data-dir", self.data_dir.as_ref(), "BERTH_DATA_DIR"),
            ("--ca-file", self.ca_file.as_ref(), "BERTH_CA_FILE"),
        ];
        let paths = paths.map(|(flag, path, variable)| (flag, path.map(|path| path.to_string_lossy()), variable));
        let server = ("--server", self.server.as_deref().map(Into::into), "BERTH_SERVER");
        let mut line: Vec<String> = ["berth"].into_iter().chain(words).map(str::to_owned).collect();
        for (flag, value, variable) in paths.into_iter().chain([server]) {
            if let Some(value) = value.filter(|value| std::env::var(variable).ok().as_deref() != Some(value)) {
                // On its own, such a value would be taken for a flag.
                if value.starts_with('-') {
                    line.push(format!("{flag}={value}"));
                } else {
                    line.extend([flag.to_owned(), value.into_owned()]);
                }
            }
        }
        crate::util::shell::line(line)
    }
}

pub async fn connect(global: &Global) -> Result<Client> {
    find(global).await?.with_context(|| not_running(global))
}

/// Also says whether the server was started just now.
pub async fn connect_or_start(global: &Global) -> Result<(Client, bool)> {
    match find(global).await? {
        Some(client) => Ok((client, false)),
        None if global.named_config().is_some() => bail!(not_running(global)),
        None => {
            let is_ours = start(global).await?;
            Ok((connect(global).await?, is_ours))
        }
    }
}

/// For a server that [`connect_or_start`] has started. A refused request leaves nothing behind, not even that.
pub async fn keep_or_stop_new_server(client: &Client, was_accepted: bool, global: &Global) -> Result<()> {
    let is_idle = |clusters: Vec<Cluster>| clusters.iter().all(Cluster::has_ended);
    if !was_accepted
        && client.list("clusters", &[]).await.is_ok_and(is_idle)
        && Unlisted::read(client).await.is_ok_and(|unlisted| unlisted.is_empty())
    {
        return stop_server(client, global).await.map(drop);
    }
    let (url, data_dir, stop) = (client.url(), global.data_dir()?.0, global.command("stop"));
    print::note(&format!(
        "Started a local server at {url}, with its state in {}. Stop it with `{stop}`.",
        data_dir.display()
    ));
    Ok(())
}

fn not_running(global: &Global) -> String {
    let place = global.data_dir().map(|data_dir| format!(" on {}", data_dir.0.display())).unwrap_or_default();
    format!("no server is running{place}; start one with `{}`", global.command("serve"))
}

/// The server that `--server` or the data directory leads to.
pub async fn find_named(global: &Global) -> Result<Option<Client>> {
    let given_token = token_from_environment()?;
    if let Some(given) = &global.server {
        let (urls, data_dir) = (server_urls(given)?, global.data_dir().ok());
        let url = &urls[0];
        let is_same = |own: Url| {
            let is_alias = url.host_str() == Some("localhost") && is_loopback(&own);
            urls.len() == 1 && (own == *url || is_alias && (own.scheme(), own.port()) == (url.scheme(), url.port()))
        };
        // A data directory's token goes only to that directory's server.
        let data_dir =
            data_dir.filter(|data_dir| data_dir.url().is_some_and(|own| server_url(&own).is_ok_and(is_same)));
        let trusted = global.ca_file.clone().or_else(|| data_dir.as_ref().map(DataDir::certificate));
        let token = given_token.or_else(|| data_dir?.token());
        let token = token
            .with_context(|| format!("set {TOKEN_VARIABLE} to the token of {}", url.as_str().trim_end_matches('/')))?;
        return Ok(Some(Client::new(given, token, trusted.as_deref())?));
    }

    let data_dir = global.data_dir()?;
    if let Some(url) = await_url(&data_dir).await? {
        let token = given_token.or_else(|| data_dir.token());
        let token =
            token.with_context(|| format!("the server at {url} was started with {TOKEN_VARIABLE}; set it here too"))?;
        return Ok(Some(Client::new(&url, token, Some(&data_dir.certificate()))?));
    }
    Ok(None)
}

pub async fn find(global: &Global) -> Result<Option<Client>> {
    let named = find_named(global).await?;
    if named.is_some()
        || global.config.is_some()
        || global.data_dir.is_some()
        || std::env::var_os(LISTEN_VARIABLE).is_some()
    {
        return Ok(named);
    }

    let (given_token, data_dir) = (token_from_environment()?, global.data_dir()?);
    // Nothing was named, so a server on the default address is the one that is meant, wherever its data is.
    let client = Client::new(&url_of("http", DEFAULT_LISTEN), given_token.clone().unwrap_or_default(), None)?;
    match (client.answers_as_berth().await, given_token) {
        (false, _) => Ok(None),
        (true, Some(_)) => Ok(Some(client)),
        (true, None) => bail!(
            "a server is running at {}, with another data directory than {}; \
             name it with --config or --data-dir, or set {TOKEN_VARIABLE}",
            client.url(),
            data_dir.0.display()
        ),
    }
}

/// Waits for a server that holds the lock but does not take requests yet.
async fn await_url(data_dir: &DataDir) -> Result<Option<String>> {
    let give_up_at = Instant::now() + START_TIMEOUT;
    while data_dir.is_in_use() {
        if let Some(url) = data_dir.url() {
            return Ok(Some(url));
        }
        if Instant::now() > give_up_at {
            bail!("the server on {} is not taking requests; look at its log", data_dir.0.display());
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(None)
}

/// Returns false if another `up` got there first.
async fn start(global: &Global) -> Result<bool> {
    let data_dir = &global.data_dir()?;
    data_dir.create()?;
    // Whoever holds this is the one to start it; the others find it running afterwards.
    let turn = File::create(data_dir.0.join("start.lock")).and_then(|file| file.lock().map(|()| file));
    let _permit = turn.with_context(|| format!("cannot use the data directory {}", data_dir.0.display()))?;
    if data_dir.is_in_use() {
        return Ok(false);
    }

    let _ = fs::rename(data_dir.log(), own_log::older(&data_dir.log()));
    let log = File::options().create(true).append(true).mode(0o600).open(data_dir.log());
    let log = log.with_context(|| format!("cannot write {}", data_dir.log().display()))?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["serve", "--detach", "--data-dir"]).arg(&data_dir.0).current_dir("/");
    if let Some(config) = &global.config {
        command.arg("--config").arg(config);
    }
    let has_address = std::env::var_os(LISTEN_VARIABLE).is_some() || global.config_file()?.listen.is_some();
    if !has_address && TcpListener::bind(DEFAULT_LISTEN).is_err() {
        // Clients find the address in the data directory, so any port will do.
        command.args(["--listen", "127.0.0.1:0"]);
    }
    let mut server =
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn().context("cannot start a server")?;

    while await_url(data_dir).await?.is_none() {
        if server.try_wait()?.is_some() {
            let log = fs::read_to_string(data_dir.log()).unwrap_or_default();
            bail!(
                "cannot start a local server: {}",
                log.rsplit_once("error: ").map_or(&*log, |(_, cause)| cause).trim()
            );
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(true)
}

const STOP_TIMEOUT: Duration = Duration::from_secs(60);

/// Returns once the server has let go of its port and its data directory.
pub async fn stop_server(client: &Client, global: &Global) -> Result<()> {
    let data_dir = global.data_dir().ok().filter(|data_dir| data_dir.url().as_deref() == Some(client.url()));
    client.call::<IgnoredAny>(Method::POST, &["stop"], |request| request).await?;
    let give_up_at = Instant::now() + STOP_TIMEOUT;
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
