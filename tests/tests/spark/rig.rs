//! Clusters and applications, as a user starts them.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::Duration;

use berth_tests::ports::own_fleet_ports;
use berth_tests::sandbox::{Finished, Sandbox};
use berth_tests::visit::Visit;
use berth_tests::{sandbox, within};
use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(300);

pub const SUMS: &str = "RESULT [(0, 1666683333), (1, 1666616667), (2, 1666650000)]";

/// These JVMs live too briefly to gain from compiling.
const QUICK_JVMS: &str = "
spark.driver.extraJavaOptions    -XX:+UseSerialGC -XX:TieredStopAtLevel=1
spark.executor.extraJavaOptions  -XX:+UseSerialGC -XX:TieredStopAtLevel=1
";

pub fn python() -> String {
    std::env::var("PYSPARK_PYTHON").unwrap_or_else(|_| "python3".to_owned())
}

pub fn with_spark(config: &str) -> Sandbox {
    let mut sandbox = sandbox!(own_fleet_ports() + config);
    sandbox.set_env("PYSPARK_PYTHON", python());
    sandbox.write("spark-defaults.conf", QUICK_JVMS);
    sandbox.serve();
    sandbox
}

/// Starts the cluster `etl`, and returns what that prints.
pub fn up(sandbox: &Sandbox, flags: &str) -> String {
    sandbox.run(&format!("up etl --properties-file spark-defaults.conf {flags}").split(' ').collect::<Vec<_>>())
}

pub fn printed<'a>(output: &'a str, label: &str) -> &'a str {
    output.lines().find_map(|line| line.strip_prefix(label)).unwrap_or_else(|| panic!("no {label} in {output}")).trim()
}

pub fn master_page(sandbox: &Sandbox) -> Value {
    Visit::to(sandbox, "etl").follow("json/").parse().unwrap_or_default()
}

/// What a notebook's query prints.
pub fn query(sandbox: &Sandbox, url: &str) -> Finished {
    let mut client = sandbox.command(python());
    client.arg(sandbox.write("notebook.py", include_str!("jobs/notebook.py"))).arg(url).output().unwrap().into()
}

/// Polls slowly, since Spark needs the CPU.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    within(PATIENCE, what, || {
        std::thread::sleep(Duration::from_millis(250));
        holds().then_some(())
    });
}

/// An application, which talks with its test through files in the sandbox.
pub struct Job {
    folder: PathBuf,
    driver: Child,
}

impl Job {
    /// Runs the line that `up` printed, through a shell.
    pub fn submit(sandbox: &Sandbox, up_output: &str, options: &str, source: &str) -> Self {
        let line = up_output.lines().find(|line| line.contains("spark-submit")).unwrap();
        let (folder, application) = (sandbox.path(""), sandbox.write("job.py", source));
        let script = format!("berth() {{ \"$BERTH\" --config berth.toml \"$@\"; }}; {line} {options} \"$0\"");
        let mut shell = sandbox.command("sh");
        shell.arg("-c").arg(script).arg(application).env("BERTH", sandbox.berth(&[]).get_program());
        shell.env("SPARK_LOCAL_IP", "127.0.0.1").stdout(Stdio::piped());
        Self { driver: shell.stderr(File::create(folder.join("driver.log")).unwrap()).spawn().unwrap(), folder }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.join("driver.log")).unwrap()
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut holds: impl FnMut() -> bool) {
        wait_until(what, || {
            assert!(self.driver.try_wait().unwrap().is_none(), "the job ended before {what}");
            holds()
        });
    }

    #[track_caller]
    pub fn wait_for_file(&mut self, name: &str) {
        let file = self.folder.join(name);
        self.wait_until(name, || file.exists());
    }

    #[track_caller]
    pub fn wait_for_log(&mut self, text: &str) {
        let log = self.folder.join("driver.log");
        self.wait_until(text, || fs::read_to_string(&log).unwrap().contains(text));
    }

    /// What it printed, once it has succeeded.
    pub fn result(mut self) -> String {
        wait_until("the job to end", || self.driver.try_wait().unwrap().is_some());
        assert!(self.driver.wait().unwrap().success(), "the job failed");
        std::io::read_to_string(self.driver.stdout.take().unwrap()).unwrap()
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the driver's log ---\n{}", self.log());
        }
    }
}
