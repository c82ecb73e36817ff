//! A run's request, as it is kept for running it again.

use serde::{Deserialize, Serialize};

use super::spec::RunSpec;
use crate::engine::store::EventReader;
use crate::manager::Manager;
use crate::manager::requests::find;
use crate::model::error::{Error, invalid};

#[derive(Serialize, Deserialize)]
pub(crate) struct KeptRun {
    pub spec: RunSpec,
    /// The tenant whose token has uploaded its files.
    pub uploader: Option<String>,
}

impl Manager {
    /// As it is to be submitted under `new_name`.
    pub(crate) async fn request_of_run(
        &self,
        store: &EventReader,
        name: &str,
        new_name: Option<String>,
    ) -> Result<KeptRun, Error> {
        let tenant = self.caller.own(name, self.handle.run(name).await?)?.tenant;
        let KeptRun { mut spec, uploader } = find(store, "run", name).await?;
        let new_name = new_name.map_or_else(|| spec.fresh_name(), Ok).map_err(|error| invalid(error.to_string()))?;
        if spec.ephemeral.is_some() {
            // The old name may be in use, or wanted by a schedule's next slot.
            spec.cluster.clone_from(&new_name);
        } else if self.handle.cluster(&spec.cluster).await?.is_some_and(|cluster| cluster.tenant != tenant) {
            return Err(invalid(format!("cluster {} is now another tenant's", spec.cluster)));
        }
        Ok(KeptRun { spec: RunSpec { name: Some(new_name), ..spec }, uploader })
    }
}
