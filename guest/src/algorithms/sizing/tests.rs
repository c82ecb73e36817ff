use super::*;
use crate::model::wit::{Amount, Configuration};

const MINUTE: Millis = 60_000;
/// Name, cores, GiB, and price in cents.
const TYPES: [(&str, u64, u64, u64); 4] =
    [("c.2", 2, 4, 8), ("c.8", 8, 16, 32), ("r.2", 2, 16, 13), ("r.8", 8, 64, 52)];
const COUNTS: [u32; 5] = [1, 2, 4, 8, 16];

fn catalog() -> Vec<Offering> {
    let offering = |(name, cores, memory, cents): (&str, u64, u64, u64)| Offering {
        instance_type: name.to_owned(),
        zone: None,
        market: None,
        resources: [("cpus", cores * 1000), ("memory", memory << 10)]
            .map(|(name, value)| Amount { name: name.to_owned(), value })
            .into(),
        reserve: Vec::new(),
        price: Some(cents * 10_000),
        labels: Vec::new(),
        taints: Vec::new(),
        max_instances: None,
        tenant: None,
        parameters: Vec::new(),
        extensions: Vec::new(),
    };
    TYPES.map(offering).into()
}

fn trial(workload: &str, instance_type: &str, instances: u32, runtime: Millis) -> Trial {
    let configuration = Configuration { instance_type: instance_type.to_owned(), instances };
    Trial { workload: workload.to_owned(), configuration, runtime, is_complete: true, extensions: Vec::new() }
}

/// By Amdahl's law, and three times as slow with less than `needs` GiB.
fn runs(workload: &str, minutes: f64, serial: f64, needs: u64) -> Vec<Trial> {
    let on = |(name, cores, memory, _): (&'static str, u64, u64, u64)| {
        COUNTS.map(|count| {
            let spill = if memory * u64::from(count) < needs { 3.0 } else { 1.0 };
            let share = serial + (1.0 - serial) / (cores * u64::from(count)) as f64;
            trial(workload, name, count, (minutes * MINUTE as f64 * share * spill) as Millis)
        })
    };
    TYPES.into_iter().flat_map(on).collect()
}

fn others() -> Vec<Trial> {
    let kinds =
        [(50.0, 0.0, 0), (900.0, 0.01, 0), (70.0, 0.03, 24), (200.0, 0.06, 0), (30.0, 0.2, 0), (400.0, 0.02, 200)];
    let named = kinds.into_iter().enumerate();
    named
        .flat_map(|(index, (minutes, serial, needs))| runs(&format!("other-{index}"), minutes, serial, needs))
        .collect()
}

fn truth() -> Vec<Trial> {
    runs("etl", 300.0, 0.025, 0)
}

/// The others, and some runs of `etl`.
fn history(revealed: &[(&str, u32)]) -> Vec<Trial> {
    let is_revealed = |run: &Trial| revealed.contains(&(&run.configuration.instance_type, run.configuration.instances));
    others().into_iter().chain(truth().into_iter().filter(is_revealed)).collect()
}

const THREE: &[(&str, u32)] = &[("c.2", 2), ("c.8", 8), ("r.8", 4)];

fn goal(within: Option<Millis>) -> Goal {
    Goal { workload: "etl".to_owned(), within, confidence: 50, extensions: Vec::new() }
}

fn ask(history: &[Trial], within: Option<Millis>) -> Recommendation {
    recommend(history, catalog(), &goal(within)).unwrap()
}

fn on<'a>(answer: &'a Recommendation, instance_type: &str, instances: u32) -> &'a Candidate {
    let wanted = Configuration { instance_type: instance_type.to_owned(), instances };
    answer.candidates.iter().find(|candidate| candidate.configuration == wanted).unwrap()
}

fn choice(answer: &Recommendation) -> &Candidate {
    answer.candidates.iter().find(|candidate| candidate.meets_goal).unwrap()
}

fn errors(answer: &Recommendation, truth: &[Trial]) -> Vec<f64> {
    let error = |Trial { configuration, runtime, .. }: &Trial| {
        (on(answer, &configuration.instance_type, configuration.instances).runtime as f64 / *runtime as f64 - 1.0).abs()
    };
    let mut errors: Vec<_> = truth.iter().map(error).collect();
    errors.sort_by(f64::total_cmp);
    errors
}

#[test]
fn three_runs_predict_the_rest() {
    let errors = errors(&ask(&history(THREE), None), &truth());
    assert!(errors[2] < 1e-4 && errors[10] < 0.05 && errors[19] < 0.2, "{errors:?}");
}

#[test]
fn a_ragged_history_still_helps() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut history = history(THREE);
    history.retain(|run| run.workload == "etl" || random.f64() < 0.4);
    let answer = ask(&history, None);
    let mut truth = truth();
    truth.retain(|run| history.iter().any(|kept| kept.configuration == run.configuration));
    let errors = errors(&answer, &truth);
    assert!(errors[errors.len() / 2] < 0.1, "{errors:?}");
}

#[test]
fn a_memory_cliff_is_found_where_no_other_workload_has_one() {
    let truth = runs("etl", 300.0, 0.025, 100);
    // With 8, 64, 128 and 256 GiB. Without a run on each side, the edge could be anywhere between two.
    let revealed = [1, 7, 8, 17].map(|index| truth[index].clone());
    let answer = ask(&[others(), revealed.into()].concat(), None);
    assert!(errors(&answer, &truth)[16] < 0.25, "{:?}", errors(&answer, &truth));
    // The cheapest is r.2 x 8, just as far past the cliff. It has not run, and hedging for that costs 15% here.
    let Configuration { instance_type, instances } = &choice(&answer).configuration;
    let memory = TYPES.iter().find(|(name, ..)| name == instance_type).unwrap().2 * u64::from(*instances);
    assert_eq!(memory, 128);
}

#[test]
fn a_tighter_goal_costs_more_until_nothing_meets_it() {
    let history = history(THREE);
    let [loose, tight] = [120, 20].map(|minutes| ask(&history, Some(minutes * MINUTE)));
    assert!(choice(&tight).runtime <= 20 * MINUTE && choice(&loose).cost < choice(&tight).cost);
    assert!(tight.candidates.is_sorted_by_key(|candidate| candidate.cost));

    let impossible = ask(&history, Some(MINUTE));
    assert_eq!((impossible.reason.unwrap().code.as_str(), impossible.candidates.len()), ("goal-out-of-reach", 20));
}

#[test]
fn what_cannot_be_launched_is_neither_chosen_nor_suggested() {
    let catalog = catalog().into_iter().map(|offering| Offering { max_instances: Some(2), ..offering }).collect();
    let answer = recommend(&history(THREE), catalog, &goal(Some(20 * MINUTE))).unwrap();
    assert_eq!(answer.reason.unwrap().code, "goal-out-of-reach");
    assert_eq!(answer.next_runs.iter().filter(|run| run.instances <= 2).count(), 3);
}

#[test]
fn more_confidence_buys_a_margin() {
    let history = history(THREE);
    let within = on(&ask(&history, None), "c.8", 2).runtime + 1;
    let sure = recommend(&history, catalog(), &Goal { confidence: 95, ..goal(Some(within)) }).unwrap();
    assert!(choice(&sure).chance.unwrap() >= 0.95 && choice(&ask(&history, Some(within))).chance.unwrap() < 0.95);
}

#[test]
fn too_little_history_gets_no_prediction_but_says_what_to_run() {
    let repeated = [history(&THREE[..1]), history(&THREE[..1])].concat();
    for (history, probes) in [(Vec::new(), 0), (history(&[]), 3), (repeated, 3), (truth()[..4].to_vec(), 0)] {
        let answer = ask(&history, None);
        assert_eq!(answer.reason.unwrap().code, "too-little-history");
        assert_eq!((answer.candidates.len(), answer.next_runs.len()), (0, probes));
    }
    assert_eq!(ask(&truth()[..5], None).candidates.len(), 5);
}

#[test]
fn the_suggested_runs_teach_more_than_three_alike() {
    let suggested = ask(&history(&[]), None).next_runs;
    let suggested: Vec<_> = suggested.iter().map(|run| (run.instance_type.as_str(), run.instances)).collect();
    let [taught, untaught] =
        [&suggested[..], &[("c.2", 1), ("c.2", 2), ("r.2", 1)]].map(|runs| ask(&history(runs), None));
    let width =
        |answer: &Recommendation| answer.candidates.iter().map(|one| one.high as f64 / one.low as f64).sum::<f64>();
    assert!(width(&taught) < width(&untaught));
    assert!(taught.next_runs.iter().all(|run| !suggested.contains(&(&run.instance_type, run.instances))));
}

#[test]
fn a_failure_rules_out_less_memory_only_if_less_has_never_done() {
    let failed = |name, count| Trial { is_complete: false, ..trial("etl", name, count, 0) };
    let short = ask(&[history(&THREE[1..]), vec![failed("c.2", 4)]].concat(), None);
    let doubted = |answer: &Recommendation| answer.candidates.iter().filter(|candidate| candidate.may_fail).count();
    assert_eq!(doubted(&short), 5);
    assert!(on(&short, "r.2", 1).may_fail && !choice(&short).may_fail);
    assert_eq!(doubted(&ask(&[history(THREE), vec![failed("c.2", 4)]].concat(), None)), 1);
}

#[test]
fn a_run_that_timed_out_is_a_lower_bound() {
    let cut_off = |minutes| {
        let run = Trial { is_complete: false, ..trial("etl", "c.2", 1, minutes * MINUTE) };
        on(&ask(&[history(THREE), vec![run]].concat(), None), "c.2", 1).runtime
    };
    assert!(cut_off(600) > 600 * MINUTE);
    assert_eq!(cut_off(1), on(&ask(&history(THREE), None), "c.2", 1).runtime);
}

#[test]
fn repeated_runs_give_their_median_and_their_scatter() {
    let with = |minutes: [Millis; 3]| {
        let repeats = minutes.map(|minutes| trial("etl", "r.2", 4, minutes * MINUTE));
        on(&ask(&[history(THREE), repeats.into()].concat(), None), "r.2", 4).clone()
    };
    let (steady, erratic) = (with([44, 44, 44]), with([40, 44, 90]));
    assert!(steady.runtime.abs_diff(44 * MINUTE) < 100 && erratic.runtime.abs_diff(44 * MINUTE) < 100);
    assert!(steady.high < 48 * MINUTE && erratic.high > 60 * MINUTE);
    assert_eq!(steady.completed_runs, 3);
}

#[test]
fn the_order_of_the_input_does_not_matter() {
    let (mut shuffled, mut catalog) = (history(THREE), catalog());
    fastrand::Rng::with_seed(2).shuffle(&mut shuffled);
    catalog.reverse();
    assert_eq!(recommend(&shuffled, catalog, &goal(None)).unwrap(), ask(&history(THREE), None));
}

#[test]
fn unknown_types_and_missing_prices_are_noted() {
    let mut catalog = catalog();
    catalog[0].price = None;
    let history = [history(THREE), vec![trial("etl", "gone", 1, 5)]].concat();
    let answer = recommend(&history, catalog, &goal(None)).unwrap();
    assert!(answer.notes[0].ends_with("left out: gone") && answer.notes[1].contains("c.2 has no price"));
    assert_eq!((on(&answer, "c.2", 1).cost, answer.candidates.len()), (None, 20));
}

#[test]
fn wild_histories_give_ordered_ranges() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut run = |_| Trial {
            is_complete: random.u8(..5) > 0,
            ..trial(
                ["etl", "a", "b", "c"][random.usize(..4)],
                TYPES[random.usize(..4)].0,
                [1, 2, 1_000_000][random.usize(..3)],
                1 << random.u32(..=40),
            )
        };
        let answer = ask(&(0..60).map(&mut run).collect::<Vec<_>>(), Some(MINUTE));
        assert!(!answer.candidates.is_empty(), "seed {seed}");
        for Candidate { low, runtime, high, chance, .. } in answer.candidates {
            assert!(low <= runtime && runtime <= high && (-1e-9..1.0 + 1e-9).contains(&chance.unwrap()), "seed {seed}");
        }
    }
}

#[test]
fn impossible_input_is_refused() {
    for (run, goal, cause) in [
        (trial("etl", "c.2", 0, 1), goal(None), "run 1 of the history: the number of instances"),
        (trial("etl", "c.2", 1, 0), goal(None), "the runtime must be"),
        (trial("etl", "c.2", 1, 1), goal(Some(0)), "above 0"),
        (trial("etl", "c.2", 1, 1), Goal { confidence: 100, ..goal(None) }, "from 1 to 99"),
    ] {
        let refusal = recommend(&[run], catalog(), &goal).unwrap_err();
        assert!(refusal.message.contains(cause), "{refusal:?}");
    }
}
