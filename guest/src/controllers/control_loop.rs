//! The order in which the controllers work.

use super::bad_instances::verdicts;
use super::consolidation::{Reviews, yielding};
use super::containers::{Metering, pressure};
use super::costs::Billing;
use super::instances::{inspection, launches, listing, releases};
use super::outside::Offers;
use super::provisioning::{Provisioner, lending, rebinding, reservations};
use super::workloads::{clusters, expiry, jobs, runs};
use super::{availability, calls, restore};
use crate::base::{Budget, Millis};
use crate::model::Outbox;
use crate::scheduler::Sampler;
use crate::state::{State, Work};

/// Little enough that a request which arrives meanwhile waits for only some tens of milliseconds.
const STEPS_PER_ADVANCE: usize = 2000;

/// A container takes two steps for each call, so calls do not pile up.
const CALLS_PER_ADVANCE: usize = STEPS_PER_ADVANCE / 2;

/// On top of those. Enough to admit a request of hundreds of sizes, and one that came behind it.
const STEPS_FOR_NEW_REQUESTS: usize = 12_000;

/// What the controllers keep between calls, beyond the state. None of it is stored.
pub struct Controllers {
    pub provisioner: Provisioner,
    pub offers: Offers,
    pub billing: Billing,
    pub metering: Metering,
    pub reviews: Reviews,
    sampler: Sampler,
}

impl Controllers {
    pub fn start(state: &mut State) -> Self {
        let billing = Billing::start(state);
        restore::notice_restore(state);
        let (provisioner, offers, metering, reviews, sampler) = Default::default();
        Self { provisioner, offers, billing, metering, reviews, sampler }
    }

    /// Does a bounded amount of work, and hands the calls, records and events to the host. Returns when to call it again.
    pub fn advance(&mut self, state: &mut State, outbox: Outbox) -> Millis {
        calls::expire_calls(state);
        self.provisioner.begin_round();
        let mut budget = Budget::new(STEPS_PER_ADVANCE);
        while budget.remains() && self.step(state, &mut budget) {}
        if !budget.remains() {
            self.decide_new_requests(state);
        }
        launches::order(state);
        calls::issue(state, &mut Budget::new(CALLS_PER_ADVANCE), outbox);
        clusters::announce(state);
        self.billing.settle(state);
        state.flush(outbox);

        if !budget.remains() || self.provisioner.has_work(state) {
            return state.now();
        }
        let deadlines = [state.work().next_deadline(state.now()), state.operations().next_deadline()];
        deadlines.into_iter().flatten().min().unwrap_or(Millis::MAX).max(state.now())
    }

    /// Does the first kind of work that there is, and returns whether there was any.
    ///
    /// Preemption comes before containers are started, so that one which has only just been bound loses no work.
    /// Scheduling comes after reconciling, so that it sees all the capacity that is being freed.
    fn step(&mut self, state: &mut State, budget: &mut Budget) -> bool {
        self.provisioner.preempt(state)
            || self.reconcile_next(state, budget)
            || rebinding::move_next(state, budget)
            || self.provisioner.schedule(state, budget)
            || !self.provisioner.is_busy()
                && (releases::release_next(state, budget)
                    || releases::reconcile_warm_pool(state, budget)
                    || self.offers.make(state, budget)
                    || self.reviews.step(state, budget))
    }

    /// A backlog of other work must not hold these up. Only reconciling clusters frees capacity that they could use.
    fn decide_new_requests(&mut self, state: &mut State) {
        let mut budget = Budget::new(STEPS_FOR_NEW_REQUESTS);
        while budget.remains() {
            match state.next_cluster_work() {
                Some(work) => self.reconcile(state, work, &mut budget),
                None if self.provisioner.schedule_new_requests(state, &mut budget) => {}
                None => return,
            }
        }
    }

    fn reconcile_next(&mut self, state: &mut State, budget: &mut Budget) -> bool {
        let Some(work) = state.next_work() else { return false };
        budget.spend(1);
        self.reconcile(state, work, budget);
        true
    }

    fn reconcile(&mut self, state: &mut State, work: Work, budget: &mut Budget) {
        match work {
            Work::ListInstances => listing::list(state),
            Work::InspectNext => inspection::inspect_next(state),
            Work::Offering(offering) => availability::reconcile(state, offering),
            Work::Instance(id) => {
                budget.spend(state.replacements_for(id).count());
                super::instances::reconciler::reconcile(state, id);
            }
            Work::Cluster(name) => clusters::reconcile(state, &name, budget),
            Work::Container(id) => super::containers::reconciler::reconcile(state, id, &mut self.sampler),
            Work::Pressure(id) => pressure::relieve(state, id),
            Work::Run(name) => runs::reconcile(state, &name),
            Work::Job(name) => jobs::reconcile(state, &name),
            Work::Trial(name) => verdicts::reconcile(state, &name),
            Work::Reservations => reservations::reconcile(state),
            Work::BestEffort => lending::reconcile(state, budget),
            Work::Offer(id) => self.offers.reconcile(state, id),
            Work::OfferAll => self.offers.look_at_all(),
            Work::OldRunsAndJobs => expiry::reconcile(state, budget),
            Work::Review | Work::EarlyReview => self.reviews.begin(state),
            Work::GivenBack => yielding::end_wait(state),
            Work::OldAccounts => self.billing.merge_old_accounts(state),
        }
    }
}
