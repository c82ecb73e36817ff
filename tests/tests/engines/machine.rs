//! An engine with storage and cgroups of its own, which stands for one machine.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use berth_tests::eventually;
use berth_tests::sandbox::send_signal;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::programs::{Daemon, command, docker_root, find, output};

pub const IMAGE: &str = "localhost/berth-test:1";

/// As in the official Spark image: an entrypoint that runs its arguments, as a user who owns little.
const IMAGE_SETTINGS: [&str; 4] =
    ["ENTRYPOINT [\"/bin/env\"]", "USER 185", "WORKDIR /work-dir", "ENV PATH=/usr/bin:/bin"];

const CONTAINERS_CONF: &str = r#"
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[network]
network_backend = "cni"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
"#;

const REGISTRIES_CONF: &str = "unqualified-search-registries = []\n";

/// It leaves the machine's network alone, and its containers outlive it, as Podman's do.
const DOCKERD_FLAGS: &str = "--config-file daemon.json --bridge none --iptables=false --ip-forward=false --ip-masq=false \
    --live-restore --exec-opt native.cgroupdriver=cgroupfs";

pub fn is_docker() -> bool {
    docker_root().is_some()
}

pub struct Machine {
    folder: TempDir,
    service: Option<Daemon>,
}

impl Machine {
    pub fn start() -> Self {
        Self::with_registries("")
    }

    pub fn with_registries(registries: &str) -> Self {
        assert!(rustix::process::geteuid().is_root(), "these tests start container engines: run them as root");
        let _ = [if is_docker() { "dockerd" } else { "podman" }, "runc", "busybox"].map(find);
        // Podman wants short paths.
        let folder = tempfile::Builder::new().prefix("berth-engine-").tempdir_in("/tmp").unwrap();
        let mut machine = Self { folder, service: None };
        fs::write(machine.path("containers.conf"), CONTAINERS_CONF).unwrap();
        fs::write(machine.path("registries.conf"), [REGISTRIES_CONF, registries].concat()).unwrap();
        fs::create_dir(machine.path("net")).unwrap();
        fs::write(machine.path("daemon.json"), json!({"deprecated-key-path": machine.path("key.json")}).to_string())
            .unwrap();
        machine.pack_files();
        machine.start_service();
        let settings = IMAGE_SETTINGS.iter().flat_map(|setting| ["--change", setting]);
        output(machine.client().arg("import").args(settings).args(["files.tar", IMAGE]));
        machine
    }

    fn pack_files(&self) {
        let file = |name: &str| self.path("files").join(name);
        for (name, mode) in [("bin", 0o755), ("etc", 0o755), ("usr", 0o755), ("tmp", 0o1777), ("work-dir", 0o775)] {
            fs::create_dir_all(file(name)).unwrap();
            fs::set_permissions(file(name), Permissions::from_mode(mode)).unwrap();
        }
        fs::copy(find("busybox"), file("bin/busybox")).unwrap();
        for applet in output(command("busybox", self.folder.path()).arg("--list")).lines() {
            let _ = symlink("busybox", file("bin").join(applet));
        }
        // For a container that mounts this machine's /usr.
        ["lib", "lib64"].iter().for_each(|name| symlink(format!("usr/{name}"), file(name)).unwrap());
        fs::write(file("etc/passwd"), "root:x:0:0::/tmp:/bin/sh\nspark:x:185:185::/nonexistent:/bin/sh\n").unwrap();
        fs::write(file("etc/group"), "root:x:0:\nspark:x:185:\n").unwrap();
        std::os::unix::fs::chown(file("work-dir"), Some(185), Some(185)).unwrap();
        output(command("tar", self.folder.path()).args(["-C", "files", "-cf", "files.tar", "."]));
    }

    pub fn start_service(&mut self) {
        let _ = fs::remove_file(self.socket());
        let log = fs::File::options().create(true).append(true).open(self.path("service.log")).unwrap();
        if is_docker() {
            let mut daemon = command("dockerd", self.folder.path());
            daemon.args(DOCKERD_FLAGS.split_whitespace()).args(["--host", &self.endpoint()]);
            for (flag, name) in [("--data-root", "root"), ("--exec-root", "run"), ("--pidfile", "pid")] {
                daemon.arg(flag).arg(self.path(name));
            }
            self.service = Some(Daemon::start(daemon.stderr(log)));
            eventually("Docker", || self.client().arg("version").output().unwrap().status.success().then_some(()));
        } else {
            let arguments = ["system", "service", "--time=0", &self.endpoint()];
            self.service = Some(Daemon::start(self.client().args(arguments).stderr(log)));
            eventually("Podman", || UnixStream::connect(self.socket()).ok());
        }
    }

    /// Its containers go on running.
    pub fn stop_service(&mut self) {
        if let Some(service) = self.service.take().filter(|_| is_docker()) {
            service.stop_gently();
        }
    }

    /// As in a power cut, nothing is told that the containers have ended.
    pub fn switch_off(&mut self) {
        let pids = self.pids();
        self.stop_service();
        pids.into_iter().for_each(|pid| send_signal(pid, Signal::KILL));
    }

    /// Those of its containers' main processes.
    pub fn pids(&self) -> Vec<i32> {
        let pids = self.containers().into_iter().filter_map(|id| self.inspect(&id)["State"]["Pid"].as_i64());
        pids.filter(|pid| *pid > 0).map(|pid| pid as i32).collect()
    }

    /// Gives the engine's client these arguments, and all its containers.
    pub fn run_on_all(&self, arguments: &[&str]) {
        let Ok(listing) = self.client().args(["ps", "--all", "--quiet"]).output() else { return };
        let _ = self.client().args(arguments).args(String::from_utf8_lossy(&listing.stdout).lines()).output();
    }

    pub fn remove_all(&self) {
        self.run_on_all(if is_docker() { &["rm", "--force"] } else { &["rm", "--force", "--time=0"] });
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn socket(&self) -> PathBuf {
        self.path("engine.sock")
    }

    pub fn endpoint(&self) -> String {
        format!("unix://{}", self.socket().display())
    }

    pub fn cgroup(&self) -> String {
        format!("/{}", self.folder.path().file_name().unwrap().display())
    }

    /// Its own, with all beneath it. There is one tree for each controller in version 1, and one in all in version 2.
    fn cgroups(&self) -> Vec<PathBuf> {
        let trees = fs::read_dir("/sys/fs/cgroup").into_iter().flatten().flatten().map(|entry| entry.path());
        let trees = trees.chain(["/sys/fs/cgroup".into()]);
        trees.flat_map(|tree| with_descendants(tree.join(&self.cgroup()[1..]))).collect()
    }

    fn client(&self) -> Command {
        if is_docker() {
            let mut docker = command("docker", self.folder.path());
            docker.args(["--host", &self.endpoint()]);
            return docker;
        }
        let mut podman = command("podman", self.folder.path());
        podman.env("CONTAINERS_CONF", self.path("containers.conf"));
        podman.env("CONTAINERS_REGISTRIES_CONF", self.path("registries.conf"));
        for (flag, name) in
            [("--root", "root"), ("--runroot", "run"), ("--tmpdir", "tmp"), ("--network-config-dir", "net")]
        {
            podman.arg(flag).arg(self.path(name));
        }
        podman.args(["--storage-driver", "overlay", "--runtime", "runc"]);
        podman
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        output(self.client().args(arguments))
    }

    /// Berth's ids of all its containers here, sorted.
    pub fn containers(&self) -> Vec<String> {
        let names = self.run(&["ps", "--all", "--format={{.Names}}"]);
        let mut ids: Vec<_> = names.lines().filter_map(|name| name.strip_prefix("berth-")).map(str::to_owned).collect();
        ids.sort();
        ids
    }

    pub fn inspect(&self, container_id: &str) -> Value {
        serde_json::from_str::<Value>(&self.run(&["inspect", &format!("berth-{container_id}")])).unwrap()[0].take()
    }

    /// Whether the engine's helpers, which name our folder in their arguments, are still at work.
    fn is_busy(&self) -> bool {
        let folder = format!("{}/", self.folder.path().display());
        let mut processes = fs::read_dir("/proc").into_iter().flatten().flatten();
        processes.any(|process| {
            let line = fs::read_to_string(process.path().join("cmdline")).unwrap_or_default();
            line.contains(&folder) && (line.contains("--runroot") || line.contains("containerd"))
        })
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the engine's log ---\n{}", fs::read_to_string(self.path("service.log")).unwrap_or_default());
        }
        // Only Docker needs its service to remove containers.
        match (is_docker(), &self.service) {
            (true, None) => self.start_service(),
            (true, Some(_)) => {}
            (false, _) => self.stop_service(),
        }
        self.remove_all();
        self.stop_service();
        let began = Instant::now();
        while self.is_busy() && began.elapsed() < Duration::from_secs(20) {
            // Podman knows of no process for a container that it was starting when its service was stopped.
            self.cgroups().iter().for_each(|cgroup| kill_members(cgroup));
            std::thread::sleep(Duration::from_millis(50));
        }
        let mounts = fs::read_to_string("/proc/mounts").unwrap_or_default();
        let points = mounts.lines().rev().filter_map(|line| line.split(' ').nth(1));
        for point in points.filter(|point| Path::new(point).starts_with(self.folder.path())) {
            let _ = command("umount", Path::new("/")).arg(point).output();
        }
        self.cgroups().iter().for_each(|cgroup| drop(fs::remove_dir(cgroup)));
        assert!(std::thread::panicking() || !self.is_busy(), "the engine's helpers outlive the test");
    }
}

/// Children come before their parents.
fn with_descendants(cgroup: PathBuf) -> Vec<PathBuf> {
    let children = fs::read_dir(&cgroup).into_iter().flatten().flatten().map(|child| child.path());
    children.filter(|child| child.is_dir()).flat_map(with_descendants).chain([cgroup]).collect()
}

fn kill_members(cgroup: &Path) {
    let members = fs::read_to_string(cgroup.join("cgroup.procs")).unwrap_or_default();
    members.lines().flat_map(str::parse).for_each(|member| send_signal(member, Signal::KILL));
}
