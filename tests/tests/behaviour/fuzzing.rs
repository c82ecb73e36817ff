//! Whatever the host lets through, the component takes or refuses. It never traps.

use berth_host::ClusterSpec;
use berth_host::internals::config::ConfigFile;
use berth_host::internals::units::Size;
use berth_tests::world::{OWNER, SECOND, World, workers};

use crate::fuzz::fuzz_cases;

const FLEET: &str = "instance_types = [{ name = 't', zones = ['a', 'b'], resources = { memory = '60g', cpus = 16, gpus = 2 }, price = 0.77, labels.disk = 'ssd' }]
fleet.max_instances = 4
fleet.reserve.memory = '1g'
fleet.release_idle_after = '10m'
fleet.objective = 'cost'
tenants.a = { weight = 2, quota.memory = '2t', guarantee.memory = '30g' }
";

const CLUSTER: &str = "tenant = 'a'
priority = 1
[[groups]]
name = 'web'
count = 2
min_count = 1
resources = { memory = '2g', cpus = 0.5, gpus = 1 }
limits.memory = '4g'
command = ['serve', '${BERTH_HOST}:${BERTH_PORT_HTTP}']
ports = ['http']
ready.url = 'http://${BERTH_HOST}:${BERTH_PORT_HTTP}/'
placement = { require.disk = 'ssd', exclude.zone = ['b'], max_per_instance = 1 }
[[groups]]
name = 'client'
after = 'web'
resources.memory = '20g'
autoscale = { min = 1, max = 4, metric = 'cpus', target = 0.5, down_window = '5m' }
";

/// A trap while planning would leave the manager refusing changes.
fn assert_goes_on(world: &mut World, has_cluster: bool) {
    world.run_for(SECOND);
    assert_eq!(world.clusters().len(), usize::from(has_cluster));
    if has_cluster {
        world.down("c");
    }
}

#[test]
fn fuzz_clusters() {
    World::new(FLEET);
    fuzz_cases(500, &[CLUSTER], |text| {
        let spec = toml::from_str::<ClusterSpec>(text).ok().and_then(|spec| spec.into_contract("c", Size(1024)).ok());
        let Some(spec) = spec else { return false };
        let mut world = World::new(FLEET);
        let is_taken = world.write(move |session| session.apply(&spec, false)).unwrap().is_ok();
        assert_goes_on(&mut world, is_taken);
        assert!(world.instances().len() <= 4);
        is_taken
    });
}

#[test]
fn fuzz_settings() {
    World::new(FLEET);
    fuzz_cases(500, &[FLEET], |text| {
        let file = ConfigFile::parse(&format!("data_dir = '.'\nprovider.kind = 'sim'\n{text}")).ok();
        let settings = file.and_then(|file| file.resolve(Size(0)).ok());
        let Some(settings) = settings.filter(|settings| settings.container_memory().is_ok()) else { return false };
        let mut world = World::default();
        world.config = settings.for_component(OWNER.to_owned());
        if let Err(refusal) = world.try_restart() {
            assert!(!refusal.chain().any(|cause| cause.is::<berth_host::internals::engine::Trap>()), "{refusal:#}");
            return false;
        }
        let mut body = workers(3);
        body["tenant"] = "a".into();
        let is_taken = world.apply("c", body, false).is_ok();
        assert_goes_on(&mut world, is_taken);
        true
    });
}
