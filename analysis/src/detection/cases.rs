//! Regions that are translated for a likely case of their parameters.

use llvm::{Function, Host, NaturalLoopId, Opcode};

use super::detector::Detector;
use super::growth;
use super::regions::{Detection, Region};
use crate::case::{Case, LikelyCases};
use crate::cfg::Leniency;
use crate::translation::likely_cases;
use crate::{Options, Reason};

impl Detection {
    pub fn likely_cases(&self, host: &Host, region: &Region, options: &Options) -> LikelyCases {
        likely_cases(host, &self.function, &region.cfg, options)
    }

    /// One of the regions, translated again for `case`.
    pub fn specialize(
        &self,
        host: &Host,
        region: &Region,
        case: Case,
        options: &Options,
    ) -> Option<Region> {
        let special = Region::translate(host, &self.function, region.cfg.clone(), case, options)
            .inspect_err(|rejection| {
                log::debug!("{}: no version: {rejection:?}", self.function.name)
            })
            .ok()?;
        // Another region's new code provides only the values that the detected models want.
        let is_available = |other: &Region| {
            let wanted = self.wanted_from(other);
            (special.inputs_from(&self.function, other)).all(|input| wanted.contains(&input))
        };
        self.regions.iter().all(is_available).then_some(special)
    }
}

/// A last look at the rejected nests: one may translate once its steps are constants.
pub fn search_in_likely_cases(detector: &mut Detector) {
    let function = detector.function;
    let mut next = 0;
    while let Some((nest, rejection)) = detector.rejections.get(next) {
        let nest = *nest;
        next += 1;
        let is_inside =
            |id: NaturalLoopId| id != nest && function.loop_contains(nest, function[id].header);
        // An inner region is valid for all parameters, so it is preferred, unless it only computes a scalar.
        let holds_better = (detector.regions.iter())
            .flat_map(|region| &region.cfg.nests)
            .any(|&inner| {
                is_inside(inner) && function.nest_depth(inner) > 1 && stores(function, inner)
            });
        let is_hopeless = matches!(
            rejection.reason,
            Reason::SingleLoop | Reason::HandVectorized | Reason::Rounding(_)
        ) || rejection.reason.is_about_size()
            || rejection.reason.is_dismissal();
        if is_hopeless {
            continue;
        }
        if let Some(region) = region_in_likely_case(detector, nest, holds_better) {
            (detector.regions).retain(|other| !is_inside(other.cfg.nests[0]));
            detector.regions.push(region);
            (detector.rejections).retain(|&(id, _)| id != nest && !is_inside(id));
            next -= 1;
        }
    }
    detector.regions.sort_by_key(|region| region.cfg.blocks[0]);
}

/// The region of `nest` in its likeliest case. If it `replaces` an inner region, it must slide a window: that gets
/// versions for the strides 1 and 2, which together are likely enough.
fn region_in_likely_case(
    detector: &Detector,
    nest: NaturalLoopId,
    replaces: bool,
) -> Option<Region> {
    let (host, function, options) = (detector.host, detector.function, detector.options);
    let candidates = growth::candidates(function, nest, Leniency::default(), &|_| true);
    let cfg = candidates.ok()?.remove(0);
    let cases = likely_cases(host, function, &cfg, options).cases;
    let halves = |case: &Case| case.params().iter().any(|param| param.constant == 2);
    if replaces && !cases.iter().any(halves) {
        return None;
    }
    Region::translate(host, function, cfg, cases.into_iter().next()?, options)
        .inspect_err(|rejection| {
            log::debug!("{}: in its likely case: {rejection:?}", function.name)
        })
        .ok()
}

fn stores(function: &Function, id: NaturalLoopId) -> bool {
    let mut values = (function[id].blocks.iter()).flat_map(|&block| &function[block].instructions);
    values.any(|&value| matches!(function[value].opcode, Opcode::Store { .. }))
}
