//! Shows the later phases the nests that are hidden: behind calls, in a collapsed loop, or in flang's run-time library.
//!
//! This runs before any function is vectorized, so callees are still scalar. An edit that would not repay itself in the
//! original loops is first tried in a copy of the function.

mod inlining;
mod trial;
mod uncollapsing;

use itertools::Itertools;
use llvm::{BlockHandle, Editor, Host, LoopProperty, ValueId, timed};
use lory_analysis::DONE_PROPERTY;
use lory_codegen::Assignment;

use crate::options::Options;

pub const INLINED_PROPERTY: &str = "lory.inlined";
pub const UNCOLLAPSED_PROPERTY: &str = "lory.uncollapsed";

/// Returns whether it has changed the function.
pub fn expose(host: &Host, options: &Options) -> bool {
    let is_allowed = options.analysis().pipelines
        && options.exclusion(&host.name()).is_none()
        && lory_analysis::forbidding_attribute(host, options.allow_sanitized).is_none();
    is_allowed
        && timed("Lory exposure", || {
            uncollapsing::uncollapse_loops(host, options)
                | inlining::inline_calls(host, options)
                | expand_assignments(host)
        })
}

/// Adds `property` to the metadata of the loops at `headers`, so that their remarks can say what exposure did.
fn mark(host: &Host, headers: &[BlockHandle], property: &str) {
    let function = host.read();
    let ir = Editor::new(host, &function);
    let loops = headers
        .iter()
        .filter_map(|&header| trial::loop_at(&function, header));
    for latch in loops.filter_map(|id| function.latches(id).exactly_one().ok()) {
        ir.add_loop_property(ir.source_block(latch), property, LoopProperty::Flag);
    }
}

fn expand_assignments(host: &Host) -> bool {
    if !host.calls(c"_FortranAAssign") || host.target().pointer_bytes != 8 {
        return false;
    }
    let function = host.read();
    let values = function.blocks.iter().flat_map(|block| &block.instructions);
    let assignments = values
        .filter_map(|&value: &ValueId| Assignment::of(&function, value))
        .filter(|assignment| !lory_analysis::stands_in_fused_sum(&function, assignment.call))
        .collect_vec();
    let ir = Editor::new(host, &function);
    for assignment in assignments.iter().rev() {
        lory_codegen::expand_assignment(&ir, &function, assignment, DONE_PROPERTY);
    }
    !assignments.is_empty()
}
