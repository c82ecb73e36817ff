//! Treats shapes that cannot be told apart as one, and tells them apart again in the answer.

use super::meter::Meter;
use super::problem::{Contents, Pattern, Problem, put};

/// Some of the caller's shapes, with equal sizes and rules.
pub struct Group {
    /// Any one of them.
    pub sample: usize,
    pub members: Contents,
    pub count: u32,
}

pub async fn group(problem: &Problem, meter: &Meter) -> Vec<Group> {
    let Problem { shapes, kinds, .. } = problem;
    let identity = |shape: usize| (shapes[shape].rule, &shapes[shape].size);
    let mut order: Vec<usize> = (0..shapes.len()).filter(|&shape| shapes[shape].count > 0).collect();
    order.sort_by_key(|&shape| identity(shape));
    meter.spend(200 * order.len()).await;

    let mut groups: Vec<Group> = Vec::new();
    for same_rule in order.chunk_by(|&a, &b| shapes[a].rule == shapes[b].rule) {
        // An allowance applies to each shape separately, so it would not survive a merge.
        let rule = shapes[same_rule[0]].rule;
        let is_free = same_rule.len() > 1
            && kinds.iter().all(|kind| matches!(kind.allowances.get(rule), None | Some(&(0 | u32::MAX))));
        meter.spend(if same_rule.len() > 1 { 3 * kinds.len() } else { 0 }).await;
        for &shape in same_rule {
            let count = shapes[shape].count;
            match groups.last_mut() {
                Some(last) if is_free && identity(last.sample) == identity(shape) && count <= u32::MAX - last.count => {
                    last.members.push((shape, count));
                    last.count += count;
                }
                _ => groups.push(Group { sample: shape, members: vec![(shape, count)], count }),
            }
        }
    }
    groups
}

/// Restates patterns of the caller's shapes as patterns of groups.
pub fn merge(groups: &[Group], shapes: usize, mut patterns: Vec<Pattern>) -> Vec<Pattern> {
    let mut group_of = vec![0; shapes];
    for (index, group) in groups.iter().enumerate() {
        group.members.iter().for_each(|&(shape, _)| group_of[shape] = index);
    }
    for pattern in &mut patterns {
        for (shape, each) in std::mem::take(&mut pattern.contents) {
            put(&mut pattern.contents, group_of[shape], each);
        }
    }
    patterns
}

/// Deals each group's members into the places that `patterns` have for it.
pub fn split(groups: &[Group], patterns: &[Pattern]) -> Vec<Pattern> {
    // For each group, the member being dealt and how many of it have been.
    let mut cursors = vec![(0, 0); groups.len()];
    let mut dealt = Vec::with_capacity(patterns.len());
    for pattern in patterns {
        let mut bins = pattern.copies;
        while bins > 0 {
            let alike = |&(group, each): &(usize, u32)| {
                let (member, used): (usize, u32) = cursors[group];
                groups[group].members.get(member).map_or(bins, |&(_, count)| (count - used) / each)
            };
            let copies = pattern.contents.iter().map(alike).fold(bins, u32::min).max(1);
            let mut contents = Vec::with_capacity(pattern.contents.len());
            for &(group, mut wanted) in &pattern.contents {
                let (member, used) = &mut cursors[group];
                while let Some(&(shape, count)) = groups[group].members.get(*member).filter(|_| wanted > 0) {
                    let each = wanted.min(count - *used);
                    contents.push((shape, each));
                    wanted -= each;
                    *used += each * copies;
                    if *used == count {
                        (*member, *used) = (*member + 1, 0);
                    }
                }
            }
            contents.sort_unstable();
            dealt.push(Pattern { kind: pattern.kind, copies, contents });
            bins -= copies;
        }
    }
    dealt
}
