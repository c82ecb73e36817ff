//! What a container may do, and what it can count on.

use berth_tests::sandbox::assert_contains;

use super::*;

fn printed(sandbox: &Sandbox, flags: &[&str], script: &str) -> String {
    sandbox.run(&[&["run", "--logs", "--retries", "0"], flags, &["--", "sh", "-c", script]].concat())
}

#[test]
fn even_root_gets_no_raw_sockets_no_devices_no_new_privileges_and_only_so_many_processes() {
    let machine = Machine::start();
    let sandbox = serve(&config(&machine, &machine.endpoint(), ""));
    up(&sandbox, "app", &["--option", "user=0"], &format!("grep . /proc/self/status; {POLITE}"));
    let status = await_log(&sandbox, "app", "NoNewPrivs");
    let field = |name: &str| status.lines().find_map(|line| line.split_once(name)).unwrap().1.trim();
    let capabilities = u64::from_str_radix(field("CapBnd:"), 16).unwrap();
    let [chown, net_raw, mknod] = [0, 13, 27].map(|bit| capabilities >> bit & 1 == 1);
    assert_eq!((chown, net_raw, mknod, field("NoNewPrivs:")), (true, false, false, "1"));
    assert_eq!(machine.inspect(&container_ids(&sandbox)[0])["HostConfig"]["PidsLimit"], 4096);
}

#[test]
fn shared_memory_is_as_large_as_its_memory_and_a_cpu_limit_may_pass_the_machines_cores() {
    let machine = Machine::start();
    let sandbox = serve(&config(&machine, &machine.endpoint(), ""));
    let flags = ["--memory", "256m", "--cpus", "0.5", "--cpus-limit", "999"];
    assert_eq!(
        printed(&sandbox, &flags, "head -c 100000000 /dev/zero > /dev/shm/a && wc -c < /dev/shm/a"),
        "100000000\n"
    );
}

#[test]
fn another_user_has_a_name_and_can_write_to_the_working_folder() {
    let machine = Machine::start();
    let sandbox = serve(&config(&machine, &machine.endpoint(), ""));
    assert_eq!(
        printed(&sandbox, &["--option", "user=4321"], "touch a && rm a && id -un >/dev/null && id -u"),
        "4321\n"
    );
}

#[test]
fn a_container_that_writes_past_its_scratch_size_is_ended_with_that_reason() {
    let machine = Machine::start();
    let config = config(&machine, &machine.endpoint(), "").replace("gpus = 1", "disk = '1g'").replace("10m", "1s");
    let script = "head -c 9000000 /dev/zero > $BERTH_SCRATCH/data; exec sleep 600";
    let job = ["run", "--wait", "--retries", "0", "--timeout", "60s", "--scratch=4m", "--", "sh", "-c", script];
    assert_contains(&serve(&config).fail(137, &job), "wrote more than its scratch size of 4MiB");
}
