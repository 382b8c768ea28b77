//! A second look at nests that were rejected for a loop that depends on data. Such a loop runs whole,
//! within a statement, so that the loops around it can still be reordered.

use llvm::{Function, NaturalLoopId};

use super::detector::Detector;
use super::growth;
use super::regions::Region;
use crate::cfg::Leniency;
use crate::root_cause::RootCause;
use crate::{Reason, Rejection};

/// Each sub-region costs another translation of the nest.
const MAX_SUB_REGIONS: usize = 6;

pub fn search_around_data_loops(detector: &mut Detector) {
    let function = detector.function;
    let mut next = 0;
    while let Some((nest, rejection)) = detector.rejections.get(next).cloned() {
        next += 1;
        let is_inside =
            |id: NaturalLoopId| id != nest && function.loop_contains(nest, function[id].header);
        // A nest that is modelled in full has more to gain than the loops around it.
        let holds_better = detector
            .regions
            .iter()
            .flat_map(|region| &region.cfg.nests)
            .any(|&inner| is_inside(inner) && function.nest_depth(inner) > 1);
        if holds_better || !is_about_control(&rejection) {
            continue;
        }
        match lenient_region(detector, nest) {
            Some(Ok(region)) => {
                detector
                    .regions
                    .retain(|other| !is_inside(other.cfg.nests[0]));
                detector.regions.push(region);
                detector
                    .rejections
                    .retain(|&(id, _)| id != nest && !is_inside(id));
                next -= 1;
            }
            // If a sub-region itself caused the new rejection, the original one tells the user more.
            Some(Err(blocker)) if matches!(blocker.root, Some(RootCause::SubRegion(_))) => {}
            Some(Err(blocker)) => detector.rejections[next - 1].1 = blocker,
            None => {}
        }
    }
    detector.regions.sort_by_key(|region| region.cfg.blocks[0]);
}

/// The region of `nest`, with as few sub-regions as it needs. Nothing if too few loops would be
/// left to be worth it.
fn lenient_region(detector: &Detector, nest: NaturalLoopId) -> Option<Result<Region, Rejection>> {
    let mut leniency = Leniency {
        guarded_loops: true,
        ..Leniency::default()
    };
    loop {
        let attempt = growth::candidates(detector.function, nest, leniency.clone(), &|_| true)
            .and_then(|mut candidates| detector.region(candidates.remove(0)));
        match attempt {
            Err(rejection) if is_about_control(&rejection) => {
                leniency.sub_regions.insert(culprit(
                    detector.function,
                    nest,
                    &rejection,
                    &leniency,
                )?);
            }
            outcome => return Some(outcome),
        }
        let is_single = detector.function[nest]
            .children
            .iter()
            .all(|id| leniency.sub_regions.contains(id));
        if leniency.sub_regions.len() > MAX_SUB_REGIONS
            || (is_single && !detector.options.process_unprofitable)
        {
            return None;
        }
    }
}

fn is_about_control(rejection: &Rejection) -> bool {
    use Reason::*;
    matches!(
        rejection.reason,
        DataDependentExit | LoopUnderDataCondition | UnboundedLoop | SeveralExits
    )
}

/// The loop within `nest` that has to become a sub-region next.
fn culprit(
    function: &Function,
    nest: NaturalLoopId,
    rejection: &Rejection,
    leniency: &Leniency,
) -> Option<NaturalLoopId> {
    let block = function[rejection.at?].block?;
    let is_modelled = |id: &NaturalLoopId| {
        function
            .loops_around(function[*id].header)
            .all(|outer| !leniency.sub_regions.contains(&outer))
    };
    let level = function.loops_around(block).find(is_modelled)?;
    let skipped = function[level]
        .children
        .iter()
        .copied()
        .filter(is_modelled)
        .find(|&id| function[id].header > block);
    skipped
        .filter(|_| rejection.reason == Reason::LoopUnderDataCondition)
        .or((level != nest).then_some(level))
}
