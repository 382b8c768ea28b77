//! ScopInfo: forms the statements of each detected region.
//!
//! Each store is a statement, with the whole expression that it stores. A value that is needed further
//! away is recomputed, or read back from the array element that holds it. Only where neither works does
//! it get a temporary.

mod assembly;
mod body;
mod coalesce;
mod escaping;
mod expressions;
mod formation;
mod merge;
mod pre_statements;
mod roots;
mod scalar_mapping;
mod sub_regions;
mod temporaries;
mod unblocking;

use std::collections::BTreeSet;

use llvm::{Function, Host, ValueId};
use lory_scop::Scop;

use crate::detection::{Detection, Region};
use crate::{Options, Reason, Rejection, transients};

/// Before they are coalesced, which takes time and space in the square of their number.
const MAX_TEMPORARIES: usize = 1024;

/// The model of one of the detection's regions.
pub fn build_scop(
    host: &Host,
    detection: &Detection,
    region: &Region,
    options: &Options,
) -> Result<Scop, Rejection> {
    let wanted = detection.wanted_from(region);
    model(host, &detection.function, region, &wanted, options)
}

/// `wanted` are the values of the region that other models take as parameters.
pub(crate) fn model(
    host: &Host,
    function: &Function,
    region: &Region,
    wanted: &BTreeSet<ValueId>,
    options: &Options,
) -> Result<Scop, Rejection> {
    let ctx = region.translation.spaces.ctx();
    ctx.set_budget(options.isl_budget);
    let escaping = escaping::escaping_values(function, &region.cfg, wanted);
    let formed = formation::form(function, &region.cfg, &region.translation, &escaping)?;
    if formed.temporaries.len() > MAX_TEMPORARIES {
        return Err(Reason::TooLarge {
            what: "scalars that cross statements",
            limit: MAX_TEMPORARIES,
        }
        .into());
    }
    let coalesced = coalesce::coalesce(formed, &region.cfg, &region.translation.predication);
    let merged = merge::merge(coalesced);
    let mut scop = assembly::assemble(host, function, region, merged)?;
    let mut vouching = region.translation.vouching_domains.clone();
    for block in region.translation.relaxed_loops.iter().rev() {
        let header = function[region.cfg.loops[block.id.0]].header;
        scop = unblocking::unblock(&scop, block, &mut vouching)?
            .ok_or(Reason::RunTimeStep.at(function.terminator(header)))?;
    }
    if options.pipelines {
        scop = transients::marked(host, function, region, scop)?;
    }
    if options.read_only_scalars {
        scop.read_only_scalars = assembly::read_only_scalars(host, function, &scop);
    }
    Ok(scop)
}
