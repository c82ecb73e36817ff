//! Who gets into a cluster, and how.

use berth_tests::sandbox::{Finished, assert_contains, http};
use berth_tests::tunnel::Tunnel;

use crate::rig::{Job, printed, python, up, wait_until, with_spark};

#[test]
fn only_the_secret_lets_a_client_in_whether_by_spark_submit_or_by_connect_through_a_tunnel() {
    let mut sandbox = with_spark("");
    // The Connect URL holds the server's address.
    sandbox.set_env("BERTH_LISTEN", berth_tests::ports::own_address().to_string());
    sandbox.kill_server().serve();
    let flags = "--memory 1536m --authenticate --connect";
    let output = up(&sandbox, flags);
    let secret = sandbox.run(&["secret", "etl"]).trim().to_owned();
    let containers = sandbox.json(&["status", "etl"])["containers"].take();
    sandbox.kill_server().serve();
    assert_eq!(up(&sandbox, flags), output);
    assert_eq!(sandbox.json(&["status", "etl"])["containers"], containers, "the same request keeps the same secret");

    let connect = Tunnel::open(&sandbox, &["etl"]);
    let notebook = sandbox.write("notebook.py", include_str!("jobs/notebook.py"));
    let with_token = |token: &str| {
        let mut client = sandbox.command(python());
        Finished::from(
            client.arg(&notebook).arg(&connect.url).env("SPARK_CONNECT_AUTHENTICATE_TOKEN", token).output().unwrap(),
        )
    };
    assert_contains(&with_token("guess").expect(1).stderr, "UNAUTHENTICATED");
    assert_contains(&with_token(&secret).expect(0).stdout, "SUM 499500");

    let ui = Tunnel::open(&sandbox, &["etl", "master"]);
    let line = output.replace("_SPARK_AUTH_SECRET=$(berth secret etl)", "_SPARK_AUTH_SECRET=guess");
    let stranger = Job::submit(&sandbox, &line, "", include_str!("../../../examples/word_count.py"));
    wait_until("the Master's refusal", || stranger.log().contains("Failed to connect to master"));
    assert_contains(&stranger.log(), "SaslException");
    let page = http("GET", &format!("{}/json/", ui.url), "", "").1;
    assert_eq!(page["url"], printed(&output, "Spark Master:"));
    assert_eq!(page["activeapps"].as_array().unwrap().len(), 1, "only the Connect server has registered");

    let shown = [&["status", "etl"][..], &["status", "etl", "-o", "json"], &["events"], &["logs", "etl"]];
    let mut public: Vec<String> = shown.iter().map(|command| sandbox.run(command)).collect();
    public.extend(sandbox.processes().into_iter().map(|(_, command)| command));
    public.extend([sandbox.server_log(), stranger.log()]);
    assert_eq!(public.iter().find(|text| text.contains(&secret)), None);
}
