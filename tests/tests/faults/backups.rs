//! `berth backup` and `berth restore`, while the cloud moves on.

use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use berth_tests::sandbox::http;

use super::*;

fn token(sandbox: &Sandbox, name: &str) -> String {
    sandbox.run(&["tokens", "create", name, "--role", "read-only"]).trim().to_owned()
}

fn opens(sandbox: &Sandbox, token: &str) -> bool {
    http("GET", &format!("{}/v1/status", sandbox.url()), token, "").0 == 200
}

#[test]
fn a_stale_backup_in_place_of_a_lost_data_directory_doubles_nothing_and_ends_nothing() {
    let (mut sandbox, cloud) = with_cloud("");
    sandbox.serve();
    [("same", 2), ("stopped", 2), ("refilled", 1)].iter().for_each(|(name, count)| up(&sandbox, name, *count));
    let revoked = token(&sandbox, "revoked");
    assert_contains(&sandbox.run(&["backup", "berth.tar"]), "Wrote and verified berth.tar");
    assert_eq!(fs::metadata(sandbox.path("berth.tar")).unwrap().permissions().mode() & 0o077, 0);

    sandbox.run(&["tokens", "revoke", "revoked"]);
    sandbox.run(&["down", "stopped"]);
    cloud.crash(&cloud.running("refilled")[0]);
    eventually("the replacement", || cloud.running("refilled").pop());
    up(&sandbox, "forgotten", 5);
    let census = cloud.census();
    fs::remove_dir_all(sandbox.kill_server().path("state")).unwrap();

    assert_contains(&sandbox.run(&["restore", "berth.tar"]), "Left out 1 token");
    assert!(!opens(sandbox.serve(), &revoked));
    cloud.await_listings();
    assert_eq!(cloud.census(), census);
    let reason = |name| get(&sandbox, &format!("clusters/{name}"))["reason_code"].take();
    assert_eq!(json!(["same", "stopped", "refilled"].map(reason)), json!([null, "restored", "restored"]));
    let status = sandbox.run(&["status"]);
    ["paused 2 of the clusters", "the journal lacks 4 containers", "vm-3"]
        .iter()
        .for_each(|part| assert_contains(&status, part));

    sandbox.run(&["down", "stopped"]);
    assert_eq!(sandbox.run(&["resume", "--all"]), "Resumed refilled.\n");
    await_state(&sandbox, "refilled", "running");
    assert_contains(&sandbox.fail(1, &["resume", "nothing"]), "no cluster named");
    assert_eq!(cloud.running("forgotten").len(), 5);

    // Only a restore pauses anything, and no later start does.
    cloud.crash(&cloud.running("same")[0]);
    sandbox.kill_server().serve();
    eventually("the replacement", || (cloud.running("same").len() == 2).then_some(()));
}

#[test]
fn a_restore_replaces_nothing_unasked_and_undoes_no_revocation() {
    let (mut sandbox, _cloud) = with_cloud("");
    assert_contains(&sandbox.fail(1, &["backup", "berth.tar"]), "nothing to back up");
    let revoked = token(sandbox.serve(), "revoked");
    sandbox.kill_server().run(&["backup", "berth.tar"]);
    assert_contains(&sandbox.fail(1, &["backup", "berth.tar"]), "--replace");
    sandbox.run(&["backup", "berth.tar", "--replace"]);
    assert_contains(&sandbox.fail(1, &["backup", "state/berth.db", "--replace"]), "is not a backup");
    assert_contains(&sandbox.fail(1, &["backup", "-"]), "needs a file");
    sandbox.serve().run(&["tokens", "revoke", "revoked"]);
    let later = token(&sandbox, "later");
    assert_contains(&sandbox.fail(1, &["restore", "berth.tar", "--replace"]), "is using the data directory");

    let before = database_files(&sandbox.kill_server().path("state"));
    assert_contains(&sandbox.fail(1, &["restore", "berth.tar"]), "pass --replace");
    let sound = fs::read(sandbox.path("berth.tar")).unwrap();
    let (mut flipped, mut newer) = (sound.clone(), sound.clone());
    flipped[5000] ^= 1;
    replace_all(&mut newer, b"\"format\": 1", b"\"format\": 9");
    let bad = [
        (&flipped[..], "berth.db does not match"),
        (&sound[..9000], "damaged"),
        (b"", "not a backup"),
        (b"\x1f\x8b\x08", "`gzip -d`"),
        (&newer, "newer"),
    ];
    for (bytes, cause) in bad {
        fs::write(sandbox.path("bad.tar"), bytes).unwrap();
        assert_contains(&sandbox.fail(1, &["restore", "bad.tar", "--replace"]), cause);
    }
    assert!(database_files(&sandbox.path("state")) == before);

    assert_contains(&sandbox.run(&["restore", "berth.tar", "--replace"]), "replaced-1");
    assert!(database_files(&sandbox.path("state/replaced-1")).values().eq(before.values()));
    assert_eq!([opens(sandbox.serve(), &revoked), opens(&sandbox, &later)], [false, true]);

    sandbox.kill_server().run(&["restore", "berth.tar", "--replace", "--keep-tokens"]);
    assert_eq!([opens(sandbox.serve(), &revoked), opens(&sandbox, &later)], [true, false]);
}

#[test]
fn a_backup_of_a_busy_server_holds_all_that_was_acknowledged_before_it() {
    let (mut sandbox, _cloud) = with_cloud("");
    sandbox.serve();
    let (created, is_done) = (AtomicU64::new(0), AtomicBool::new(false));
    let before = std::thread::scope(|scope| {
        scope.spawn(|| {
            for number in (0..1000).take_while(|_| !is_done.load(Ordering::SeqCst)) {
                assert_eq!(sandbox.http("PUT", &format!("/v1/clusters/c{number:03}"), &workers(1)).0, 200);
                created.fetch_add(1, Ordering::SeqCst);
            }
        });
        let before = eventually("some clusters", || Some(created.load(Ordering::SeqCst)).filter(|count| *count > 20));
        sandbox.run(&["backup", "berth.tar", "--full"]);
        is_done.store(true, Ordering::SeqCst);
        before
    });
    sandbox.kill_server().run(&["restore", "berth.tar", "--replace"]);
    let clusters = get(sandbox.serve(), "clusters")["items"].take();
    let names: Vec<_> = clusters.as_array().unwrap().iter().map(|cluster| cluster["name"].clone()).collect();
    assert!(
        names.len() as u64 >= before && names.iter().zip(0..).all(|(name, number)| *name == format!("c{number:03}"))
    );
}
