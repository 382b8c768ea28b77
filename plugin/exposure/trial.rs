//! Plans some nests of a function's copy, as the later pass would.

use std::rc::Rc;

use itertools::Itertools;
use llvm::{BlockHandle, Function, Host, NaturalLoopId};
use lory_analysis::Detection;
use lory_schedule::plan::Tree;

use crate::options::Options;
use crate::outcome::{FunctionPlan, Planned};
use crate::{driver, planning};

/// The regions from the sibling loops that `nests` picks, once the function is prepared.
pub fn detect(
    host: &Host,
    options: &Options,
    nests: impl Fn(&Function) -> Vec<NaturalLoopId>,
) -> Detection {
    if lory_analysis::prepare(host) {
        host.invalidate_analyses();
    }
    driver::detect_among(host, options, nests)
}

pub fn plan(host: &Host, detection: Detection, options: &Options) -> FunctionPlan {
    let options = &options.for_trials();
    let models = (detection.regions.iter())
        .map(|region| driver::model(host, &detection, region, options))
        .collect_vec();
    let dependences = (models.iter())
        .map(|model| driver::find_dependences(host, model, options))
        .collect_vec();
    planning::plan(host, Rc::new(detection), &models, &dependences, options)
}

pub fn loop_at(function: &Function, header: BlockHandle) -> Option<NaturalLoopId> {
    function.loop_headed_by(function.block_at(header)?)
}

/// The versions of all regions, except those for short loops, which only save overheads.
pub fn versions(plan: &FunctionPlan) -> impl Iterator<Item = &Planned> {
    (plan.planned().flat_map(|(_, versions)| versions)).filter(|version| version.short.is_none())
}

pub fn has_register_tile(version: &Planned) -> bool {
    version.plan.tree.any(&Tree::has_register_tile)
}
