//! A database that is damaged or newer is refused, and neither it nor the cloud is touched.

use super::*;

type Damage = fn(&Path);

fn change(path: &Path, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    edit(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn wal(database: &Path) -> PathBuf {
    database.with_extension("db-wal")
}

fn refuses_each(sandbox: &mut Sandbox, cloud: &Cloud, cases: &[(&str, Damage)]) {
    let (state, census) = (sandbox.path("state"), cloud.census());
    let sound = database_files(&state);
    for (number, (cause, damage)) in cases.iter().enumerate() {
        println!("case {number}");
        damage(&state.join("berth.db"));
        let damaged = database_files(&state);
        assert_contains(&sandbox.start(&["serve"]).finish().expect(1).stderr, cause);
        sandbox.fail(1, &["backup", "bad.tar"]);
        assert!(database_files(&state) == damaged && !sandbox.path("bad.tar").exists());
        sound.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    }
    await_state(sandbox.serve(), "a", "running");
    cloud.await_listings();
    assert_eq!(cloud.census(), census);
}

#[test]
fn after_a_clean_stop() {
    let (mut sandbox, cloud) = with_cloud("");
    up(sandbox.serve(), "a", 41);
    sandbox.terminate_server();
    assert!(!sandbox.path("state/berth.db-wal").exists(), "a clean stop leaves the database in one file");
    let cases: &[(_, Damage)] = &[
        ("damaged", |path| change(path, |bytes| bytes.truncate(bytes.len() / 2))),
        ("damaged", |path| change(path, |bytes| bytes.truncate(bytes.len() - 4096))),
        ("damaged", |path| change(path, |bytes| bytes.truncate(50))),
        ("is empty or missing", |path| change(path, Vec::clear)),
        ("is empty or missing", |path| fs::remove_file(path).unwrap()),
        ("damaged", |path| change(path, |bytes| bytes[3] ^= 1)),
        ("damaged", |path| change(path, |bytes| bytes[4096] ^= 0xff)),
        ("damaged", |path| change(path, |bytes| bytes[2 * 4096..3 * 4096].fill(0))),
        // Each of these two leaves a record that could be true.
        ("checksum", |path| change(path, |bytes| replace_all(bytes, b"\"count\":41", b"\"count\":11"))),
        ("checksum", |path| change(path, |bytes| replace_all(bytes, b"\"vm-1\"", b"\"vm-9\""))),
        ("its tables are not", |path| change(path, |bytes| replace_all(bytes, b"actor TEXT", b"actos TEXT"))),
        ("a newer version", |path| change(path, |bytes| bytes[63] = 99)),
    ];
    refuses_each(&mut sandbox, &cloud, cases);
}

#[test]
fn after_a_kill() {
    let (mut sandbox, cloud) = with_cloud("");
    up(sandbox.serve(), "a", 1);
    up(sandbox.terminate_server().serve(), "a", 9);
    sandbox.kill_server();
    let cases: &[(_, Damage)] = &[
        ("log may have been lost", |path| fs::remove_file(wal(path)).unwrap()),
        ("log may have been lost", |path| change(&wal(path), |bytes| bytes.truncate(bytes.len() / 2))),
        ("log may have been lost", |path| change(&wal(path), |bytes| bytes[5000] ^= 1)),
        ("is empty or missing", |path| change(path, Vec::clear)),
    ];
    refuses_each(&mut sandbox, &cloud, cases);
}

#[test]
fn what_is_left_after_a_lost_log_can_be_restored_like_a_backup() {
    let (mut sandbox, cloud) = with_cloud("");
    up(sandbox.serve(), "a", 1);
    up(sandbox.terminate_server().serve(), "b", 3);
    let census = cloud.census();
    fs::remove_file(sandbox.kill_server().path("state/berth.db-wal")).unwrap();
    assert_contains(&sandbox.fail(1, &["serve"]), "`berth restore`");

    sandbox.run(&["restore", "state/berth.db", "--replace"]);
    sandbox.serve();
    cloud.await_listings();
    assert_eq!((cloud.census(), &get(&sandbox, "status")["orphans"]), (census, &json!(["vm-1"])));
}

#[test]
fn a_data_directory_that_a_newer_version_has_used_is_refused() {
    let (mut sandbox, _cloud) = with_cloud("");
    sandbox.serve().terminate_server().write("state/format", "99\n");
    assert_contains(&sandbox.fail(1, &["serve"]), "a newer version of Berth wrote it (format");
}
