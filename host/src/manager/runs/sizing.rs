//! Gives an ephemeral Spark cluster the size that its run's goal calls for.

use super::queries::Runs;
use super::spec::RunSpec;
use crate::manager::sizing::Question;
use crate::model::contract::{Offering, amount_of};
use crate::model::error::{Error, invalid, refused};
use crate::model::units::Resources;
use crate::spark::driver_size;

const FILLED: [&str; 3] = ["memory", "cpus", "gpus"];

/// Workers leave space for a driver that needs no more than one part in this many of an instance.
const SMALL_DRIVER: u64 = 4;

impl Runs {
    /// Says what it chose, if it was asked to choose.
    pub(super) async fn size_cluster(&self, spec: &mut RunSpec) -> Result<Option<String>, Error> {
        let option = match (spec.within, &spec.fill) {
            (None, _) if spec.confidence.is_some() => return Err(invalid("`confidence` needs `within`".to_owned())),
            (None, None) => return Ok(None),
            (Some(_), Some(_)) => return Err(invalid("give either `within` or `fill`, not both".to_owned())),
            (Some(_), None) => "within",
            (None, Some(_)) => "fill",
        };
        let mistake = |what: &str| invalid(format!("`{option}` {what}"));
        let cluster = spec.ephemeral.as_mut().and_then(|cluster| Some((&cluster.tenant, cluster.spark.as_mut()?)));
        let Some(((tenant, spark), application)) = cluster.zip(spec.spark.as_ref()) else {
            return Err(mistake("sizes an ephemeral Spark cluster, so the run needs `spark` and `ephemeral.spark`"));
        };
        if !spark.resources.0.is_empty() || spark.placement.require.0.contains_key("type") {
            return Err(mistake("decides the Workers' resources and instance type, so leave those out"));
        }

        let (instance_type, chosen) = match spec.fill.clone() {
            Some(instance_type) => (instance_type, None),
            None => {
                if spark.workers.or(spark.min_workers).is_some() || spark.autoscale.is_some() {
                    return Err(mistake("decides how many Workers there are, so leave their number out"));
                }
                let workload = spec.workload.clone().ok_or_else(|| mistake("needs the `workload` to predict"))?;
                let question = Question { workload, within: spec.within, confidence: spec.confidence };
                let advice = self.manager.recommend(tenant.clone(), &question).await?;
                let choice = advice.choice.as_ref().ok_or_else(|| refused("never-fits", advice.why_not()))?;
                spark.workers = Some(choice.setup.instances);
                let chance = choice.percent_in_time().unwrap_or_default();
                (choice.setup.instance_type.clone(), Some(format!("{choice}, and in time with a chance of {chance}")))
            }
        };
        let catalog = self.manager.sizing_evidence(tenant.clone()).await?.catalog;
        let driver = driver_size(&spark.conf, &application.words(&spec.files, ".")).map_err(invalid)?;
        spark.resources = filling(&catalog, &instance_type, &driver)
            .ok_or_else(|| mistake(&format!("names {instance_type:?}, which is not one of the instance types")))?;
        spark.placement.require.0.insert("type".to_owned(), vec![instance_type]);
        Ok(chosen)
    }
}

/// The largest Worker that fits the type in every zone. The driver then costs no instance of its own, if it is small.
fn filling(catalog: &[Offering], instance_type: &str, driver: &Resources) -> Option<Resources> {
    let space = |name: &str| {
        let offerings = catalog.iter().filter(|offering| offering.instance_type == instance_type);
        let spaces = offerings.filter_map(|Offering { resources, reserve, .. }| {
            Some(amount_of(resources, name)?.saturating_sub(amount_of(reserve, name).unwrap_or(0)))
        });
        Some((name.to_owned(), spaces.min().filter(|space| *space > 0)?))
    };
    let mut worker = Resources(FILLED.into_iter().filter_map(space).collect());
    let needs = |name: &String| driver.0.get(name).copied().unwrap_or(0);
    if worker.0.iter().all(|(name, space)| needs(name) <= space / SMALL_DRIVER) {
        worker.0.iter_mut().for_each(|(name, space)| *space -= needs(name));
    }
    worker.memory().map(|_| worker)
}
