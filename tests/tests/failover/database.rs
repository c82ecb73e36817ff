//! The database fails.

use berth_tests::eventually;
use berth_tests::sandbox::assert_contains;

use crate::rig::{Rig, call, up, workers};
use crate::wire::State;

#[test]
fn while_it_is_away_containers_run_on_reads_work_and_changes_get_503() {
    let mut rig = Rig::serving("");
    up(&rig.servers[0], "etl", 3);
    let before = rig.cloud.census();
    rig.database.crash();
    for server in &rig.servers {
        assert_eq!(
            [server.http("PUT", "/v1/clusters/new", &workers(1)).0, server.http("GET", "/healthz", "").0],
            [503; 2]
        );
        assert_contains(&server.run(&["status"]), "the database does not answer");
    }
    rig.database.resume();
    let leader = &rig.servers[rig.leader()];
    rig.cloud.await_listings();
    assert_eq!((rig.cloud.census(), leader.http("GET", "/v1/clusters/new", "").0), (before, 404));
    up(leader, "new", 1);
}

#[test]
fn a_commit_whose_answer_is_lost_is_looked_up() {
    let rig = Rig::serving("");
    rig.wires[0].set(State::LosesAnswerTo("berth.db/records/cluster/etl"));
    up(&rig.servers[0], "etl", 2);
    assert!(rig.wires[0].is_sound(), "no answer was lost");
    assert_eq!(
        (rig.database.sql("SELECT max(epoch) FROM berth_terms"), rig.cloud.books().launched),
        ("1".to_owned(), 1)
    );
}

#[test]
fn one_that_comes_back_older_is_taken_for_a_restore_and_later_containers_are_adopted() {
    for is_restarted in [false, true] {
        let mut rig = Rig::serving("");
        ["stopped", "grown"].into_iter().for_each(|name| up(&rig.servers[0], name, 1));
        call(&rig.servers[0], "PUT", "clusters/spare", &workers(1));
        eventually("it", || rig.cloud.running("spare").pop());
        rig.database.branch_off();
        up(&rig.servers[0], "grown", 2);
        call(&rig.servers[0], "DELETE", "clusters/stopped", "");
        call(&rig.servers[0], "GET", "clusters/stopped?wait=stopped&timeout=60s", "");
        let before = rig.cloud.census();

        rig.servers.iter_mut().filter(|_| is_restarted).for_each(|server| _ = server.kill_server());
        rig.database.fall_back_to_branch();
        rig.servers.iter_mut().filter(|_| is_restarted).for_each(|server| _ = server.serve());
        let cluster = |name| rig.servers[1].http("GET", &format!("/v1/clusters/{name}"), "").1;
        eventually("the pause", || (cluster("stopped")["reason_code"] == "restored").then_some(()));
        eventually("the adoption", || (cluster("grown")["groups"][0]["running"] == 2).then_some(()));
        rig.cloud.await_listings();
        assert_eq!(rig.cloud.census(), before);
        rig.servers[0].run(&["backup", "newer.tar", "--data-dir", "state/replaced-1"]);
    }
}

#[test]
fn a_standby_that_has_missed_deletions_copies_everything_again() {
    let mut rig = Rig::serving("");
    rig.servers[0].run(&["tokens", "create", "ann", "--role", "admin"]);
    eventually("the standby", || rig.servers[0].run(&["status"]).contains("up to date").then_some(()));
    rig.wires[1].set(State::Cut);
    rig.servers[0].run(&["tokens", "revoke", "ann"]);
    rig.database.sql("UPDATE berth_fleet SET pruned = (SELECT max(version) FROM berth_terms); DELETE FROM berth_items WHERE value IS NULL");
    rig.servers[0].kill_server();
    rig.wires[1].set(State::Sound);
    rig.await_leader(1);
    assert!(!rig.servers[1].json(&["tokens"]).to_string().contains("ann"));
}
