//! Metrics, and discovery for Prometheus.

use super::*;

#[test]
fn promtool_finds_nothing_wrong_even_with_odd_names() {
    let mut sandbox = sandbox!(
        r#"provider.kind = "sim"
        fleet.max_instances = 5
        instance_types = [{ name = "a\"} 1\nb\\", zone = "é", price = 1, resources = { memory = "8g", "x\"y" = 1 } }]
        tenants.default = { quota.memory = "8g", guarantee.memory = "1g" }"#
    );
    sandbox.serve().run(&["up", "etl", "--count", "2", "--", "sleep", "600"]);
    let metrics = sandbox.metrics();
    assert_contains(&metrics, r#"type="a\"} 1\nb\\""#);
    let file = std::fs::File::open(sandbox.write("metrics", &metrics)).unwrap();
    Finished::from(tool(&sandbox, "promtool").args(["check", "metrics"]).stdin(file).output().unwrap()).expect(0);

    let rules = sandbox.write("rules.yml", &from_the_docs("yaml", "alert:", &sandbox));
    Finished::from(tool(&sandbox, "promtool").args(["check", "rules"]).arg(rules).output().unwrap()).expect(0);
}

#[test]
fn prometheus_scrapes_the_server_and_follows_a_group_up_and_down() {
    let (sandbox, token) = shop();
    sandbox.write("berth-token", &token);
    let jobs = [from_the_docs("yaml", "static_configs", &sandbox), from_the_docs("yaml", "http_sd_configs", &sandbox)];
    let jobs = jobs.concat().replace("scrape_configs:", "").replace("refresh_interval: 15s", "refresh_interval: 1s");
    sandbox.write("prometheus.yml", &format!("global: {{scrape_interval: 1s}}\nscrape_configs:{jobs}"));
    let (address, mut command) = (own_address(), tool(&sandbox, "prometheus"));
    command.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=series",
        &format!("--web.listen-address={address}"),
    ]);
    let _prometheus = Background::start(command);
    let ask = |path: &str| {
        let (_, answer) = http_text("GET", &format!("http://{address}/api/v1/{path}"), "", "").ok()?;
        answer.parse::<Value>().ok()?.get("data").cloned()
    };

    for count in [3, 1] {
        let ids = scale(&sandbox, count);
        eventually("the targets", || {
            let targets = ask("targets")?["activeTargets"].as_array()?.clone();
            let ours =
                targets.iter().filter(|target| target["labels"]["cluster"] == "shop.v1" && target["health"] == "up");
            let found =
                BTreeSet::from_iter(ours.map(|target| target["labels"]["instance"].as_str().unwrap().to_owned()));
            (found == ids && targets.len() == count + 1).then_some(())
        });
        eventually("the server's own metric", || {
            // The result is empty until the first scrape.
            let answer = ask("query?query=berth_cluster_running_containers")?;
            (answer["result"][0]["value"][1].as_str()?.parse() == Ok(count)).then_some(())
        });
    }
}
