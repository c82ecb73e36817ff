use std::sync::atomic::{AtomicBool, Ordering};

use super::*;
use crate::backends::capabilities::{Capabilities, InstanceHooks};
use crate::model::contract::{ContainerRequest, ListedContainer, to_properties};

#[derive(Default)]
struct Engine {
    is_down: AtomicBool,
    cannot_list: AtomicBool,
    cleared: Mutex<Vec<String>>,
    later_occupant: Mutex<Option<String>>,
}

#[async_trait]
impl Runtime for Engine {
    async fn place(&self, _: &InstanceRef, _: ContainerRequest) -> CallResult<()> {
        unreachable!()
    }

    async fn unplace(&self, _: &InstanceRef, id: &str) -> CallResult<()> {
        lock(&self.cleared).push(id.to_owned());
        Ok(())
    }

    async fn list_containers(&self, instance: &InstanceRef, _: &str) -> CallResult<Vec<ListedContainer>> {
        Ok(vec![ListedContainer { id: format!("left on {}", instance.id), exit: None, extensions: vec![] }])
    }

    fn capabilities(&self) -> Capabilities<'_> {
        Capabilities { instances: self, ..Capabilities::NONE }
    }
}

#[async_trait]
impl InstanceHooks for Engine {
    async fn ping(&self, _: &InstanceRef) -> CallResult<()> {
        if self.is_down.load(Ordering::SeqCst) { Err(CallError::unknown("no route")) } else { Ok(()) }
    }

    async fn occupants(&self, _: &InstanceRef) -> CallResult<Vec<String>> {
        if self.cannot_list.load(Ordering::SeqCst) {
            return Err(CallError::unknown("the engine is busy"));
        }
        Ok(vec![lock(&self.later_occupant).clone().unwrap_or_else(|| "a+1".to_owned())])
    }
}

fn machine(name: &str, address: &str) -> Machine {
    serde_json::from_value(serde_json::json!({"name": name, "address": address, "resources": {"memory": "4g"}}))
        .unwrap()
}

fn open(folder: &Path, machines: &[Machine], engine: &Arc<Engine>) -> Machines {
    let config = Config { machines: machines.to_vec() };
    let provider = Machines::open(&config, &folder.join("m.json"), None, &Fleet::default(), Clock::start(0)).unwrap();
    provider.reach_through(&(engine.clone() as _));
    provider
}

async fn launch(provider: &Machines, token: &str) -> Result<Vec<String>, String> {
    let InstanceType { name, parameters, .. } = provider.instance_types().remove(0);
    let (token, owner, parameters) = (token.into(), "us".into(), to_properties(&parameters));
    let request = LaunchRequest { token, owner, parameters, ..LaunchRequest::new("", "", name, 1) };
    provider.launch(request).await.map_err(|error| error.message)
}

#[tokio::test]
async fn a_machine_is_lent_once_even_under_a_new_name_and_after_a_restart() {
    let (folder, engine) = (tempfile::tempdir().unwrap(), Arc::default());
    assert_eq!(launch(&open(folder.path(), &[machine("a", "h")], &engine), "first").await.unwrap(), ["a+1"]);

    let provider = open(folder.path(), &[machine("renamed", "h")], &engine);
    assert_eq!(launch(&provider, "first").await.unwrap(), ["a+1"]);
    assert_eq!(launch(&provider, "second").await.unwrap_err(), "machine renamed is still in use as a+1");
    provider.terminate("a+1").await.unwrap();
    assert!(launch(&provider, "second").await.is_err(), "a refusal is final");
    assert_eq!(launch(&provider, "third").await.unwrap(), ["renamed+2"]);
}

#[tokio::test]
async fn after_a_restore_a_machine_that_was_lent_since_the_backup_is_not_lent_again() {
    let (folder, engine) = (tempfile::tempdir().unwrap(), Arc::default());
    let provider = open(folder.path(), &[machine("a", "h")], &engine);
    provider.doubt_inventory();
    assert!(launch(&provider, "first").await.unwrap_err().contains("runs containers of a+1"));

    // What a known instance has left behind is no obstacle.
    launch(&open(folder.path(), &[machine("a", "h")], &engine), "second").await.unwrap();
    let provider = open(folder.path(), &[machine("a", "h")], &engine);
    provider.doubt_inventory();
    provider.terminate("a+1").await.unwrap();
    assert_eq!(launch(&provider, "third").await.unwrap(), ["a+2"]);
}

#[tokio::test]
async fn a_restored_lease_is_unreachable_while_its_machine_runs_a_later_ones_containers() {
    let (folder, engine) = (tempfile::tempdir().unwrap(), Arc::<Engine>::default());
    let provider = open(folder.path(), &[machine("a", "h")], &engine);
    launch(&provider, "first").await.unwrap();
    let unreachable = async || provider.list_instances("us").await.unwrap().remove(0).unreachable;
    *lock(&engine.later_occupant) = Some("a+2".to_owned());
    assert_eq!(unreachable().await, None, "only a restore casts doubt");

    provider.doubt_inventory();
    assert!(unreachable().await.unwrap().contains("runs containers of a+2"));
    assert!(provider.await_instance("a+1").await.unwrap_err().message.contains("runs containers of a+2"));
    *lock(&engine.later_occupant) = None;
    assert_eq!((unreachable().await, provider.await_instance("a+1").await), (None, Ok("h".to_owned())));
}

#[tokio::test]
async fn failing_to_list_a_restored_machines_containers_changes_nothing_and_allows_no_boot() {
    let (folder, engine) = (tempfile::tempdir().unwrap(), Arc::<Engine>::default());
    let provider = open(folder.path(), &[machine("a", "h")], &engine);
    launch(&provider, "first").await.unwrap();
    provider.doubt_inventory();
    *lock(&engine.later_occupant) = Some("a+2".to_owned());
    let is_unreachable = async |cannot_list| {
        engine.cannot_list.store(cannot_list, Ordering::SeqCst);
        provider.list_instances("us").await.unwrap()[0].unreachable.is_some()
    };
    assert!(!is_unreachable(true).await && provider.await_instance("a+1").await.is_err());
    assert!(is_unreachable(false).await && is_unreachable(true).await);
}

#[test]
fn there_can_be_ten_thousand_machines() {
    let machines: Vec<_> = (0..=10_000).map(|number| machine(&format!("m{number}"), &format!("h{number}"))).collect();
    let folder = tempfile::tempdir().unwrap();
    let inventory = Inventory::open(&folder.path().join("m.json"), &machines[1..]).unwrap();
    assert!(inventory.check_addition(&machines[0]).unwrap_err().to_string().contains("10000 machines"));
}

#[tokio::test]
async fn an_unreachable_machine_is_flagged_not_lent_and_cleared_when_it_is_back() {
    let (folder, engine) = (tempfile::tempdir().unwrap(), Arc::<Engine>::default());
    let provider = open(folder.path(), &[machine("a", "h")], &engine);
    launch(&provider, "first").await.unwrap();
    engine.is_down.store(true, Ordering::SeqCst);
    assert_eq!(provider.list_instances("us").await.unwrap()[0].unreachable, Some("no route".into()));

    provider.terminate("a+1").await.unwrap();
    assert_eq!(launch(&provider, "second").await.unwrap_err(), "machine a cannot be reached: no route");
    assert_eq!((provider.list_instances("us").await.unwrap().len(), lock(&engine.cleared).len()), (0, 0));

    engine.is_down.store(false, Ordering::SeqCst);
    for _ in 0..2 {
        provider.list_instances("us").await.unwrap();
    }
    assert_eq!(*lock(&engine.cleared), ["left on a+1"]);
}

#[tokio::test]
async fn a_dead_machine_holds_up_a_destroy_only_while_it_is_on_the_list() {
    let (folder, engine) = (tempfile::tempdir().unwrap(), Arc::<Engine>::default());
    let provider = open(folder.path(), &[machine("a", "h")], &engine);
    launch(&provider, "first").await.unwrap();
    engine.is_down.store(true, Ordering::SeqCst);
    provider.terminate("a+1").await.unwrap();
    assert!(provider.clear_all().await.unwrap_err().to_string().contains("a+1: no route"));

    provider.remove("a").unwrap();
    assert_eq!(
        provider.clear_all().await.unwrap(),
        ["Containers may still run on a removed machine, as a+1: no route"]
    );
}

#[test]
fn additions_and_removals_outlast_a_restart() {
    let (folder, engine) = (tempfile::tempdir().unwrap(), Arc::default());
    let configured = [machine("a", "1"), machine("b", "2")];
    let provider = open(folder.path(), &configured, &engine);
    provider.add(machine("c", "3")).and(provider.remove("a")).unwrap();
    assert_eq!(open(folder.path(), &configured, &engine).list(), [machine("b", "2"), machine("c", "3")]);

    for (bad, cause) in [
        (machine("d", "2"), "same address"),
        (machine("d", "-oProxyCommand"), "host name"),
        (machine("a/b", "9"), "name"),
    ] {
        assert!(provider.check_addition(&bad).unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn a_machine_is_offered_with_what_placement_needs_unless_the_component_would_refuse_it() {
    let folder = tempfile::tempdir().unwrap();
    let fleet = toml::from_str("objective = 'cost'\nreserve.memory = '1g'").unwrap();
    let provider =
        Machines::open(&Config::default(), &folder.path().join("m.json"), None, &fleet, Clock::start(0)).unwrap();
    let text = "name = 'a'\naddress = 'h'\nresources.memory = '4g'\nzone = 'hall-1'\narch = 'aarch64'\ntaints = ['gpu']\nprice = 0.5";
    let good: Machine = toml::from_str(text).unwrap();
    provider.check_addition(&good).and_then(|()| provider.add(good.clone())).unwrap();
    let InstanceType { zone, arch, taints, price, .. } = provider.instance_types().remove(0);
    assert_eq!([zone.unwrap(), arch.unwrap().to_string(), taints.concat()], ["hall-1", "arm64", "gpu"]);
    assert_eq!(price, Some(0.5));

    for (from, to, cause) in [
        ("price = 0.5", "", "needs a price"),
        ("0.5", "nan", "between 0 and"),
        ("4g", "1g", "fleet.reserve"),
        ("hall-1", "", "zone is empty"),
        ("zone", "labels.zone", "the label zone"),
    ] {
        let error = provider.check_addition(&toml::from_str(&text.replace(from, to)).unwrap()).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
