//! A namespace for one test, and a Berth that has only the example's role there.

use std::fs;
use std::process::Command;
use std::sync::{Mutex, MutexGuard};

use berth_tests::postgres::KEY;
use berth_tests::sandbox::{Finished, Sandbox};
use berth_tests::{eventually, sandbox, workspace_root};
use serde_json::Value;

/// They share one node and one API server, which a test may kill.
static TURN: Mutex<()> = Mutex::new(());

pub struct Namespace {
    pub berth: Sandbox,
    name: String,
    _turn: MutexGuard<'static, ()>,
}

pub fn rig() -> String {
    std::env::var("BERTH_TEST_RIG")
        .expect("run this suite within tests/tests/kubernetes/rig, as docs/development.md says")
}

impl Namespace {
    /// `config` goes on from the pool `pods`.
    pub fn serve(name: &str, config: &str) -> Self {
        let (turn, _) = (TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner()), rig());
        let berth = sandbox!(format!(
            "container.memory = '64m'\nfleet.reconcile_every = '10m'\n[pools.pods]\npriority = 1\n\
             provider = {{ kind = 'kubernetes', namespace = '{name}', image = 'localhost/plain:1', \
             spark_image = 'localhost/spark:1', scheduling_timeout = '1s', stop_grace = '3s' }}\n{config}"
        ));
        let mut own = Self { berth, name: name.to_owned(), _turn: turn };
        own.apply_example("role.yaml", "");
        let kubeconfig = own.berth.path("kubeconfig");
        fs::copy(std::env::var("KUBECONFIG").unwrap(), &kubeconfig).unwrap();
        let text = fs::read_to_string(&kubeconfig).unwrap().replace("ca.pem", &format!("{}/ca.pem", rig()));
        own.berth.write("kubeconfig", &text);
        let token = own.kubectl("create token berth");
        own.kubectl(&format!("--kubeconfig {} config set-credentials rig --token {token}", kubeconfig.display()));
        eventually("its default account", || own.kubectl("get serviceaccounts").contains("default").then_some(()));
        own.berth.set_env("KUBECONFIG", kubeconfig);
        own.berth.set_env("BERTH_STORE_KEY", KEY);
        own.berth.serve();
        own
    }

    /// Another server with the same settings, and a disk of its own.
    pub fn standby(&self) -> Sandbox {
        let mut standby = sandbox!("");
        fs::copy(self.berth.path("berth.toml"), standby.path("berth.toml")).unwrap();
        standby.set_env("KUBECONFIG", self.berth.path("kubeconfig"));
        standby.set_env("BERTH_STORE_KEY", KEY);
        standby.serve();
        standby
    }

    pub fn apply_example(&self, file: &str, flags: &str) -> String {
        let text = fs::read_to_string(workspace_root().join("examples/kubernetes").join(file)).unwrap();
        let text = text.replace("namespace: berth", &format!("namespace: {}", self.name));
        let file = self.berth.write(file, &text.replace("\n  name: berth\n", &format!("\n  name: {}\n", self.name)));
        self.kubectl(&format!("apply --warnings-as-errors --filename {} {flags}", file.display()))
    }

    /// As the administrator.
    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        let done = Command::new("kubectl").args(["--namespace", &self.name]).args(line.split_whitespace()).output();
        Finished::from(done.unwrap()).expect(0).stdout.trim().to_owned()
    }

    pub fn pods(&self) -> Vec<Value> {
        serde_json::from_str::<Value>(&self.kubectl("get pods --output json")).unwrap()["items"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// Runs `berth LINE -- sh -c SCRIPT`.
    #[track_caller]
    pub fn script(&self, status: i32, line: &str, script: &str) -> Finished {
        let words: Vec<_> = line.split(' ').chain(["--", "sh", "-c", script]).collect();
        Finished::from(self.berth.berth(&words).output().unwrap()).expect(status)
    }

    #[track_caller]
    pub fn await_running(&self, name: &str) {
        let cluster = self.berth.http("GET", &format!("/v1/clusters/{name}?wait=running&timeout=90s"), "").1;
        assert_eq!(cluster["state"], "running", "{cluster}");
    }

    #[track_caller]
    pub fn assert_empty(&self) {
        eventually("nothing to be left", || self.kubectl("get pods,secrets").is_empty().then_some(()));
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let events = self.berth.berth(&["events", "-n", "100"]).output().unwrap();
            let pods =
                Command::new("kubectl").args(["--namespace", &self.name, "get", "pods,events"]).output().unwrap();
            [events, pods].iter().for_each(|output| eprintln!("{}", String::from_utf8_lossy(&output.stdout)));
        }
    }
}
