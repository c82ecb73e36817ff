use std::collections::BTreeMap;

use super::conf::Conf;
use super::profile::Profile;
use super::spec::SparkSpec;
use super::tests::driver;
use crate::model::units::Size;
use crate::util::fuzz::fuzz;

const SETTINGS: &str = "spark.executor.memory=8g
spark.executor.cores=4
spark.task.cpus=0.5
spark.executor.memoryOverheadFactor=0.25
spark.executor.minMemoryOverhead=384
spark.executor.pyspark.memory=${spark.executor.memory}
spark.memory.offHeap.enabled=true
spark.memory.offHeap.size=1g
spark.executor.resource.gpu.amount=2
spark.task.resource.gpu.amount=0.25
spark.driver.memory=2g
spark.cores.max=8
spark.worker.timeout=60";

fn conf(text: &str) -> Conf {
    Conf::of(text.lines().filter_map(|line| line.split_once('=')))
}

#[test]
fn fuzz_profiles() {
    fuzz(&[SETTINGS], |text| {
        let conf = conf(text);
        let Ok(profile) = Profile::of(&conf, true) else { return false };
        assert!(profile.tasks_per_executor > 0 && profile.total_mib >= profile.heap_mib.max(profile.overhead_mib));
        assert!(
            !profile.arithmetic(&conf).is_empty() && profile.warnings(&conf).iter().all(|warning| !warning.is_empty())
        );
        true
    });
}

#[test]
fn fuzz_workers_and_their_drivers() {
    fuzz(&[SETTINGS], |text| {
        let spec = SparkSpec { workers: Some(1), conf: conf(text), python: true, ..SparkSpec::default() };
        let Ok(preset) = spec.expand(Size::gib(30)) else { return false };
        assert!(preset.groups.iter().all(|group| group.resources.memory() > Some(Size(0))));
        // A cluster must fit the executors that it was sized for.
        match driver(&preset.annotations, &["a.py".to_owned()], &BTreeMap::new()) {
            Ok(driver) => assert_eq!(driver.command.last().unwrap(), "a.py"),
            Err(cause) => assert!(!cause.contains("fits no Worker"), "{cause}"),
        }
        true
    });
}

#[test]
fn fuzz_spark_submits_options() {
    let preset = SparkSpec { workers: Some(1), ..SparkSpec::default() }.expand(Size::gib(30)).unwrap();
    fuzz(
        &["--conf spark.a=1 -c spark.driver.cores=2 --driver-memory=2g --verbose --executor-cores 1 a.py -x"],
        |text| {
            let arguments: Vec<_> = text.split(' ').map(str::to_owned).collect();
            let Ok(driver) = driver(&preset.annotations, &arguments, &BTreeMap::new()) else {
                return false;
            };
            assert!(driver.command.windows(2).any(|words| words[0] == "--master" && words[1].starts_with("spark://")));
            true
        },
    );
}
