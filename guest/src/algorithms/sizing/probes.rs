//! Chooses the runs that would teach most: about the runtimes everywhere, and about which configuration is cheapest.

use std::f64::consts::TAU;

use super::belief::Belief;
use super::matrix::{Matrix, add_scaled};
use super::survey::Survey;

/// How many are suggested, and how many a user is expected to make in all.
const PROBES: usize = 3;

/// Imagined outcomes of the runs. Each is used with both signs.
const DRAWS: usize = 32;

/// The weights of a cheaper choice and of narrower ranges, both in logarithms, and of the chance of a failed run.
const SAVING: f64 = 0.4;
const ACCURACY: f64 = 0.6;
const FAILURE: f64 = 0.1;

/// Missing the goal by 1% counts like costing this many percent more.
const LATENESS: f64 = 4.0;

struct Chooser<'a> {
    survey: &'a Survey,
    /// Logarithms of prices.
    rates: &'a [f64],
    deadline: f64,
    mean: Vec<f64>,
    covariance: Matrix,
    draws: Vec<[f64; PROBES]>,
    untried: Vec<usize>,
}

/// `deadline` is a logarithm, and infinite if there is none.
pub fn suggest(survey: &Survey, belief: &Belief, rates: &[f64], deadline: f64) -> Vec<usize> {
    let completed = survey.own.values().filter(|cell| !cell.times.is_empty()).count();
    let (mean, covariance) = belief.moments();
    let chooser = Chooser {
        survey,
        rates,
        // Before its first run, a workload could take any time.
        deadline: if completed == 0 { f64::INFINITY } else { deadline },
        mean,
        covariance,
        draws: draws(),
        untried: (0..rates.len())
            .filter(|place| {
                survey.shapes[*place].is_available
                    && !survey.own.contains_key(place)
                    && (completed == 0 || !survey.may_fail(*place))
            })
            .collect(),
    };
    // The best single run is a middling one, and the best set spans the range, so the first few are chosen together.
    let together = PROBES.saturating_sub(completed).max(1);
    let mut chosen = Vec::new();
    chooser.fill(&mut chosen, together);
    for _ in 0..2 * chosen.len() {
        chosen.remove(0);
        chooser.fill(&mut chosen, together);
    }
    let cost = |place: &usize| chooser.mean[*place] + rates[*place];
    chosen.sort_by(|one, other| cost(one).total_cmp(&cost(other)));
    chooser.fill(&mut chosen, PROBES);
    chosen
}

impl Chooser<'_> {
    fn fill(&self, chosen: &mut Vec<usize>, count: usize) {
        while let Some(next) = (chosen.len() < count).then(|| self.best_after(chosen)).flatten() {
            chosen.push(next);
        }
    }

    fn best_after(&self, chosen: &[usize]) -> Option<usize> {
        let mut left = self.covariance.clone();
        let mut outcomes = vec![self.mean.clone(); self.draws.len()];
        for (turn, place) in chosen.iter().enumerate() {
            let shift = left.observe(*place);
            outcomes.iter_mut().zip(&self.draws).for_each(|(outcome, draw)| add_scaled(outcome, draw[turn], &shift));
        }
        let loss = |place: usize| {
            let shift = left.shift(place);
            let deviations = shift.iter().enumerate().map(|(at, shift)| (left[at][at] - shift * shift).max(0.0).sqrt());
            let costs = outcomes.iter().zip(&self.draws).map(|(outcome, draw)| {
                self.cheapest(outcome.iter().zip(&shift).map(|(time, shift)| time + draw[chosen.len()] * shift))
            });
            SAVING * mean(costs) + ACCURACY * mean(deviations) + FAILURE * self.survey.failure_rates[place]
        };
        let open = self.untried.iter().filter(|place| !chosen.contains(place));
        open.map(|place| (*place, loss(*place))).min_by(|one, other| one.1.total_cmp(&other.1)).map(|(place, _)| place)
    }

    fn cheapest(&self, times: impl Iterator<Item = f64>) -> f64 {
        let costs = times.zip(self.rates).map(|(time, rate)| time + rate + LATENESS * (time - self.deadline).max(0.0));
        costs.fold(f64::MAX, f64::min)
    }
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

/// Standard normal, and always the same.
fn draws() -> Vec<[f64; PROBES]> {
    let mut random = fastrand::Rng::with_seed(0);
    let mut normal = |_| (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos();
    let draws = (0..DRAWS).map(|_| std::array::from_fn(&mut normal));
    draws.flat_map(|draw: [f64; PROBES]| [draw, draw.map(|value| -value)]).collect()
}
