//! A real server, and a client that is light enough to share its cores.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;
use std::time::{Duration, Instant};

use berth_tests::sandbox::Sandbox;
use berth_tests::{PATIENCE, sandbox};
use serde_json::{Value, json};

use crate::tenants;

/// Instances of 60 GiB, which boot at once.
pub const SIM: &str = "provider.kind = 'sim'";

const TOKEN: &str = "figures";
const POLL: Duration = Duration::from_millis(1);

pub struct Server {
    process: Child,
    pub sandbox: Sandbox,
}

impl Server {
    pub fn start(config: &str) -> Self {
        Self::start_in(sandbox!(format!("{config}{}", tenants::configured())))
    }

    pub fn start_in(sandbox: Sandbox) -> Self {
        Self { process: serve(&sandbox), sandbox }
    }

    /// `kill -9`, and a new process on the same data.
    pub fn restart(&mut self) {
        self.kill();
        self.process = serve(&self.sandbox);
    }

    pub fn pid(&self) -> i32 {
        self.process.id() as i32
    }

    pub fn client(&self) -> Client {
        let stream = TcpStream::connect(self.sandbox.url().trim_start_matches("http://")).unwrap();
        stream.set_nodelay(true).unwrap();
        Client { stream: BufReader::new(stream), token: TOKEN.to_owned() }
    }

    /// Connections that share a new token of the tenant.
    pub fn clients_of(&self, tenant: &str, count: usize) -> Vec<Client> {
        let created =
            self.client().exchange("POST", "/v1/tokens", &json!({"name": tenant, "tenant": tenant}).to_string());
        (0..count).map(|_| Client { token: created["token"].as_str().unwrap().to_owned(), ..self.client() }).collect()
    }

    /// The most resident memory that it has had.
    pub fn peak_mib(&self) -> f64 {
        let status = self.proc_file("status");
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
    }

    pub fn cpu_seconds(&self) -> f64 {
        cpu_seconds(&self.proc_file("stat"), 11)
    }

    fn proc_file(&self, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{name}", self.process.id())).unwrap()
    }

    fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

fn serve(sandbox: &Sandbox) -> Child {
    let url = sandbox.path("state/url");
    let _ = fs::remove_file(&url);
    let log = File::create(sandbox.path("server.log")).unwrap();
    let mut process = sandbox.berth(&["serve"]).env("BERTH_TOKEN", TOKEN).stderr(log).spawn().unwrap();
    poll("the server", || {
        assert!(process.try_wait().unwrap().is_none(), "the server ended");
        url.exists()
    });
    process
}

/// The sum of the user and system times in a `stat` file, which begin so many fields after the name.
pub fn cpu_seconds(stat: &str, first_field: usize) -> f64 {
    let user_and_system = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(first_field).take(2);
    let ticks: f64 = user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum();
    ticks / rustix::param::clock_ticks_per_second() as f64
}

pub fn poll(what: &str, mut is_there: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_there() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(POLL);
    }
}

pub fn workers(count: u32, memory: &str) -> Value {
    json!({"groups": [{"name": "worker", "count": count, "resources": {"memory": memory}}]})
}

/// One connection, kept open.
pub struct Client {
    stream: BufReader<TcpStream>,
    token: String,
}

impl Client {
    /// Returns once the request is durable, whether or not its containers have capacity.
    pub fn put(&mut self, name: &str, spec: &Value) -> Value {
        self.call("PUT", name, &tenants::owned(name, spec).to_string())
    }

    /// Returns once every container has capacity, durably.
    pub fn place(&mut self, name: &str, spec: &Value) {
        self.place_all(&[(name.to_owned(), spec.clone())]);
    }

    /// Asks for one after the other, and then waits for those that had no capacity at once.
    pub fn place_all(&mut self, clusters: &[(String, Value)]) {
        let is_placed = |cluster: Value| {
            cluster["groups"].as_array().unwrap().iter().all(|group| group["placed"] == group["count"])
        };
        let pending: Vec<_> = clusters.iter().filter(|(name, spec)| !is_placed(self.put(name, spec))).collect();
        for (name, _) in pending {
            poll(name, || is_placed(self.call("GET", name, "")));
        }
    }

    pub fn run_all(&mut self, clusters: &[(String, Value)]) {
        clusters.iter().for_each(|(name, spec)| _ = self.put(name, spec));
        clusters.iter().for_each(|(name, _)| self.wait(name, "running"));
    }

    pub fn clusters(&mut self) -> Vec<Value> {
        serde_json::from_value(self.exchange("GET", "/v1/clusters?limit=1000", "")["items"].take()).unwrap()
    }

    pub fn wait(&mut self, name: &str, state: &str) {
        assert_eq!(self.call("GET", &format!("{name}?wait={state}&timeout=60s"), "")["state"], state);
    }

    pub fn run(&mut self, name: &str, spec: &Value) {
        self.put(name, spec);
        self.wait(name, "running");
    }

    pub fn remove(&mut self, name: &str) {
        self.call("DELETE", name, "");
        self.wait(name, "stopped");
    }

    pub fn read(&mut self, path: &str) {
        assert_eq!(self.send("GET", path, "").0, "200", "{path}");
    }

    pub fn instances(&mut self) -> u64 {
        self.exchange("GET", "/v1/status", "")["instances"].as_u64().unwrap()
    }

    fn call(&mut self, method: &str, cluster: &str, body: &str) -> Value {
        self.exchange(method, &format!("/v1/clusters/{cluster}"), body)
    }

    fn exchange(&mut self, method: &str, path: &str, body: &str) -> Value {
        let (status, reply) = self.send(method, path, body);
        assert!(status.starts_with('2'), "{method} {path}: {}", String::from_utf8_lossy(&reply));
        serde_json::from_slice(&reply).unwrap()
    }

    /// The answer's status, and its body.
    pub fn send(&mut self, method: &str, path: &str, body: &str) -> (String, Vec<u8>) {
        let headers =
            format!("host: localhost\r\nauthorization: Bearer {}\r\ncontent-length: {}", self.token, body.len());
        self.stream
            .get_mut()
            .write_all(format!("{method} {path} HTTP/1.1\r\n{headers}\r\n\r\n{body}").as_bytes())
            .unwrap();
        let head: Vec<_> = (&mut self.stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut reply = vec![0; length.parse().unwrap()];
        self.stream.read_exact(&mut reply).unwrap();
        (head[0].split(' ').nth(1).unwrap().to_owned(), reply)
    }
}
