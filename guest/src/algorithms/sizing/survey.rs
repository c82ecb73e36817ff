//! The history as a sparse table, with a row for each workload and a column for each configuration.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::shape::{Catalog, Shape};
use crate::base::LONGEST_DURATION;
use crate::model::wit::{Refusal, Trial};
use crate::model::{extensions, refusal};

const MOST_TRIALS: usize = 1_000_000;
const MOST_INSTANCES: u32 = 1_000_000;
const MOST_SHAPES: usize = 400;
const MOST_OTHERS: usize = 64;
const MOST_SHAPES_OF_ANOTHER: usize = 80;

/// The runs of one workload on one configuration. Times are logarithms of milliseconds.
#[derive(Clone, Default)]
pub struct Cell {
    /// In order.
    pub times: Vec<f64>,
    pub failures: usize,
    /// The longest that a failed run lasted.
    pub outlasted: f64,
}

/// What is known of one workload: a time at each of some places among the shapes.
#[derive(Clone, Default)]
pub struct Curve {
    pub places: Vec<usize>,
    pub times: Vec<f64>,
}

type Row = BTreeMap<usize, Cell>;

pub struct Survey {
    pub shapes: Vec<Shape>,
    pub own: Row,
    /// Only those that have completed on two configurations, since one time says nothing about scaling.
    pub others: Vec<Curve>,
    /// For each shape, the share of the other workloads that failed on it.
    pub failure_rates: Vec<f64>,
    /// The sum of squared differences between repeated runs and their mean, and its degrees of freedom.
    pub repeats: (f64, f64),
    pub notes: Vec<String>,
}

pub fn check(trial: &Trial) -> Result<(), Refusal> {
    extensions::refuse_any(&trial.extensions)?;
    if !(1..=MOST_INSTANCES).contains(&trial.configuration.instances) {
        return Err(refusal::invalid(format!("the number of instances must be from 1 to {MOST_INSTANCES}")));
    }
    if trial.runtime > LONGEST_DURATION || (trial.is_complete && trial.runtime == 0) {
        return Err(refusal::invalid("the runtime must be from 1ms to 34 years"));
    }
    Ok(())
}

impl Survey {
    pub fn new(history: &[Trial], catalog: &Catalog, workload: &str) -> Result<Self, Refusal> {
        if history.len() > MOST_TRIALS {
            return Err(refusal::limit(format!("the history has more than {MOST_TRIALS} runs")));
        }
        for (index, trial) in history.iter().enumerate() {
            check(trial).map_err(|refusal| refusal.within(format_args!("run {} of the history", index + 1)))?;
        }
        let mut notes = Vec::new();
        let places = choose_shapes(history, catalog, workload, &mut notes);
        let shapes: Vec<_> = places.keys().filter_map(|(name, count)| catalog.shape(name, *count)).collect();

        let mut rows = BTreeMap::<&str, Row>::new();
        for trial in history {
            let Some(place) = places.get(&key(trial)) else { continue };
            let cell = rows.entry(&trial.workload).or_default().entry(*place).or_default();
            let time = (trial.runtime.max(1) as f64).ln();
            if trial.is_complete {
                cell.times.push(time);
            } else {
                (cell.failures, cell.outlasted) = (cell.failures + 1, cell.outlasted.max(time));
            }
        }
        rows.values_mut().flat_map(Row::values_mut).for_each(|cell| cell.times.sort_by(f64::total_cmp));
        let repeats = spread_of_repeats(rows.values().flat_map(Row::values));
        let own = rows.remove(workload).unwrap_or_default();

        let failure_rate = |place| {
            let cells = || rows.values().filter_map(|row| row.get(&place));
            cells().filter(|cell| cell.mostly_failed()).count() as f64 / (cells().count() + 1) as f64
        };
        let failure_rates = (0..shapes.len()).map(failure_rate).collect();
        let mut others: Vec<_> = rows.values().map(Curve::of).filter(|curve| curve.places.len() > 1).collect();
        others.sort_by_key(|curve| Reverse(curve.places.len()));
        if others.len() > MOST_OTHERS {
            notes.push(format!("only the {MOST_OTHERS} best known of {} other workloads were used", others.len()));
        }
        let others = others.iter().take(MOST_OTHERS).map(Curve::thinned).collect();
        Ok(Self { shapes, own, others, failure_rates, repeats, notes })
    }

    /// Too little memory is the one cause of failure that carries over to other configurations.
    pub fn may_fail(&self, place: usize) -> bool {
        if let Some(cell) = self.own.get(&place) {
            return cell.mostly_failed();
        }
        let memories = |failed| {
            let cells = self.own.iter().filter(move |(_, cell)| cell.mostly_failed() == failed);
            cells.map(|(place, _)| self.shapes[*place].memory)
        };
        let enough = memories(false).fold(f64::INFINITY, f64::min);
        memories(true).any(|short| self.shapes[place].memory <= short && short < enough)
    }
}

fn key(trial: &Trial) -> (&str, u32) {
    (&trial.configuration.instance_type, trial.configuration.instances)
}

/// Numbers the configurations in order. If there are too many, the workload's own and the most used are kept.
fn choose_shapes<'a>(
    history: &'a [Trial],
    catalog: &Catalog,
    workload: &str,
    notes: &mut Vec<String>,
) -> BTreeMap<(&'a str, u32), usize> {
    let (mut uses, mut unknown) = (BTreeMap::<_, (bool, usize)>::new(), BTreeSet::new());
    for trial in history {
        if catalog.has(key(trial).0) {
            let (is_own, runs) = uses.entry(key(trial)).or_default();
            (*is_own, *runs) = (*is_own || trial.workload == workload, *runs + 1);
        } else {
            unknown.insert(key(trial).0);
        }
    }
    if !unknown.is_empty() {
        let named: Vec<_> = unknown.iter().copied().take(5).collect();
        let rest = if unknown.len() > named.len() { ", and more" } else { "" };
        notes.push(format!("runs on unknown instance types were left out: {}{rest}", named.join(", ")));
    }
    if uses.len() > MOST_SHAPES {
        notes.push(format!("only the {MOST_SHAPES} most used of {} configurations were considered", uses.len()));
    }
    let mut ranked: Vec<_> = uses.into_iter().collect();
    ranked.sort_by_key(|(_, uses)| Reverse(*uses));
    let kept: BTreeSet<_> = ranked.into_iter().take(MOST_SHAPES).map(|(key, _)| key).collect();
    kept.into_iter().zip(0..).collect()
}

fn spread_of_repeats<'a>(cells: impl Iterator<Item = &'a Cell>) -> (f64, f64) {
    cells.filter(|cell| cell.times.len() > 1).fold((0.0, 0.0), |(squares, freedom), Cell { times, .. }| {
        let mean = times.iter().sum::<f64>() / times.len() as f64;
        (squares + times.iter().map(|time| (time - mean).powi(2)).sum::<f64>(), freedom + times.len() as f64 - 1.0)
    })
}

impl Cell {
    pub fn mostly_failed(&self) -> bool {
        self.failures > self.times.len()
    }

    fn median(&self) -> Option<f64> {
        let last = self.times.len().checked_sub(1)?;
        Some(self.times[last / 2].midpoint(self.times[last.div_ceil(2)]))
    }
}

impl Curve {
    pub fn of(row: &Row) -> Self {
        let (places, times) = row.iter().filter_map(|(place, cell)| Some((*place, cell.median()?))).unzip();
        Self { places, times }
    }

    /// By how much its times exceed those of a curve that has one for every shape.
    pub fn above(&self, whole: &[f64]) -> Vec<f64> {
        self.places.iter().zip(&self.times).map(|(place, time)| time - whole[*place]).collect()
    }

    fn thinned(&self) -> Self {
        let kept = self.places.len().min(MOST_SHAPES_OF_ANOTHER);
        let evenly = (0..kept).map(|step| step * self.places.len() / kept);
        let (places, times) = evenly.map(|at| (self.places[at], self.times[at])).unzip();
        Self { places, times }
    }
}
