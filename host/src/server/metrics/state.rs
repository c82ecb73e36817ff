//! The fleet, the work and the tenants, as the component has them.

use prometheus::Result;

use crate::manager::Manager;
use crate::manager::clusters::view::Cluster;
use crate::manager::jobs::Job;
use crate::manager::runs::Run;
use crate::model::contract::properties_of;
use crate::model::contract::{Amount, Bill, Census, ClusterStatus, FleetStatus, GroupStatus, StateCount, TenantStatus};
use crate::model::error::Unanswered;
use crate::model::units::in_base_unit;
use crate::model::views::{self, Container, Instance, is_final, money};
use crate::util::metrics::MetricSet;

/// Users choose these names, so only the first so many clusters, and tenants, get series of their own.
const MOST_NAMED: usize = 1000;

pub struct State {
    fleet: FleetStatus,
    census: Census,
    bill: Bill,
    clusters: Vec<ClusterStatus>,
    tenants: Vec<TenantStatus>,
}

impl State {
    /// In several requests, so that none holds up the others for long.
    pub async fn read(Manager { handle, .. }: &Manager) -> std::result::Result<Self, Unanswered> {
        let (fleet, census) = handle.fleet_and_census().await?;
        let bill = handle.bill(None).await?;
        let clusters = handle.clusters(None, None, MOST_NAMED as u32).await?;
        let tenants = handle.tenants(None).await?;
        Ok(Self { fleet, census, bill, clusters, tenants })
    }

    pub fn write(mut self, metrics: &MetricSet) -> Result<()> {
        let clusters: usize = self.census.clusters.iter().map(|tally| tally.count as usize).sum();
        let beyond = [("clusters", clusters), ("tenants", self.tenants.len())]
            .map(|(kind, count)| ([kind], count.saturating_sub(MOST_NAMED) as f64));
        metrics.gauges(
            "left_out",
            "Those that have no series of their own, because there are too many.",
            ["kind"],
            beyond,
        )?;
        self.tenants.truncate(MOST_NAMED);
        self.clusters.retain(|cluster| cluster.state != "stopped");
        self.write_fleet(metrics)?;
        self.write_work(metrics)?;
        self.write_clusters(metrics)?;
        self.write_tenants(metrics)?;

        let views::Bill { total, idle, .. } = self.bill.into();
        metrics.gauge("price_per_hour", "Of all instances that have a price.", total.price_per_hour)?;
        metrics.gauge(
            "idle_price_per_hour",
            "The part of that for capacity that no container holds.",
            idle.price_per_hour,
        )?;
        metrics.counters("spent_total", "What all instances have cost.", [], [([], total.spent)])?;
        metrics.counters(
            "idle_spent_total",
            "The part of that for capacity that no container held.",
            [],
            [([], idle.spent)],
        )
    }

    fn write_fleet(&self, metrics: &MetricSet) -> Result<()> {
        let (fleet, kinds) = (&self.fleet, &self.census.instances);
        let states = kinds.iter().map(|kind| ([&*kind.state], kind.count.into()));
        metrics.gauges("instances", "Instances, by state.", ["state"], zeros(&Instance::STATES).chain(states))?;
        let offerings = kinds.iter().map(|kind| {
            let [zone, market] = [&kind.zone, &kind.market].map(|name| name.as_deref().unwrap_or_default());
            ([&*kind.instance_type, zone, market], kind.count.into())
        });
        metrics.gauges(
            "offering_instances",
            "Instances in any state, by what they are.",
            ["type", "zone", "market"],
            offerings,
        )?;
        metrics.gauges(
            "max_instances",
            "The configured limit.",
            [],
            fleet.max_instances.map(|most| ([], most.into())),
        )?;
        let by_pool = |name| properties_of(&fleet.extensions, name).iter();
        let figures =
            |name, unit: f64| by_pool(name).map(move |own| ([&*own.name], own.value.parse().unwrap_or(0.0) / unit));
        metrics.gauges("pool_instances", "Instances in any state.", ["pool"], figures("pool-instances", 1.0))?;
        metrics.gauges(
            "pool_price_per_hour",
            "Of its instances that have a price.",
            ["pool"],
            figures("pool-prices", 1e6),
        )?;
        let fails = |pool: &str| by_pool("pool-errors").any(|own| own.name == pool).into();
        let failing = by_pool("pool-instances").map(|own| ([&*own.name], fails(&own.name)));
        metrics.gauges("pool_listing_fails", "1 while its instances cannot be listed.", ["pool"], failing)?;
        metrics.gauge("orphans", "Instances with our owner that the journal lacks.", fleet.orphans.len() as f64)?;
        metrics.gauge("listing_fails", "1 while instances cannot be listed.", fleet.listing_error.is_some().into())?;

        let capacity = kinds.iter().flat_map(|kind| amounts(&kind.capacity));
        metrics.gauges("fleet_capacity", "What containers can use of all instances.", ["resource"], capacity)?;
        let unused = kinds.iter().flat_map(|kind| amounts(&kind.capacity)).map(|(resource, _)| (resource, 0.0));
        let used = unused.chain(kinds.iter().flat_map(|kind| amounts(&kind.used)));
        metrics.gauges("fleet_used", "What containers hold or have reserved of that.", ["resource"], used)
    }

    fn write_work(&self, metrics: &MetricSet) -> Result<()> {
        let under_way =
            |states: &[&'static str]| Vec::from_iter(states.iter().copied().filter(|state| !is_final(state)));
        let by_state = |name, help, states: &[&'static str], tallies: &[StateCount]| {
            let tallies = tallies.iter().map(|tally| ([&*tally.state], tally.count.into()));
            metrics.gauges(name, help, ["state"], zeros(states).chain(tallies))
        };
        by_state("clusters", "Clusters, by state.", &Cluster::STATES, &self.census.clusters)?;
        by_state(
            "containers",
            "Containers that are bound to an instance, by state.",
            &Container::STATES,
            &self.census.containers,
        )?;
        by_state("jobs", "Jobs under way, by state.", &under_way(&Job::STATES), &self.census.jobs)?;
        by_state("runs", "Runs under way, by state.", &under_way(&Run::STATES), &self.census.runs)
    }

    fn write_clusters(&self, metrics: &MetricSet) -> Result<()> {
        let each = |name, help, value: &dyn Fn(&ClusterStatus) -> f64| {
            let rows = self.clusters.iter().map(|cluster| ([&*cluster.tenant, &*cluster.name], value(cluster)));
            metrics.gauges(name, help, ["tenant", "cluster"], rows)
        };
        let sum = |count: fn(&GroupStatus) -> u32| {
            move |cluster: &ClusterStatus| cluster.groups.iter().map(|group| f64::from(count(group))).sum()
        };
        each("cluster_wanted_containers", "The counts of its groups, added up.", &sum(|group| group.count))?;
        each("cluster_running_containers", "Those that run and are ready.", &sum(|group| group.running))?;
        each("cluster_price_per_hour", "Its share of its instances' prices.", &|cluster| money(cluster.price))
    }

    fn write_tenants(&self, metrics: &MetricSet) -> Result<()> {
        let rows =
            |value: fn(&TenantStatus) -> f64| self.tenants.iter().map(move |tenant| ([&*tenant.name], value(tenant)));
        let each = |name, help, value| metrics.gauges(name, help, ["tenant"], rows(value));
        each("tenant_share_ratio", "Its largest part of any of the fleet's resources.", |tenant| {
            tenant.share as f64 / 1e6
        })?;
        each("tenant_queued_clusters", "Its clusters and jobs that wait to be admitted.", |tenant| {
            tenant.queued_clusters.into()
        })?;
        each("tenant_waiting_containers", "Its containers that wait for capacity.", |tenant| {
            tenant.waiting_containers as f64
        })?;
        each("tenant_price_per_hour", "Its share of the instances' prices.", |tenant| money(tenant.spend.per_hour))?;
        let spent = rows(|tenant| money(tenant.spend.amount));
        metrics.counters("tenant_spent_total", "What its containers have cost.", ["tenant"], spent)?;

        let by_resource = |name, help, list: fn(&TenantStatus) -> &[Amount]| {
            let rows = self
                .tenants
                .iter()
                .flat_map(|tenant| amounts(list(tenant)).map(|([resource], value)| ([&*tenant.name, resource], value)));
            metrics.gauges(name, help, ["tenant", "resource"], rows)
        };
        by_resource("tenant_used", "What its containers request.", |tenant| &tenant.used)?;
        by_resource("tenant_quota", "The most that they may.", |tenant| &tenant.quota)?;
        by_resource("tenant_guarantee", "What it can always take back from others.", |tenant| &tenant.guarantee)
    }
}

/// A series that comes and goes is hard to alert on.
fn zeros<'a>(states: &[&'a str]) -> impl Iterator<Item = ([&'a str; 1], f64)> {
    states.iter().map(|state| ([*state], 0.0))
}

fn amounts(list: &[Amount]) -> impl Iterator<Item = ([&str; 1], f64)> {
    list.iter().map(|amount| ([&*amount.name], in_base_unit(amount)))
}
