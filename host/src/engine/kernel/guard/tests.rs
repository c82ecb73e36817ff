use super::*;
use crate::config::file::ConfigFile;
use crate::model::contract::{Call, InstanceRef};
use crate::model::units::Size;

fn memory(value: u64) -> Vec<Amount> {
    vec![Amount { name: "memory".into(), value }]
}

fn guard(max_instances: u32) -> Guard {
    let text = "data_dir = '.'\nprovider.kind = 'sim'\ninstance_types = [{ name = 't', resources.memory = '60m' }]";
    let settings = ConfigFile::parse(text).unwrap().resolve(Size(0)).unwrap();
    Guard::empty(Config {
        max_instances: Some(max_instances),
        missing_grace: 1000,
        ..settings.for_component("o".into())
    })
}

fn effect(id: u64, action: Action) -> Effect {
    Effect { call: Call { id, timeout: 100 }, action }
}

fn launch(id: u64, token: &str, count: u32) -> Effect {
    effect(id, Action::Launch(LaunchRequest::new(token, "o", "t", count)))
}

fn vm() -> InstanceRef {
    InstanceRef { id: "vm".into(), address: String::new() }
}

fn place(container: &str, size: u64) -> Effect {
    let container = ContainerRequest {
        devices: vec![],
        id: container.into(),
        owner: "o".into(),
        cluster: "c".into(),
        group: "g".into(),
        tenant: "t".into(),
        limits: memory(size),
        resources: memory(size),
        command: vec![],
        env: vec![],
        ports: vec![],
        options: vec![],
        extensions: vec![],
        scratch: None,
    };
    effect(0, Action::Place { instance: vm(), container: Box::new(container) })
}

fn with_one_instance(max_instances: u32) -> Guard {
    let mut guard = guard(max_instances);
    guard.admit(0, &launch(1, "first", 1)).unwrap();
    guard.observe(0, 1, &Ok(Answer::Launched(vec!["vm".into()])));
    guard
}

#[test]
fn launches_are_refused_past_the_limit_but_a_repeat_is_not_counted_twice() {
    let mut guard = guard(3);
    assert!(guard.admit(0, &launch(1, "a", 4)).unwrap_err().message.contains("max_instances = 3"));
    assert_eq!(guard.admit(0, &launch(2, "b", 2)), Ok(()));
    assert_eq!(guard.admit(0, &launch(3, "b", 2)), Ok(()));
    assert!(guard.admit(0, &launch(4, "c", 2)).is_err());
}

#[test]
fn an_unknown_outcome_counts_for_the_grace_and_a_refusal_not_at_all() {
    let mut guard = guard(2);
    guard.admit(0, &launch(1, "unknown", 1)).unwrap();
    guard.admit(0, &launch(2, "sold-out", 1)).unwrap();
    guard.observe(0, 1, &Err(CallError::unknown("")));
    guard.observe(0, 2, &Err(CallError::new(ErrorKind::NoCapacity, "")));
    assert!(guard.admit(999, &launch(3, "next", 2)).is_err());
    assert_eq!(guard.admit(1000, &launch(4, "next", 2)), Ok(()));
}

#[test]
fn an_instance_counts_until_its_terminate_is_confirmed() {
    let mut guard = with_one_instance(1);
    guard.admit(0, &effect(2, Action::Terminate { id: "vm".into() })).unwrap();
    assert!(guard.admit(5000, &launch(3, "second", 1)).is_err());
    guard.observe(5000, 2, &Ok(Answer::Done));
    assert_eq!(guard.admit(5000, &launch(4, "second", 1)), Ok(()));
}

#[test]
fn a_container_holds_its_capacity_until_its_unplace_is_confirmed() {
    let mut guard = with_one_instance(1);
    assert_eq!([guard.admit(0, &place("a", 40)), guard.admit(0, &place("a", 40))], [Ok(()), Ok(())]);
    guard.admit(0, &effect(2, Action::Unplace { instance: vm(), container_id: "a".into() })).unwrap();
    assert!(guard.admit(0, &place("b", 40)).unwrap_err().message.contains("overcommit the memory"));
    guard.observe(0, 2, &Ok(Answer::Done));
    assert_eq!(guard.admit(0, &place("b", 60)), Ok(()));
}

#[test]
fn a_place_on_an_instance_that_is_not_ours_is_refused() {
    assert!(guard(1).admit(0, &place("a", 1)).unwrap_err().message.contains("did not launch"));
}

#[test]
fn what_is_listed_under_an_inherited_token_counts_only_once_it_is_awaited() {
    let mut guard = guard(2);
    let capacity = guard.sizes.share(&memory(60));
    guard.launches.insert("old".into(), Launch::new("default", capacity, 1, true));
    guard.admit(0, &effect(1, Action::ListInstances { owner: "o".into() })).unwrap();
    let listed =
        ["long-gone", "vm"].map(|id| crate::model::contract::ListedInstance::new(id.into(), "old".into(), None));
    guard.observe(0, 1, &Ok(Answer::Listed(listed.into())));
    guard.admit(0, &effect(2, Action::AwaitInstance { id: "vm".into() })).unwrap();

    assert_eq!(guard.admit(0, &place("a", 60)), Ok(()));
    assert!(guard.admit(0, &launch(3, "new", 2)).is_err());
    assert_eq!(guard.admit(0, &launch(4, "new", 1)), Ok(()));
}

#[test]
fn releasing_an_orphan_of_an_inherited_token_leaves_a_place_for_its_real_instance() {
    let mut guard = guard(2);
    let capacity = guard.sizes.share(&memory(60));
    guard.launches.insert("old".into(), Launch::new("default", capacity, 1, true));
    let calls = [
        ("long-gone", Action::Terminate { id: "long-gone".into() }),
        ("vm", Action::AwaitInstance { id: "vm".into() }),
    ];
    for (id, action) in calls {
        guard.admit(0, &effect(1, Action::ListInstances { owner: "o".into() })).unwrap();
        guard.observe(
            0,
            1,
            &Ok(Answer::Listed(vec![crate::model::contract::ListedInstance::new(id.into(), "old".into(), None)])),
        );
        guard.admit(0, &effect(2, action)).unwrap();
        guard.observe(0, 2, &Ok(Answer::Done));
    }
    assert_eq!(guard.admit(0, &place("a", 60)), Ok(()));
}
