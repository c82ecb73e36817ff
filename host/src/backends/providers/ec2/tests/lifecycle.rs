use futures_util::future::join_all;

use super::*;
use crate::backends::provider::Provider;
use crate::model::contract::ErrorKind;

fn as_asked(sent: &Fields, state: &str, owner: &str) -> Reply {
    described(&values(sent, "Filter.1.Value"), state, owner)
}

#[tokio::test]
async fn those_who_wait_share_calls_of_at_most_200_ids() {
    let script =
        Script::serve(|_, before, sent| as_asked(sent, if before < 3 { "pending" } else { "running" }, "us")).await;
    let (ec2, ids) = (script.connect("").await, ids(450));
    let addresses = join_all(ids.iter().map(|id| ec2.await_instance(id))).await;
    assert!(addresses.iter().all(|address| address.as_deref() == Ok("127.0.0.1")));
    let sizes: Vec<_> =
        script.calls("DescribeInstances").iter().map(|call| values(call, "Filter.1.Value").len()).collect();
    assert!(sizes.len() <= 9 && sizes.iter().all(|size| *size <= 200), "{sizes:?}");
}

#[tokio::test]
async fn a_wait_ends_with_ec2s_reason_but_not_because_we_may_not_look() {
    let script = Script::serve(|_, before, sent| match before {
        0 => refusal(403, "UnauthorizedOperation"),
        _ => as_asked(sent, "shutting-down", "us"),
    })
    .await;
    let ec2 = script.connect("").await;
    assert_eq!(ec2.await_instance("i-1").await.unwrap_err().kind, ErrorKind::Unknown);
    let error = ec2.await_instance("i-1").await.unwrap_err();
    assert!(error.kind == ErrorKind::NoCapacity && error.message.contains("SpotInstanceTermination"), "{error:?}");
}

#[tokio::test]
async fn an_invisible_instance_is_gone_only_after_the_lag() {
    let script = Script::serve(|_, _, _| described(&[], "", "")).await;
    assert_eq!(script.connect("").await.terminate("i-1").await.unwrap_err().kind, ErrorKind::Unknown);

    let started = std::time::Instant::now();
    let ec2 = script.connect("consistency_lag = \"1s\"").await;
    assert_eq!(ec2.await_instance("i-1").await.unwrap_err().kind, ErrorKind::NotFound);
    assert!(started.elapsed().as_secs() >= 1);
    assert_eq!(ec2.terminate("i-1").await, Ok(()));
}

#[tokio::test]
async fn another_owners_instance_is_neither_listed_nor_terminated() {
    let script = Script::serve(|_, _, _| described(&ids(1), "running", "us-too")).await;
    let ec2 = script.connect("").await;
    assert_eq!(ec2.terminate("i-0000").await.unwrap_err().kind, ErrorKind::Unknown);
    assert_eq!(ec2.list_instances("us*").await, Ok(Vec::new()));
    assert_eq!(script.calls("DescribeInstances")[1]["Filter.1.Value.1"], "us\\*");
    let error = ec2.terminate("i-0000").await.unwrap_err();
    assert!(error.kind == ErrorKind::Fatal && error.message.contains("us-too"), "{error:?}");
    assert!(script.calls("TerminateInstances").is_empty());
}

#[tokio::test]
async fn one_protected_instance_does_not_keep_its_batch_alive() {
    let script = Script::serve(|action, _, sent| match (action, values(sent, "InstanceId")) {
        ("DescribeInstances", _) => as_asked(sent, "running", "us"),
        (_, ids) if ids.iter().any(|id| id == "i-0007") => refusal(400, "OperationNotPermitted"),
        (_, ids) => affected(&ids),
    })
    .await;
    let (ec2, ids) = (script.connect("").await, ids(64));
    ec2.list_instances("us").await.unwrap();
    let results = join_all(ids.iter().map(|id| ec2.terminate(id))).await;
    let survivors: Vec<_> = ids.iter().zip(results).filter_map(|(id, result)| result.is_err().then_some(id)).collect();
    assert_eq!(survivors, ["i-0007"]);
    assert!(script.calls("TerminateInstances").len() < 20);
}

#[tokio::test]
async fn a_listing_is_whole_or_an_error() {
    let page = |next: &str| {
        let next = format!("<nextToken>{next}</nextToken></Response>");
        (200, described(&ids(1), "running", "us").1.replace("</Response>", &next))
    };
    for (second_page, expected) in [
        (page(""), Some(2)),
        (page("2"), None),
        (refusal(500, "InternalError"), None),
        ((200, "<html><body>Please log in</body></html>".to_owned()), None),
    ] {
        let answer = move |_: &str, _, sent: &Fields| sent.get("NextToken").map_or(page("2"), |_| second_page.clone());
        let script = Script::serve(answer).await;
        assert_eq!(script.connect("").await.list_instances("us").await.ok().map(|listed| listed.len()), expected);
    }
}

#[tokio::test]
async fn a_stopped_instance_is_listed_as_unreachable() {
    for (state, is_flagged) in [("running", false), ("stopped", true)] {
        let script = Script::serve(move |_, _, _| described(&ids(1), state, "us")).await;
        assert_eq!(script.connect("").await.list_instances("us").await.unwrap()[0].unreachable.is_some(), is_flagged);
    }
}
