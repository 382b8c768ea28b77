//! Gives a collapsed loop its nest back. That saves its divisions even where no plan follows.

use llvm::{Collapse, Function, Host, NaturalLoopId, Opcode};
use lory_analysis::DONE_PROPERTY;

use super::{UNCOLLAPSED_PROPERTY, mark, trial};
use crate::options::Options;

/// LLVM divides by a constant cheaply, and in vectors, so only a long row gains by itself.
const LEAST_CONSTANT_ROW: i64 = 16;
/// In one function.
const MAX_TRIALS: usize = 32;

/// Returns whether it has changed the function.
pub fn uncollapse_loops(host: &Host, options: &Options) -> bool {
    if !host.divides_in_loop() {
        return false;
    }
    let (mut function, mut tried, mut has_changed) = (host.read(), Vec::new(), false);
    while tried.len() < MAX_TRIALS {
        let mut untried = function
            .loop_ids()
            .filter(|&id| !tried.contains(&function.handle(function[id].header)));
        let Some(collapse) = untried.find_map(|id| lory_analysis::collapse_of(host, &function, id))
        else {
            break;
        };
        drop(untried);
        tried.push(function.handle(function[collapse.at].header));
        if gains(host, &function, &collapse, options) {
            let nest = host.uncollapse(function, &collapse, DONE_PROPERTY);
            mark(host, &[nest], UNCOLLAPSED_PROPERTY);
            (function, has_changed) = (host.read(), true);
        }
    }
    has_changed
}

/// Whether a region around loop `id` gets a plan as it is. The fallback of an uncollapsed loop would end that region.
fn is_in_planned_nest(
    host: &Host,
    function: &Function,
    id: NaturalLoopId,
    options: &Options,
) -> bool {
    function[id].parent.is_some()
        && host.rehearse(function, |host, copy| {
            let header = copy.handle(copy[id].header);
            let mut detection = trial::detect(host, options, |function| {
                let around = function
                    .block_at(header)
                    .into_iter()
                    .flat_map(|block| function.loops_around(block));
                around
                    .filter(|&outer| function[outer].parent.is_none())
                    .collect()
            });
            let inner = trial::loop_at(&detection.function, header);
            detection.regions.retain(|region| {
                inner.is_some_and(|id| {
                    region.cfg.loops.contains(&id) && !region.cfg.nests.contains(&id)
                })
            });
            trial::versions(&trial::plan(host, detection, options))
                .next()
                .is_some()
        })
}

/// The nest must be a region, which shows that LLVM will round it as it does the loop. Where the back end may fuse any
/// product, only the rehearsal of a plan shows that.
fn gains(host: &Host, function: &Function, collapse: &Collapse, options: &Options) -> bool {
    let blocks = function[collapse.at].blocks.iter();
    let mut values = blocks.flat_map(|&block| &function[block].instructions);
    let contracts = values.clone().any(|&value| function[value].flags.contracts);
    let is_packed = |&value: &llvm::ValueId| matches!(function[value].opcode, Opcode::FusedSum { product } if host.packs_apart(function, product));
    if contracts && values.any(is_packed) {
        return false;
    }
    if is_in_planned_nest(host, function, collapse.at, options) {
        return false;
    }
    let row = collapse
        .divisors
        .last()
        .and_then(|&divisor| function[divisor].constant());
    let needs_plan = row.is_some_and(|row| row < LEAST_CONSTANT_ROW);
    host.rehearse(function, |host, copy| {
        let header = host.uncollapse(copy, collapse, DONE_PROPERTY);
        let detection = trial::detect(host, options, |function| {
            trial::loop_at(function, header).into_iter().collect()
        });
        let start = detection.function.block_at(header);
        let Some(region) =
            (detection.regions.iter()).find(|region| Some(region.cfg.blocks[0]) == start)
        else {
            return false;
        };
        (!contracts || lory_analysis::rehearse_rounding(host, &detection.function, region).is_ok())
            && (!needs_plan
                || trial::versions(&trial::plan(host, detection, options))
                    .next()
                    .is_some())
    })
}
