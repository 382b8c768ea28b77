//! The bytes that each array and each group of hoisted loads covers, which the alias check compares.

use std::collections::BTreeMap;

use llvm::ValueId;
use lory_scop::{ArrayId, Expr, ParamId, ParamSource, Storage};

use super::byte_ranges::{InexactAccess, byte_range};
use super::hoisting::InvariantLoads;
use super::layout::{Accessor, Inexact, Layout};
use super::params::Params;
use super::region_ir::RegionIr;
use crate::{Reason, Rejection};

/// Hoisted loads within an aligned block of this size share one range. Between loads further apart, there may be an array.
const NEIGHBOURHOOD_BYTES: i128 = 64;

/// Memory that the region touches through one pointer.
pub struct AccessRange {
    pub base: ParamId,
    /// The first offset and the one after the last, if they are known.
    pub offsets: Option<(Expr, Expr)>,
    /// The subscripts depend on data.
    pub is_approximate: bool,
    pub written: bool,
    /// The accessor that a remark names.
    pub instruction: ValueId,
    pub accessors: Vec<Accessor>,
    pub is_hoisted: bool,
    inexact: Option<Inexact>,
}

impl AccessRange {
    /// The rejection for when no check can tell this range apart from what the instruction `other` touches.
    pub fn may_overlap(&self, other: ValueId) -> Rejection {
        let inexact = self.inexact.filter(|_| self.offsets.is_none());
        Rejection {
            cause: inexact.map(|inexact| inexact.cause),
            shown_at: inexact.map(|inexact| inexact.instruction),
            ..Reason::UncheckableAlias.between(self.instruction, other)
        }
    }
}

/// The ranges of the arrays, and then those of the hoisted loads.
pub fn collect(
    ir: RegionIr,
    params: &Params,
    layout: &Layout,
    loads: &InvariantLoads,
) -> Vec<AccessRange> {
    let arrays = (0..layout.arrays.len()).map(ArrayId);
    arrays
        .filter_map(|id| array_range(ir, params, layout, id))
        .chain(hoisted_ranges(params, loads))
        .collect()
}

fn array_range(ir: RegionIr, params: &Params, layout: &Layout, id: ArrayId) -> Option<AccessRange> {
    let array = &layout.arrays[id];
    let Storage::Memory { base } = array.storage else {
        return None;
    };
    let named = layout
        .accessors(id)
        .max_by_key(|accessor| accessor.writes)?;
    let is_approximate = array.extents.is_empty();
    let offsets = if is_approximate {
        params.values[base.0].and_then(|base| approximate_offsets(ir, layout, id, base))
    } else {
        Some(array.byte_range())
    };
    Some(AccessRange {
        base,
        offsets,
        is_approximate,
        written: named.writes,
        instruction: named.instruction,
        accessors: layout.accessors(id).collect(),
        is_hoisted: false,
        inexact: layout.inexact.get(&id).copied(),
    })
}

fn approximate_offsets(
    ir: RegionIr,
    layout: &Layout,
    array: ArrayId,
    base: ValueId,
) -> Option<(Expr, Expr)> {
    let accesses = layout
        .all_accesses()
        .filter_map(|(instruction, memory_access)| {
            let mut cases = memory_access.cases.iter();
            let case = cases.find(|case| case.access.array == array)?;
            Some(InexactAccess {
                instruction,
                pointer: memory_access.pointer,
                bytes: case.access.ty.bytes(),
            })
        });
    let (low, high) = byte_range(ir.host, ir.function, base, accesses)?;
    Some((low.into(), high.into()))
}

fn hoisted_ranges(params: &Params, loads: &InvariantLoads) -> Vec<AccessRange> {
    let mut ranges: BTreeMap<(ParamId, Expr), AccessRange> = BTreeMap::new();
    for &id in &params.required {
        let (ParamSource::Load { base, offset, .. }, Some(load)) =
            (params.list[id].source.clone(), params.values[id.0])
        else {
            continue;
        };
        let end = &offset + i128::from(params.list[id].ty.bytes());
        let neighbourhood = &offset - offset.constant_term().rem_euclid(NEIGHBOURHOOD_BYTES);
        let range = ranges.entry((base, neighbourhood)).or_insert(AccessRange {
            base,
            offsets: Some((offset.clone(), end.clone())),
            is_approximate: false,
            written: false,
            instruction: load,
            accessors: Vec::new(),
            is_hoisted: true,
            inexact: None,
        });
        for instruction in loads.instructions(params, id) {
            range.accessors.push(Accessor {
                instruction,
                writes: false,
            });
        }
        range.offsets = range
            .offsets
            .take()
            .map(|(low, high)| (Expr::min_of(low, offset), Expr::max_of(high, end)));
    }
    ranges.into_values().collect()
}
