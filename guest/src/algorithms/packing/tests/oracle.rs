//! Judges packings, and finds the best by brute force, sharing no code with the packer.

use crate::algorithms::packing::{Kind, Objective, Pattern, Problem};

/// The objective, and then its tie-break.
pub type Score = (u128, u128);

fn score<'a>(problem: &Problem, bins: impl Iterator<Item = (&'a Kind, u32)>) -> Score {
    let (mut count, mut price) = (0, 0);
    for (kind, copies) in bins.filter(|bin| bin.0.is_new) {
        count += copies as u128;
        price += copies as u128 * kind.price as u128;
    }
    if problem.objective == Objective::Count { (count, price) } else { (price, count) }
}

fn holds(problem: &Problem, kind: &Kind, contents: &[(usize, u32)]) -> bool {
    let has_room = |(dimension, &capacity): (usize, &u64)| {
        let load = contents.iter().map(|&(shape, each)| problem.shapes[shape].size[dimension] as u128 * each as u128);
        capacity == u64::MAX || load.sum::<u128>() <= capacity as u128
    };
    kind.capacity.iter().enumerate().all(has_room)
        && contents.iter().all(|&(shape, each)| each <= kind.allowances[problem.shapes[shape].rule])
}

/// Panics unless `patterns` are a valid packing.
pub fn audit(problem: &Problem, patterns: &[Pattern]) -> Score {
    let mut placed = vec![0; problem.shapes.len()];
    let mut used = vec![0; problem.kinds.len()];
    for Pattern { kind, copies, contents } in patterns {
        assert!(*copies > 0 && !contents.is_empty() && contents.iter().all(|entry| entry.1 > 0), "{patterns:?}");
        assert!(contents.is_sorted_by(|a, b| a.0 < b.0), "{contents:?}");
        assert!(holds(problem, &problem.kinds[*kind], contents), "{contents:?} in {problem:?}");
        contents.iter().for_each(|&(shape, each)| placed[shape] += each * copies);
        used[*kind] += *copies as u64;
    }
    assert!(problem.shapes.iter().map(|shape| shape.count).eq(placed), "{patterns:?} for {problem:?}");
    assert!(problem.kinds.iter().zip(&used).all(|(kind, &used)| used <= kind.stock as u64));
    let new: u64 = problem.kinds.iter().zip(&used).filter(|entry| entry.0.is_new).map(|entry| entry.1).sum();
    assert!(new <= problem.most_new as u64);
    score(problem, patterns.iter().map(|pattern| (&problem.kinds[pattern.kind], pattern.copies)))
}

/// Tries each container in each bin that is open, and in a fresh one of each kind.
pub fn optimum(problem: &Problem) -> Option<Score> {
    let shapes = problem.shapes.iter().enumerate();
    let containers: Vec<usize> = shapes.flat_map(|(index, shape)| vec![index; shape.count as usize]).collect();
    let mut best = None;
    place(problem, &containers, &mut Vec::new(), &mut best);
    best
}

fn place(problem: &Problem, containers: &[usize], bins: &mut Vec<Pattern>, best: &mut Option<Score>) {
    let so_far = score(problem, bins.iter().map(|bin| (&problem.kinds[bin.kind], 1)));
    if best.is_some_and(|best| so_far >= best) {
        return;
    }
    let Some((&shape, later)) = containers.split_first() else {
        *best = Some(so_far);
        return;
    };
    for index in 0..bins.len() {
        let before = bins[index].clone();
        match bins[index].contents.last_mut() {
            Some(last) if last.0 == shape => last.1 += 1,
            _ => bins[index].contents.push((shape, 1)),
        }
        if holds(problem, &problem.kinds[before.kind], &bins[index].contents) {
            place(problem, later, bins, best);
        }
        bins[index] = before;
    }
    let new = bins.iter().filter(|bin| problem.kinds[bin.kind].is_new).count() as u32;
    for (index, kind) in problem.kinds.iter().enumerate() {
        let used = bins.iter().filter(|bin| bin.kind == index).count() as u32;
        if used < kind.stock && (!kind.is_new || new < problem.most_new) && holds(problem, kind, &[(shape, 1)]) {
            bins.push(Pattern { kind: index, copies: 1, contents: vec![(shape, 1)] });
            place(problem, later, bins, best);
            bins.pop();
        }
    }
}

/// The optimum for new kinds without limits, from the best way to place every smaller request.
pub fn optimum_in_bulk(problem: &Problem) -> Option<Score> {
    let states: u32 = problem.shapes.iter().map(|shape| shape.count + 1).product();
    let contents = |mut state: u32| {
        let mut contents = Vec::new();
        for (index, shape) in problem.shapes.iter().enumerate() {
            contents.push((index, state % (shape.count + 1)));
            state /= shape.count + 1;
        }
        contents
    };
    let mut bins = Vec::new();
    let mut best = vec![Some((0, 0))];
    for state in 1..states as usize {
        let wanted = contents(state as u32);
        let kinds = problem.kinds.iter().filter(|kind| holds(problem, kind, &wanted));
        let cheapest = kinds.map(|kind| score(problem, [(kind, 1)].into_iter())).min();
        bins.extend(cheapest.map(|score| (state, wanted.clone(), score)));
        let within = bins.iter().filter(|bin| bin.1.iter().zip(&wanted).all(|(part, whole)| part.1 <= whole.1));
        let scores =
            within.filter_map(|(part, _, bin)| best[state - part].map(|rest| (rest.0 + bin.0, rest.1 + bin.1)));
        best.push(scores.min());
    }
    best[states as usize - 1]
}
