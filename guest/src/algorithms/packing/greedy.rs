//! The first answer: fills one bin at a time, and repeats it for as long as its contents last.

use super::bin::Bin;
use super::fluid::Appraisal;
use super::goal::Goal;
use super::model::{fits, priced, times_within};
use super::problem::{Contents, Pattern, worth_of};
use super::rest::Rest;

/// How many of the largest shapes that fit compete for each place.
const WINDOW: usize = 32;
/// The number of kinds tried for each bin is about this, over the number of shapes.
const TRIALS: usize = 4000;

/// What to look for in a new bin.
#[derive(Clone, Copy, PartialEq)]
pub enum Preference {
    Economy,
    Room,
}

/// Returns the bins, and whatever found no place.
pub async fn pack(goal: &Goal<'_>, appraisal: &Appraisal, preference: Preference) -> (Vec<Pattern>, Rest) {
    let (rest, waiting) = (goal.whole.clone(), (0..goal.model.shapes()).collect());
    let mut packer = Packer { goal, appraisal, rest, waiting, patterns: Vec::new() };
    // The smallest existing capacity goes first, since it has the least choice.
    for &kind in goal.kinds.iter().rev().filter(|&&kind| !goal.model.kind(kind).is_new) {
        while packer.rest.stock[kind] > 0 {
            let contents = packer.fill(kind, None).await;
            if contents.is_empty() {
                break;
            }
            packer.repeat(kind, contents);
        }
    }
    while let Some(&largest) = packer.waiting.first() {
        match packer.best_bin(largest, preference).await {
            Some((kind, contents)) => packer.repeat(kind, contents),
            None => drop(packer.waiting.remove(0)),
        }
    }
    (packer.patterns, packer.rest)
}

struct Packer<'a> {
    goal: &'a Goal<'a>,
    appraisal: &'a Appraisal,
    rest: Rest,
    /// The shapes still to be placed, the largest first.
    waiting: Vec<usize>,
    patterns: Vec<Pattern>,
}

impl Packer<'_> {
    fn repeat(&mut self, kind: usize, contents: Contents) {
        let pattern = Pattern { kind, copies: self.rest.most_copies(self.goal.model, kind, &contents), contents };
        self.rest.take(self.goal.model, &pattern);
        self.waiting.retain(|&shape| self.rest.counts[shape] > 0);
        self.patterns.push(pattern);
        self.goal.meter.charge(50 + self.waiting.len());
    }

    /// Fills a new bin of each of the most promising kinds, starting with `seed`, and keeps the best.
    async fn best_bin(&self, seed: usize, preference: Preference) -> Option<(usize, Contents)> {
        let (goal, model) = (self.goal, self.goal.model);
        let drawback = |kind: usize| match preference {
            Preference::Economy => self.appraisal.tariffs.charge(kind, model.size(seed)),
            Preference::Room => -priced(model.capacity(kind), &self.appraisal.rates),
        };
        let kinds =
            goal.new_kinds().filter(|&kind| self.rest.available(model, kind) > 0 && model.most_in(kind, seed, 1) > 0);
        let mut kinds: Vec<(f64, usize)> = kinds.map(|kind| (drawback(kind), kind)).collect();
        let trials = (TRIALS / model.shapes()).clamp(2, 64);
        if kinds.len() > trials {
            kinds.select_nth_unstable_by(trials, |a, b| a.0.total_cmp(&b.0));
            kinds.truncate(trials);
        }
        goal.meter.spend(50 + 25 * goal.kinds.len()).await;

        let mut best: Option<(f64, usize, Contents)> = None;
        for (_, kind) in kinds {
            let contents = self.fill(kind, Some(seed)).await;
            let weight = if preference == Preference::Economy { goal.weights[kind] as f64 } else { 1.0 };
            let merit = worth_of(&contents, &self.appraisal.worths) / weight.max(1e-9);
            if best.as_ref().is_none_or(|best| merit > best.0) {
                best = Some((merit, kind, contents));
            }
        }
        best.map(|(_, kind, contents)| (kind, contents))
    }

    /// Starts with `seed`, goes on with the shapes that suit this kind about as well, and ends with any.
    async fn fill(&self, kind: usize, seed: Option<usize>) -> Contents {
        let model = self.goal.model;
        let mut bin = Bin::new(model, kind, Contents::new());
        if let Some(seed) = seed {
            bin.fill(model, seed, 1);
            let suitability =
                |shape| self.appraisal.worths[shape] / self.appraisal.tariffs.charge(kind, model.size(shape));
            let least = 0.95 * suitability(seed);
            if self.goal.has_choice() {
                self.add_matching(&mut bin, |shape| suitability(shape) >= least).await;
            }
        }
        self.add_matching(&mut bin, |_| true).await;
        bin.contents
    }

    /// Keeps adding the shape that best matches the capacity that is left.
    async fn add_matching(&self, bin: &mut Bin, is_wanted: impl Fn(usize) -> bool) {
        let model = self.goal.model;
        let width = if model.dimensions == 1 { 1 } else { WINDOW };
        let mut pull = vec![0.0; model.dimensions];
        let mut window: Vec<(usize, u32)> = Vec::new();
        let mut unseen = self.waiting.iter().copied();
        loop {
            let (sketch, unseen_before) = (model.sketch(&bin.space), unseen.len());
            let mut looks = 0;
            let mut has_room = |shape: usize| {
                let may_fit = model.sketcher.may_fit(model.sketches[shape], sketch);
                looks += may_fit as usize;
                may_fit && fits(model.size(shape), &bin.space)
            };
            window.retain(|&(shape, most)| most > 0 && has_room(shape));
            let left = |shape: usize| self.rest.counts[shape].min(model.allowance(bin.kind, shape)) - bin.count(shape);
            let entrants = unseen.by_ref().filter(|&shape| has_room(shape) && is_wanted(shape));
            window.extend(
                entrants.map(|shape| (shape, left(shape))).filter(|entry| entry.1 > 0).take(width - window.len()),
            );
            self.goal.meter.spend(80 + 2 * (unseen_before - unseen.len()) + (8 + 3 * pull.len()) * looks).await;

            for ((pull, &space), &capacity) in pull.iter_mut().zip(&bin.space).zip(model.capacity(bin.kind)) {
                *pull = space as f64 / (capacity.max(1) as f64).powi(2);
            }
            let is_alone = window.len() == 1;
            let best = window.iter_mut().max_by_key(|entry| priced(model.size(entry.0), &pull).to_bits());
            let Some((shape, most)) = best else { return };
            // Taking only half of what fits leaves a chance to balance it with something else.
            let count = times_within(model.size(*shape), &bin.space, *most).div_ceil(if is_alone { 1 } else { 2 });
            *most -= bin.fill(model, *shape, count);
        }
    }
}

/// Moves the contents of each new bin to the cheapest kind that holds them.
pub async fn downsize(goal: &Goal<'_>, mut patterns: Vec<Pattern>) -> Vec<Pattern> {
    let model = goal.model;
    let mut stock = goal.whole.stock.clone();
    patterns.iter().for_each(|pattern| stock[pattern.kind] -= pattern.copies);
    let mut moved = Vec::new();
    for pattern in patterns.iter_mut().filter(|pattern| model.kind(pattern.kind).is_new) {
        let load = model.load(&pattern.contents);
        let mut ticks = 50 + 10 * pattern.contents.len();
        for kind in goal.new_kinds().take_while(|&kind| goal.weights[kind] < goal.weights[pattern.kind]) {
            let is_allowed = |&(shape, each): &(usize, u32)| {
                ticks += 3;
                each <= model.allowance(kind, shape)
            };
            if stock[kind] > 0 && fits(&load, model.capacity(kind)) && pattern.contents.iter().all(is_allowed) {
                let copies = pattern.copies.min(stock[kind]);
                stock[kind] -= copies;
                stock[pattern.kind] += copies;
                pattern.copies -= copies;
                moved.push(Pattern { kind, copies, contents: pattern.contents.clone() });
            }
            ticks += 8;
            if pattern.copies == 0 {
                break;
            }
        }
        goal.meter.spend(ticks).await;
    }
    patterns.retain(|pattern| pattern.copies > 0);
    patterns.extend(moved);
    patterns
}
