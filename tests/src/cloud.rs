//! A cloud within the test, which no fault of the server touches. The exec plugin only relays to it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use serde_json::{Value, json};

const INSTANCE_MIB: u64 = 2048;

#[derive(Default)]
pub struct Books {
    tokens: BTreeMap<String, Vec<String>>,
    /// Those that exist, with their tokens.
    pub instances: BTreeMap<String, String>,
    /// By id.
    containers: BTreeMap<String, Container>,
    unplaced: BTreeSet<String>,
    pub launched: usize,
    pub most_at_once: usize,
    pub started: usize,
    /// How often each task of each job has started.
    pub tasks: BTreeMap<(String, String), u32>,
    pub inspections: usize,
    /// How often each command has started for each slot of a schedule.
    pub slots: BTreeMap<(String, String), u32>,
    /// Places that came after their unplace.
    pub late_places: usize,
    /// Whether it has what is optional: labels and logs.
    pub is_complete: bool,
    /// What no manager may do, whatever has happened to it.
    pub offences: Vec<String>,
}

struct Container {
    instance: String,
    cluster: String,
    memory: u64,
    has_exited: bool,
    label: Value,
}

pub struct Cloud {
    port: u16,
    books: Arc<Mutex<Books>>,
}

impl Cloud {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let cloud = Self { port: listener.local_addr().unwrap().port(), books: Arc::default() };
        let books = cloud.books.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let books = books.clone();
                thread::spawn(move || answer_calls(&stream, &books));
            }
        });
        cloud
    }

    /// The settings of a server for it. An instance holds two containers.
    pub fn config(&self) -> String {
        format!(
            "provider = {{ kind = 'exec', command = ['bash', '-c', '{}'] }}
            instance_types = [{{ name = 't', resources.memory = '2g' }}]
            container.memory = '1g'
            fleet.reconcile_every = '200ms'\n",
            self.plugin()
        )
    }

    /// A script for bash.
    pub fn plugin(&self) -> String {
        format!("exec 3<>/dev/tcp/127.0.0.1/{}; cat <&3 & cat >&3; kill $!", self.port)
    }

    /// Fails if the manager has ever overfilled an instance, or terminated one that was in use.
    #[track_caller]
    pub fn books(&self) -> MutexGuard<'_, Books> {
        let books = self.books.lock().unwrap();
        assert_eq!(books.offences, [""; 0]);
        books
    }

    /// The ids of a cluster's running containers.
    pub fn running(&self, cluster: &str) -> Vec<String> {
        let books = self.books();
        let running = books.containers.iter().filter(|(_, found)| found.cluster == cluster && !found.has_exited);
        running.map(|(id, _)| id.clone()).collect()
    }

    /// The instances, the containers, and how many of each there have ever been.
    pub fn census(&self) -> (Vec<String>, Vec<String>, usize, usize) {
        let books = self.books();
        let (instances, containers) = (books.instances.keys().cloned(), books.containers.keys().cloned());
        (instances.collect(), containers.collect(), books.launched, books.started)
    }

    pub fn crash(&self, container: &str) {
        self.books().containers.get_mut(container).unwrap().has_exited = true;
    }

    /// Returns once the server has had several rounds of listings in which to do harm.
    pub fn await_listings(&self) {
        let (before, instances) = {
            let books = self.books();
            (books.inspections, books.instances.len())
        };
        crate::eventually("listings", || (self.books().inspections > before + 4 * instances).then_some(()));
    }
}

fn answer_calls(mut stream: &TcpStream, books: &Mutex<Books>) {
    let _ = stream.set_nodelay(true);
    // A kill can cut the last line short.
    for call in BufReader::new(stream).lines().map_while(|line| serde_json::from_str::<Value>(&line.ok()?).ok()) {
        let reply = match books.lock().unwrap().perform(call["method"].as_str().unwrap(), &call["params"]) {
            Ok(result) => json!({"jsonrpc": "2.0", "id": call["id"], "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": call["id"], "error": error}),
        };
        let _ = stream.write_all(format!("{reply}\n").as_bytes());
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn failure(kind: &str) -> Value {
    json!({"code": -32000, "message": kind, "data": {"kind": kind}})
}

impl Books {
    fn perform(&mut self, method: &str, params: &Value) -> Result<Value, Value> {
        let instance = text(params.get("instance").map_or(&params["id"], |instance| &instance["id"]));
        let exists = self.instances.contains_key(&instance);
        Ok(match method {
            "launch" => json!({"ids": self.launch(text(&params["token"]), params["count"].as_u64().unwrap())}),
            "list_instances" => {
                let listed = self.instances.iter().map(|(id, token)| json!({"id": id, "token": token, "type": "t"}));
                json!({"instances": Value::from_iter(listed)})
            }
            "terminate" => {
                let lost = self.containers.extract_if(.., |_, container| container.instance == instance);
                self.offences.extend(lost.map(|(id, _)| format!("{instance} was terminated under {id}")));
                self.instances.remove(&instance);
                json!({})
            }
            "await_instance" | "place" | "unplace" | "list_containers" if !exists => return Err(failure("not_found")),
            "await_instance" => json!({"address": "127.0.0.1"}),
            "place" => self.place(instance, &params["container"])?,
            "unplace" => {
                self.containers.remove(&text(&params["container"]["id"]));
                self.unplaced.insert(text(&params["container"]["id"]));
                json!({})
            }
            "list_containers" => {
                self.inspections += 1;
                let listed = self.on(&instance).map(|(id, container)| match container.has_exited {
                    true => json!({"id": id, "state": "exited", "exit_code": 0}),
                    false => {
                        json!({"id": id, "state": "running", "label": self.is_complete.then_some(&container.label)})
                    }
                });
                json!({"containers": Value::from_iter(listed)})
            }
            "logs" if self.is_complete => {
                let whole = format!("output of {}\n", text(&params["container"]["id"]));
                json!({"text": whole.get(params["offset"].as_u64().unwrap_or(0) as usize..).unwrap_or_default(), "next": whole.len()})
            }
            _ => return Err(json!({"code": -32601, "message": "no such method"})),
        })
    }

    fn on(&self, instance: &str) -> impl Iterator<Item = (&String, &Container)> {
        self.containers.iter().filter(move |(_, container)| container.instance == instance)
    }

    fn launch(&mut self, token: String, count: u64) -> &[String] {
        self.tokens.entry(token).or_insert_with_key(|token| {
            let ids: Vec<_> = (0..count as usize).map(|number| format!("vm-{}", self.launched + number)).collect();
            self.instances.extend(ids.iter().map(|id| (id.clone(), token.clone())));
            self.launched += ids.len();
            self.most_at_once = self.most_at_once.max(self.instances.len());
            ids
        })
    }

    /// A task succeeds at once.
    fn place(&mut self, instance: String, request: &Value) -> Result<Value, Value> {
        let (id, cluster) = (text(&request["id"]), text(&request["cluster"]));
        if self.unplaced.contains(&id) {
            self.late_places += 1;
            return Err(failure("fatal"));
        }
        if !self.containers.contains_key(&id) {
            let memory = request["resources"]["memory"].as_u64().unwrap();
            if self.on(&instance).map(|(_, container)| container.memory).sum::<u64>() + memory > INSTANCE_MIB {
                self.offences.push(format!("{id} has overfilled {instance}"));
            }
            let task = request["env"].get("BERTH_TASK_INDEX").map(text);
            task.iter().for_each(|index| *self.tasks.entry((cluster.clone(), index.clone())).or_default() += 1);
            if let Some(slot) = request["env"].get("BERTH_SCHEDULED_AT") {
                *self.slots.entry((request["command"].to_string(), text(slot))).or_default() += 1;
            }
            let label = request["label"].clone();
            self.containers.insert(id, Container { instance, cluster, memory, has_exited: task.is_some(), label });
            self.started += 1;
        }
        Ok(json!({}))
    }
}
