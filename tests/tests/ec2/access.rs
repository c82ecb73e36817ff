//! Straight to a moto that checks signatures and policies, with the example's own files.

use std::fs;

use berth_tests::sandbox::{Sandbox, assert_contains};
use berth_tests::{eventually, sandbox, workspace_root};
use serde_json::{Value, json};

use crate::moto::{IMAGE, Moto, text};

fn example(name: &str) -> String {
    fs::read_to_string(workspace_root().join("examples/ec2").join(name)).unwrap()
}

/// moto knows neither EC2's resources nor its conditions, so only the actions are put to the test.
fn actions_of_the_example_policy() -> String {
    let policy: Value = serde_json::from_str(&example("iam-policy.json")).unwrap();
    let allow = |statement: &Value| json!({"Effect": "Allow", "Action": statement["Action"], "Resource": "*"});
    let statements: Vec<_> = policy["Statement"].as_array().unwrap().iter().map(allow).collect();
    json!({"Version": "2012-10-17", "Statement": statements}).to_string()
}

/// The example from `[provider]` on, with the ids that its stack would give.
fn the_example(moto: &Moto, queue: &str) -> Sandbox {
    let ([first, second], group) = moto.network();
    let config = example("berth.toml");
    let provider = config.split_once("[provider]").unwrap().1;
    let ids = [
        ("REGION", "us-east-1"),
        ("QUEUE", queue),
        ("IMAGE", IMAGE),
        ("SUBNET_A", &first),
        ("SUBNET_B", &second),
        ("GROUP", &group),
    ];
    let provider = ids.iter().fold(provider.to_owned(), |text, (name, id)| text.replace(&format!("@{name}@"), id));
    let endpoint = &moto.url;
    let berth = sandbox!(format!(
        "fleet.max_instances = 4\nruntime.kind = 'sim'\n[provider]\nendpoint = '{endpoint}'\n{provider}"
    ));
    berth.write("user-data.sh", &example("user-data.sh"));
    berth
}

#[test]
fn the_example_runs_on_signed_requests_and_its_policys_actions() {
    let moto = Moto::start();
    let queue = moto.queue("berth");
    moto.sqs("SendMessage", &[("QueueUrl", &queue), ("MessageBody", "rubbish")]);
    let mut berth = the_example(&moto, &queue);
    let user = ("UserName", "berth");
    moto.iam("CreateUser", &[user]);
    moto.iam("PutUserPolicy", &[user, ("PolicyName", "berth"), ("PolicyDocument", &actions_of_the_example_policy())]);
    let key = moto.iam("CreateAccessKey", &[user]);
    let (id, secret) = (text(&key, "AccessKeyId"), text(&key, "SecretAccessKey"));
    moto.check_access();

    let keys = |secret: &str| format!("[default]\naws_access_key_id = {id}\naws_secret_access_key = {secret}\n");
    let file = berth.write("credentials", &keys("a-wrong-secret"));
    berth.set_env("AWS_SHARED_CREDENTIALS_FILE", file);
    let refusal = berth.fail(1, &["serve"]);
    assert_contains(&refusal, "check the AWS credentials");
    assert!(!refusal.contains("a-wrong-secret"));

    berth.write("credentials", &keys(&secret));
    berth.serve().run(&["up", "etl", "--spark", "--workers", "2", "--memory", "2g", "--timeout", "2m"]);
    eventually("the queue to be read", || berth.server_log().contains("they are deleted").then_some(()));
    assert!(!berth.server_log().contains(&secret) && !berth.server_log().contains("cannot use interruption_queue"));
}

#[test]
fn the_examples_whole_configuration_is_valid() {
    let text = example("berth.toml").replace("@REGION@", "us-east-1");
    let file = berth_host::internals::config::ConfigFile::parse(&text).unwrap();
    let settings = file.resolve(berth_host::internals::units::Size(0)).unwrap();
    assert!(settings.fleet.release_idle_after.unwrap().0.is_some() && settings.fleet.max_instances.is_some());
}
