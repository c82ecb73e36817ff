//! The state machine: its parts, its start, and the order in which it works.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::clusters::Roster;
use crate::config::Config;
use crate::containers::Ports;
use crate::contract::{Event, Millis, Refusal};
use crate::costs::Billing;
use crate::fleet::Fleet;
use crate::history::Archive;
use crate::ids::{Name, Nonce};
use crate::jobs::JobBooks;
use crate::journal::Records;
use crate::ledger::Ledger;
use crate::operations::Operations;
use crate::outbox::{Outbox, Output};
use crate::planning::Planner;
use crate::retention::Retention;
use crate::schedulers::Exchange;
use crate::sharing::{Tenancy, Tenant};
use crate::usage::Metering;
use crate::work::{Agenda, Budget, Work};

/// Little enough that a request which arrives meanwhile waits for only some tens of milliseconds.
const STEPS_PER_ADVANCE: usize = 8000;
const CALLS_PER_ADVANCE: usize = 4000;

/// A host that is this late for an `advance` has been suspended.
const LONGEST_DELAY: Millis = 1000;

/// Only `records` is durable. Everything else is derived from it at the start, or safe to forget.
pub struct Manager {
    pub config: Config,
    pub now: Millis,
    /// The start, or the end of the latest suspension.
    pub awake_since: Millis,
    /// When the next `advance` was asked for.
    due_at: Millis,
    pub nonce: Nonce,
    pub records: Records,
    pub ledger: Ledger,
    pub operations: Operations,
    pub agenda: Agenda,
    pub planner: Planner,
    pub fleet: Fleet,
    pub rosters: FxHashMap<Name, Box<Roster>>,
    /// Clusters whose state may differ from the one that was last announced.
    pub unannounced: BTreeSet<Name>,
    /// Clusters that the host should sample.
    pub watched: BTreeSet<Name>,
    pub retention: Retention,
    pub billing: Billing,
    pub ports: Ports,
    pub tenancy: Tenancy,
    pub metering: Metering,
    pub archive: Archive,
    pub job_books: JobBooks,
    pub exchange: Exchange,
    events: Vec<Event>,
}

impl Manager {
    pub fn start(records: Records, config: Config, now: Millis, nonce: u64) -> Result<Self, Refusal> {
        records.check_references()?;
        let nonce = Nonce::new(nonce);
        let mut manager = Self {
            now,
            awake_since: now,
            due_at: now,
            archive: Archive::of(&records.history),
            records,
            ledger: Ledger::default(),
            operations: Operations::new(nonce.value),
            agenda: Agenda::default(),
            planner: Planner::default(),
            fleet: Fleet::new(&config),
            rosters: FxHashMap::default(),
            unannounced: BTreeSet::new(),
            ports: Ports::new(config.ports.clone(), config.are_ports_shared, nonce.value),
            watched: BTreeSet::new(),
            retention: Retention::default(),
            billing: Billing::default(),
            tenancy: Tenancy::default(),
            metering: Metering::default(),
            job_books: JobBooks::default(),
            exchange: Exchange::default(),
            events: Vec::new(),
            nonce,
            config,
        };
        manager.resume_fleet();
        manager.resume_containers();
        manager.resume_clusters();
        manager.resume_runs();
        manager.resume_jobs();
        manager.resume_billing();
        manager.notice_restore();
        Ok(manager)
    }

    pub fn set_time(&mut self, now: Millis) {
        self.now = self.now.max(now);
        if self.now > self.due_at.saturating_add(LONGEST_DELAY) {
            // As after a restart: its own absence says nothing about anything else.
            (self.awake_since, self.due_at) = (self.now, self.now);
            self.restart_fleet_clocks();
            self.watched.clone().iter().for_each(|name| self.restart_gauges(name));
        }
    }

    /// Returns when to call it again.
    pub fn advance(&mut self, outbox: Outbox) -> Millis {
        self.expire_calls();
        self.planner.begin_round();
        let mut budget = Budget::new(STEPS_PER_ADVANCE);
        // Each stage waits for the ones before it, so that a plan sees all the room that is being freed.
        while budget.remains()
            && (self.preempt_next()
                || self.tend_next(&mut budget)
                || self.relocate(&mut budget)
                || self.plan(&mut budget)
                || !self.planner.is_busy()
                    && (self.release_next(&mut budget)
                        || self.tend_warm_pool(&mut budget)
                        || self.make_offers(&mut budget)))
        {}
        if !budget.remains() {
            self.decide_new_requests();
        }
        self.order_launches();
        self.issue_calls(&mut Budget::new(CALLS_PER_ADVANCE), outbox);
        self.announce_clusters();
        self.settle_accounts();
        self.records.flush(outbox);
        self.events.drain(..).for_each(|event| outbox(Output::Event(event)));

        let deadlines = [self.agenda.next(self.now), self.operations.next_deadline()];
        self.due_at = match deadlines.into_iter().flatten().min() {
            _ if !budget.remains() || self.planner_has_news() => self.now,
            next => next.unwrap_or(Millis::MAX).max(self.now),
        };
        self.due_at
    }

    /// A backlog of other work must not hold these up. Only the tending of clusters frees room that they could use.
    fn decide_new_requests(&mut self) {
        let mut budget = Budget::new(STEPS_PER_ADVANCE);
        while budget.remains() {
            match self.agenda.pop_cluster() {
                Some(name) => self.tend_cluster(&name, &mut budget),
                None if self.plan_new_requests(&mut budget) => {}
                None => return,
            }
        }
    }

    fn tend_next(&mut self, budget: &mut Budget) -> bool {
        let Some(work) = self.agenda.pop(self.now) else { return false };
        budget.spend(1);
        match work {
            Work::ListInstances => self.list_instances(),
            Work::InspectNext => self.inspect_next(),
            Work::Offering(offering) => self.reopen_offering(offering),
            Work::Instance(id) => self.tend_instance(id),
            Work::Cluster(name) => self.tend_cluster(&name, budget),
            Work::Container(id) => self.tend_container(id),
            Work::Run(name) => self.tend_run(&name),
            Work::Holds => self.tend_holds(),
            Work::Trial(name) => self.tend_trial(&name),
            Work::BestEffort => self.place_best_effort(budget),
            Work::Pressure(id) => self.relieve(id),
            Work::Job(name) => self.tend_job(&name),
            Work::Offer(id) => self.tend_offer(id),
            Work::OfferAll => self.exchange.look_at_all(),
            Work::OldRunsAndJobs => self.forget_old_runs_and_jobs(budget),
            Work::OldAccounts => self.merge_old_accounts(),
        }
        true
    }

    /// When something that began at `since` has run out of time.
    ///
    /// Downtime counts for nothing: after a start or a suspension, whatever seems overdue first gets the time for one call.
    pub fn deadline(&self, since: Millis, limit: Millis) -> Millis {
        since.saturating_add(limit).max(self.awake_since.saturating_add(limit.min(self.config.call_timeout)))
    }

    pub fn log_event(&mut self, code: &str, cluster: Option<&str>, message: String) {
        let tenant = cluster.and_then(|name| self.records.clusters.get(name)).map(|known| known.terms.tenant.clone());
        self.log_event_of(tenant, code, cluster, message);
    }

    /// For what can outlast its cluster.
    pub fn log_event_of(&mut self, tenant: Option<Tenant>, code: &str, cluster: Option<&str>, message: String) {
        let (code, cluster, tenant) =
            (code.to_owned(), cluster.map(str::to_owned), tenant.map(|tenant| tenant.to_string()));
        self.events.push(Event { at: self.now, code, cluster, tenant, message, extensions: Vec::new() });
    }
}

/// `1 instance`, `2 instances`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
