//! A sandbox with an owner and a proxy of its own.

use std::sync::Arc;

use berth_tests::sandbox::Sandbox;
use berth_tests::{eventually, sandbox};
use serde_json::{Value, json};

use crate::moto::{IMAGE, Moto, SHARED, texts};
use crate::proxy::Proxy;

/// Each container that [`Rig::ask_for`] asks for fills one of these.
pub const ONE_TYPE: &str = "[[instance_types]]\nname = 'm5.large'";

pub struct Rig {
    pub berth: Sandbox,
    pub proxy: Proxy,
    pub owner: String,
    moto: Arc<Moto>,
}

impl Rig {
    /// Ready to serve, with one type and no other setting.
    pub fn new() -> Self {
        Self::before(SHARED.clone())
    }

    pub fn before(moto: Arc<Moto>) -> Self {
        let mut berth = sandbox!("");
        berth.set_env("AWS_ACCESS_KEY_ID", "test");
        berth.set_env("AWS_SECRET_ACCESS_KEY", "test");
        let rig = Self { berth, proxy: Proxy::start(&moto.url), owner: format!("test-{}", fastrand::u64(..)), moto };
        rig.configure("", &format!("image = '{IMAGE}'\n{ONE_TYPE}"));
        rig
    }

    /// `provider` goes on from `[provider]`, and ends with the instance types.
    pub fn configure(&self, fleet: &str, provider: &str) {
        let (owner, endpoint) = (&self.owner, &self.proxy.url);
        self.berth.configure(&format!(
            "owner = '{owner}'\n[fleet]\nmax_instances = 500\nreconcile_every = '1s'\n{fleet}\n\
             [runtime]\nkind = 'sim'\n\
             [provider]\nkind = 'ec2'\nregion = 'us-east-1'\nendpoint = '{endpoint}'\n{provider}"
        ));
    }

    pub fn ask_for(&self, cluster: &str, count: u32) {
        let spec = json!({"groups": [{"name": "w", "count": count, "resources": {"memory": "6g"}, "command": ["x"]}]});
        let (status, body) = self.berth.http("PUT", &format!("/v1/clusters/{cluster}"), &spec.to_string());
        assert!((200..300).contains(&status), "{body}");
    }

    #[track_caller]
    pub fn await_state(&self, cluster: &str, state: &str) -> Value {
        let (_, status) = self.berth.http("GET", &format!("/v1/clusters/{cluster}?wait={state}&timeout=240s"), "");
        assert_eq!(status["state"], state, "{status}\n{}", self.events());
        status
    }

    #[track_caller]
    pub fn await_calls(&self, action: &str, more: usize) {
        let wanted = self.proxy.calls(action).len() + more;
        eventually(action, || (self.proxy.calls(action).len() >= wanted).then_some(()));
    }

    pub fn instances(&self) -> Vec<Value> {
        self.berth.http("GET", "/v1/instances", "").1["items"].as_array().unwrap().clone()
    }

    /// The provider's ids that Berth knows, sorted.
    pub fn known(&self) -> Vec<String> {
        let ids =
            self.instances().into_iter().filter_map(|instance| Some(instance["provider_id"].as_str()?.to_owned()));
        sorted(ids.collect())
    }

    /// What moto itself runs for our owner, sorted.
    pub fn running(&self) -> Vec<String> {
        let filters = [
            ("Filter.1.Name", "tag:berth:owner"),
            ("Filter.1.Value.1", &self.owner),
            ("Filter.2.Name", "instance-state-name"),
            ("Filter.2.Value.1", "running"),
        ];
        sorted(texts(&self.moto.ec2("DescribeInstances", &filters), "instanceId"))
    }

    pub fn events(&self) -> String {
        self.berth.run(&["events", "-n", "1000"])
    }

    /// Nothing was launched twice, lost or left unknown.
    #[track_caller]
    pub fn assert_launched_exactly(&self, count: usize) {
        let launched = sorted(self.proxy.cloud().launched.clone());
        assert_eq!(launched.len(), count, "{}", self.events());
        assert_eq!((&self.known(), &self.running()), (&launched, &launched));
    }
}

fn sorted(mut ids: Vec<String>) -> Vec<String> {
    ids.sort();
    ids
}
