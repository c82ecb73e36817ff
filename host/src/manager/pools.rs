//! Keeps work out of the pools whose runtimes could not start it.

use super::Manager;
use crate::backends::capabilities::Capabilities;
use crate::model::attachments::Attachments;
use crate::model::contract::{Placement, Selector, Template, property};
use crate::model::output::Output;
use crate::model::pools::POOL;

impl Manager {
    /// Fails if no pool is left. A sidecar's `placement` is that of its group.
    pub(crate) fn fit_to_pools(
        &self,
        template: &Template,
        is_sidecar: bool,
        placement: &mut Placement,
    ) -> Result<(), String> {
        let Attachments { uploads, output, .. } = Attachments::take(&mut template.extensions.clone())?;
        let has_paths = property(&template.env, "SPARK_HOME").is_some()
            || matches!(output, Some(Output::InFolder(_) | Output::InSubfolder { .. }));
        let check = |Capabilities { files, checks, .. }: &Capabilities| match () {
            () if is_sidecar && !checks.runs_sidecars() => Err("this runtime runs no sidecars".to_owned()),
            () if files.is_none() && !uploads.is_empty() => Err("this runtime takes no files".to_owned()),
            () if has_paths && files.is_some() && checks.uses_local_programs() != self.runtime.is_local() => {
                Err("it does not see the same paths as the preferred pool".to_owned())
            }
            () => checks.check(template),
        };
        let values = self.runtime.unfit_pools(check)?;
        placement.require.extend((!values.is_empty()).then(|| Selector {
            label: POOL.to_owned(),
            values,
            negated: true,
        }));
        Ok(())
    }
}
