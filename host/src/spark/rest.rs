//! Reads a Spark Master's status page and its drivers' REST API.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use reqwest::{Method, RequestBuilder, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::spec::MASTER;
use super::state::SparkState;
use crate::model::contract::{ContainerStatus, DEFAULT_TENANT, Endpoint};
use crate::util::fan_out::gather;

const LONGEST_BODY: usize = 32 << 20;
const LONGEST_READ: std::time::Duration = std::time::Duration::from_secs(300);

/// Straight to the container: no proxy, and no redirect to anywhere else.
static CLIENT: LazyLock<reqwest::Result<reqwest::Client>> =
    LazyLock::new(|| crate::util::http::direct_client().redirect(reqwest::redirect::Policy::none()).build());

/// What the Master knows.
#[derive(Deserialize)]
pub struct Survey {
    pub workers: Vec<Worker>,
    #[serde(rename = "activeapps")]
    pub applications: Vec<Application>,
}

#[derive(Deserialize)]
pub struct Worker {
    pub host: String,
    pub port: u16,
    pub state: String,
    pub coresused: u64,
}

#[derive(Deserialize)]
pub struct Application {
    pub id: String,
    /// `WAITING` until it gets its first executor.
    pub state: String,
    /// Those that it was granted. The Master does not know what it wants.
    pub cores: u64,
    pub memoryperexecutor: u64,
    #[serde(default)]
    pub resourcesperexecutor: Vec<NamedAmount>,
    /// `None` if it cannot be read.
    #[serde(default)]
    pub driver: Option<Driver>,
}

#[derive(Deserialize)]
pub struct NamedAmount {
    pub name: String,
    pub amount: u64,
}

#[derive(Deserialize)]
pub struct Driver {
    pub environment: Environment,
    /// Only the active ones. Those that wait for another stage could use no Worker yet, and may turn out to be skipped.
    pub stages: Vec<Stage>,
    pub executors: Vec<Executor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Environment {
    pub spark_properties: Vec<(String, String)>,
    pub resource_profiles: Vec<ResourceProfile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourceProfile {
    pub id: i64,
    pub executor_resources: BTreeMap<String, Request>,
    pub task_resources: BTreeMap<String, Request>,
}

#[derive(Deserialize)]
pub struct Request {
    pub amount: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    pub resource_profile_id: i64,
    pub num_tasks: i64,
    pub num_active_tasks: i64,
    pub num_completed_indices: i64,
    #[serde(default)]
    pub shuffle_read_bytes: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Executor {
    pub id: String,
    pub resource_profile_id: i64,
    pub host_port: String,
    pub total_cores: u64,
    pub active_tasks: i64,
    #[serde(default)]
    pub rdd_blocks: u64,
    /// All that it has begun.
    #[serde(default)]
    pub total_tasks: i64,
    /// Whether it has begun any since the last survey.
    #[serde(skip)]
    pub has_worked: bool,
    /// URLs within its Worker's UI.
    pub executor_logs: BTreeMap<String, String>,
}

/// Each executor's total of tasks, by its application's id and its own.
pub type TaskTotals = BTreeMap<(String, String), i64>;

impl Survey {
    /// Finds the work that was done between two surveys, and leaves this one's totals in `last`.
    pub fn compare_with(&mut self, last: &mut TaskTotals) {
        let earlier = std::mem::take(last);
        for Application { id, driver, .. } in &mut self.applications {
            for executor in driver.iter_mut().flat_map(|driver| &mut driver.executors) {
                let key = (id.clone(), executor.id.clone());
                executor.has_worked = executor.total_tasks > earlier.get(&key).copied().unwrap_or(0);
                last.insert(key, executor.total_tasks);
            }
        }
    }
}

/// Reads the pages of one cluster.
struct Reader<'a> {
    containers: &'a [ContainerStatus],
    token: Option<String>,
}

/// `None` if the Master cannot be read.
pub async fn survey(containers: &[ContainerStatus], state: &SparkState) -> Option<Survey> {
    let reader = Reader { containers, token: state.pages_token() };
    let (ui, mut survey) = gather(vec![read_master(&reader, state)]).await.pop()??;
    let drivers =
        gather(survey.applications.iter().map(|application| read_driver(&reader, &ui, &application.id)).collect())
            .await;
    survey.applications.iter_mut().zip(drivers).for_each(|(application, driver)| application.driver = driver);
    Some(survey)
}

/// Then no Spark runs in them.
pub fn are_simulated(containers: &[ContainerStatus]) -> bool {
    let endpoint = containers.iter().find_map(|container| container.endpoint.as_ref());
    endpoint.is_some_and(|endpoint| endpoint.address.ends_with(".invalid"))
}

async fn read_master(reader: &Reader<'_>, state: &SparkState) -> Result<(String, Survey)> {
    #[derive(Deserialize)]
    struct WorkerPage {
        masterwebuiurl: String,
    }
    let is_informed =
        |group: &str| if state.master.is_none() { group == MASTER } else { state.offers.contains_key(group) };
    let informed =
        reader.containers.iter().find(|container| container.state == "running" && is_informed(&container.group));
    let endpoint = informed.and_then(|container| container.endpoint.as_ref()).context("no Spark daemon runs")?;
    ensure!(!are_simulated(reader.containers), "its instance is simulated, so no name server is asked for it");
    let (address, port) = endpoint.socket(super::pages::PORT).context("the daemon has no UI")?;
    let mut ui = format!("http://{address}:{port}");
    if state.master.is_some() {
        ui = json::<WorkerPage>(reader, format!("{ui}/json/")).await?.masterwebuiurl;
    }
    let survey = json(reader, format!("{ui}/json/")).await?;
    Ok((ui, survey))
}

async fn read_driver(reader: &Reader<'_>, master_ui: &str, id: &str) -> Result<Driver> {
    // The Master's JSON lacks the driver's address.
    let page = get(reader, &format!("{master_ui}/app/?appId={id}")).await?;
    let page = String::from_utf8_lossy(&page);
    let ui = driver_link(&page).with_context(|| format!("application {id} has no UI"))?;
    let api = format!("{}/api/v1/applications/{id}", ui.trim_end_matches('/'));
    Ok(Driver {
        environment: json(reader, format!("{api}/environment")).await?,
        stages: json(reader, format!("{api}/stages?status=active")).await?,
        executors: json(reader, format!("{api}/executors")).await?,
    })
}

fn driver_link(page: &str) -> Option<&str> {
    let (before, _) = page.rsplit_once("Application Detail UI")?;
    before.rsplit_once("href=\"")?.1.split('"').next().filter(|link| link.starts_with("http://"))
}

async fn json<T: DeserializeOwned>(reader: &Reader<'_>, url: String) -> Result<T> {
    serde_json::from_slice(&get(reader, &url).await?).with_context(|| format!("{url} is not what Spark answers"))
}

/// Most URLs come from pages that a cluster's own containers write. A tenant must not get the server to call
/// anything else with them.
fn may_call(containers: &[ContainerStatus], url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let mut endpoints = containers.iter().filter_map(|container| container.endpoint.as_ref());
    containers.iter().all(|container| container.tenant == DEFAULT_TENANT)
        || endpoints.any(|Endpoint { address, ports }| {
            address.eq_ignore_ascii_case(host) && ports.iter().any(|port| Some(port.number) == url.port())
        })
}

async fn get(reader: &Reader<'_>, url: &str) -> Result<Vec<u8>> {
    ensure!(may_call(reader.containers, &url.parse()?), "{url} is not a port of the tenant's own cluster");
    // In a task of its own, which goes on when the sample stops waiting. A driver that is hung up on logs a long error.
    tokio::spawn(read(url.to_owned(), reader.token.clone())).await?
}

/// For one of Spark's pages, with the token that they may ask for.
pub fn request(method: Method, url: &str, token: Option<&str>) -> Result<RequestBuilder> {
    Ok(token.into_iter().fold(CLIENT.as_ref()?.request(method, url), RequestBuilder::bearer_auth))
}

async fn read(url: String, token: Option<String>) -> Result<Vec<u8>> {
    let mut response = request(Method::GET, &url, token.as_deref())?.timeout(LONGEST_READ).send().await?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        ensure!(body.len() <= LONGEST_BODY, "the answer of {url} is too long");
    }
    response.error_for_status()?;
    Ok(body)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::contract::Port;

    #[tokio::test]
    async fn an_answer_is_read_to_its_end_even_when_nobody_waits_for_it() {
        use tokio::io::{AsyncReadExt, AsyncWriteExt};

        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let sample = tokio::spawn(async move {
            get(&Reader { containers: &[ContainerStatus::example("driver")], token: None }, &url).await
        });
        let mut driver = listener.accept().await.unwrap().0;
        assert!(driver.read(&mut [0; 4096]).await.unwrap() > 0);
        sample.abort();
        assert!(sample.await.is_err());
        // More than the sockets' buffers hold.
        let body = vec![b' '; 24 << 20];
        driver
            .write_all(format!("HTTP/1.1 500 Oops\r\ncontent-length: {}\r\n\r\n", body.len()).as_bytes())
            .await
            .unwrap();
        driver.write_all(&body).await.unwrap();
    }

    #[test]
    fn for_a_tenant_only_its_own_clusters_ports_are_called() {
        let calls = |tenant: &str, url: &str| {
            let container = ContainerStatus {
                tenant: tenant.to_owned(),
                endpoint: Some(Endpoint {
                    address: "a.test".into(),
                    ports: vec![Port { name: "ui".into(), number: 7 }],
                }),
                ..ContainerStatus::example("master")
            };
            may_call(&[container], &url.parse().unwrap())
        };
        assert!(calls("team", "http://a.test:7/json/") && calls(DEFAULT_TENANT, "http://b.test/"));
        for url in ["http://a.test:8/", "http://b.test:7/", "http://a.test:7@b.test/"] {
            assert!(!calls("team", url), "{url}");
        }
    }
}
