//! Offers the room that planning has left, one instance at a time, in the order of Dominant Resource Fairness.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::constraints::Rule;
use crate::contract::Millis;
use crate::ids::{InstanceId, Name};
use crate::manager::Manager;
use crate::resources::{Resources, UNLIMITED};
use crate::sharing::{Policy, Tenant};
use crate::work::{Budget, Work};

/// Room that a quota or a hold has kept from being offered is looked at again after this long.
const LOOK_AGAIN_AFTER: Millis = 2000;

/// About this many frameworks can be asked in one step.
const LOOKS_PER_STEP: usize = 16;

struct Bidder {
    name: Name,
    rule: Rule,
    minimum: Resources,
    /// With what is on offer.
    used: Resources,
}

struct Team {
    policy: Rc<Policy>,
    /// With what is on offer.
    used: Resources,
    /// Its bidders, each after its share.
    order: BTreeSet<(u64, usize)>,
}

#[derive(Default)]
struct Round {
    pool: Resources,
    bidders: Vec<Bidder>,
    teams: Vec<Team>,
    /// The teams, each after its share.
    order: BTreeSet<(u64, usize)>,
    is_held_back: bool,
}

/// A team and one of its bidders, each with its share.
type Winner = [(u64, usize); 2];

impl Round {
    fn new(manager: &Manager) -> Self {
        let mut round = Self { pool: manager.pool(), ..Self::default() };
        let mut teams = BTreeMap::<&Tenant, Team>::new();
        for name in &manager.exchange.active {
            let framework = &manager.records.frameworks[name];
            let team = teams.entry(&framework.tenant).or_insert_with(|| Team {
                policy: manager.config.tenants.of(&framework.tenant).clone(),
                used: manager.tenancy.used(&framework.tenant),
                order: BTreeSet::new(),
            });
            let used = manager.exchange.used_by(name, framework).plus(&framework.offered, 1);
            team.used.add(&framework.offered, 1);
            team.order.insert((team.policy.weighted_share(&used, &round.pool), round.bidders.len()));
            let rule = Rule {
                placement: framework.placement.clone(),
                scope: manager.tenant_scope(&framework.tenant),
                ..Rule::default()
            };
            round.bidders.push(Bidder { name: name.clone(), rule, minimum: framework.minimum.clone(), used });
        }
        round.teams = teams.into_values().collect();
        let shares = round.teams.iter().map(|team| team.policy.weighted_share(&team.used, &round.pool));
        round.order = shares.zip(0..).collect();
        round
    }

    /// Who should be offered how much of the instance.
    fn choose(&mut self, manager: &Manager, instance: InstanceId, budget: &mut Budget) -> Option<(Winner, Resources)> {
        let room = manager.ledger.room_on(instance).filter(|room| room.now.memory > 0)?;
        if manager.is_needed_warm(instance) {
            return None;
        }
        if manager.is_held(room.offering, i32::MIN) {
            self.is_held_back = true;
            return None;
        }
        let (offering, filters) = (&manager.config.offerings[room.offering], manager.exchange.filters.get(&instance));
        let mut looks = 0;
        let found = self.order.iter().find_map(|place| {
            let team = &self.teams[place.1];
            let allowed = team.policy.quota.clip(&team.used, room.now.clone());
            self.is_held_back |= allowed != room.now;
            looks += 1;
            // An offer that names no CPUs would read as one that does not limit them.
            let is_used_up = allowed.memory == 0 || allowed.get("cpus") == 0 && room.now.get("cpus") == UNLIMITED;
            let wants = |(_, bidder): &&(u64, usize)| {
                let Bidder { name, rule, minimum, .. } = &self.bidders[*bidder];
                looks += 1;
                allowed.fits(minimum)
                    && rule.accepts(offering)
                    && filters.and_then(|filters| filters.get(name)).is_none_or(|filter| !filter.room.fits(&allowed))
            };
            let bidder = team.order.iter().take_while(|_| !is_used_up).find(wants)?;
            Some(([*place, *bidder], allowed))
        });
        budget.spend(looks / LOOKS_PER_STEP);
        found
    }

    /// Returns the framework's name.
    fn charge(&mut self, [team_place, bidder_place]: Winner, room: &Resources) -> Name {
        let (team, bidder) = (&mut self.teams[team_place.1], &mut self.bidders[bidder_place.1]);
        for (order, place, used) in
            [(&mut self.order, team_place, &mut team.used), (&mut team.order, bidder_place, &mut bidder.used)]
        {
            used.add(&room.without_unlimited(), 1);
            order.remove(&place);
            order.insert((team.policy.weighted_share(used, &self.pool), place.1));
        }
        bidder.name.clone()
    }
}

impl Manager {
    /// Comes after planning, so that the manager's own queue has first call. Returns whether there was anything to do.
    pub fn make_offers(&mut self, budget: &mut Budget) -> bool {
        self.end_withdrawn_offers();
        if self.exchange.active.is_empty() {
            self.exchange.again.clear();
            return false;
        }
        let mut round = None;
        while budget.remains()
            && let Some(instance) = self.next_to_offer()
        {
            budget.spend(1);
            if !self.exchange.offers.contains_key(&instance) {
                let round = round.get_or_insert_with(|| Round::new(self));
                if let Some((winner, room)) = round.choose(self, instance, budget) {
                    self.open_offer(&round.charge(winner, &room), instance, room);
                }
            }
        }
        self.exchange.is_held_back |= round.as_ref().is_some_and(|round| round.is_held_back);
        // Only once it has come to the end, or a long pass would start again for ever.
        if budget.remains()
            && std::mem::take(&mut self.exchange.is_held_back)
            && !self.agenda.has_deadline(&Work::OfferAll)
        {
            self.agenda.push_at(Work::OfferAll, self.now + LOOK_AGAIN_AFTER);
        }
        round.is_some()
    }

    fn next_to_offer(&mut self) -> Option<InstanceId> {
        self.exchange.again.pop_first().or_else(|| {
            let (version, instance) = self.ledger.follow().after(self.exchange.seen).next()?;
            self.exchange.seen = version;
            Some(instance)
        })
    }
}
