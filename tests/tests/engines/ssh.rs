//! An engine behind an `sshd` of the test's own.

use std::fs;

use berth_tests::ports::own_port;

use super::*;
use crate::programs::{Daemon, command, output};

struct Server {
    port: u16,
    _sshd: Daemon,
}

impl Server {
    /// With a new host key each time.
    fn start(machine: &Machine, port: u16) -> Self {
        let _ = fs::remove_file(machine.path("host"));
        for key in ["host", "user 100%"].into_iter().filter(|key| !machine.path(key).exists()) {
            output(command("ssh-keygen", &machine.path("")).args(["-q", "-t", "ed25519", "-N", "", "-f", key]));
        }
        fs::copy(machine.path("user 100%.pub"), machine.path("authorized")).unwrap();
        // sshd insists on it.
        fs::create_dir_all("/run/sshd").unwrap();
        let mut sshd = command("sshd", &machine.path(""));
        sshd.args(["-D", "-f", "/dev/null", "-E", "sshd.log", "-h"]).arg(machine.path("host"));
        sshd.arg(format!("-oListenAddress=127.0.0.1:{port}"));
        sshd.arg(format!("-oAuthorizedKeysFile={}", machine.path("authorized").display()));
        sshd.args(["-oStrictModes=no", "-oPidFile=none", "-oAuthenticationMethods=publickey", "-oPermitUserRC=no"]);
        Self { port, _sshd: Daemon::listening(&mut sshd, port) }
    }

    fn config(&self, machine: &Machine, runtime: &str) -> String {
        let endpoint = format!("ssh://root@{{address}}:{}{}", self.port, machine.socket().display());
        let identity = machine.path("user 100%");
        config(
            machine,
            &endpoint,
            &format!("ssh.identity_file = {identity:?}\nssh.config_file = \"/dev/null\"\n{runtime}"),
        )
    }
}

fn sessions(sandbox: &Sandbox) -> usize {
    sandbox.pids_of("BatchMode").len()
}

#[test]
fn an_unknown_host_is_refused_until_its_key_is_known_and_a_session_ends_with_the_server() {
    let machine = Machine::start();
    let server = Server::start(&machine, own_port());
    let mut sandbox = sandbox!(server.config(&machine, "ssh.known_hosts_file = \"known hosts\""));
    sandbox.write("known hosts", "");
    await_refusal(sandbox.serve(), "Host key verification failed");
    assert!(machine.containers().is_empty());

    let key = fs::read_to_string(machine.path("host.pub")).unwrap();
    sandbox.write("known hosts", &format!("[127.0.0.1]:{} {key}", server.port));
    await_log(&sandbox, "app", "up");
    assert_eq!(sessions(&sandbox), 1);

    sandbox.kill_server();
    eventually("ssh to end", || (sessions(&sandbox) == 0).then_some(()));
    sandbox.serve().run(&["down", "app"]);
    assert!(machine.containers().is_empty());
}

#[test]
fn the_first_key_is_trusted_and_a_changed_one_is_not() {
    let machine = Machine::start();
    let server = Server::start(&machine, own_port());
    let sandbox = serve(&server.config(&machine, "ssh.host_keys = \"first-use\"\nkeep_connected = 0"));
    up(&sandbox, "app", &[], POLITE);
    await_log(&sandbox, "app", "up");
    eventually("no session to be kept", || (sessions(&sandbox) == 0).then_some(()));

    let port = server.port;
    drop(server);
    let _reinstalled = Server::start(&machine, port);
    let error = sandbox.fail(1, &["logs", "app"]);
    let (_, file) = error.split_once("reinstalled, delete ").unwrap_or_else(|| panic!("{error}"));
    assert!(file.starts_with(sandbox.path("state").to_str().unwrap()), "{error}");
    fs::remove_file(file.trim()).unwrap();
    await_log(&sandbox, "app", "up");
}

#[test]
fn an_instance_waits_for_an_engine_that_starts_after_its_sshd() {
    let mut machine = Machine::start();
    machine.stop_service();
    let server = Server::start(&machine, own_port());
    let sandbox = serve(&server.config(&machine, "ssh.host_keys = \"first-use\""));
    await_refusal(&sandbox, "is it running");
    machine.start_service();
    await_log(&sandbox, "app", "up");
}

#[test]
fn many_containers_come_and_go_through_one_session() {
    let machine = Machine::start();
    let server = Server::start(&machine, own_port());
    let sandbox = serve(&server.config(&machine, "ssh.host_keys = \"first-use\"").replace("10m", "500ms"));
    let began = std::time::Instant::now();
    up(&sandbox, "app", &["--count", "30", "--memory", "32m"], "trap exit TERM; sleep 600 & wait");
    eprintln!("30 containers ran after {:.1?}", began.elapsed());
    assert_eq!((machine.containers(), sessions(&sandbox)), (container_ids(&sandbox), 1));
    assert_eq!(sandbox.json(&["status", "app"])["last_death"], Value::Null);

    let began = std::time::Instant::now();
    sandbox.run(&["down", "app", "--timeout", "90s"]);
    eprintln!("they were gone after {:.1?}", began.elapsed());
    assert!(machine.containers().is_empty());
}
