use reqsign_core::NoopHttpSend;

use super::*;
use crate::backends::provider::Provider;
use crate::backends::providers::ec2::credentials;

#[tokio::test]
async fn a_named_profile_wins_and_is_read_again_once_aws_refuses_its_keys() {
    let script = Script::serve(|_, _, _| refusal(400, "RequestExpired")).await;
    let (folder, file) = (script.folder.path(), script.folder.path().join("credentials"));
    let write_key = |key: &str| {
        std::fs::write(&file, format!("[work]\naws_access_key_id = {key}\naws_secret_access_key = test")).unwrap();
    };
    write_key("old");
    let mut variables = static_keys("from-the-environment");
    variables.envs.insert("AWS_SHARED_CREDENTIALS_FILE".to_owned(), file.display().to_string());
    let context = credentials::this_machine().with_http_send(NoopHttpSend).with_env(variables);
    let config = toml::from_str(&format!("endpoint = {:?}\naws_profile = 'work'", script.endpoint)).unwrap();
    let ec2 = Ec2::connect_in(context, &config, folder, folder).await.unwrap();
    let uses =
        async |key: &str| ec2.client.credentials_fingerprint().await == Ok(credentials::sha256_hex(key.as_bytes()));

    assert!(uses("old").await);
    write_key("new");
    assert!(uses("old").await);
    assert!(ec2.list_instances("us").await.unwrap_err().message.contains("renew the AWS credentials"));
    assert!(uses("new").await);
}

#[tokio::test]
async fn the_credential_chain_can_call_services_and_run_commands() {
    let script = Script::serve(|action, _, _| (418, action.to_owned())).await;
    let machine = credentials::this_machine();
    let request = http::Request::post(&script.endpoint).body("Action=Echo".into()).unwrap();
    let response = machine.http_send_as_string(request).await.unwrap();
    assert_eq!((response.status().as_u16(), response.body().as_str()), (418, "Echo"));

    let output = machine.command_execute("sh", &["-c", "echo keys; exit 3"]).await.unwrap();
    assert_eq!((output.status, output.stdout.as_slice()), (3, b"keys\n".as_slice()));
}
