//! Plans and explanations.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fields::{money, split};
use crate::model::contract;
use crate::model::fleet::Objective;
use crate::model::pools::pool_of;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Plan {
    /// Those that are there already, and would stay.
    pub kept_containers: u32,
    /// Those that would go into capacity that the fleet has or has ordered.
    pub reused_containers: u32,
    pub reused_instances: u32,
    pub new_instances: u32,
    pub launches: Vec<Launch>,
    /// Of the new instances. `None` if any has no price.
    pub price_per_hour: Option<f64>,
    /// The work that would be preempted for it. The capacity that this leaves counts as reused.
    #[serde(default)]
    pub victims: Vec<Victim>,
    /// Those that would find no capacity. `reason` says why.
    pub waiting_containers: u32,
    pub reason: Option<String>,
    pub reason_code: Option<String>,
    pub objective: Objective,
    /// No packing has fewer new instances, or with the objective `cost`, a lower price.
    pub lower_bound: f64,
    pub optimal: bool,
    /// How far above the optimum the plan may be, as a fraction of the bound. `None` if the bound is 0.
    pub gap: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Launch {
    #[serde(rename = "type")]
    pub instance_type: String,
    #[serde(default)]
    pub pool: String,
    pub zone: Option<String>,
    pub market: Option<String>,
    pub count: u32,
    /// Of each.
    pub price_per_hour: Option<f64>,
    /// On each, by group.
    pub containers: BTreeMap<String, u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Victim {
    /// Both are `None` for the sum of what the caller may not see.
    pub tenant: Option<String>,
    pub cluster: Option<String>,
    pub containers: u32,
}

impl Plan {
    /// For a job with `max_instances`. The tasks of the other instances wait.
    pub(crate) fn limit_launches(&mut self, most: u32) {
        if self.new_instances <= most {
            return;
        }
        let mut left = most;
        for launch in &mut self.launches {
            let kept = launch.count.min(left);
            self.waiting_containers += (launch.count - kept) * launch.containers.values().sum::<u32>();
            (launch.count, left) = (kept, left - kept);
        }
        self.launches.retain(|launch| launch.count > 0);
        self.new_instances = most;
        self.price_per_hour =
            self.launches.iter().map(|launch| Some(launch.price_per_hour? * f64::from(launch.count))).sum();
        (self.lower_bound, self.optimal, self.gap) = (0.0, false, None);
        self.reason = Some(format!("the job has max_instances = {most}"));
        self.reason_code = Some("job-max-instances".to_owned());
    }

    pub(crate) fn hide_victims(&mut self, sees: impl Fn(&str) -> bool) {
        let hidden = self.victims.extract_if(.., |victim| !victim.tenant.as_deref().is_some_and(&sees));
        let containers = hidden.map(|victim| victim.containers).sum();
        self.victims.extend((containers > 0).then_some(Victim { tenant: None, cluster: None, containers }));
    }
}

fn victims(extensions: &[contract::Extension]) -> Vec<Victim> {
    let found = extensions.iter().find(|extension| extension.name == "victims").map(|extension| &extension.value);
    let Some(contract::ExtensionValue::Properties(victims)) = found else { return Vec::new() };
    let victim = |contract::Property { name, value }: &contract::Property| {
        let (tenant, cluster) = name.split_once('/')?;
        Some(Victim {
            tenant: Some(tenant.to_owned()),
            cluster: Some(cluster.to_owned()),
            containers: value.parse().ok()?,
        })
    };
    victims.iter().filter_map(victim).collect()
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    pub cluster: String,
    pub group: String,
    pub container: Option<String>,
    pub instance: Option<String>,
    /// How many containers are not bound to an instance.
    pub unplaced: u32,
    pub reasons: Vec<Reason>,
    /// For one more container: how many each test rules out.
    pub instances: Vec<Tally>,
    /// The same for what could be launched.
    pub instance_types: Vec<Tally>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reason {
    pub code: String,
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub code: String,
    pub message: String,
    pub count: u32,
}

impl From<contract::Plan> for Plan {
    fn from(plan: contract::Plan) -> Self {
        let (reason, reason_code) = split(plan.reason);
        let prices = plan.launches.iter().map(|launch| Some(launch.price?.saturating_mul(launch.count.into())));
        let (objective, lower_bound) = match plan.objective {
            contract::Objective::Count => (Objective::Count, plan.bound as f64),
            contract::Objective::Cost => (Objective::Cost, money(plan.bound)),
        };
        let excess = plan.value.saturating_sub(plan.bound);
        Self {
            kept_containers: plan.kept_containers,
            reused_containers: plan.reused_containers,
            reused_instances: plan.reused_instances,
            new_instances: plan.launches.iter().map(|launch| launch.count).sum(),
            price_per_hour: prices.sum::<Option<u64>>().map(money),
            launches: plan.launches.into_iter().map(Launch::from).collect(),
            victims: victims(&plan.extensions),
            waiting_containers: plan.waiting_containers,
            reason,
            reason_code,
            objective,
            lower_bound,
            optimal: excess == 0,
            gap: if excess == 0 { Some(0.0) } else { (plan.bound > 0).then(|| excess as f64 / plan.bound as f64) },
        }
    }
}

impl From<contract::PlannedLaunch> for Launch {
    fn from(launch: contract::PlannedLaunch) -> Self {
        Self {
            instance_type: launch.instance_type,
            pool: pool_of(&launch.extensions).to_owned(),
            zone: launch.zone,
            market: launch.market,
            count: launch.count,
            price_per_hour: launch.price.map(money),
            containers: launch.containers.into_iter().map(|share| (share.group, share.count)).collect(),
        }
    }
}

impl From<contract::Explanation> for Explanation {
    fn from(explanation: contract::Explanation) -> Self {
        let tally = |contract::Tally { code, message, count }| Tally { code, message, count };
        let reason = |contract::Reason { code, message }| Reason { code, message };
        Self {
            cluster: explanation.cluster,
            group: explanation.group,
            container: explanation.container,
            instance: explanation.instance,
            unplaced: explanation.unplaced,
            reasons: explanation.reasons.into_iter().map(reason).collect(),
            instances: explanation.instances.into_iter().map(tally).collect(),
            instance_types: explanation.offerings.into_iter().map(tally).collect(),
        }
    }
}
