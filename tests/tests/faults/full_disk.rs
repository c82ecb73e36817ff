//! The data directory is a small tmpfs, in a mount namespace of the test's own.

use std::io::{self, Read};
use std::process::Command;

use super::*;

const INSIDE: &str = "BERTH_TEST_IN_NAMESPACE";

/// Runs the test of that name again, in the namespace.
fn in_namespace(name: &str, test: fn()) {
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    let mut again = Command::new("unshare");
    again.args(["--map-root-user", "--mount"]).arg(std::env::current_exe().unwrap()).env(INSIDE, "1");
    let finished = Finished::from(again.arg(name).output().expect("unshare is installed")).expect(0);
    assert_contains(&finished.stdout, "1 passed");
}

#[test]
fn a_full_disk_refuses_changes_loses_nothing_and_is_recovered_from() {
    in_namespace("a_full_disk_refuses_changes", fill_and_free);
}

#[test]
fn the_bill_can_be_stopped_on_a_full_disk() {
    in_namespace("the_bill_can_be_stopped", || {
        let (mut sandbox, cloud) = with_cloud("");
        let _state = Mount::of(&sandbox);
        sandbox.serve();
        ["a", "b"].into_iter().for_each(|name| up(&sandbox, name, 50));
        fill(&sandbox);
        let is_refused = |number| sandbox.http("PUT", &format!("/v1/clusters/new{number}"), &workers(0)).0 == 503;
        assert!((0..5000).any(is_refused));

        fill(&sandbox);
        sandbox.run(&["down", "a"]);
        assert_eq!(cloud.running("a").len(), 0);
        let empty = sandbox.json(&["instances"])["items"][0]["id"].take();
        fill(&sandbox);
        sandbox.run(&["instances", "release", empty.as_str().unwrap()]);
        eventually("its end", || (cloud.census().0.len() == 49).then_some(()));

        fill(sandbox.kill_server());
        sandbox.serve().run(&["down", "b"]);
        fill(sandbox.kill_server());
        sandbox.run(&["destroy", "--yes", "--settle", "0s"]);
        assert_eq!(cloud.census().0.len(), 0);
    });
}

/// Returns the file that has taken all the room that there was.
fn fill(sandbox: &Sandbox) -> fs::File {
    let mut file = fs::File::options().create(true).append(true).open(sandbox.path("state/ballast")).unwrap();
    let error = io::copy(&mut io::repeat(1).take(41 << 20), &mut file).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::StorageFull);
    file
}

struct Mount(PathBuf);

impl Mount {
    fn of(sandbox: &Sandbox) -> Self {
        let path = sandbox.path("state");
        fs::create_dir(&path).unwrap();
        assert!(
            Command::new("mount")
                .args(["-t", "tmpfs", "-o", "size=40m", "none"])
                .arg(&path)
                .status()
                .unwrap()
                .success()
        );
        Self(path)
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

fn fill_and_free() {
    let (mut sandbox, cloud) = with_cloud("");
    let (_state, ballast) = (Mount::of(&sandbox), sandbox.path("state/ballast"));
    up(sandbox.serve(), "steady", 3);
    let (steady, mut accepted, mut refused) = (cloud.running("steady"), Vec::new(), Vec::new());

    for (round, is_killed) in [false, true].into_iter().enumerate() {
        let file = fill(&sandbox);
        // So that some requests still fit, and one is cut off in the middle.
        file.set_len(file.metadata().unwrap().len() - (300 << 10)).unwrap();
        drop(file);

        let problem = (0..500).find_map(|number| {
            let name = format!("c{round}-{number}");
            let (status, answer) = sandbox.http("PUT", &format!("/v1/clusters/{name}"), &workers(1));
            if status == 200 { &mut accepted } else { &mut refused }.push(name);
            (status != 200).then_some(answer)
        });
        let problem = problem.expect("a request is refused");
        assert_eq!(problem["status"], 503);
        assert_contains(problem["detail"].as_str().unwrap(), "disk is full");
        assert_eq!(get(&sandbox, "clusters/steady")["state"], "running", "reads go on");
        sandbox.run(&["backup", "elsewhere.tar", "--replace"]);

        if is_killed {
            sandbox.kill_server();
        }
        fs::remove_file(&ballast).unwrap();
        if is_killed {
            sandbox.serve();
        }
        eventually("its recovery", || (sandbox.http("GET", "/healthz", "").0 == 200).then_some(()));
        accepted.iter().for_each(|name| await_state(&sandbox, name, "running"));
        // A commit that was tried just before the ballast went can cause one more pause.
        let name = format!("after-{round}");
        let put = || sandbox.http("PUT", &format!("/v1/clusters/{name}"), &workers(1)).0;
        assert_eq!(eventually("an answer", || Some(put()).filter(|status| *status != 503)), 200);
        await_state(&sandbox, &name, "running");
    }
    assert!(accepted.len() >= 2 && refused.iter().all(|name| cloud.running(name).is_empty()));
    let (containers, (instances, .., launched, started)) = (accepted.len() + 5, cloud.census());
    assert_eq!((started, launched, instances.len()), (containers, containers.div_ceil(2), launched));
    assert_eq!((cloud.running("steady"), sandbox.http("GET", "/healthz", "").0), (steady, 200));
}
