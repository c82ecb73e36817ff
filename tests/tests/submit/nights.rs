//! What a team's nightly jobs need.

use berth_tests::sandbox::send_signal;
use berth_tests::visit::Visit;
use berth_tests::webhook::Webhook;
use rustix::process::Signal;

use super::*;

fn python(sandbox: &Sandbox, line: &str) {
    let mut python = sandbox.command(std::env::var_os("PYSPARK_PYTHON").unwrap_or("python3".into()));
    Finished::from(python.args(words(line)).output().unwrap()).expect(0);
}

#[test]
fn a_scheduled_job_with_libraries_outlives_its_master_and_berth_and_its_end_is_told() {
    let webhook = Webhook::start();
    let mut sandbox =
        with_spark_and(&format!("webhooks = [{{ url = '{}' }}]\nspark.history_idle = '10s'", webhook.url));
    sandbox.write("make_wheel.py", include_str!("make_wheel.py"));
    sandbox.write("libraries.py", include_str!("libraries.py"));
    python(&sandbox, "make_wheel.py index");
    let index = format!("--no-index\n--find-links {}\n", sandbox.path("index").display());
    sandbox.write("requirements.txt", &format!("{index}greeting==1.0"));
    sandbox.write("pins.txt", "greeting<1");
    std::fs::create_dir(sandbox.path("helpers")).unwrap();
    sandbox.write("helpers/names.py", "NAME = 'world'");

    let flags = "--properties-file small.conf --py-files helpers --requirements requirements.txt libraries.py";
    let line = format!("--ephemeral --workers 1 --memory 1536m --key nightly {flags}");
    sandbox.run(&[&["submit", "etl", "--schedule", "0 0 29 2 *"][..], &words(&line)].concat());
    let run = sandbox.run(&["schedules", "trigger", "nightly"]).trim().to_owned();
    within(PATIENCE, "the first task", || {
        (sandbox.path("half-way").exists() || !webhook.taken().is_empty()).then_some(())
    });
    let mut visit = Visit::to(&sandbox, &run);
    assert_contains(&visit.page, "Completed Jobs (1)");
    sandbox.pids_of("deploy.master.Master").into_iter().for_each(|pid| send_signal(pid, Signal::KILL));
    sandbox.kill_server().write("resume", "");

    let output = sandbox.serve().run(&["wait", "--logs", &run]);
    for part in ["berth: installing", "DRIVER hello world", "TASK hello world", "UDF hello world"] {
        assert_contains(&output, part);
    }
    let told = within(PATIENCE, "the webhook", || webhook.taken().pop());
    assert_eq!([&told["code"], &told["name"]], ["run-succeeded", &run]);
    let cost = sandbox.json(&["runs", &run])["cost"].as_f64().unwrap();
    let spent = sandbox.json(&words("cost --since 1h --by workload"))["items"].take();
    let spent = spent.as_array().unwrap().iter().find(|item| item["name"] == "libraries.py").unwrap()["spent"].as_f64();
    assert!(cost > 0.0 && (spent.unwrap() - cost).abs() < 1e-5, "{cost} {spent:?}");

    visit = Visit::to(&sandbox, &run);
    assert_contains(&visit.page, "Completed Jobs (2)");
    assert_contains(visit.click("Stages"), "Completed Stages");
    within(PATIENCE, "the idle history server to stop", || sandbox.processes().is_empty().then_some(()));
    within(PATIENCE, "the page to bring it back", || visit.follow("").contains("Completed Jobs (2)").then_some(()));

    // With the index gone, only the cache has the package.
    std::fs::remove_dir_all(sandbox.path("index")).unwrap();
    sandbox.write("only.py", "import greeting\nprint('AGAIN', greeting.WORD)");
    sandbox.run(&words("up shared --memory 1536m --requirements requirements.txt"));
    assert_contains(&sandbox.run(&words("submit shared --key bare only.py")), "AGAIN hello");
    assert_contains(&sandbox.fail(1, &words("ui bare --no-open")), "no event log of run bare");
    sandbox.write("more.txt", "-c pins.txt");
    let failure = sandbox.fail(1, &words("submit shared --requirements more.txt only.py"));
    assert_contains(
        failure.lines().find(|line| line.contains("has failed")).unwrap(),
        "cannot install the requirements",
    );
    assert_contains(&failure, "Cannot install greeting==1.0");
}

#[test]
fn a_packed_environment_serves_the_driver_too_and_a_killed_python_worker_is_named() {
    let sandbox = with_spark();
    sandbox.write("environment.py", include_str!("environment.py"));
    python(&sandbox, "-m venv --without-pip env");
    sandbox.write("env/packed", "");
    Finished::from(sandbox.command("tar").args(words("-czf env.tar.gz -C env .")).output().unwrap()).expect(0);
    std::fs::remove_dir_all(sandbox.path("env")).unwrap();

    let line = "submit etl --ephemeral --workers 1 --memory 1536m --timeout 5m --properties-file small.conf \
                --archives env.tar.gz#env --env PYSPARK_PYTHON=./env/bin/python environment.py";
    let run = Finished::from(sandbox.berth(&words(line)).output().unwrap()).expect(1);
    assert_contains(&run.stdout, "DRIVER True");
    assert_contains(&run.stdout, "TASK True");
    assert_contains(&run.stderr, "has failed: a Python worker has crashed or was killed");
}

#[test]
fn spark_3_5_runs_a_job_through_its_masters_death_and_is_refused_connect_before_any_launch() {
    let mut sandbox = with_spark();
    let python = std::env::var("BERTH_TEST_SPARK_3_PYTHON").expect("name a Python that has pyspark 3.5");
    sandbox.set_env("PYSPARK_PYTHON", python);
    assert_contains(&sandbox.fail(1, &words("up lab --connect")), "Spark Connect needs Spark 4");
    assert_eq!(sandbox.json(&["status"])["instances"], 0);

    sandbox.run(&words("up etl --spark --workers 2 --memory 1536m"));
    let line =
        "submit etl --no-wait --key old --timeout 5m --properties-file small.conf --py-files steps.py job.py --pause";
    sandbox.run(&words(&format!("{line} {}", sandbox.path("").display())));
    within(PATIENCE, "the reduce stage", || sandbox.path("reducing").exists().then_some(()));
    send_signal(sandbox.pids_of("deploy.master.Master")[0], Signal::KILL);
    within(PATIENCE, "the recovery", || {
        std::thread::sleep(Duration::from_millis(500));
        sandbox.run(&words("logs etl --group master")).contains("Recovery complete").then_some(())
    });
    sandbox.write("resume", "");
    assert_contains(
        &sandbox.run(&words("wait --logs old")),
        "RESULT [(0, 1666683333), (1, 1666616667), (2, 1666650000)]",
    );
    assert_contains(&sandbox.run(&words("logs etl --group worker")), "Running Spark version 3.5");
    assert_contains(&Visit::to(&sandbox, "old").page, "Completed Jobs");
}

#[test]
fn tables_outlast_their_run_and_cluster_and_two_runs_at_once_see_each_others() {
    let sandbox = with_spark();
    sandbox.write("tables.py", include_str!("tables.py"));
    let line = |cluster: &str, rest: &str| {
        format!(
            "submit {cluster} --ephemeral --workers 1 --memory 1536m --timeout 10m --properties-file small.conf {rest}"
        )
    };
    sandbox.run(&words(&line("one", "--no-wait --key first tables.py ab cde")));
    within(PATIENCE, "the first table", || sandbox.path("spark-warehouse/ab/_SUCCESS").exists().then_some(()));
    let both = "TABLES [('ab', 2), ('cde', 3)]";
    assert_contains(&sandbox.run(&words(&line("two", "tables.py cde ab"))), both);
    assert_contains(&sandbox.run(&words("wait --logs first")), both);
    assert!(!sandbox.path("metastore_db").exists() && !sandbox.path("derby.log").exists());

    std::fs::create_dir(sandbox.path("elsewhere")).unwrap();
    let mut elsewhere = sandbox.berth(&words(&line("three", "../tables.py ab").replace("small", "../small")));
    elsewhere.current_dir(sandbox.path("elsewhere")).env("BERTH_CONFIG", sandbox.path("berth.toml"));
    assert_contains(&Finished::from(elsewhere.output().unwrap()).expect(0).stdout, both);
    for folder in ["elsewhere/spark-warehouse", "spark-warehouse"] {
        assert!(sandbox.path(folder).join("ab/_SUCCESS").exists(), "{folder} has lost its table");
    }
}

#[test]
fn after_a_first_run_every_jvm_starts_from_a_class_archive() {
    let sandbox = with_spark();
    sandbox.write("classes.py", include_str!("classes.py"));
    sandbox.run(&words("up etl --workers 1 --memory 1536m --properties-file small.conf"));
    within(2 * PATIENCE, "an archive", || {
        sandbox.run(&words("submit etl classes.py")).contains("ARCHIVED True True").then_some(())
    });
}
