//! A loop that several statements share runs from the first value of any to the last. Where their ranges lie
//! far apart, it would spend its time on the empty stretch between them.

use isl::Result;
use itertools::Itertools;
use lory_scop::{Assumption, AssumptionReason, Cond, Expr, Scop, Test};

use crate::plan::{ScheduleDim, Tree};

/// The empty iterations that are always acceptable.
const SLACK: i128 = 1024;

/// What the run-time check has to test for no shared loop of `tree` to be mostly empty.
pub fn nearby_range_conditions(scop: &Scop, tree: &Tree) -> Result<Vec<Assumption>> {
    let (mut tests, mut pending) = (Vec::new(), vec![(tree, Vec::new())]);
    while let Some((node, mut tiled)) = pending.pop() {
        let schedules = match node {
            Tree::Loop(inner) => vec![&inner.schedule],
            Tree::Tiles(tiles) => tiles.dims.iter().map(|dim| &dim.schedule).collect(),
            Tree::Kernel(kernel) => kernel.band(),
            Tree::Statement(_) | Tree::Sequence(_) => Vec::new(),
        };
        for &schedule in &schedules {
            let bounds =
                |tiles: &&ScheduleDim| schedule.iter().all(|(id, along)| tiles[id] == *along);
            if !tiled.iter().any(bounds) {
                tests.push(is_dense(scop, schedule)?);
            }
        }
        tiled.extend(
            schedules
                .into_iter()
                .filter(|_| matches!(node, Tree::Tiles(_))),
        );
        pending.extend(
            node.children()
                .iter()
                .map(|child| (&**child, tiled.clone())),
        );
    }
    let needed = tests.into_iter().filter(|test| !test.is_true()).unique();
    Ok(needed
        .map(|test| Assumption {
            reason: AssumptionReason::NearbyRanges,
            test: Test::Holds(test),
        })
        .collect())
}

fn is_dense(scop: &Scop, schedule: &ScheduleDim) -> Result<Cond> {
    let are_near = |ends: &[Expr]| {
        ends.iter().all(|end| {
            (end - &ends[0])
                .as_constant()
                .is_some_and(|gap| gap.abs() <= SLACK)
        })
    };
    // The statements share one function up to small shifts, so the source's loop has the same empty stretches.
    if are_near(&schedule.values().cloned().collect_vec()) {
        return Ok(Cond::TRUE);
    }
    let mut ranges = Vec::new();
    for (&id, along) in schedule {
        let statement = &scop.statements[id];
        ranges.extend(
            scop.spaces
                .extremes(&statement.domain, &statement.counters(), along)?,
        );
    }
    let (firsts, lasts): (Vec<Expr>, Vec<Expr>) = ranges.iter().unique().cloned().unzip();
    if are_near(&firsts) || are_near(&lasts) {
        return Ok(Cond::TRUE);
    }
    let used: Expr = ranges
        .iter()
        .unique()
        .map(|(first, last)| Expr::max_of(last - first, 0.into()))
        .sum();
    let span = Expr::greatest(lasts).unwrap_or_default() - Expr::least(firsts).unwrap_or_default();
    Ok(Cond::le(span, used * 2 + SLACK))
}
