use std::collections::BTreeMap;

use super::conf::Conf;
use super::driver::DriverPlace;
use super::preset::Preset;
use super::spec::{BACKLOG, MASTER, Site, SparkSpec, WORKER};
use super::state::SparkState;
use super::view::SparkView;
use crate::model::contract::to_properties;
use crate::model::spec::GroupSpec;
use crate::model::units::{Resources, Size};
use crate::model::views::{Endpoint, Group};

const PLACE: DriverPlace =
    DriverPlace { folder: ".", users_folder: None, keeps_events: true, is_local: true, has_steady_types: true };

fn expand(toml: &str) -> Result<Preset, String> {
    expand_at(toml, None, true)
}

fn expand_at(toml: &str, live: Option<&SparkState>, is_on_loopback: bool) -> Result<Preset, String> {
    let mut spec: SparkSpec = toml::from_str(toml).unwrap();
    spec.site = Site { cluster: "etl".to_owned(), has_steady_types: true, is_local: true, ..Site::default() };
    spec.secure(live, is_on_loopback, if live.is_some() { "another" } else { "random" }.to_owned())?;
    spec.expand(Size(30_720))
}

fn memory(preset: &Preset) -> Vec<(&str, u64)> {
    preset.groups.iter().map(|group| (group.name.as_str(), group.resources.0["memory"])).collect()
}

fn submit(toml: &str, arguments: &str) -> Result<GroupSpec, String> {
    submit_with_env(toml, arguments, &[])
}

fn submit_with_env(toml: &str, arguments: &str, env: &[(&str, &str)]) -> Result<GroupSpec, String> {
    let arguments: Vec<_> = arguments.split(' ').map(str::to_owned).collect();
    driver(&expand(toml)?.annotations, &arguments, &Conf::of(env.iter().copied()).0)
}

fn view(preset: &Preset) -> SparkView {
    let endpoint = Endpoint { address: "127.0.0.1".into(), ports: [("rpc".into(), 1), ("ui".into(), 2)].into() };
    let master = Group { name: MASTER.into(), endpoint: Some(endpoint), ..Group::default() };
    SparkView::of(&to_properties(&preset.annotations), &[master]).unwrap()
}

#[test]
fn the_master_takes_its_memory_from_the_workers_unless_it_is_given_its_own() {
    assert_eq!(memory(&expand("workers = 2").unwrap()), [("master", 320), ("worker", 30_400)]);
    assert_eq!(memory(&expand("workers = 2\nmaster_memory = '1g'").unwrap()), [("master", 1024), ("worker", 30_720)]);
}

#[test]
fn workers_can_join_an_existing_master() {
    let preset = expand("workers = 2\nmaster = 'spark://a:1,b:2'").unwrap();
    assert_eq!(memory(&preset), [("worker", 30_720)]);
    assert_eq!(
        (preset.groups[0].command.last().unwrap().as_str(), &preset.groups[0].after),
        ("spark://a:1,b:2", &None)
    );
    assert_eq!(SparkView::of(&to_properties(&preset.annotations), &[]).unwrap().master_url, "spark://a:1,b:2");
}

#[test]
fn what_cannot_work_is_refused() {
    for (toml, cause) in [
        ("workers = 2\nmaster = 'http://a:8080'", "spark://host:7077"),
        ("workers = 2\nmaster = 'spark://a:1'\nauthenticate = true", "give its secret"),
        ("master = 'spark://a:1'\nautoscale.max = 2", "at least one Worker"),
        ("connect = true", "`workers` or `autoscale`"),
        ("workers = 1\nevent_log = 'logs'", "absolute path"),
        (
            "workers = 1\nprofiles.big = { workers = 1, conf.spark.executor.memory = '1.5g' }",
            "profile big: spark.executor",
        ),
    ] {
        let error = expand(toml).err().unwrap();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_users_java_options_add_to_ours() {
    let preset = expand("workers = 1\nenv.SPARK_DAEMON_JAVA_OPTS = '-Dx=1'").unwrap();
    let options = &preset.groups[0].env["SPARK_DAEMON_JAVA_OPTS"];
    assert!(options.contains("-Dspark.master.rest.enabled=false") && options.ends_with(" -Dx=1"));
}

#[test]
fn a_daemons_setting_is_one_option_whatever_it_holds() {
    let preset = expand("workers = 1\nconf.spark.worker.a = 'x -Dy=1'\nconf.spark.worker.b = 'C:\\dir'").unwrap();
    assert_eq!(preset.groups[0].env["BERTH_SPARK_SETTINGS"], "spark.worker.a=x -Dy=1\nspark.worker.b=C:\\\\dir\n");
}

#[test]
fn the_submit_line_fits_the_workers_and_survives_a_shell() {
    let preset = expand("workers = 1\nresources = { memory = '2g', cpus = 2 }\nhome = '/my spark'").unwrap();
    assert_eq!(SparkView::of(&to_properties(&preset.annotations), &[]), None);
    let view = view(&preset);
    assert_eq!(view.ui_url.unwrap(), "http://127.0.0.1:2");
    let start = "_SPARK_AUTH_SECRET=$(berth secret etl) '/my spark/bin/spark-submit' --master spark://127.0.0.1:1 --executor-memory 1024m --executor-cores 2 ";
    assert!(view.submit.starts_with(start) && view.submit.contains(" spark.driver.host=127.0.0.1"), "{}", view.submit);
}

#[test]
fn the_master_and_drivers_avoid_spot_and_share_only_the_workers_taints_and_architecture() {
    let toml = "workers = 1\nconnect = true\n\
        placement = { require.market = 'spot', arch = 'arm64', tolerate = ['gpu'], max_per_instance = 1 }";
    let expected = toml::from_str("exclude.market = 'spot'\narch = 'arm64'\ntolerate = ['gpu']").unwrap();
    let [master, _, connect] = expand(toml).unwrap().groups.try_into().unwrap();
    for group in [master, connect, submit(toml, "a.py").unwrap()] {
        assert_eq!(group.placement, expected);
    }
}

#[test]
fn a_profile_inherits_sizes_but_no_devices() {
    let toml = "workers = 1\nconf.spark.executor = { memory = '2g', resource.fpga.amount = 1 }\n\
        profiles.gpu = { autoscale.max = 2, conf.spark.executor.resource.gpu.amount = 2 }";
    let [_, worker, gpu] = expand(toml).unwrap().groups.try_into().unwrap();
    assert_eq!(worker.resources, toml::from_str("memory = '2752m'\nfpga = 1").unwrap());
    assert_eq!(gpu.resources, toml::from_str("memory = '2752m'\ngpus = 2").unwrap());
    assert_eq!((worker.devices, gpu.autoscale.unwrap().metric), (vec!["fpga".to_owned()], BACKLOG.to_owned()));
}

#[test]
fn a_secret_is_in_environments_only() {
    for (toml, secret) in [
        ("", "random"),
        ("conf = { 'spark.authenticate.secret' = 'hunter2', 'spark.hadoop.fs.s3a.secret.key' = 'sesame' }", "hunter2"),
    ] {
        let toml = format!("workers = 1\nconnect = true\n{toml}");
        let preset = expand(&toml).unwrap();
        let shown = serde_json::to_string(&view(&preset)).unwrap();
        assert!(
            shown.contains("$(berth secret etl)") && !shown.contains(secret) && !shown.contains("sesame"),
            "{shown}"
        );
        for mut group in preset.groups.into_iter().chain(submit(&toml, "a.py")) {
            assert_eq!(group.env.remove("_SPARK_AUTH_SECRET").unwrap(), secret);
            group.env.remove("SPARK_CONNECT_AUTHENTICATE_TOKEN");
            assert!(!format!("{group:?}").contains(secret), "{group:?}");
        }
    }
}

#[test]
fn rpc_is_authenticated_everywhere_and_encrypted_beyond_loopback_unless_that_is_switched_off() {
    let security = |toml, is_on_loopback| {
        let preset = expand_at(&format!("workers = 1\n{toml}"), None, is_on_loopback).unwrap();
        let state = SparkState::of(&to_properties(&preset.annotations)).unwrap();
        let is_encrypted = preset.groups[0].env["SPARK_DAEMON_JAVA_OPTS"].contains("crypto.enabled=true");
        assert_eq!(is_encrypted, state.conf.0.get("spark.network.crypto.enabled").is_some_and(|value| value == "true"));
        (state.secret.is_some(), is_encrypted)
    };
    assert_eq!([security("", true), security("", false)], [(true, false), (true, true)]);
    assert_eq!(security("conf.spark.network.crypto.enabled = false", false), (true, false));
    for toml in ["authenticate = false", "conf.spark.authenticate = false", "master = 'spark://a:1'"] {
        assert_eq!(security(toml, false), (false, false));
    }
}

#[test]
fn a_live_cluster_keeps_its_security_when_it_is_asked_for_again() {
    for (first, is_on_loopback) in
        [("workers = 1", true), ("workers = 1", false), ("workers = 1\nauthenticate = false", true)]
    {
        let first = expand_at(first, None, is_on_loopback).unwrap().annotations;
        assert_eq!(
            expand_at("workers = 1", SparkState::of(&to_properties(&first)).as_ref(), false).unwrap().annotations,
            first
        );
    }
}

#[test]
fn tls_settings_reach_the_daemons_and_their_passwords_stay_off_the_command_line() {
    let toml = "workers = 1\nconf.spark.ssl = { rpc.enabled = true, keyStorePassword = 'sesame' }";
    for mut daemon in expand(toml).unwrap().groups {
        assert!(daemon.env["SPARK_DAEMON_JAVA_OPTS"].contains("-Dspark.ssl.rpc.enabled=true"));
        assert_eq!(daemon.env.remove("BERTH_SPARK_SETTINGS").unwrap(), "spark.ssl.keyStorePassword=sesame\n");
        assert!(daemon.command.contains(&"--properties-file".to_owned()) && !format!("{daemon:?}").contains("sesame"));
    }
}

#[test]
fn a_tasks_cpus_size_the_worker() {
    let preset = expand("workers = 1\nresources.memory = '4g'\nconf.spark.task.cpus = 4").unwrap();
    assert_eq!(SparkState::of(&to_properties(&preset.annotations)).unwrap().offers[WORKER].cores, 4);
}

#[test]
fn a_driver_is_sized_by_the_strongest_setting() {
    let cluster = "workers = 1\nconf.spark.driver.memory = '2g'";
    for (arguments, mib) in [
        ("a.jar", 2048 + 384),
        ("--verbose a.py --driver-memory 9g", 2048 + 819),
        ("--driver-memory=8g -c spark.driver.memory=4g a.jar", 8192 + 819),
        ("--conf spark.driver.memoryOverhead=100 a.py", 2048 + 100),
    ] {
        assert_eq!(submit(cluster, arguments).unwrap().resources, Resources::of_memory(Size(mib)), "{arguments}");
    }
}

#[test]
fn a_driver_gets_the_clusters_settings_and_then_its_own() {
    let cluster = "workers = 1\nevent_log = '/logs'\n\
        conf.spark = { master = 'yarn', a = 1, executor.cores = 4, shuffle.service.enabled = true }";
    let driver = submit(cluster, "--total-executor-cores 2 --conf spark.b=3 a.py").unwrap();
    let line = driver.command.join(" ");
    for part in [" spark.executor.cores=2 ", " spark.eventLog.dir=/logs ", "decommission.enabled=true"] {
        assert!(line.contains(part), "{part} is not in {line}");
    }
    for part in ["yarn", "shuffle.service", "maxRetries"] {
        assert!(!line.contains(part), "{part} is in {line}");
    }
    assert_eq!(driver.env["BERTH_SPARK_SETTINGS"], "spark.a=1\nspark.b=3\n");
    assert_eq!(submit(cluster, "-c spark.a=2 a.py").unwrap().env["BERTH_SPARK_SETTINGS"], "spark.a=2\n");
}

#[test]
fn a_driver_that_could_never_work_is_refused() {
    for (arguments, cause) in [
        ("--executor-memory 64g a.py", "(heap 64GiB, cores 7) fits no Worker (heap 27346MiB, cores 7)"),
        ("-c spark.executor.resource.gpu.amount=1 a.py", "fits no Worker"),
        ("--driver-memory 1.5g a.py", "spark.driver.memory is \"1.5g\""),
        ("--name", "--name needs a value"),
        ("--master yarn a.py", "leave --master out"),
        ("--deploy-mode cluster a.py", "leave --deploy-mode out"),
    ] {
        let error = submit("workers = 1", arguments).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_runs_secret_and_its_settings_for_another_cluster_never_reach_the_driver() {
    let cluster = "workers = 1\nauthenticate = true";
    let foreign = "--conf spark.authenticate.secret=hunter2 --conf=spark.authenticate=false -c spark.ui.port=4040 \
        -c spark.shuffle.service.enabled=true -c spark.driver.host=edge -c spark.driver.port=7078";
    let rest = "-v --name=x a.py -c spark.ui.port=1";
    let command = submit(cluster, &format!("{foreign} {rest}")).unwrap().command;
    assert_eq!(command, submit(cluster, rest).unwrap().command);
    assert!(command.join(" ").ends_with(rest), "{command:?}");

    let joined = submit("workers = 1\nmaster = 'spark://a:1'", &format!("{foreign} a.py")).unwrap();
    assert!(joined.command.join(" ").contains(" spark.shuffle.service.enabled=true "));
}

#[test]
fn a_profile_without_a_size_holds_an_executor_of_the_size_that_applications_get() {
    let gpu = "profiles.gpu.workers = 1\nprofiles.gpu.conf.spark.executor.resource.gpu.amount = 1";
    for (sizes, heap, cores) in [
        ("", 27_346, 7),
        ("resources = { memory = '2g', cpus = 4 }", 1024, 4),
        ("resources = { memory = '2g', cpus = 4 }\nprofiles.gpu.resources.memory = '4g'", 3392, 4),
        ("profiles.gpu.conf.spark.executor.memory = '2g'\nprofiles.gpu.resources.cpus = 2", 2048, 2),
    ] {
        let preset = expand(&format!("workers = 1\n{gpu}\n{sizes}")).unwrap();
        let offer = &SparkState::of(&to_properties(&preset.annotations)).unwrap().offers["gpu"];
        assert_eq!((offer.heap.0, offer.cores), (heap, cores), "{sizes}");
        assert_eq!(preset.groups[2].resources.0.contains_key("cpus"), sizes.contains("gpu.resources.cpus"));
    }
}

#[test]
fn a_python_in_the_environment_wins_over_the_presets_but_not_over_a_setting() {
    let python = |toml: &str, env: &[(&str, &str)]| {
        let driver =
            submit_with_env(&format!("workers = 1\npython_executable = '/found'\n{toml}"), "a.py", env).unwrap();
        let setting = driver.command.iter().find_map(|word| word.strip_prefix("spark.pyspark.python="));
        format!("{} {}", setting.unwrap_or("-"), driver.env["PYSPARK_PYTHON"])
    };
    assert_eq!(python("", &[]), "/found /found");
    assert_eq!(python("env.PYSPARK_PYTHON = '/mine'", &[]), "- /mine");
    for variable in ["PYSPARK_PYTHON", "PYSPARK_DRIVER_PYTHON"] {
        assert_eq!(python("", &[(variable, "/mine")]), "- /found");
        assert_eq!(python("conf.spark.pyspark.python = '/set'", &[(variable, "/mine")]), "/set /found");
    }
}

#[test]
fn a_class_is_that_of_its_own_workers_and_changes_no_executor() {
    let spec = |ordinary, spare| format!("workers = 1\n{ordinary}\nprofiles.spare = {{ workers = 1{spare} }}");
    let [plain, classed] =
        [spec("", ""), spec("limits.memory = '40g'", ", best_effort = true")].map(|toml| expand(&toml).unwrap());
    let classes: Vec<_> = classed.groups.iter().map(|group| (group.limits.memory(), group.best_effort)).collect();
    assert_eq!(classes, [(None, false), (Some(Size(40 << 10)), false), (None, true)]);
    assert_eq!((memory(&classed), &classed.annotations), (memory(&plain), &plain.annotations));
}

pub(super) fn driver(
    annotations: &BTreeMap<String, String>,
    arguments: &[String],
    env: &BTreeMap<String, String>,
) -> Result<GroupSpec, String> {
    SparkState::of(&to_properties(annotations)).ok_or("it is not a Spark cluster")?.driver(arguments, env, &PLACE)
}

#[test]
fn secrets_that_the_first_release_stored_under_marked_names_stay_secrets() {
    let stored = [("spark".to_owned(), r#"{"env": {"PLAIN": "1", "secret:KEY": "hunter2"}}"#.to_owned())];
    let group = SparkState::of(&to_properties(&stored.into())).unwrap().plain_group();
    assert_eq!(group.env, [("PLAIN".to_owned(), "1".to_owned())].into());
    assert_eq!(group.secret_env, [("KEY".to_owned(), "hunter2".to_owned())].into());
}
