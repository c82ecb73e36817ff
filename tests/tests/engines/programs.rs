//! The other programs that the tests run.

use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use berth_tests::eventually;
use berth_tests::sandbox::{Finished, send_signal};
use rustix::process::Signal;

const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Where Docker's packages are installed or unpacked. Without it, the engine is Podman.
pub fn docker_root() -> Option<String> {
    std::env::var("BERTH_TEST_DOCKER").ok()
}

fn search_path() -> String {
    docker_root().map(|root| format!("{root}/usr/sbin:{root}/usr/bin:")).unwrap_or_default() + PATH
}

#[track_caller]
pub fn find(program: &str) -> PathBuf {
    let found = search_path().split(':').map(|folder| Path::new(folder).join(program)).find(|path| path.exists());
    found.unwrap_or_else(|| {
        panic!(
            "{program} is missing: apt-get install podman docker.io runc busybox-static openssh-server openssh-client openssl \
             python3 default-jre-headless"
        )
    })
}

/// With a clean environment, so that no proxy or engine of the user's is reached.
#[track_caller]
pub fn command(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(find(program));
    command.env_clear().env("PATH", search_path()).env("HOME", folder).current_dir(folder).stdin(Stdio::null());
    command
}

#[track_caller]
pub fn output(command: &mut Command) -> String {
    Finished::from(command.output().unwrap()).expect(0).stdout.trim_end().to_owned()
}

/// A child that ends with the test.
pub struct Daemon(Child);

impl Daemon {
    pub fn start(command: &mut Command) -> Self {
        Self(command.stdout(Stdio::null()).spawn().unwrap())
    }

    /// With SIGTERM, so that it ends its own helpers.
    pub fn stop_gently(mut self) {
        send_signal(self.0.id() as i32, Signal::TERM);
        let _ = self.0.wait();
    }

    pub fn listening(command: &mut Command, port: u16) -> Self {
        let daemon = Self::start(command);
        eventually("a server of the test's", || TcpStream::connect(("127.0.0.1", port)).ok());
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
