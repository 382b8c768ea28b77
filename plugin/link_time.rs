//! Keeps loops scalar until a full LTO link, where callers and callees from different files meet.
//!
//! The compilation before that link vectorizes and unrolls, and no model could be made of the result. A link at `-O2` or
//! above does both again, with Lory or without.

use itertools::Itertools;
use llvm::{Editor, Host, LoopProperty, NaturalLoopId, ValueId};
use lory_analysis::{constant_products, has_hint, is_modelled};

const HELD: &str = "lory.held";
const NO_TRANSFORMATIONS: &str = "llvm.loop.disable_nonforced";

/// Holds the nests that call another file, and those of a function that another file could inline. Returns whether there
/// was one.
pub fn hold(host: &Host) -> bool {
    let function = (host.loop_depth() > 0).then(|| host.read());
    // The rounding of such a product depends on when its loop is unrolled.
    let Some(function) = function.filter(|function| constant_products(function).next().is_none())
    else {
        return false;
    };
    let values = |id: NaturalLoopId| {
        function[id]
            .blocks
            .iter()
            .flat_map(|&block| &function[block].instructions)
            .copied()
    };
    let is_opaque =
        |&value: &ValueId| !function[value].callee().is_empty() && !is_modelled(&function, value);
    let is_leaf = host.is_external()
        && !(0..function.values.len())
            .map(ValueId)
            .any(|value| is_opaque(&value));
    let waits = |id: NaturalLoopId| {
        let nest = function
            .loops_around(function[id].header)
            .last()
            .unwrap_or(id);
        let calls_other_file = || {
            values(nest)
                .filter(is_opaque)
                .any(|call| host.calls_other_file(&function, call))
        };
        // The vectorizers decide which products the back end can fuse.
        (is_leaf || calls_other_file())
            && !values(id).any(|value| function[value].flags.contracts)
            && !has_hint(&function, id)
            && !function[id]
                .properties
                .iter()
                .any(|name| name == NO_TRANSFORMATIONS)
    };
    let held = function.loop_ids().filter(|&id| waits(id)).collect_vec();
    let ir = Editor::new(host, &function);
    for latch in held
        .iter()
        .filter_map(|&id| function.latches(id).exactly_one().ok())
    {
        for property in [HELD, NO_TRANSFORMATIONS] {
            ir.add_loop_property(ir.source_block(latch), property, LoopProperty::Flag);
        }
    }
    !held.is_empty()
}

/// Undoes [`hold`] at the end of the compilation before the link. Returns whether it has changed the function.
pub fn release(host: &Host) -> bool {
    host.remove_loop_properties(HELD, NO_TRANSFORMATIONS)
}
