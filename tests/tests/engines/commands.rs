//! `provider check` and `destroy` on a `static` machine.

use berth_tests::sandbox::assert_contains;

use super::*;

/// The machine takes its endpoint from the runtime.
fn on(machine: &Machine) -> Sandbox {
    sandbox!(format!(
        "owner = 'us'
        container.memory = '64m'
        provider = {{ kind = 'static', machines = [{{ name = 'm', address = '127.0.0.1', resources.memory = '1g' }}] }}
        runtime = {{ kind = 'docker', endpoint = '{}', image = '{IMAGE}', cgroup_parent = '{}', stop_grace = '1s' }}",
        machine.endpoint(),
        machine.cgroup(),
    ))
}

#[test]
fn the_conformance_check_passes_and_leaves_a_servers_containers_alone() {
    let machine = Machine::start();
    let mut sandbox = on(&machine);
    up(sandbox.serve(), "app", &[], POLITE);
    let before = machine.containers();
    assert_contains(&sandbox.run(&["provider", "check", "--yes"]), "ok      an unplace is final");
    assert_eq!((machine.containers(), before.len()), (before.clone(), 1));
}

#[test]
fn destroy_clears_a_machine_without_the_data_directory_and_fails_while_it_cannot() {
    let mut machine = Machine::start();
    let mut sandbox = on(&machine);
    up(sandbox.serve(), "app", &[], POLITE);
    std::fs::remove_dir_all(sandbox.kill_server().path("state")).unwrap();

    machine.stop_service();
    assert_contains(
        &sandbox.fail(1, &["destroy", "--yes", "--settle", "0s"]),
        "machines that cannot be reached:\n  m: ",
    );
    machine.start_service();
    sandbox.run(&["destroy", "--yes", "--settle", "0s"]);
    assert_eq!(machine.containers(), [""; 0]);
}
