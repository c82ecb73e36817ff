//! Runs the real `berth` program in a folder of its own, on a port of its own, and leaves no process behind.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Mutex, PoisonError};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub use crate::background::Background;
use crate::{PATIENCE, cache_dir, within};

/// A sandbox with the given configuration, for the program that Cargo built for these tests.
#[macro_export]
macro_rules! sandbox {
    ($config:expr) => {
        $crate::sandbox::Sandbox::new(env!("CARGO_BIN_EXE_berth-under-test"), &$config)
    };
}

pub struct Sandbox {
    program: PathBuf,
    folder: TempDir,
    env: Vec<(String, OsString)>,
    server: Option<Child>,
}

impl Sandbox {
    pub fn new(program: &str, config: &str) -> Self {
        let folder = tempfile::Builder::new().prefix("berth-").tempdir().unwrap();
        let sandbox = Self { program: program.into(), folder, env: Vec::new(), server: None };
        sandbox.configure(config);
        sandbox
    }

    /// Writes `berth.toml`, for the next server. `config` can hold anything but `data_dir` and `component.cache_dir`.
    pub fn configure(&self, config: &str) {
        let cache = Value::from(cache_dir().to_str());
        self.write("berth.toml", &format!("data_dir = \"state\"\ncomponent.cache_dir = {cache}\n{config}\n"));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    /// Sets a variable for every later command and server.
    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.to_owned(), value.into()));
    }

    /// Any program, with a clean environment in which `berth` can reach nothing but this sandbox.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        let kept = ["PATH", "JAVA_HOME"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(kept).current_dir(self.folder.path()).stdin(Stdio::null());
        command.env("HOME", self.folder.path()).env("BERTH_LISTEN", "127.0.0.1:0").env("XDG_CACHE_HOME", cache_dir());
        command.env("AWS_EC2_METADATA_DISABLED", "true").envs(self.env.iter().cloned());
        command
    }

    /// `berth ARGUMENTS`, with no configuration, as a new user runs it.
    pub fn unconfigured(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(&self.program);
        command.args(arguments);
        command
    }

    /// `berth ARGUMENTS`, for this sandbox's configuration.
    pub fn berth(&self, arguments: &[&str]) -> Command {
        let mut command = self.unconfigured(arguments);
        command.env("BERTH_CONFIG", self.path("berth.toml"));
        command
    }

    /// Runs a command that must succeed, and returns its stdout.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        Finished::from(self.berth(arguments).output().unwrap()).expect(0).stdout
    }

    /// Runs a command that must end with `status`, and returns its stderr.
    #[track_caller]
    pub fn fail(&self, status: i32, arguments: &[&str]) -> String {
        Finished::from(self.berth(arguments).output().unwrap()).expect(status).stderr
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[&["-o", "json"], arguments].concat())).unwrap()
    }

    /// Starts a command, and does not wait for it.
    pub fn start(&self, arguments: &[&str]) -> Background {
        Background::start(self.berth(arguments))
    }

    /// Starts the server, and waits until it takes requests.
    #[track_caller]
    pub fn serve(&mut self) -> &mut Self {
        self.serve_with(self.berth(&["serve"]))
    }

    /// The same with a command line that ends in `berth serve`, and whose process becomes the server.
    #[track_caller]
    pub fn serve_with(&mut self, command: Command) -> &mut Self {
        // The first server may have to compile the component, which the others then find in the cache.
        static FIRST_START: Mutex<bool> = Mutex::new(true);
        let mut first_start = Some(FIRST_START.lock().unwrap_or_else(PoisonError::into_inner)).filter(|first| **first);
        let patience = if first_start.as_deref_mut().is_some_and(std::mem::take) { 5 * PATIENCE } else { PATIENCE };
        let (url, log_path) = (self.path("state/url"), self.path("server.log"));
        let server = self.spawn_server(command);
        within(patience, "the server", || {
            assert!(server.try_wait().unwrap().is_none(), "it ended: {}", fs::read_to_string(&log_path).unwrap());
            url.exists().then_some(())
        });
        self
    }

    /// Does not wait for it.
    pub fn spawn_server(&mut self, mut command: Command) -> &mut Child {
        assert!(self.server.is_none(), "a server is already running");
        let _ = fs::remove_file(self.path("state/url"));
        let log = File::options().create(true).append(true).open(self.path("server.log")).unwrap();
        self.server.insert(command.stdout(Stdio::null()).stderr(log).spawn().unwrap())
    }

    /// Sends SIGTERM, and requires a clean exit.
    #[track_caller]
    pub fn terminate_server(&mut self) -> &mut Self {
        send_signal(self.server_pid() as i32, Signal::TERM);
        let status = within(PATIENCE, "the server's exit", || self.server.as_mut()?.try_wait().unwrap());
        assert!(status.success(), "{status}");
        self.server = None;
        self
    }

    /// Launches empty instances, by way of a cluster that comes and goes. Each must have room for just one of `memory`.
    #[track_caller]
    pub fn seed(&self, instances: u32, memory: &str) {
        let count = instances.to_string();
        self.run(&["up", "seed", "--count", &count, "--memory", memory, "--timeout", "60s", "--", "sleep", "600"]);
        self.run(&["down", "seed", "--timeout", "60s"]);
    }

    /// `kill -9`.
    pub fn kill_server(&mut self) -> &mut Self {
        if let Some(mut server) = self.server.take() {
            let _ = server.kill();
            let _ = server.wait();
        }
        self
    }

    pub fn server_pid(&self) -> u32 {
        self.server.as_ref().expect("a server is running").id()
    }

    pub fn server_log(&self) -> String {
        fs::read_to_string(self.path("server.log")).unwrap_or_default()
    }

    pub fn url(&self) -> String {
        fs::read_to_string(self.path("state/url")).unwrap().trim().to_owned()
    }

    /// Calls the API with the generated token. Returns the status and the JSON body.
    pub fn http(&self, method: &str, path: &str, body: &str) -> (u16, Value) {
        http(method, &format!("{}{path}", self.url()), &self.token(), body)
    }

    pub fn token(&self) -> String {
        fs::read_to_string(self.path("state/token")).unwrap().trim().to_owned()
    }

    pub fn metrics(&self) -> String {
        let (status, text) = http_text("GET", &format!("{}/metrics", self.url()), &self.token(), "").unwrap();
        assert_eq!(status, 200, "{text}");
        text
    }

    /// The pid and command line of everything that runs in this sandbox, the server aside. Linux only.
    pub fn processes(&self) -> Vec<(i32, String)> {
        let server = self.server.as_ref().map(|server| server.id() as i32);
        let folder = self.folder.path().to_string_lossy();
        let pids = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = pids.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(|pid| Some(*pid) != server);
        let describe = |pid: i32| {
            let read =
                |file| Some(String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{file}")).ok()?).into_owned());
            let (command, environment) = (read("cmdline")?.replace('\0', " "), read("environ")?);
            // Everything that starts here inherits HOME, except the supervisors.
            let is_ours = environment.split('\0').any(|entry| entry == format!("HOME={folder}"))
                || command.starts_with(&format!("berth supervise-container {folder}/"));
            is_ours.then(|| (pid, command.trim_end().to_owned()))
        };
        pids.filter_map(describe).collect()
    }

    /// The pids of this sandbox's processes whose command line contains `text`.
    pub fn pids_of(&self, text: &str) -> Vec<i32> {
        self.processes().into_iter().filter(|(_, command)| command.contains(text)).map(|(pid, _)| pid).collect()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the server's log ---\n{}", self.server_log());
        }
        // The orderly way also removes cgroups.
        if self.server.is_some() && !self.pids_of("supervise-container").is_empty() {
            let status = self.berth(&["status", "-o", "json"]).output().ok();
            let status: Value =
                status.and_then(|output| serde_json::from_slice(&output.stdout).ok()).unwrap_or_default();
            for (list, command) in [("clusters", "down"), ("jobs", "cancel")] {
                for name in status[list].as_array().into_iter().flatten().filter_map(|work| work["name"].as_str()) {
                    let _ = self.berth(&[command, name, "--timeout", "15s"]).output();
                }
            }
        }
        self.kill_server();
        self.processes().into_iter().for_each(|(pid, _)| send_signal(pid, Signal::KILL));
    }
}

pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Finished {
    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n--- stdout ---\n{}\n--- stderr ---\n{}", self.stdout, self.stderr);
        self
    }
}

pub fn send_signal(pid: i32, signal: Signal) {
    let _ = kill_process(Pid::from_raw(pid).unwrap(), signal);
}

pub fn http(method: &str, url: &str, token: &str, body: &str) -> (u16, Value) {
    let (status, text) = http_text(method, url, token, body).unwrap();
    (status, text.parse().unwrap_or_default())
}

pub fn http_text(method: &str, url: &str, token: &str, body: &str) -> reqwest::Result<(u16, String)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let client = berth_host::internals::http::direct_client().build().unwrap();
        let request = client.request(method.parse().unwrap(), url).bearer_auth(token).body(body.to_owned());
        let response = request.send().await?;
        Ok((response.status().as_u16(), response.text().await.unwrap_or_default()))
    })
}

/// Fails with the whole text, which a plain `assert!` would not show.
#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
