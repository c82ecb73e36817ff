//! Two servers, their database, and a cloud that keeps its own books.

use berth_tests::cloud::Cloud;
use berth_tests::postgres::{KEY, Postgres, url_at};
use berth_tests::sandbox::{Sandbox, http_text, send_signal};
use berth_tests::{eventually, ports, sandbox};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::wire::Wire;

pub struct Rig {
    pub servers: [Sandbox; 2],
    pub wires: [Wire; 2],
    pub cloud: Cloud,
    pub database: Postgres,
}

impl Rig {
    /// No server runs yet.
    pub fn new(more: &str) -> Self {
        let (database, cloud) = (Postgres::start(), Cloud::start());
        cloud.books().is_complete = true;
        let wires = [(); 2].map(|()| Wire::to(database.port));
        let servers = [(); 2].map(|()| {
            let mut server = sandbox!("");
            server.set_env("BERTH_STORE_KEY", KEY);
            server.set_env("BERTH_LISTEN", ports::own_address().to_string());
            server
        });
        let rig = Self { servers, wires, cloud, database };
        rig.configure(&(rig.cloud.config() + more));
        rig
    }

    /// The first server leads.
    pub fn serving(more: &str) -> Self {
        let mut rig = Self::new(more);
        rig.servers.iter_mut().for_each(|server| _ = server.serve());
        rig
    }

    pub fn configure(&self, config: &str) {
        for (server, wire) in self.servers.iter().zip(&self.wires) {
            server.configure(&format!("store.url = '{}'\n{config}", url_at(wire.port)));
        }
    }

    pub fn signal(&self, server: usize, signal: Signal) {
        send_signal(self.servers[server].server_pid() as i32, signal);
    }

    /// `None` if it does not answer.
    pub fn leads(&self, server: usize) -> Option<bool> {
        let server = &self.servers[server];
        let (_, text) = http_text("GET", &format!("{}/v1/status", server.url()), &server.token(), "").ok()?;
        text.parse::<Value>().ok().filter(|status| status["warnings"].to_string().matches("refused").count() == 0)?["leader"].as_bool()
    }

    #[track_caller]
    pub fn await_leader(&self, server: usize) {
        eventually("a takeover", || self.leads(server).filter(|leads| *leads));
    }

    /// Once both answer, and agree.
    #[track_caller]
    pub fn leader(&self) -> usize {
        eventually("one leader", || {
            Some([self.leads(0)?, self.leads(1)?]).filter(|[one, other]| one != other).map(|both| usize::from(both[1]))
        })
    }
}

pub fn workers(count: u64) -> String {
    json!({"groups": [{"name": "worker", "count": count}]}).to_string()
}

#[track_caller]
pub fn call(server: &Sandbox, method: &str, path: &str, body: &str) -> Value {
    let (status, answer) = server.http(method, &format!("/v1/{path}"), body);
    assert!(status < 300, "{status}: {answer}");
    answer
}

#[track_caller]
pub fn up(server: &Sandbox, name: &str, count: u64) {
    call(server, "PUT", &format!("clusters/{name}"), &workers(count));
    assert_eq!(call(server, "GET", &format!("clusters/{name}?wait=running&timeout=60s"), "")["state"], "running");
}

pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}
