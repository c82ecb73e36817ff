//! Berth's jar in a driver's JVM. It takes a limit on executors, and shares a machine's catalogue of tables.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::event_log;
use crate::model::contract::{Endpoint, Property};
use crate::model::spec::GroupSpec;

pub const PORT: &str = "agent";

const JAR: &[u8] = include_bytes!("../../agent/agent.jar");

/// The jar travels in this, which every runtime can deliver. It is empty in a template, so that no record holds it.
const VARIABLE: &str = "BERTH_SPARK_AGENT";

/// `folder` is the driver's own.
pub(super) fn prepare_in(driver: &mut GroupSpec, folder: &str) {
    let script = format!(
        r#"mkdir -p "$0/{}" && printf %s "${VARIABLE}" | base64 -d >"$0/.agent.jar" && unset {VARIABLE} && export SPARK_SUBMIT_OPTS="'-javaagent:$0/.agent.jar' $SPARK_SUBMIT_OPTS" && exec "$@""#,
        event_log::FOLDER
    );
    driver.command.splice(..0, ["sh", "-c", &script, folder].map(str::to_owned));
    driver.env.insert(VARIABLE.to_owned(), String::new());
    driver.ports.push(PORT.to_owned());
}

/// For any container that is about to start. Returns whether it is a driver.
pub fn deliver(env: &mut [Property]) -> bool {
    let variable = env.iter_mut().find(|variable| variable.name == VARIABLE);
    variable.map(|variable| variable.value = BASE64_STANDARD.encode(JAR)).is_some()
}

/// It lapses after a minute, unless it is sent again.
pub async fn send_limit(driver: &Endpoint, secret: Option<&str>, executors: Option<u64>) -> Result<()> {
    let mut agent = TcpStream::connect(driver.socket(PORT).context("the driver has no agent")?).await?;
    let proof = digest(&SHA256, format!("agent:{}", secret.unwrap_or_default()).as_bytes());
    let limit = executors.and_then(|count| i32::try_from(count).ok()).unwrap_or(i32::MAX);
    Ok(agent.write_all(&[proof.as_ref(), &limit.to_be_bytes()].concat()).await?)
}
