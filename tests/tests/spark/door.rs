//! Spark's pages and Spark Connect, through Berth's own address.

use berth_tests::sandbox::{assert_contains, http, http_text};
use berth_tests::visit::Visit;
use serde_json::Value;

use crate::rig::{printed, query, up, with_spark};

#[test]
fn pages_and_connect_open_with_a_tenants_token_until_it_is_revoked_and_with_nobody_elses() {
    let mut sandbox = with_spark("tenants = { red.allow_process_runtime = true, blue.allow_process_runtime = true }");
    let tokens = ["red --tenant red", "blue --tenant blue", "eye --role read-only"]
        .map(|flags| sandbox.run(&format!("tokens create {flags}").split(' ').collect::<Vec<_>>()).trim().to_owned());
    let [red, blue, eye] = tokens.each_ref();
    up(&sandbox, "--memory 1536m --connect --tenant red");
    let api = sandbox.url();
    let link = |token| http("POST", &format!("{api}/v1/clusters/etl/ui"), token, "");
    assert_eq!([link(blue).0, link(eye).0], [404, 403]);

    let link = link(red).1["url"].as_str().unwrap().to_owned();
    assert!(!link.starts_with(&format!("{api}/")), "{link} has the dashboard's origin");
    let mut visit = Visit::open(&link);
    assert_contains(&visit.page, "Spark Master at");
    let master = visit.url.to_string();
    assert_contains(visit.click("worker-"), "Spark Worker at");
    assert_contains(visit.click("Back to Master"), "Spark Master at");
    assert_contains(visit.click("Spark Connect"), "Spark Jobs");
    let script = visit.page.split("src=\"").nth(1).unwrap().split('"').next().unwrap().to_owned();
    visit.follow(&script);
    assert_eq!(visit.status, 200, "{script}");

    assert_contains(&Visit::open(&link).page, "this link has been used");
    assert_contains(&Visit::open(&master).page, "this browser is not signed in");
    visit.follow(&master.replace("cluster.etl", "run.etl"));
    assert_eq!(visit.status, 403, "a visit opens nothing else");
    let pages =
        |container: &Value| format!("http://{}:{}/", container["address"].as_str().unwrap(), container["ports"]["ui"]);
    let containers = sandbox.http("GET", "/v1/containers", "").1["items"].take();
    let around =
        containers.as_array().unwrap().iter().map(|one| http_text("GET", &pages(&one["endpoint"]), red, "").unwrap().0);
    assert_eq!(around.collect::<Vec<_>>(), [403; 3]);

    sandbox.set_env("BERTH_TOKEN", red);
    let url = printed(&sandbox.run(&["status", "etl"]), "Spark Connect:").to_owned();
    assert!(url.starts_with(&api.replace("http", "sc")) && !url.contains(red), "{url}");
    assert_contains(&query(&sandbox, &url).expect(0).stdout, "SUM 499500");
    let with_token =
        |token| format!("{}/;cluster=etl;token={token}", api.replace("http://127.0.0.1", "sc://localhost"));
    assert_contains(&query(&sandbox, &with_token(blue)).expect(1).stderr, "there is no cluster named");
    assert_contains(&query(&sandbox, &with_token(eye)).expect(1).stderr, "read-only token");
    assert_contains(&query(&sandbox, &url.replace("=etl", "=other")).expect(1).stderr, "UNAUTHENTICATED");

    assert_eq!(sandbox.http("DELETE", "/v1/tokens/red", "").0, 200);
    assert_contains(visit.follow(&master), "this browser is not signed in");
    assert_contains(&query(&sandbox, &url).expect(1).stderr, "UNAUTHENTICATED");
}
