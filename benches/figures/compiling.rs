//! What the commands that load the component cost, on a machine that has run Berth once.

use std::fs;

use berth_tests::sandbox;
use berth_tests::sandbox::{Finished, Sandbox};

use crate::peers::Peers;
use crate::server::{SIM, Server, cpu_seconds};
use crate::table::{fact, goal};

pub fn compiling(_: &Peers) {
    let cache = tempfile::tempdir().unwrap();
    let new_folder = || {
        let mut sandbox = sandbox!("");
        sandbox.set_env("XDG_CACHE_HOME", cache.path());
        sandbox.write("berth.toml", &format!("data_dir = 'state'\n{SIM}"));
        sandbox
    };
    let first = Server::start_in(new_folder()).cpu_seconds();
    fact("The first start on a machine, which compiles", format!("{first:.2} CPU-seconds"));
    let sandbox = new_folder();
    write_inputs(&sandbox);
    for (what, seconds) in [
        ("A new data directory", Server::start_in(new_folder()).cpu_seconds()),
        ("`berth simulate`", cost_of(&sandbox, "simulate trace.csv --catalog types.csv")),
        ("`berth recommend`", cost_of(&sandbox, "recommend w0 --history runs.csv --catalog types.csv")),
    ] {
        goal(what, format!("{seconds:.2} CPU-seconds"), "no compiling: a tenth of that", seconds < first / 10.0);
    }
}

fn write_inputs(sandbox: &Sandbox) {
    sandbox.write("types.csv", "name,vcpus,memory_mib,price_per_hour\nsmall,2,8192,0.1\n");
    sandbox.write("trace.csv", "arrive_s,depart_s,memory_mib\n0,60,1024\n");
    let run = |(workload, instances)| format!("w{workload},small,{instances},{}\n", 1000 * (workload + 1) / instances);
    let runs = (0..5).flat_map(|workload| [1, 2, 4, 8].map(|instances| (workload, instances))).map(run);
    sandbox.write("runs.csv", &format!("workload,instance_type,instances,runtime_s\n{}", String::from_iter(runs)));
}

fn cost_of(sandbox: &Sandbox, line: &str) -> f64 {
    let of_ended_children = || cpu_seconds(&fs::read_to_string("/proc/self/stat").unwrap(), 13);
    let before = of_ended_children();
    Finished::from(sandbox.unconfigured(&Vec::from_iter(line.split(' '))).output().unwrap()).expect(0);
    of_ended_children() - before
}
