use futures_util::future::join_all;

use super::*;
use crate::backends::provider::Provider;
use crate::model::contract::ErrorKind;

fn sold_out() -> Reply {
    refusal(500, "InsufficientInstanceCapacity")
}

#[tokio::test]
async fn more_than_a_bucket_of_instances_is_launched_in_part_and_the_rest_must_wait() {
    let script = Script::serve(|_, _, sent| affected(&ids(sent["MaxCount"].parse().unwrap()))).await;
    let ec2 = script.connect("").await;
    assert_eq!(ec2.launch(request("first", 1500, &[])).await.unwrap().len(), 1000);
    let error = ec2.launch(request("second", 500, &[])).await.unwrap_err();
    assert!(error.kind == ErrorKind::Throttled && (200_000..=250_001).contains(&error.retry_after), "{error:?}");
    assert_eq!(ec2.launch(request("first", 1500, &[])).await.unwrap().len(), 1000, "a repeat has been paid for");
    assert!(script.calls("RunInstances").iter().all(|call| call["ClientToken"] == "first"));
}

#[tokio::test]
async fn instances_that_were_not_launched_cost_no_tokens() {
    let script = Script::serve(|action, before, _| match (action, before) {
        ("RunInstances", 0) => sold_out(),
        ("RunInstances", _) => affected(&ids(1)),
        _ => described(&[], "", ""),
    })
    .await;
    let ec2 = script.connect("").await;
    assert_eq!(ec2.launch(request("a", 900, &[])).await.unwrap_err().kind, ErrorKind::NoCapacity);
    for token in ["b", "c"] {
        assert_eq!(ec2.launch(request(token, 900, &[])).await.unwrap(), ids(1));
    }
}

#[tokio::test]
async fn launches_beyond_the_request_rate_are_throttled_and_never_sent() {
    let script = Script::serve(|_, _, _| affected(&ids(1))).await;
    let ec2 = script.connect("").await;
    let results = join_all((0..30).map(|token| ec2.launch(request(&token.to_string(), 1, &[])))).await;
    let refused: Vec<_> = results.into_iter().filter_map(Result::err).collect();
    assert!(refused.len() >= 15 && refused.iter().all(|error| error.kind == ErrorKind::Throttled), "{refused:?}");
    assert_eq!(script.calls("RunInstances").len(), 30 - refused.len());
}

#[tokio::test]
async fn no_capacity_is_not_claimed_while_an_earlier_attempt_may_be_hidden() {
    for (lag, kind) in [("5m", ErrorKind::Unknown), ("0s", ErrorKind::NoCapacity)] {
        let script = Script::serve(|action, before, _| match (action, before) {
            ("RunInstances", 0) => refusal(500, "InternalError"),
            ("RunInstances", _) => sold_out(),
            _ => described(&[], "", ""),
        })
        .await;
        let ec2 = script.connect(&format!("consistency_lag = {lag:?}")).await;
        for expected in [ErrorKind::Unknown, kind, kind] {
            assert_eq!(ec2.launch(request("t", 2, &[])).await.unwrap_err().kind, expected, "{lag}");
        }
    }
}

#[tokio::test]
async fn a_refused_repeat_gives_the_first_attempts_instances_once_all_are_visible() {
    for code in ["IdempotentInstanceTerminated", "IdempotentParameterMismatch", "VcpuLimitExceeded"] {
        let script = Script::serve(move |action, before, _| match action {
            "RunInstances" => refusal(400, code),
            _ => described(&ids(before + 1), "terminated", "us"),
        })
        .await;
        let ec2 = script.connect("").await;
        assert_eq!(ec2.launch(request("t", 2, &[])).await.unwrap_err().kind, ErrorKind::Unknown, "{code}");
        assert_eq!(ec2.launch(request("t", 2, &[])).await.unwrap(), ids(2), "{code}");
    }
}

#[tokio::test]
async fn a_request_that_ec2_would_misread_is_never_sent() {
    let script = Script::serve(|_, _, _| affected(&ids(1))).await;
    let ec2 = script.connect("").await;
    for bad in [request("", 1, &[]), request("t", 1, &[("zone", "a")]), request("t", 1, &[("image_volumes", "x")])] {
        assert_eq!(ec2.launch(bad).await.unwrap_err().kind, ErrorKind::Fatal);
    }
    assert!(script.calls("RunInstances").is_empty());
}
