//! Starting, stopping and restarting the server.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use berth_host::internals::engine::EMBEDDED_COMPONENT;
use berth_tests::sandbox::{Finished, assert_contains, http};
use berth_tests::{PATIENCE, sandbox, within};

use crate::SIM;

#[test]
fn the_simulated_cloud_and_the_fleet_survive_a_kill() {
    let mut sandbox = sandbox!("provider = { kind = 'sim', boot_time = '500ms' }\nfleet.reconcile_every = '50ms'");
    sandbox.serve().run(&["up", "a", "-n", "3", "-m", "30g"]);
    let containers = sandbox.json(&["status", "a"])["containers"].take();
    sandbox.run(&["up", "b", "-n", "3", "-m", "30g", "--no-wait"]);

    sandbox.kill_server().serve();
    assert_eq!(sandbox.http("GET", "/v1/clusters/b?wait=running&timeout=50s", "").1["state"], "running");
    assert_eq!(sandbox.json(&["status", "a"])["containers"], containers);
    assert_eq!(sandbox.json(&["instances"])["items"][2]["provider_id"], "sim-3");
    assert_eq!(sandbox.json(&["status"])["instances"], 3);
}

#[test]
fn three_flags_are_a_whole_configuration_and_only_a_users_first_start_compiles() {
    let mut sandbox = sandbox!("");
    sandbox.set_env("XDG_CACHE_HOME", "");
    let flags = ["serve", "--provider", "sim", "--instance-memory", "60g", "--container-memory", "30g"];
    let run = |arguments: &[&str]| Finished::from(sandbox.unconfigured(arguments).output().unwrap());
    let compiled = || {
        let modules = fs::read_dir(sandbox.path(".cache/berth/compiled/modules")).unwrap().flatten();
        let files = modules.flat_map(|folder| fs::read_dir(folder.path()).unwrap().flatten());
        let artefacts = files.filter(|file| file.path().extension().is_none());
        artefacts.map(|file| file.metadata().unwrap().modified().unwrap()).collect::<Vec<_>>()
    };
    let serve = |name: &str| {
        let mut server = sandbox.unconfigured(&flags).stderr(std::process::Stdio::null()).spawn().unwrap();
        within(5 * PATIENCE, "the server", || (run(&["status"]).status == Some(0)).then_some(()));
        run(&["up", name]).expect(0);
        assert_contains(&run(&["stop"]).expect(0).stdout, "on 1 instance.");
        assert!(server.wait().unwrap().success());
        compiled()
    };
    let first = serve("a");
    assert_eq!((first.len(), &serve("b")), (1, &first));
    fs::remove_dir_all(sandbox.path(".local/state/berth")).unwrap();
    assert_eq!(serve("c"), first);

    fs::remove_dir_all(sandbox.path(".cache")).unwrap();
    sandbox.write("trace.csv", "arrive_s,depart_s,memory_mib\n0,60,1024\n");
    run(&["simulate", "trace.csv", "--instance-memory", "60g"]).expect(0);
    assert_eq!(compiled().len(), 1);
}

#[test]
fn the_token_is_private_and_one_from_the_environment_is_never_stored() {
    let mut sandbox = sandbox!(SIM);
    sandbox.serve();
    for name in ["state", "state/token", "state/berth.db", "state/berth.db-wal"] {
        assert_eq!(fs::metadata(sandbox.path(name)).unwrap().permissions().mode() & 0o077, 0, "{name}");
    }

    let mut sandbox = sandbox!(SIM);
    sandbox.set_env("BERTH_TOKEN", "from-the-environment");
    let url = sandbox.serve().url();
    assert_eq!(http("GET", &format!("{url}/v1/status"), "from-the-environment", "").0, 200);
    assert!(!sandbox.path("state/token").exists());
    sandbox.set_env("BERTH_TOKEN", "");
    assert_contains(&sandbox.fail(1, &["status"]), "was started with BERTH_TOKEN");
}

#[test]
fn a_second_server_and_a_port_in_use_are_refused_and_change_nothing() {
    let mut sandbox = sandbox!(SIM);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let stderr = sandbox.fail(1, &["serve", "--listen", &taken.local_addr().unwrap().to_string()]);
    assert_contains(&stderr, "the port is in use");
    assert!(!sandbox.path("state").exists());

    let url = sandbox.serve().url();
    let stderr = sandbox.fail(1, &["serve", "--listen", url.trim_start_matches("http://")]);
    assert_contains(&stderr, &format!("another server, at {url}, is using the data directory"));
    sandbox.run(&["up", "a"]);
}

#[test]
fn a_bad_configuration_is_refused_with_its_cause() {
    let sandbox = sandbox!("");
    sandbox.write("empty.wasm", "");
    for (config, cause) in [
        ("[fleet]\nmax_instanses = 1", "line 4"),
        ("[fleet]\nreconcile_every = '0s'", "reconcile_every must be at least 1ms"),
        ("component.path = 'empty.wasm'", "empty.wasm: it is not a valid WebAssembly component"),
        (
            "provider = { kind = 'exec', command = ['./missing'] }\ninstance_types = [{ name = 't', resources.memory = '1g' }]",
            "./missing",
        ),
    ] {
        sandbox.configure(config);
        assert_contains(&sandbox.fail(1, &["serve"]), cause);
    }
}

#[test]
fn the_component_can_be_replaced_but_only_by_one_of_the_same_world() {
    let mut sandbox = sandbox!(format!("{SIM}\ncomponent.path = 'other.wasm'"));
    fs::write(sandbox.path("other.wasm"), b"\0asm\x0d\0\x01\0").unwrap();
    assert_contains(&sandbox.fail(1, &["serve"]), "does not match the world");
    fs::write(sandbox.path("other.wasm"), EMBEDDED_COMPONENT).unwrap();
    sandbox.serve().run(&["up", "a"]);
}

#[test]
fn a_fleet_is_not_handed_to_another_provider_or_owner() {
    let mut sandbox = sandbox!(SIM);
    sandbox.serve().run(&["up", "a"]);
    sandbox.kill_server();
    for (config, cause) in
        [("", "belongs to the provider \"sim\""), ("owner = 'x'\nprovider.kind = 'sim'", "the owner is now \"x\"")]
    {
        sandbox.configure(config);
        assert_contains(&sandbox.fail(1, &["serve"]), cause);
    }
    sandbox.configure(SIM);
    assert_eq!(sandbox.serve().json(&["status", "a"])["state"], "running");
}
