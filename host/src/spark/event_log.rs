//! A run's event log, and the history server that shows it.

use super::conf::Conf;
use super::state::SparkState;
use super::{pages, sizing};
use crate::model::spec::{GroupSpec, ProbeSpec};
use crate::model::units::{Resources, Size};

/// Within the driver's own folder.
pub const FOLDER: &str = ".events";

/// Ends the name of a log whose application has not. A history server then forgives a broken end.
pub const UNFINISHED: &str = ".inprogress";

/// A history server's group.
pub const HISTORY: &str = "history";

const PLACE: &str = "spark.eventLog.dir";
const ENABLED: &str = "spark.eventLog.enabled";

/// A history server holds all of an application in its heap, and a compressed MiB is some thousands of tasks.
const SMALL_LOG_BYTES: usize = 1 << 20;
const SMALL_SERVER: Size = Size(768);
const LARGE_SERVER: Size = Size(2048);

/// One compressed file that only grows, unless `conf` has a place of its own for it.
pub(super) fn settings(conf: &Conf, folder: &str) -> Conf {
    if conf.has(PLACE) {
        return Conf::default();
    }
    Conf::of([
        (ENABLED, conf.0.get(ENABLED).map_or("true", String::as_str)),
        (PLACE, &format!("{folder}/{FOLDER}")),
        ("spark.eventLog.compress", "true"),
        ("spark.eventLog.rolling.enabled", "false"),
    ])
}

/// By the name of its log. A job can write any file there, so this is `None` for one that no history server could read.
pub fn application_of(file: &str) -> Option<&str> {
    let is_plain = file.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    file.split('.').next().filter(|id| is_plain && id.starts_with("app-"))
}

impl SparkState {
    /// All that a history server needs of a cluster, which may be gone by then.
    pub fn installation(&self) -> Self {
        let Self { home, options, placement, guards_pages, mut env, .. } = self.clone();
        env.retain(|name, _| name == "JAVA_HOME");
        Self { home, options, placement, guards_pages, env, ..Self::default() }
    }

    /// It expects the log among its uploads.
    pub(super) fn history_server(&self, file: &str, bytes: usize, has_steady_types: bool) -> Result<GroupSpec, String> {
        let application = application_of(file).ok_or_else(|| format!("{file:?} is not an event log"))?;
        let script = "mkdir events && mv \"$0\" events && exec \"$@\"";
        let launcher = ["sh", "-c", script, file, &self.spark_class(), "org.apache.spark.deploy.history.HistoryServer"];
        let space = if bytes <= SMALL_LOG_BYTES { SMALL_SERVER } else { LARGE_SERVER };
        let mut group = GroupSpec {
            resources: Resources::of_memory(space),
            command: launcher.map(str::to_owned).into(),
            ports: vec![pages::PORT.to_owned()],
            ready: Some(ProbeSpec { url: self.page("/api/v1/applications"), contains: Some(application.to_owned()) }),
            placement: self.steady_placement(has_steady_types),
            ..self.group(HISTORY)
        };
        let own = [("spark.history.ui.port", "${BERTH_PORT_UI}"), ("spark.history.fs.logDirectory", "events")];
        self.configure_daemon(&mut group, Conf::of(own), sizing::daemon_heap(space)?, launcher.len())?;
        Ok(group)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_spark_gives_is_a_logs() {
        assert_eq!(application_of("app-20270101020000-0003.zstd.inprogress"), Some("app-20270101020000-0003"));
        assert_eq!(["notes.txt", "app-${BERTH_HOST}", "app-1.x/y", ""].map(application_of), [None; 4]);
    }
}
