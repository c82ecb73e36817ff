//! Plays outside schedulers, whose view of the fleet is often out of date, and checks what becomes of their placements.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use berth_host::internals::contract::{Amount, Assignment, InstanceRoom, Offer, Transaction, amount_of};
use berth_tests::world::{SECOND, World, assignment, framework, transaction};
use fastrand::Rng;
use serde_json::json;

use super::workload::{self, TENANTS};
use crate::audit::View;

#[derive(Default)]
pub struct Schedulers {
    /// The fleet, as following its changes has built it up.
    mirror: BTreeMap<String, InstanceRoom>,
    version: Option<String>,
    /// Those that have been shown and not answered, each after its framework.
    offers: Vec<(&'static str, Offer)>,
    last: Option<Transaction>,
    placements: u32,
    /// By run: the instance that was asked for.
    asked: HashMap<String, String>,
    acknowledged: BTreeSet<String>,
    /// The runs of each atomic transaction.
    atomic: Vec<Vec<String>>,
}

impl Schedulers {
    fn assignment(&mut self, instance: &str, random: &mut Rng) -> Assignment {
        self.placements += 1;
        assignment(&format!("p{}", self.placements), instance, json!({"resources": workload::size(random)}))
    }

    pub fn commit(&mut self, world: &mut World, random: &mut Rng, seen: &mut BTreeSet<String>) -> String {
        if let Some(repeat) = self.last.clone().filter(|_| random.u32(..4) == 0) {
            return self.send(world, repeat, seen);
        }
        let instances: Vec<_> =
            (0..random.u32(1..4)).filter_map(|_| random.choice(self.mirror.keys()).cloned()).collect();
        let assignments = instances.iter().map(|instance| self.assignment(instance, random)).collect();
        let (tenant, priority) = (random.choice(TENANTS).map(str::to_owned), workload::priority(random));
        self.send(
            world,
            Transaction { tenant, priority, is_atomic: random.bool(), ..transaction("omega", assignments) },
            seen,
        )
    }

    pub fn take_offers(&mut self, world: &mut World, random: &mut Rng) -> String {
        let name = TENANTS[random.usize(..TENANTS.len())];
        let spec = framework(name, name);
        let taken = world.write(move |session| {
            session.register(&spec)?.unwrap();
            session.take_offers(name, None, u32::MAX)
        });
        self.offers.extend(taken.into_iter().flat_map(Result::unwrap).map(|offer| (name, offer)));
        format!("{name} takes its offers")
    }

    /// Mostly one that is open now, and otherwise one that it was shown a while ago.
    pub fn answer_offers(&mut self, world: &mut World, random: &mut Rng, seen: &mut BTreeSet<String>) -> String {
        let frameworks = world.read(|session| session.list_frameworks(None));
        let holder =
            TENANTS.into_iter().find(|name| frameworks.iter().any(|known| known.name == *name && known.offers > 0));
        if let Some(name) = holder.filter(|_| random.u32(..4) > 0) {
            let open = world.read(|session| session.take_offers(name, None, 1)).unwrap();
            self.offers.extend(open.into_iter().map(|offer| (name, offer)));
        }
        let Some((name, offer)) = self.offers.pop() else { return String::new() };
        if random.u32(..4) == 0 {
            let (id, filter) = ([offer.id], random.u64(..20 * SECOND));
            return format!("{name} declines: {:?}", world.write(move |session| session.decline(name, &id, filter)));
        }
        let accepted = Assignment { offer: Some(offer.id), ..self.assignment(&offer.instance.id, random) };
        self.send(world, transaction(name, vec![accepted]), seen)
    }

    fn send(&mut self, world: &mut World, transaction: Transaction, seen: &mut BTreeSet<String>) -> String {
        let run_of = |assignment: &Assignment| format!("{}.{}", transaction.scheduler, assignment.name);
        self.asked.extend(transaction.assignments.iter().map(|each| (run_of(each), each.instance.clone())));
        self.atomic.extend(transaction.is_atomic.then(|| transaction.assignments.iter().map(run_of).collect()));
        self.last = Some(transaction.clone());
        let sent = transaction.clone();
        let answer = world.write(move |session| {
            let before = session.read_changes(None, None, u32::MAX)?.unwrap().instances;
            Ok((before, session.commit(&sent)?))
        });
        let Ok((before, Ok(verdicts))) = answer else { return format!("{transaction:?} got no verdict") };

        let mut free: HashMap<_, _> = before.into_iter().map(|room| (room.id, room.free)).collect();
        for (asked, verdict) in transaction.assignments.iter().zip(&verdicts) {
            let code = verdict.conflict.as_ref().map_or(&verdict.outcome, |conflict| &conflict.code);
            let left = free.entry(asked.instance.clone()).or_default();
            let fits = |Amount { name, value }: &Amount| *value <= amount_of(left, name).unwrap_or(0);
            match code.as_str() {
                "overcommit" => assert!(!asked.template.resources.iter().all(fits), "{verdict:?} fits {left:?}"),
                "placed" | "aborted" => {
                    assert!(asked.template.resources.iter().all(fits), "{verdict:?} does not fit {left:?}");
                    left.iter_mut().for_each(|amount| {
                        amount.value -= amount_of(&asked.template.resources, &amount.name).unwrap_or(0)
                    });
                }
                _ => {}
            }
            if code == "placed" {
                assert!(self.acknowledged.insert(verdict.run.clone()), "{verdict:?} was placed before");
                seen.extend(asked.offer.as_ref().map(|_| "offer-accepted".to_owned()));
            }
            seen.insert(code.clone());
        }
        format!("{transaction:?}: {verdicts:?}")
    }

    pub fn check(&mut self, world: &mut World, view: &View) {
        let runs: BTreeSet<_> = world
            .read(|session| session.list_runs(None, None, None, None, u32::MAX))
            .into_iter()
            .map(|run| run.name)
            .collect();
        assert!(self.acknowledged.is_subset(&runs), "a placement was forgotten");
        for names in &self.atomic {
            assert!(
                names.iter().all(|name| runs.contains(name) == runs.contains(&names[0])),
                "{names:?} were placed in part"
            );
        }
        let mut started = BTreeSet::new();
        for (_, request) in world.network.started.values().filter(|(_, request)| request.cluster.starts_with("placed."))
        {
            assert!(started.insert(&request.cluster), "{} started twice", request.cluster);
        }
        for container in &view.containers {
            let asked = container.cluster.strip_prefix("placed.").map(|run| &self.asked[run]);
            assert!(asked.is_none_or(|instance| *instance == container.instance), "{container:?} has moved");
        }
        self.follow_changes(world, view);
        let offered: u64 = world
            .read(|session| session.list_frameworks(None))
            .iter()
            .filter_map(|known| amount_of(&known.offered, "memory"))
            .sum();
        let open = self.mirror.values().filter(|room| room.is_open && room.is_ready);
        assert!(
            offered <= open.filter_map(|room| amount_of(&room.free, "memory")).sum(),
            "more is on offer than is free"
        );
    }

    fn follow_changes(&mut self, world: &mut World, view: &View) {
        loop {
            let changes = world.read(|session| session.read_changes(None, self.version.as_deref(), 2)).unwrap();
            self.mirror.retain(|id, _| !changes.is_reset && !changes.removed.contains(id));
            self.mirror.extend(changes.instances.into_iter().map(|room| (room.id.clone(), room)));
            self.version = Some(changes.version);
            if !changes.has_more {
                break;
            }
        }
        let snapshot = world.read(|session| session.read_changes(None, None, u32::MAX)).unwrap().instances;
        assert_eq!(self.mirror, snapshot.into_iter().map(|room| (room.id.clone(), room)).collect());
        assert_eq!(self.mirror.len(), view.instances.len());
    }
}
