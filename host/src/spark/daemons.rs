//! How a Master and a Worker are started and stopped.

use std::net::Ipv6Addr;

use super::conf::{self, Conf};
use super::keys::NO_KILL_LINKS;
use super::spec::MASTER;
use super::state::{Offer, SparkState};
use super::{private, sizing};
use crate::model::spec::{DrainSpec, GroupSpec, LivenessSpec, ProbeSpec};
use crate::model::units::{Resources, Size, Span};

/// Daemons do little work, so they get the JVM's smallest footprint. A taken port must be an error, since Spark
/// would otherwise listen on another than the one that everybody was told. Spark 3.5 would keep ended applications' folders.
const DAEMON_OPTIONS: &str = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:+ExitOnOutOfMemoryError \
    -Dspark.port.maxRetries=0 -Dspark.decommission.enabled=true -Dspark.master.rest.enabled=false \
    -Dspark.worker.cleanup.enabled=true";

/// The cluster's settings that start like this are for the daemons too.
const DAEMON_KEYS: [&str; 5] =
    ["spark.authenticate", "spark.deploy.", "spark.network.crypto.", "spark.ssl.", "spark.worker."];

/// Berth reads the daemons' pages over HTTP, and has given them no second port.
const PAGES_USE_TLS: &str = "spark.ssl.standalone.enabled";

/// A made-up resource that only the group `worker` has. Ordinary executors ask for it, since they would otherwise take
/// the other profiles' Workers too, and keep the stages that need those waiting.
pub const ORDINARY: &str = "default_profile";

/// Spark tracks shuffle output by host name. When a Worker leaves, it forgets all output under that name: the
/// neighbours' too, and what was just moved to them. So each Worker spells its instance's IPv4 address in a way of its
/// own, as in `[0:000:0:00:0:ffff:10.0.0.5]`, with as many zeros as its port says. Java takes that for plain IPv4.
const OWN_HOST_NAME: &str = "case $BERTH_HOST in *[!0-9.]*) ;; *) n=$BERTH_PORT_RPC name=ffff:$BERTH_HOST; \
    for _ in 1 2 3 4 5; do name=$(printf %0$((n % 4 + 1))d 0):$name n=$((n / 4)); done; \
    set -- \"$@\" --host \"[$name]\";; esac";
/// Starts the Master again within its container, where its address and its recovery folder are still there. One that
/// gives up at once, or keeps dying, ends the container. The class is put together so that `pkill -f` spares the shell.
const KEEP_MASTER: &str = r#"class=Master deaths=0 stop=
trap 'stop=1; kill $pid' TERM INT
while began=$(date +%s); do
  "$0" org.apache.spark.deploy.master.$class "$@" & pid=$!
  wait $pid; code=$?
  [ -z "$stop" ] || { wait $pid; exit; }
  if [ $(($(date +%s) - began)) -ge 60 ]; then deaths=0; elif [ $code -le 128 ] || [ $((deaths += 1)) -gt 3 ]; then exit $code; fi
  echo "berth: the Master has died with code $code; it starts again, and recovers its Workers and applications"
done"#;

const RECOVERY_MODE: &str = "spark.deploy.recoveryMode";

const STATUS_PAGE: &str = "/json/";

impl SparkState {
    pub(super) fn master(&self, space: Size) -> Result<GroupSpec, String> {
        let mut group = self.daemon(MASTER, &["sh", "-c", KEEP_MASTER, &self.spark_class()], space, "ALIVE")?;
        if !self.conf.has(RECOVERY_MODE) {
            let options = format!("-D{RECOVERY_MODE}=FILESYSTEM -Dspark.deploy.recoveryDirectory=recovery");
            prepend(&mut group, "SPARK_MASTER_OPTS", &options);
        }
        Ok(group)
    }

    pub(super) fn spark_class(&self) -> String {
        format!("{}/bin/spark-class", self.home)
    }

    /// One daemon, which is ready once its status page contains `ready_text`.
    fn daemon(&self, name: &str, launcher: &[&str], space: Size, ready_text: &str) -> Result<GroupSpec, String> {
        let arguments = ["--host", "${BERTH_HOST}", "--port", "${BERTH_PORT_RPC}", "--webui-port", "${BERTH_PORT_UI}"];
        let mut group = GroupSpec {
            resources: Resources::of_memory(space),
            command: launcher.iter().chain(&arguments).map(ToString::to_string).collect(),
            ports: vec!["rpc".to_owned(), "ui".to_owned()],
            ready: Some(self.status_page_with(ready_text)),
            liveness: Some(liveness(self.page(STATUS_PAGE))),
            ..self.group(name)
        };
        self.configure_daemon(&mut group, Conf::default(), sizing::daemon_heap(space)?, launcher.len())?;
        Ok(group)
    }

    fn status_page_with(&self, text: &str) -> ProbeSpec {
        ProbeSpec { url: self.page(STATUS_PAGE), contains: Some(text.to_owned()) }
    }

    /// Its options begin at word `at` of its command. `own` must be harmless.
    pub(super) fn configure_daemon(
        &self,
        group: &mut GroupSpec,
        own: Conf,
        heap: Size,
        at: usize,
    ) -> Result<(), String> {
        group.env.entry("SPARK_DAEMON_MEMORY".to_owned()).or_insert_with(|| format!("{}m", heap.0));

        let settings = self.conf.0.iter().filter(|(key, _)| DAEMON_KEYS.iter().any(|start| key.starts_with(start)));
        let mut settings = Conf::of(settings.map(|(key, value)| (key.as_str(), value.as_str())).chain([NO_KILL_LINKS]));
        if settings.read(PAGES_USE_TLS, conf::boolean)? == Some(true) {
            return Err(format!("{PAGES_USE_TLS}: Berth checks the Master and Workers over HTTP, so leave that out"));
        }
        if settings.has("spark.ssl.enabled") {
            settings.set(PAGES_USE_TLS, false);
        }
        private::pass_in_file(group, &settings.take_private().with(&self.guard()), at, None);
        let options: Vec<String> =
            settings.with(&own).0.iter().map(|(key, value)| format!("-D{key}={value}")).collect();
        let options = shlex::try_join(options.iter().map(String::as_str)).map_err(|error| error.to_string())?;
        prepend(group, "SPARK_DAEMON_JAVA_OPTS", format!("{DAEMON_OPTIONS} {options}").trim_end());
        Ok(())
    }

    pub(super) fn worker(
        &self,
        name: &str,
        offer: &Offer,
        grace: Span,
        has_own_name: bool,
    ) -> Result<GroupSpec, String> {
        let launcher = [&self.spark_class(), "org.apache.spark.deploy.worker.Worker"];
        // A Worker's status page names its Master only once it has registered.
        let mut group = self.daemon(name, &launcher, sizing::DAEMON, "spark://")?;
        let (cores, heap) = (offer.cores.to_string(), format!("{}m", offer.heap.0));
        let arguments = ["--cores", &cores, "--memory", &heap, "--work-dir", "apps", self.master_url()];
        group.command.extend(arguments.map(str::to_owned));
        group.after = self.after();
        // A decommissioned Worker never exits, and the Master never hears that its executors have.
        group.drain =
            Some(DrainSpec { signal: "PWR".to_owned(), until: self.status_page_with("\"executors\" : [ ]"), grace });
        let mut steps = Vec::new();
        if has_own_name {
            steps.push(OWN_HOST_NAME.to_owned());
        }
        if !offer.devices.is_empty() {
            steps.push(device_file(offer));
            let amounts =
                offer.devices.iter().map(|(name, count)| format!(" -Dspark.worker.resource.{name}.amount={count}"));
            let options = format!("-Dspark.worker.resourcesFile=resources.json{}", String::from_iter(amounts));
            prepend(&mut group, "SPARK_WORKER_OPTS", &options);
        }
        if !steps.is_empty() {
            let script = format!("{} && exec \"$@\"", steps.join(" && "));
            group.command.splice(..0, ["sh", "-c", &script, "sh"].map(str::to_owned));
        }
        Ok(group)
    }
}

/// Replacing a daemon ends the work on it, so it must have been mute for minutes: longer than Spark's own timeouts.
fn liveness(url: String) -> LivenessSpec {
    let (period, timeout) = (Some(Span::seconds(30)), Some(Span::seconds(20)));
    LivenessSpec { url, period, timeout, failures: Some(6), ..LivenessSpec::default() }
}

/// The user's own options come later, and so win.
fn prepend(group: &mut GroupSpec, variable: &str, ours: &str) {
    let options = group.env.entry(variable.to_owned()).or_default();
    *options = format!("{ours} {options}").trim_end().to_owned();
}

/// A Worker takes its devices only from a file, so a shell writes one. It reads their numbers from its environment,
/// where a runtime that renumbers devices has corrected them.
fn device_file(offer: &Offer) -> String {
    let entries = offer.devices.iter().map(|(name, count)| {
        let addresses = match name.as_str() {
            ORDINARY => (0..*count).map(|number| number.to_string()).collect::<Vec<_>>().join(","),
            device => {
                format!("'\"$BERTH_DEVICES_{}\"'", sizing::resource_name(device).to_uppercase().replace('-', "_"))
            }
        };
        format!(r#"{{"id":{{"componentName":"spark.worker","resourceName":"{name}"}},"addresses":[{addresses}]}}"#)
    });
    format!("echo '[{}]' > resources.json", entries.collect::<Vec<_>>().join(","))
}

/// The address behind a Worker's name for its host.
pub fn address_of(host: &str) -> String {
    let mapped = host.trim_matches(['[', ']']).parse().ok().as_ref().and_then(Ipv6Addr::to_ipv4_mapped);
    mapped.map_or_else(|| host.to_owned(), |address| address.to_string())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn name(host: &str, port: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{OWN_HOST_NAME} && printf %s \"$2\"")]);
        String::from_utf8(shell.envs([("BERTH_HOST", host), ("BERTH_PORT_RPC", port)]).output().unwrap().stdout)
            .unwrap()
    }

    #[test]
    fn workers_at_one_address_get_different_names_for_it() {
        let names = ["20000", "20002", "20512"].map(|port| name("10.0.0.5", port));
        assert!(names[0] != names[1] && names[0] != names[2] && names[1] != names[2], "{names:?}");
        assert_eq!(names.map(|name| address_of(&name)), ["10.0.0.5"; 3]);
        assert_eq!(name("node-1.example", "20000"), "");
    }
}
