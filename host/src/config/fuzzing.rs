use super::file::ConfigFile;
use super::toml_file::parse;
use crate::manager::clusters::spec::ClusterSpec;
use crate::model::units::Size;
use crate::util::fuzz::fuzz;

const SIM: &str = "data_dir = 'state'
listen = 'localhost:7410'
container.memory = '30g'
component = { memory = '3g', deadline = '30s' }
provider = { kind = 'sim', boot_time = '90s', stock = { 't/a' = 2 } }
instance_types = [{ name = 't', zones = ['a', 'b'], resources = { memory = '60g', cpus = 16 }, price = 0.77 }]
fleet = { max_instances = 100, search_budget = '1s', ports = '20000-29999', reserve.memory = '1g' }
tenants.a = { weight = 2, quota.memory = '2t', mounts = ['/data/*:ro'], requests_per_second = 5 }
";
const MACHINES: &str = "data_dir = 'state'
[provider]
kind = 'static'
[[provider.machines]]
name = 'm'
address = 'm.example'
resources.memory = '8g'
[runtime]
kind = 'docker'
endpoint = 'ssh://me@{address}:22'
image = 'r.example:5000/a:1'
";
const LOCAL: &str = "data_dir = 'state'\n[[instance_types]]\nname = 't'\nresources.memory = '4g'\n";
const SPARK: &str = "[spark]
workers = 2
resources = { memory = '30g', cpus = 8, gpus = 2 }
master_memory = '1g'
connect = true
conf.spark.executor.cores = 4
conf.spark.executor.memoryOverheadFactor = 0.25
autoscale = { min = 1, max = 4, target = 0.5 }
profiles.big = { workers = 1, conf.spark.executor.memory = '8g', conf.spark.executor.resource.gpu.amount = 1 }
";

#[track_caller]
fn assert_names_a_line(mistake: &str, text: &str) {
    let number = mistake.strip_prefix("line ").and_then(|rest| rest.split([':', ',']).next()?.parse().ok());
    assert!(number.is_some_and(|number| (1..=text.split('\n').count()).contains(&number)), "{mistake}");
}

fn through_plain_toml(text: &str) -> Option<ConfigFile> {
    let mut root: toml::Table = text.parse().ok()?;
    for (_, value) in root.iter_mut().filter(|(key, _)| ["provider", "runtime"].contains(&key.as_str())) {
        let kind = value.as_table_mut()?.remove("kind")?.as_str()?.to_owned();
        *value = toml::Table::from_iter([(kind, value.clone())]).into();
    }
    toml::from_str(&root.to_string()).ok()
}

#[test]
fn fuzz_configurations() {
    fuzz(&[SIM, MACHINES, LOCAL], |text| {
        let file = ConfigFile::parse(text).inspect_err(|mistake| assert_names_a_line(&mistake.to_string(), text));
        assert_eq!(file.is_ok(), through_plain_toml(text).is_some());
        let Ok(Ok(settings)) = file.map(|file| file.resolve(Size::gib(16))) else { return false };
        let config = settings.for_component("us".to_owned());
        assert!(config.offerings.len() == settings.instance_types.len() && config.first_port <= config.last_port);
        settings.container_memory().is_ok()
    });
}

#[test]
fn fuzz_cluster_files() {
    let web = "[[groups]]\nname = 'web'\ncount = 2\nresources = { memory = '256m', cpus = 0.5 }\nports = ['http']\n\
        placement = { require = { disk = 'ssd', rack = [] }, arch = 'AMD64', max_per_instance = 1 }\n\
        drain = { signal = 'TERM', until.url = 'tcp://a:1', grace = '10s' }\n";
    fuzz(&[web, SPARK], |text| {
        let spec = parse::<ClusterSpec>(text, &[]).inspect_err(|mistake| assert_names_a_line(mistake, text));
        let Ok(spec) = spec else { return false };
        // As `up` sends it.
        assert_eq!(serde_json::from_value::<ClusterSpec>(serde_json::json!(spec)).unwrap(), spec);
        spec.into_contract("etl", Size::gib(30)).is_ok()
    });
}
