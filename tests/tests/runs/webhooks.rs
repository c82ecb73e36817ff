//! Being told.

use berth_tests::webhook::Webhook;
use ring::hmac;

use super::*;

fn await_taken(webhook: &Webhook, count: usize) -> Vec<[String; 2]> {
    let taken = eventually("the messages", || Some(webhook.taken()).filter(|taken| taken.len() >= count));
    taken.iter().map(|body| ["code", "name"].map(|key| body[key].as_str().unwrap().to_owned())).collect()
}

#[test]
fn ends_are_posted_signed_and_in_order_and_a_users_text_stays_text() {
    let (all, some) = (Webhook::start(), Webhook::start());
    let (first, second) = (&all.url, &some.url);
    let sandbox = with_cluster(&format!(
        "webhooks = [{{ url = '{first}', secret = 'sesame' }}, {{ url = '{second}', events = ['job-failed'] }}]"
    ));
    sandbox.run(&submit(&["--key", "good"], "true"));
    sandbox
        .fail(1, &submit(&["--key", "bad"], "printf 'Traceback (most recent call last):\\nE: <!channel>\\n'; exit 1"));
    sandbox.fail(1, &submit(&["--key", "slow", "--timeout", "1s"], GATE));
    sandbox.fail(1, &["run", "--name", "job", "--retries", "0", "--wait", "--", "false"]);

    let expected = [["run-succeeded", "good"], ["run-failed", "bad"], ["run-timed-out", "slow"], ["job-failed", "job"]];
    assert_eq!(await_taken(&all, 4), expected);
    assert_eq!(await_taken(&some, 1), expected[3..]);
    assert_eq!(all.taken()[1]["text"], "run bad has failed: E: &lt;!channel&gt;");
    for message in all.messages() {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, b"sesame"), message.body.as_bytes());
        let digits: String = tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(message.signature, Some(format!("sha256={digits}")));
    }
}

#[test]
fn a_dead_webhook_holds_up_nothing_and_gets_its_messages_after_a_kill() {
    let (dead, alive) = (Webhook::start(), Webhook::start());
    dead.answer_with(500);
    let mut sandbox = with_cluster(&format!("webhooks = [{{ url = '{}' }}, {{ url = '{}' }}]", dead.url, alive.url));
    for name in ["one", "two"] {
        sandbox.run(&submit(&["--key", name], "true"));
    }
    let expected = await_taken(&alive, 2);
    let events = eventually("the warning", || Some(sandbox.run(&["events"])).filter(|events| events.contains("500")));
    assert!(!(events + &sandbox.server_log()).contains("private-path"));

    sandbox.kill_server();
    dead.answer_with(200);
    sandbox.serve();
    assert_eq!(await_taken(&dead, 2), expected);
}

#[test]
fn a_wrong_entry_is_refused_with_its_cause() {
    let sandbox = sandbox!("");
    for (entry, cause) in [
        ("url = 'hooks.example'", "https://"),
        ("url = 'http://127.0.0.1:1', events = ['failed']", "run-failed"),
        ("url = 'http://127.0.0.1:1' }, { url = 'http://127.0.0.1:1'", "listed twice"),
    ] {
        sandbox.write("other.toml", &format!("webhooks = [{{ {entry} }}]"));
        assert_contains(&sandbox.fail(1, &["config", "check", "other.toml"]), cause);
    }
}
