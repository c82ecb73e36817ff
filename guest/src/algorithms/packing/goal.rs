//! One sum to minimise, with the best packing and the best bound that any method has found for it.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;

use super::meter::Meter;
use super::model::{Model, fits, gcd};
use super::problem::{Kind, Pattern};
use super::record::Record;
use super::rest::Rest;

/// The value of having no packing, and the bound that proves there is none.
pub const INFEASIBLE: u128 = u128::MAX;

pub struct Goal<'a> {
    pub model: &'a Model<'a>,
    pub meter: &'a Meter,
    /// What a bin of each kind adds to the sum, in `unit`s.
    pub weights: Vec<u64>,
    /// The kinds that a better packing could need, the lightest first.
    pub kinds: Vec<usize>,
    pub whole: Rest,
    pub containers: u64,
    /// Whether this is the caller's objective, and not its tie-break.
    is_primary: bool,
    record: &'a Record,
    unit: u64,
    best: RefCell<Option<Vec<Pattern>>>,
    value: Cell<u128>,
    bound: Cell<u128>,
    improved_at: Cell<u64>,
}

impl<'a> Goal<'a> {
    pub fn new(model: &'a Model, meter: &'a Meter, record: &'a Record, most_new: u32, is_primary: bool) -> Self {
        let whole = Rest::whole(model, most_new);
        Self {
            model,
            meter,
            weights: Vec::new(),
            kinds: Vec::new(),
            containers: whole.containers(),
            whole,
            is_primary,
            record,
            unit: 1,
            best: RefCell::new(None),
            value: Cell::new(INFEASIBLE),
            bound: Cell::new(0),
            improved_at: Cell::new(meter.used()),
        }
    }

    /// Says what a new bin weighs, and which packing to beat.
    pub async fn weighing(mut self, weigh: impl Fn(&Kind) -> u64, first: Option<Vec<Pattern>>) -> Self {
        let weigh = |kind| if self.model.kind(kind).is_new { weigh(self.model.kind(kind)) } else { 0 };
        self.weights = (0..self.whole.stock.len()).map(weigh).collect();
        self.kinds = self.undominated(first.as_deref().map_or(INFEASIBLE, |first| self.weigh(first))).await;
        let first_kinds = first.iter().flatten().map(|pattern| &pattern.kind);
        self.unit = self.kinds.iter().chain(first_kinds).fold(0, |unit, &kind| gcd(self.weights[kind], unit)).max(1);
        self.weights.iter_mut().for_each(|weight| *weight = weight.div_ceil(self.unit));
        self.value.set(first.as_deref().map_or(INFEASIBLE, |first| self.weigh(first)));
        self.best.replace(first);
        self
    }

    /// Leaves out each new kind for which a lighter one with no less of anything can always stand in.
    async fn undominated(&self, value: u128) -> Vec<usize> {
        let model = self.model;
        let mut most_by_rule: Vec<_> = (0..model.shapes()).map(|shape| (shape, self.whole.counts[shape])).collect();
        most_by_rule.sort_unstable_by_key(|&(shape, count)| (model.rule(shape), Reverse(count)));
        most_by_rule.dedup_by_key(|entry| model.rule(entry.0));

        let is_usable = |&kind: &usize| self.whole.available(model, kind) > 0 && (self.weights[kind] as u128) < value;
        let mut order: Vec<usize> = (0..self.weights.len()).filter(is_usable).collect();
        order.sort_by_cached_key(|&kind| {
            (self.weights[kind], Reverse(model.bulk(model.capacity(kind)).to_bits()), model.kind(kind).price)
        });
        self.meter.spend(500 + 90 * order.len() + 30 * model.shapes()).await;

        let mut kinds = Vec::new();
        let mut stand_ins: Vec<(usize, u64)> = Vec::new();
        for kind in order {
            let sketch = model.sketch(model.capacity(kind));
            let mut ticks = 30;
            let is_dominated = model.kind(kind).is_new
                && stand_ins.iter().rev().any(|&(other, space)| {
                    ticks += 2;
                    model.sketcher.may_fit(sketch, space)
                        && fits(model.capacity(kind), model.capacity(other))
                        && most_by_rule.iter().all(|&(shape, most)| {
                            ticks += 5;
                            model.allowance(kind, shape).min(most) <= model.allowance(other, shape)
                        })
                });
            if !is_dominated {
                kinds.push(kind);
                if model.kind(kind).is_new && !self.is_scarce(kind) {
                    stand_ins.push((kind, sketch));
                }
            }
            self.meter.spend(ticks).await;
        }
        kinds
    }

    /// Whether the stock of `kind` can run out.
    pub fn is_scarce(&self, kind: usize) -> bool {
        let stock = self.whole.stock[kind];
        (stock as u64) < self.containers && (!self.model.kind(kind).is_new || stock < self.whole.most_new)
    }

    pub fn new_kinds(&self) -> impl Iterator<Item = usize> {
        self.kinds.iter().copied().filter(|&kind| self.model.kind(kind).is_new)
    }

    pub fn has_choice(&self) -> bool {
        self.new_kinds().nth(1).is_some()
    }

    pub fn unit(&self) -> u64 {
        self.unit
    }

    pub fn heaviest(&self) -> u64 {
        self.kinds.last().map_or(0, |&kind| self.weights[kind])
    }

    pub fn weigh(&self, patterns: &[Pattern]) -> u128 {
        patterns.iter().map(|pattern| self.weights[pattern.kind] as u128 * pattern.copies as u128).sum()
    }

    pub fn best(&self) -> Option<Vec<Pattern>> {
        let best = self.best.borrow().clone();
        self.meter.charge(60 * best.as_ref().map_or(0, Vec::len));
        best
    }

    pub fn value(&self) -> u128 {
        self.value.get()
    }

    pub fn bound(&self) -> u128 {
        self.bound.get()
    }

    /// The most that a better packing can weigh.
    pub fn target(&self) -> u128 {
        let bins = self.containers.min(self.whole.most_new as u64);
        self.value().saturating_sub(1).min(bins as u128 * self.heaviest() as u128)
    }

    pub fn is_settled(&self) -> bool {
        self.bound() >= self.value()
    }

    pub fn idle_ticks(&self) -> u64 {
        self.meter.used() - self.improved_at.get()
    }

    /// Takes a packing of everything.
    pub fn offer(&self, mut patterns: Vec<Pattern>) {
        let value = self.weigh(&patterns);
        self.meter.charge(10 * patterns.len());
        if value > self.value() {
            return;
        }
        patterns.sort_unstable_by(|a, b| (a.kind, &a.contents).cmp(&(b.kind, &b.contents)));
        patterns.dedup_by(|next, kept| {
            let is_same = next.kind == kept.kind && next.contents == kept.contents;
            kept.copies += if is_same { next.copies } else { 0 };
            is_same
        });
        self.meter.charge(patterns.iter().map(|pattern| 200 + 20 * pattern.contents.len()).sum());
        self.record.offer(self.model, &patterns);
        if value < self.value() {
            self.value.set(value);
            self.best.replace(Some(patterns));
            self.improved_at.set(self.meter.used());
        }
    }

    /// Takes a proof that no packing of `self.kinds` weighs less than `bound`.
    pub fn raise(&self, bound: u128) {
        let bound = if bound > self.target() { self.value() } else { bound };
        self.bound.set(bound.max(self.bound()));
        if self.is_primary && self.model.is_in_range {
            let most = if self.bound() == INFEASIBLE { u64::MAX } else { u64::MAX - 1 };
            self.record.set_bound(self.bound().saturating_mul(self.unit as u128).min(most as u128) as u64);
        }
    }
}
