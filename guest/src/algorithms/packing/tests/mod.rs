mod oracle;
mod problems;

use fastrand::Rng;
use oracle::{Score, audit};
use problems::{kind, problem, shape};

use super::{Kind, Objective, Pattern, Problem, Search};

const BUDGET: u64 = 1_000_000;

#[derive(Debug, PartialEq)]
struct Answer {
    patterns: Option<Vec<Pattern>>,
    score: Option<Score>,
    bound: u64,
    steps: u64,
}

impl Answer {
    fn is_proven(&self) -> bool {
        self.score.map_or(u64::MAX as u128, |score| score.0) == self.bound as u128
    }
}

fn solve_in_slices(
    problem: &Problem,
    first: Option<Vec<Pattern>>,
    budget: u64,
    mut slice: impl FnMut() -> u64,
) -> Answer {
    let mut search = Search::new(problem.clone(), first, budget);
    let mut steps = 0;
    while !search.is_done() {
        let allowed = slice();
        let used = search.run(allowed);
        assert!(used <= allowed.saturating_add(3000), "{used} steps for {allowed}");
        steps += used;
    }
    let score = search.best().map(|patterns| audit(problem, patterns));
    assert!(score.is_none_or(|score| search.bound() as u128 <= score.0), "{problem:?}");
    Answer { patterns: search.best().map(<[_]>::to_vec), score, bound: search.bound(), steps }
}

fn solve(problem: &Problem, budget: u64) -> Answer {
    solve_in_slices(problem, None, budget, || u64::MAX)
}

/// Set `PACKING_CASES` to multiply the number of cases.
fn seeds(cases: u64) -> impl Iterator<Item = Rng> {
    let times = std::env::var("PACKING_CASES").map_or(1, |times| times.parse().unwrap());
    (0..cases * times).map(Rng::with_seed)
}

#[test]
fn small_problems_get_the_optimum_and_its_proof() {
    for mut random in seeds(3000) {
        let problem = problems::constrained(&mut random, 6, 1);
        let answer = solve(&problem, BUDGET);
        assert_eq!(answer.score, oracle::optimum(&problem), "{problem:?}");
        assert!(answer.is_proven() && answer.steps < 20_000, "{answer:?} for {problem:?}");
    }
}

#[test]
fn a_search_cut_short_has_a_true_bound_and_its_answer_is_a_fair_start() {
    for mut random in seeds(1000) {
        let problem = problems::constrained(&mut random, 6, 1);
        let optimum = oracle::optimum(&problem);
        let early = solve(&problem, random.u64(..30));
        assert!(optimum.is_none_or(|optimum| early.bound as u128 <= optimum.0), "{problem:?}");

        let hurried = solve_in_slices(&problem, early.patterns.clone(), random.u64(..10), || 1);
        assert!(early.score.is_none() || (hurried.score.is_some() && hurried.score <= early.score), "{problem:?}");
        assert_eq!(solve_in_slices(&problem, early.patterns, BUDGET, || 100).score, optimum, "{problem:?}");
    }
}

#[test]
fn a_few_shapes_in_bulk_get_the_optimum() {
    for mut random in seeds(30) {
        let counts = [vec![1, random.u32(1..400)], vec![random.u32(20..70), 40], vec![7, 6, 7]];
        let objective = if random.u32(..3) == 0 { Objective::Count } else { Objective::Cost };
        let which = random.usize(..counts.len());
        let problem = problems::on_catalogue(&mut random, &counts[which], objective);
        let answer = solve(&problem, BUDGET);
        assert_eq!(answer.score.map(|score| score.0), oracle::optimum_in_bulk(&problem).map(|score| score.0));
        assert!(answer.is_proven(), "{answer:?} for {:?}", problem.shapes);
    }
}

#[test]
fn slicing_changes_nothing() {
    for mut random in seeds(40) {
        let bulk = random.u32(1..50);
        let problem =
            if bulk < 5 { problems::triplets(&mut random, 30) } else { problems::constrained(&mut random, 30, bulk) };
        let budget = random.u64(..6000);
        assert_eq!(solve_in_slices(&problem, None, budget, || random.u64(..40)), solve(&problem, budget));
    }
}

#[test]
fn extreme_values_give_valid_answers() {
    for mut random in seeds(1000) {
        solve(&problems::extreme(&mut random), 300);
    }
}

#[test]
fn a_master_and_its_workers_are_proven_at_once() {
    for workers in [1, 7, 8, 9, 1000, 999_999] {
        let shapes = vec![shape(&[1024, 1000], 1), shape(&[7000, 2000], workers)];
        let answer = solve(&problem(shapes, vec![kind(&[65_536, 16_000], 768_000)], Objective::Count), BUDGET);
        assert!(answer.is_proven() && answer.steps < 50, "{answer:?}");
        assert_eq!(answer.bound, workers as u64 / 8 + 1);
    }
}

#[test]
fn triplets_are_packed_exactly() {
    for mut random in seeds(3) {
        assert_eq!(solve(&problems::triplets(&mut random, 20), BUDGET).score, Some((20, 20)));
    }
}

#[test]
fn many_containers_come_within_a_hundredth_of_the_bound() {
    let problem = problems::on_catalogue(&mut Rng::with_seed(0), &[500; 20], Objective::Cost);
    let answer = solve(&problem, 50_000);
    assert!(answer.score.unwrap().0 * 100 <= answer.bound as u128 * 101, "{answer:?}");
}

#[test]
fn the_bins_of_an_earlier_answer_are_room_enough() {
    for mut random in seeds(5) {
        let mut problem = problems::on_catalogue(&mut random, &[40, 25, 13], Objective::Cost);
        let mut stock = vec![0; problem.kinds.len()];
        solve(&problem, 10_000).patterns.unwrap().iter().for_each(|pattern| stock[pattern.kind] += pattern.copies);
        let existing = problems::catalogue().into_iter().zip(stock);
        problem.kinds.extend(existing.map(|(kind, stock)| Kind { stock, is_new: false, ..kind }));
        assert_eq!(solve(&problem, BUDGET).score, Some((0, 0)));
    }
}
