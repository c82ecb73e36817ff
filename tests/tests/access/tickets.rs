//! `berth ui`, and the tickets in its links. The browser suite follows them.

use super::*;

fn redeem(sandbox: &Sandbox, link: &str) -> (u16, Value) {
    let ticket = link.trim().strip_prefix(&format!("{}/#ticket=", sandbox.url())).unwrap();
    http("POST", &format!("{}/v1/tickets/redeem", sandbox.url()), "", &json!({"ticket": ticket}).to_string())
}

#[test]
fn a_link_gives_its_own_token_once() {
    let sandbox = serve(SIM);
    let rita = User::of(&sandbox, "rita", "red");
    let printed: Value = rita.run(&["ui", "--no-open", "-o", "json"]).parse().unwrap();
    let (link, admins) = (printed["url"].as_str().unwrap(), sandbox.run(&["ui", "--no-open"]));
    assert_eq!(redeem(&sandbox, link), (200, json!({"token": rita.token})));
    assert_refused(redeem(&sandbox, link), 404, "has been used");

    let (_, ticket) = admins.trim().split_once('=').unwrap();
    assert_eq!(http("GET", &(sandbox.url() + "/v1/status"), ticket, "").0, 401, "a ticket is no token");
    assert!(!sandbox.server_log().contains(ticket) && !is_stored(&sandbox, "berth.db", ticket));
    let status = rita.get("/v1/status");
    assert_eq!([&status["actor"], &status["role"]], ["rita", "tenant"]);
}

#[test]
fn without_a_token_a_body_can_have_one_kibibyte() {
    let sandbox = serve(SIM);
    let send = |length: usize| {
        let body = format!("{:length$}", r#"{"ticket": "none"}"#);
        http("POST", &format!("{}/v1/tickets/redeem", sandbox.url()), "", &body)
    };
    assert_refused(send(1024), 404, "has been used");
    assert_refused(send(1025), 413, "larger than 1 KiB");
}

#[test]
fn the_browser_gets_the_link_in_a_private_file_and_not_the_token() {
    let mut sandbox = serve(SIM);
    sandbox.set_env("TMPDIR", sandbox.path(""));
    let rita = User::of(&sandbox, "rita", "red");
    sandbox.write("my browser", r#"echo "$@" "$BERTH_TOKEN" > opening; mv opening opened"#);
    let ui = |flags: &[&str], browser: &str| {
        Finished::from(rita.berth(&[&["ui"], flags].concat()).env("BROWSER", browser).output().unwrap()).expect(0)
    };
    let link = ui(&[], "sh 'my browser'").stdout;
    let opened = eventually("the browser", || std::fs::read_to_string(sandbox.path("opened")).ok());
    assert_contains(&std::fs::read_to_string(opened.trim()).unwrap(), &format!("url={}\"", link.trim()));
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&std::fs::metadata(opened.trim()).unwrap()) & 0o077, 0);
    assert!(!link.contains(&rita.token));

    assert!(!ui(&["--no-open"], "./missing").stderr.contains("missing"));
    for (browser, cause) in [("./missing", "cannot run ./missing"), ("", "no display"), ("'", "not a command")] {
        let finished = ui(&[], browser);
        assert_contains(&finished.stderr, cause);
        assert_eq!(redeem(&sandbox, &finished.stdout).0, 200, "the link is printed all the same");
    }
}
