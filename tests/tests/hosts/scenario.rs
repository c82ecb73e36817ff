//! The story that every host is told. The native host lives it first, against a toy cloud, and what it was fed
//! becomes the script for the others. So nothing is recorded ahead of time, and any build of the component will do.

use berth_host::internals::contract::{
    Amount, ClusterSpec, Config, DrainStep, ErrorKind, Exit, Extension, ExtensionValue, GroupSpec, Liveness, Millis,
    Objective, Offering, Placement, Probe, Property, Scratch, Selector, Template, Tenant,
};
use berth_host::internals::engine::Report;

use crate::native::{Command, Life, Native, RecordingStore};
use crate::toy_cloud::ToyCloud;

const EPOCH: Millis = 1_800_000_000_000;
const LATENCY: Millis = 7;
const MINUTE: Millis = 60_000;

/// Too large for a double and for a signed integer, like most of the call ids that follow from it.
const NONCE: u64 = 0xfedc_ba98_7654_3211;

pub fn record() -> Vec<Life> {
    let mut stage = Stage::new();
    stage.cloud.fail_next("launch", ErrorKind::Throttled);
    stage.cloud.fail_next("launch", ErrorKind::Unknown);
    stage.cloud.fail_next("list-instances", ErrorKind::Unknown);
    stage.step(vec![apply(spark("etl", 3)), apply(plain("batch", 2, 30)), apply(plain("too-large", 1, 500))]);
    stage.pass(MINUTE);

    stage.cloud.fail_next("launch", ErrorKind::NoCapacity);
    stage.cloud.fail_next("await-instance", ErrorKind::Fatal);
    stage.cloud.ignore_next("place");
    stage.step(vec![Command::Resize { cluster: "etl", group: "workers", count: 6 }]);
    stage.pass(2 * MINUTE);

    let pushed = stage
        .cloud
        .end_container("etl-workers", Exit { code: Some(-9), log_tail: "naïve\n\0end".into(), extensions: Vec::new() });
    stage.reports.push(pushed);
    // This one is left for `inspect` to find.
    stage.cloud.end_container("batch", Exit { code: None, log_tail: String::new(), extensions: Vec::new() });
    stage.pass(MINUTE);

    // The host dies with a launch unanswered, and an instance goes while it is down.
    stage.cloud.lose_busiest_instance();
    stage.step(vec![apply(plain("adhoc", 3, 50))]);
    stage.restart_after(10 * MINUTE);
    stage.pass(2 * MINUTE);

    stage.cloud.fail_next("unplace", ErrorKind::Unknown);
    let changed = |replace| Command::Apply { spec: plain("batch", 2, 20), replace };
    stage.step(vec![changed(false), changed(true), Command::Stop { cluster: "adhoc" }]);
    stage.step(vec![Command::Resize { cluster: "etl", group: "workers", count: 1 }]);
    stage.step(vec![apply(ClusterSpec { extensions: unknown_extensions(), ..plain("extended", 1, 1) })]);
    stage.pass(MINUTE);
    stage.finish()
}

struct Stage {
    native: Native,
    store: RecordingStore,
    cloud: ToyCloud,
    reports: Vec<Report>,
    now: Millis,
    deadline: Millis,
    past_lives: Vec<Life>,
}

impl Stage {
    fn new() -> Self {
        let store = RecordingStore::default();
        let native = Native::start(config(), store.clone(), NONCE, EPOCH);
        let cloud = ToyCloud::default();
        Self { native, store, cloud, reports: Vec::new(), now: EPOCH, deadline: EPOCH, past_lives: Vec::new() }
    }

    fn step(&mut self, commands: Vec<Command>) {
        let step = self.native.step(self.now, std::mem::take(&mut self.reports), commands);
        self.reports.extend(step.effects.into_iter().filter_map(|effect| self.cloud.perform(effect)));
        self.deadline = step.deadline;
        self.now += LATENCY;
    }

    fn pass(&mut self, time: Millis) {
        let end = self.now + time;
        while self.now < end {
            if self.reports.is_empty() {
                self.now = self.deadline.clamp(self.now, end);
            }
            self.step(Vec::new());
        }
    }

    fn restart_after(&mut self, downtime: Millis) {
        self.reports.clear();
        self.now += downtime;
        let nonce = NONCE + 1000 * (self.past_lives.len() as u64 + 1);
        let next = Native::start(config(), self.store.clone(), nonce, self.now);
        self.past_lives.push(std::mem::replace(&mut self.native, next).life);
        self.step(Vec::new());
    }

    fn finish(mut self) -> Vec<Life> {
        assert!(!self.cloud.has_faults_left(), "a fault was scripted for a call that never came");
        self.past_lives.push(self.native.life);
        self.past_lives
    }
}

pub fn config() -> Config {
    let offering = |name: &str, gibibytes, price| Offering {
        instance_type: name.into(),
        zone: Some("north".into()),
        market: Some("on-demand".into()),
        resources: vec![memory(gibibytes), amount("cpus", 16_000), amount("gpus", 4000)],
        reserve: vec![amount("cpus", 500)],
        labels: vec![property("arch", "x86_64")],
        taints: Vec::new(),
        max_instances: Some(15),
        tenant: None,
        price: Some(price),
        parameters: vec![property("image", "toy-os")],
        extensions: Vec::new(),
    };
    Config {
        owner: "comparison".into(),
        offerings: vec![offering("toy-60g", 60, 900_000), offering("toy-120g", 120, 1_900_000)],
        max_instances: Some(20),
        objective: Objective::Count,
        search_steps: 100_000,
        release_idle_after: None,
        warm_instances: 0,
        warm_type: None,
        tenants: vec![Tenant {
            name: "data".into(),
            weight: 2000,
            quota: vec![memory(1024)],
            guarantee: vec![memory(60)],
            use_shared_types: false,
            extensions: Vec::new(),
        }],
        hold_after: Some(15 * MINUTE),
        reconcile_every: 30_000,
        missing_grace: MINUTE,
        boot_timeout: 2 * MINUTE,
        call_timeout: 10_000,
        first_port: 40_000,
        last_port: u16::MAX,
        restore_id: None,
        extensions: Vec::new(),
    }
}

pub fn apply(spec: ClusterSpec) -> Command {
    Command::Apply { spec, replace: false }
}

pub fn plain(name: &str, count: u32, gibibytes: u64) -> ClusterSpec {
    cluster(name, vec![group("workers", count, gibibytes)])
}

/// Uses every field of a template and of a placement.
fn spark(name: &str, workers: u32) -> ClusterSpec {
    let mut master = group("master", 1, 2);
    master.template.ports = vec!["rpc".into(), "ui".into()];
    master.template.ready = Some(Probe {
        url: "http://${BERTH_HOST}:${BERTH_PORT_UI}/".into(),
        contains: Some("up".into()),
        extensions: Vec::new(),
    });
    master.template.liveness = master.template.ready.clone().map(|probe| Liveness {
        probe,
        period: MINUTE,
        timeout: 5000,
        failures: 3,
        grace: 0,
    });
    master.template.scratch = Some(Scratch { size: 0, path: Some("/tmp".into()) });
    let mut workers = GroupSpec { min_count: Some(1), ..group("workers", workers, 30) };
    workers.template.after = Some("master".into());
    workers.template.command.push("${BERTH_AFTER_HOST}:${BERTH_AFTER_PORT_RPC}".into());
    workers.template.env = vec![property("GREETING", "grüß 世界 🚀")];
    workers.template.options = vec![property("image", "spark")];
    workers.template.resources.push(amount("gpus", 1000));
    workers.template.limits = vec![memory(40)];
    workers.template.devices = vec!["gpus".into()];
    let until = Probe { url: "tcp://${BERTH_HOST}:1".into(), contains: None, extensions: Vec::new() };
    workers.template.drain = Some(DrainStep { signal: "PWR".into(), until, grace: 20_000 });
    let selector =
        |label: &str, value: &str, negated| Selector { label: label.into(), values: vec![value.into()], negated };
    workers.placement = Placement {
        require: vec![selector("market", "spot", true)],
        prefer: vec![selector("arch", "x86_64", false)],
        tolerate: vec!["noisy".into()],
        max_per_instance: Some(3),
        spread: true,
        extensions: Vec::new(),
    };
    let mut spare = group("spare", 1, 1);
    spare.template.best_effort = true;
    let (tenant, annotations) = (Some("data".into()), vec![property("team", "data")]);
    ClusterSpec { tenant, priority: -1, annotations, ..cluster(name, vec![master, workers, spare]) }
}

/// The manager refuses them, but only after each case has crossed into it.
fn unknown_extensions() -> Vec<Extension> {
    let values = [
        ExtensionValue::Flag(true),
        ExtensionValue::Integer(i64::MIN),
        ExtensionValue::Text("one".into()),
        ExtensionValue::Texts(vec!["two".into()]),
        ExtensionValue::Amounts(vec![memory(3)]),
        ExtensionValue::Properties(vec![property("four", "4")]),
    ];
    values.into_iter().zip(1..).map(|(value, number)| Extension { name: format!("unknown-{number}"), value }).collect()
}

fn cluster(name: &str, groups: Vec<GroupSpec>) -> ClusterSpec {
    ClusterSpec {
        name: name.into(),
        tenant: None,
        priority: 0,
        groups,
        multi_zone: false,
        stop_after_idle: None,
        origin: None,
        annotations: Vec::new(),
        extensions: Vec::new(),
    }
}

fn group(name: &str, count: u32, gibibytes: u64) -> GroupSpec {
    let template = Template {
        resources: vec![memory(gibibytes)],
        limits: Vec::new(),
        best_effort: false,
        command: vec!["work".into()],
        env: Vec::new(),
        ports: Vec::new(),
        devices: Vec::new(),
        after: None,
        ready: None,
        drain: None,
        options: Vec::new(),
        extensions: Vec::new(),
        liveness: None,
        scratch: None,
    };
    let placement = Placement {
        require: Vec::new(),
        prefer: Vec::new(),
        tolerate: Vec::new(),
        max_per_instance: None,
        spread: false,
        extensions: Vec::new(),
    };
    GroupSpec {
        name: name.into(),
        count,
        min_count: None,
        template,
        placement,
        sidecar_of: None,
        metric: None,
        autoscale: None,
        extensions: Vec::new(),
    }
}

fn memory(gibibytes: u64) -> Amount {
    amount("memory", gibibytes * 1024)
}

fn amount(name: &str, value: u64) -> Amount {
    Amount { name: name.into(), value }
}

fn property(name: &str, value: &str) -> Property {
    Property { name: name.into(), value: value.into() }
}
