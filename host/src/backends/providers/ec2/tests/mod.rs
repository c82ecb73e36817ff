//! The provider against scripted replies on loopback, for what moto cannot be made to say.

mod access;
mod launching;
mod lifecycle;
mod starting;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use reqsign_core::StaticEnv;
use tempfile::TempDir;

use super::{Ec2, credentials};
use crate::model::contract::{LaunchRequest, to_properties};
use crate::util::sync::lock;

pub type Fields = BTreeMap<String, String>;

pub type Reply = (u16, String);

pub fn fields(body: &str) -> Fields {
    form_urlencoded::parse(body.as_bytes()).into_owned().collect()
}

pub fn request(token: &str, count: u32, parameters: &[(&str, &str)]) -> LaunchRequest {
    let least = [("instance_type", "m5.large"), ("image", "ami-1"), ("image_volumes", "/dev/xvda=8")];
    let parameters = least.iter().chain(parameters).map(|(name, value)| (name.to_string(), value.to_string()));
    LaunchRequest {
        parameters: to_properties(&parameters.collect()),
        ..LaunchRequest::new(token, "us", "standard", count)
    }
}

pub fn refusal(status: u16, code: &str) -> Reply {
    let error = format!("<Error><Code>{code}</Code><Message>No.</Message></Error>");
    (status, format!("<Response><Errors>{error}</Errors><RequestID>1</RequestID></Response>"))
}

fn ids(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("i-{number:04x}")).collect()
}

fn values(sent: &Fields, list: &str) -> Vec<String> {
    (1..).map_while(|number| sent.get(&format!("{list}.{number}")).cloned()).collect()
}

fn instances(ids: &[String], state: &str, owner: &str) -> String {
    let details = format!(
        "<instanceState><name>{state}</name></instanceState><privateIpAddress>127.0.0.1</privateIpAddress>\
         <stateReason><message>Server.SpotInstanceTermination</message></stateReason>\
         <tagSet><item><key>berth:owner</key><value>{owner}</value></item></tagSet>"
    );
    let items: String = ids.iter().map(|id| format!("<item><instanceId>{id}</instanceId>{details}</item>")).collect();
    format!("<instancesSet>{items}</instancesSet>")
}

fn affected(ids: &[String]) -> Reply {
    (200, format!("<Response>{}</Response>", instances(ids, "pending", "us")))
}

fn described(ids: &[String], state: &str, owner: &str) -> Reply {
    (
        200,
        format!("<Response><reservationSet><item>{}</item></reservationSet></Response>", instances(ids, state, owner)),
    )
}

fn static_keys(key: &str) -> StaticEnv {
    let variables = [
        ("AWS_ACCESS_KEY_ID", key),
        ("AWS_SECRET_ACCESS_KEY", "test"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_REGION", "eu-west-1"),
    ];
    let envs = variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    StaticEnv { home_dir: None, envs }
}

struct Script {
    endpoint: String,
    calls: Arc<Mutex<Vec<Fields>>>,
    folder: TempDir,
}

impl Script {
    /// `answer` gets the action, how many such calls came before, and the call's fields.
    async fn serve(answer: impl Fn(&str, usize, &Fields) -> Reply + Clone + Send + Sync + 'static) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let calls = Arc::<Mutex<Vec<Fields>>>::default();
        let log = calls.clone();
        let handle = move |body: String| async move {
            let (sent, mut log) = (fields(&body), lock(&log));
            let before = log.iter().filter(|call| call["Action"] == sent["Action"]).count();
            let (status, body) = answer(&sent["Action"], before, &sent);
            log.push(sent);
            (StatusCode::from_u16(status).unwrap(), body)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        Self { endpoint, calls, folder: tempfile::tempdir().unwrap() }
    }

    async fn connect(&self, settings: &str) -> Ec2 {
        self.connect_with_key("test", settings).await
    }

    /// Its credential chain has static keys, and no files, commands or network.
    async fn connect_with_key(&self, key: &str, settings: &str) -> Ec2 {
        let context = credentials::with_hashes().with_env(static_keys(key));
        let config = toml::from_str(&format!("endpoint = {:?}\n{settings}", self.endpoint)).unwrap();
        Ec2::connect_in(context, &config, self.folder.path(), self.folder.path()).await.unwrap()
    }

    fn calls(&self, action: &str) -> Vec<Fields> {
        lock(&self.calls).iter().filter(|call| call["Action"] == action).cloned().collect()
    }
}
