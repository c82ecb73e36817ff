//! The flags that give a container of your own command its ports, scratch volume and liveness check.

use clap::Args;

use crate::model::spec::{LivenessSpec, ScratchSpec};
use crate::model::units::{Size, Span};

#[derive(Args)]
pub struct ServiceFlags {
    /// Give each a port of this name; ${BERTH_PORT_NAME} is its number
    #[arg(long = "port", value_name = "NAME")]
    pub ports: Vec<String>,
    /// Give each an empty folder, ${BERTH_SCRATCH}; a size counts as disk, and one that passes it is killed
    #[arg(long, value_name = "SIZE")]
    scratch: Option<Option<Size>>,
    /// Replace one that stops answering here, as in 'http://${BERTH_HOST}:${BERTH_PORT_HTTP}/'
    #[arg(long, help_heading = "Liveness", value_name = "URL")]
    liveness: Option<String>,
    /// Text that the reply must have
    #[arg(long, requires = "liveness", help_heading = "Liveness", value_name = "TEXT")]
    liveness_contains: Option<String>,
    /// The time between checks [default: 10s]
    #[arg(long, requires = "liveness", help_heading = "Liveness", value_name = "TIME")]
    liveness_period: Option<Span>,
    /// How long one check may take [default: 5s]
    #[arg(long, requires = "liveness", help_heading = "Liveness", value_name = "TIME")]
    liveness_timeout: Option<Span>,
    /// How many checks in a row must fail [default: 3]
    #[arg(long, requires = "liveness", help_heading = "Liveness", value_name = "N")]
    liveness_failures: Option<u32>,
    /// Make no check until it has run for this long [default: 30s]
    #[arg(long, requires = "liveness", help_heading = "Liveness", value_name = "TIME")]
    liveness_grace: Option<Span>,
}

impl ServiceFlags {
    pub fn are_given(&self) -> bool {
        !self.ports.is_empty() || self.scratch.is_some() || self.liveness.is_some()
    }

    pub fn scratch(&self) -> Option<ScratchSpec> {
        self.scratch.map(|size| ScratchSpec { size, path: None })
    }

    pub fn liveness(&self) -> Option<LivenessSpec> {
        Some(LivenessSpec {
            url: self.liveness.clone()?,
            contains: self.liveness_contains.clone(),
            period: self.liveness_period,
            timeout: self.liveness_timeout,
            failures: self.liveness_failures,
            grace: self.liveness_grace,
        })
    }
}
