use super::*;
use crate::model::contract::ErrorKind;
use crate::model::units::{Resources, Size};

pub fn request(token: &str, count: u32) -> LaunchRequest {
    LaunchRequest::new(token, "us", "big", count)
}

#[test]
fn a_token_keeps_its_answer_whatever_happens_to_the_stock() {
    let mut cloud = Cloud::new("vm", Behaviour { stock: [("big".into(), 2)].into(), ..Behaviour::default() });
    assert_eq!(cloud.launch(0, &request("short", 3)).unwrap(), ["vm-1", "vm-2"]);
    assert_eq!(cloud.launch(0, &request("refused", 1)).unwrap_err().kind, ErrorKind::NoCapacity);

    cloud.lose(0, "vm-1");
    assert_eq!(cloud.launch(0, &request("short", 3)).unwrap(), ["vm-1", "vm-2"]);
    assert_eq!(cloud.launch(0, &request("refused", 1)).unwrap_err().kind, ErrorKind::NoCapacity);
    assert_eq!(cloud.launch(0, &request("new", 1)).unwrap(), ["vm-3"]);
}

#[test]
fn listings_lag_both_ways_and_show_one_owner() {
    let mut cloud = Cloud::new("vm", Behaviour { list_lag: 100, ..Behaviour::default() });
    cloud.launch(0, &request("a", 1)).unwrap();
    cloud.lose(500, "vm-1");
    assert_eq!([99, 100, 599, 600].map(|now| cloud.list_instances(now, "us").unwrap().len()), [0, 1, 1, 0]);
    assert_eq!(cloud.list_instances(100, "them").unwrap(), []);
}

#[test]
fn the_rate_limit_says_when_to_come_back() {
    let mut cloud = Cloud::new("vm", Behaviour { calls_per_second: Some(1), ..Behaviour::default() });
    cloud.launch(200, &request("a", 1)).unwrap();
    let error = cloud.launch(300, &request("b", 1)).unwrap_err();
    assert_eq!((error.kind, error.retry_after, cloud.launched()), (ErrorKind::Throttled, 700, 1));
    assert!(cloud.launch(1000, &request("b", 1)).is_ok());
}

#[test]
fn stock_sells_out_by_type_zone_or_market() {
    let stock = [("big", 10), ("big/a", 3), ("big/b/spot", 1), ("big//spot", 4)];
    let stock = stock.map(|(name, count)| (name.to_owned(), count)).into();
    let mut cloud = Cloud::new("vm", Behaviour { stock, ..Behaviour::default() });
    let launch = |cloud: &mut Cloud, token: &str, zone: &str, market: &str| {
        let request = LaunchRequest { zone: Some(zone.into()), market: Some(market.into()), ..request(token, 100) };
        cloud.launch(0, &request).map(|ids| ids.len()).map_err(|error| error.message)
    };
    assert_eq!(launch(&mut cloud, "1", "a", "on-demand"), Ok(3));
    assert_eq!(launch(&mut cloud, "2", "a", "spot"), Err("type big is sold out in zone a as spot".to_owned()));
    assert_eq!(launch(&mut cloud, "3", "b", "spot"), Ok(1));
    assert_eq!(launch(&mut cloud, "4", "c", "spot"), Ok(3));
    assert_eq!(launch(&mut cloud, "5", "b", "on-demand"), Ok(3));

    let fourth = cloud.find("vm-4").unwrap();
    assert_eq!((fourth.zone.as_deref(), fourth.market.as_deref()), (Some("b"), Some("spot")));
    cloud.lose(0, "vm-4");
    assert_eq!(launch(&mut cloud, "6", "b", "spot"), Ok(1));
}

#[test]
fn an_instance_reports_what_is_set_for_its_type() {
    let less = Resources::of_memory(Size::gib(58));
    let mut cloud =
        Cloud::new("vm", Behaviour { measured: [("big".into(), less.clone())].into(), ..Behaviour::default() });
    cloud.launch(0, &request("a", 1)).unwrap();
    cloud.launch(0, &LaunchRequest::new("b", "us", "small", 1)).unwrap();
    assert_eq!(["vm-1", "vm-2"].map(|id| cloud.measure(id).unwrap()), [less.to_amounts(), Vec::new()]);
}

#[tokio::test]
async fn each_of_many_calls_at_once_is_in_the_file_when_it_is_answered() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("sim.jsonl");
    let sim = Sim::instant(&file).unwrap();
    let (sim, file) = (&sim, &file);
    let launch = |number| async move {
        let ids = sim.launch(request(&format!("token-{number}"), 1)).await.unwrap();
        assert!(std::fs::read_to_string(file).unwrap().contains(&format!("{:?}", ids[0])));
    };
    futures_util::future::join_all((0..20).map(launch)).await;

    // One line from the start, and one for them all.
    assert_eq!(std::fs::read_to_string(file).unwrap().lines().count(), 2);
    assert_eq!(Sim::instant(file).unwrap().list_instances("us").await.unwrap().len(), 20);
}
