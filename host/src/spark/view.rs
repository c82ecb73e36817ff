//! How to use a Spark cluster.

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::driver::CONNECT;
use super::sizing::{CORES, HEAP};
use super::spec::MASTER;
use super::state::{SECRET_VARIABLE, SparkState};
use crate::model::contract::Property;
use crate::model::views::Group;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Spark")]
#[non_exhaustive]
pub struct SparkView {
    pub master_url: String,
    /// `None` for a Master that Berth did not start. With authentication, Spark 4 answers there only to Berth.
    pub ui_url: Option<String>,
    /// Of its Spark Connect server, while one runs. With authentication, it takes the cluster's secret as its token.
    pub connect_url: Option<String>,
    /// Whether clients need the cluster's secret.
    #[serde(default)]
    pub authenticates: bool,
    /// A shell command that lacks only the application, and asks for executors that fit the Workers. It shows only the
    /// settings that are known to be harmless, and has `berth secret` fetch the others.
    pub submit: String,
}

impl SparkView {
    fn secret_command(cluster: &str) -> String {
        format!("berth secret {cluster}")
    }

    /// `submit`, with the command that reaches this server from the client's shell in place of `berth secret CLUSTER`.
    pub(crate) fn submit_with(&self, cluster: &str, secret_command: &str) -> String {
        self.submit.replace(&format!("$({}", Self::secret_command(cluster)), &format!("$({secret_command}"))
    }
    /// `None` unless it is a Spark cluster whose Master is up.
    pub(crate) fn of(annotations: &[Property], groups: &[Group]) -> Option<Self> {
        let state = SparkState::of(annotations)?;
        let endpoint = |name| groups.iter().find(|group| group.name == name)?.endpoint.as_ref();
        let url = |scheme, group, port| {
            endpoint(group).and_then(|at| Some(format!("{scheme}://{}:{}", at.address, at.ports.get(port)?)))
        };
        let master_url = state.master.clone().or_else(|| url("spark", MASTER, "rpc"))?;
        let master = endpoint(MASTER).filter(|_| state.master.is_none());
        // Executors on loopback can reach a driver only there.
        let loopback =
            master.map(|at| at.address.as_str()).filter(|at| at.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()));
        Some(Self {
            submit: submit_line(&state, &master_url, loopback),
            master_url,
            ui_url: master.and_then(|_| url("http", MASTER, "ui")),
            connect_url: url("sc", CONNECT, CONNECT),
            authenticates: state.secret.is_some(),
        })
    }
}

fn submit_line(state: &SparkState, master_url: &str, driver_host: Option<&str>) -> String {
    let mut conf = state.conf.clone();
    let has_private = !conf.take_private().0.is_empty();
    driver_host.iter().for_each(|host| conf.set("spark.driver.host", host));

    let mut words = vec![format!("{}/bin/spark-submit", state.home), "--master".to_owned(), master_url.to_owned()];
    for (option, key) in [("--executor-memory", HEAP), ("--executor-cores", CORES)] {
        words.extend(conf.0.remove(key).into_iter().flat_map(|value| [option.to_owned(), value]));
    }
    words.extend(conf.to_options());
    let command = SparkView::secret_command(&state.cluster);
    let secret = state.secret.as_ref().map(|_| format!("{SECRET_VARIABLE}=$({command}) "));
    let file = has_private.then(|| format!(" --properties-file \"$({command} --properties-file)\""));
    secret.unwrap_or_default() + &crate::util::shell::line(words) + &file.unwrap_or_default()
}
