//! A real PostgreSQL on loopback, from the programs in the folder `BERTH_TEST_POSTGRES`.

use std::fs::{self, File};
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use rustix::process::{Signal, geteuid};
use tempfile::TempDir;

use crate::sandbox::{Finished, send_signal};
use crate::{eventually, ports};

pub const KEY: &str = "a key that is long enough for the tests";

/// It refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    pub port: u16,
    folder: TempDir,
    server: Option<Child>,
}

impl Postgres {
    pub fn start() -> Self {
        let mut own = Self { port: ports::own_port(), folder: tempfile::tempdir().unwrap(), server: None };
        own.hand_over(own.folder.path());
        own.run("initdb", &["--no-sync", "--username", "berth", "--auth", "trust", "data"]);
        own.resume();
        own
    }

    pub fn url(&self) -> String {
        url_at(self.port)
    }

    pub fn sql(&self, statement: &str) -> String {
        self.run("psql", &["--no-psqlrc", "--tuples-only", "--no-align", "--command", statement, &self.url()])
            .trim()
            .to_owned()
    }

    pub fn dump(&self) -> String {
        self.run("pg_dump", &["--no-owner", &self.url()])
    }

    pub fn load(&self, dump: &Path) {
        let mut psql = self.command("psql");
        psql.args(["--no-psqlrc", "--set", "ON_ERROR_STOP=1", &self.url()]).stdin(File::open(dump).unwrap());
        Finished::from(psql.output().unwrap()).expect(0);
    }

    /// With no checkpoint, so that the next start has to recover.
    pub fn crash(&mut self) {
        if let Some(mut server) = self.server.take() {
            send_signal(server.id() as i32, Signal::QUIT);
            let _ = server.wait();
        }
    }

    pub fn resume(&mut self) {
        let (port, log) =
            (self.port.to_string(), File::options().create(true).append(true).open(self.path("log")).unwrap());
        let arguments = ["-D", "data", "-p", &port, "-h", "127.0.0.1", "-k", "", "-c", "shared_buffers=32MB"];
        self.server = Some(self.command("postgres").args(arguments).stderr(log).spawn().unwrap());
        let is_ready = || self.command("pg_isready").args(["-q", "-d", &self.url()]).status().unwrap().success();
        eventually("PostgreSQL", || is_ready().then_some(()));
    }

    /// As a replica that stops following now.
    pub fn branch_off(&self) {
        self.run(
            "pg_basebackup",
            &["--no-sync", "--checkpoint", "fast", "--pgdata", "replica", "--dbname", &self.url()],
        );
    }

    pub fn fall_back_to_branch(&mut self) {
        self.crash();
        fs::remove_dir_all(self.path("data")).unwrap();
        fs::rename(self.path("replica"), self.path("data")).unwrap();
        self.resume();
    }

    /// From now on it takes only TLS with a password.
    pub fn secure(&mut self, certificate: &Path, key: &Path, password: &str) {
        self.sql(&format!("ALTER ROLE berth PASSWORD '{password}'"));
        for (source, name) in [(certificate, "data/server.crt"), (key, "data/server.key")] {
            fs::copy(source, self.path(name)).unwrap();
            self.hand_over(&self.path(name));
        }
        self.sql("ALTER SYSTEM SET ssl = on");
        fs::write(self.path("data/pg_hba.conf"), "hostssl all all 127.0.0.1/32 scram-sha-256").unwrap();
        self.crash();
        self.resume();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn hand_over(&self, path: &Path) {
        chown(path, geteuid().is_root().then_some(NOBODY), None).unwrap();
    }

    fn command(&self, program: &str) -> Command {
        let folder =
            std::env::var_os("BERTH_TEST_POSTGRES").expect("set BERTH_TEST_POSTGRES to the folder that has initdb");
        let mut command = Command::new(Path::new(&folder).join(program));
        command.env_clear().current_dir(self.folder.path());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    #[track_caller]
    fn run(&self, program: &str, arguments: &[&str]) -> String {
        Finished::from(self.command(program).args(arguments).output().unwrap()).expect(0).stdout
    }
}

pub fn url_at(port: u16) -> String {
    format!("postgres://berth@127.0.0.1:{port}/postgres")
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
        if std::thread::panicking() {
            eprintln!("--- PostgreSQL's log ---\n{}", fs::read_to_string(self.path("log")).unwrap_or_default());
        }
    }
}
