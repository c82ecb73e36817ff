//! The JVM's class-data archives, which take nearly half off the start of Spark's JVMs on the server's machine.
//!
//! A JVM that finds an archive stale, or has other jars ahead of Spark's, starts without it.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::process::Command;

use super::keys::PYTHON_VARIABLE;
use super::locate::find_java;
use crate::model::contract::{Property, property};
use crate::util::digest::Digest;
use crate::util::sync::lock;

const SCRIPT: &str = include_str!("load_classes.py");

/// So that it does not slow down the start that has asked for it.
const DELAY: Duration = Duration::from_secs(20);

/// All of it ends when its input closes, so it does not outlive the server.
const TIED: &str = r#"exec 3<&0; { cat >/dev/null; rm -rf "$PWD"; kill -KILL 0; } <&3 & nice -n 19 "$@" </dev/null"#;

const DAEMON_OPTIONS: &str = "SPARK_DAEMON_JAVA_OPTS";
const DRIVER_OPTIONS: &str = "SPARK_SUBMIT_OPTS";

pub struct ClassArchives {
    folder: PathBuf,
    /// Each is tried once, since a Java before 13 cannot make one.
    tried: Mutex<HashSet<PathBuf>>,
}

impl ClassArchives {
    pub fn new(cache: &Path) -> Self {
        Self { folder: cache.join("spark-classes"), tried: Mutex::default() }
    }

    /// For a container that is about to start on this machine. The first driver of an installation has its archive made.
    pub fn deliver(&self, env: &mut Vec<Property>, is_driver: bool) -> Option<()> {
        (is_driver || property(env, DAEMON_OPTIONS).is_some()).then_some(())?;
        let home = PathBuf::from(property(env, "SPARK_HOME")?);
        let java = find_java(property(env, "JAVA_HOME").map(String::as_str))?.canonicalize().ok()?;
        let key = Digest::of(format!("{home:?} {java:?}").as_bytes()).to_string();
        let archive = self.folder.join(format!("{key:.16}.jsa"));
        // It goes into lists that Spark splits into words.
        let path = archive.to_str().filter(|path| !path.contains([' ', '\'', '"', '\\', '{']))?;
        let changed_at = |path: &Path| Some(path.metadata().ok()?.ctime());
        if changed_at(&archive) <= changed_at(&home.join("jars")).max(changed_at(&java)) {
            if is_driver && lock(&self.tried).insert(archive.clone()) {
                let python = property(env, PYTHON_VARIABLE).filter(|python| python.starts_with('/')).cloned();
                tokio::spawn(async move {
                    tokio::time::sleep(DELAY).await;
                    if let Err(error) = make(&archive, &home, &java, python).await {
                        tracing::debug!("Spark will start without a class archive: {error:#}");
                    }
                });
            }
            return None;
        }
        let options = format!("-XX:SharedArchiveFile={path} -Xlog:cds*=off");
        let name = if is_driver { DRIVER_OPTIONS } else { DAEMON_OPTIONS };
        let for_executors = is_driver.then(|| format!("'-Dspark.executor.defaultJavaOptions={options}'"));
        let own = env.extract_if(.., |variable| variable.name == name).next().map(|variable| variable.value);
        let value = [Some(options), for_executors, own].into_iter().flatten().collect::<Vec<_>>().join(" ");
        env.push(Property { name: name.to_owned(), value });
        Some(())
    }
}

async fn make(archive: &Path, home: &Path, java: &Path, python: Option<String>) -> Result<()> {
    let folder = archive.parent().unwrap_or(archive);
    std::fs::create_dir_all(folder)?;
    // Another server may share the cache.
    let turn = std::fs::File::create(folder.join("lock"))?;
    turn.try_lock()?;
    let work = tempfile::tempdir_in(folder)?;
    std::fs::write(work.path().join("load_classes.py"), SCRIPT)?;
    let mut command = Command::new("sh");
    command.args(["-c", TIED, "sh"]).arg(home.join("bin/spark-submit"));
    command.args(["--master", "local[2]", "--conf", "spark.authenticate=true", "--conf", "spark.ui.port=0"]);
    command.args(["--conf", "spark.ui.killEnabled=false", "load_classes.py"]);
    command.current_dir(work.path()).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("SPARK_HOME", home).envs(java.ancestors().nth(2).map(|folder| ("JAVA_HOME", folder)));
    command.envs([("SPARK_CONF_DIR", "none"), ("SPARK_LOCAL_IP", "127.0.0.1"), ("SPARK_LOCAL_DIRS", "scratch")]);
    command.env(DRIVER_OPTIONS, "-XX:ArchiveClassesAtExit=draft").envs(python.map(|python| (PYTHON_VARIABLE, python)));
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn()?;
    let _tie = child.stdin.take();
    let status = child.wait().await?;
    ensure!(status.success(), "spark-submit has failed ({status})");
    // A JVM trusts what an archive holds, so none may be seen half written.
    let draft = work.path().join("draft");
    tokio::fs::File::open(&draft).await?.sync_all().await?;
    Ok(std::fs::rename(draft, archive)?)
}
