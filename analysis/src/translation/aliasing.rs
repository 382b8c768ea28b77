//! Assumes that arrays do not overlap each other, or what hoisted loads read.

use itertools::Itertools;
use llvm::{Opcode, ValueId};
use lory_scop::{
    ArrayId, Assumption, AssumptionReason, Cond, Expr, ParamId, Storage, Test, Type, Var,
};

use super::access_ranges::AccessRange;
use super::affine::is_affine;
use super::assumptions::Assumptions;
use super::domain::Domain;
use super::layout::{Accessor, Layout};
use super::params::Params;
use super::region_ir::RegionIr;
use super::restrictions::Failure;
use crate::operations::model_type;
use crate::root_cause::{HoistObstacle, RootCause};
use crate::{Options, Reason, Rejection};

/// The check grows with the square of the number of arrays.
const MAX_PAIRS: usize = 512;
const ERRNO_BYTES: u32 = 4;

/// Writes that might change what hoisted loads read, until the run-time check has shown otherwise.
pub struct Hazard {
    pub writes: Vec<ValueId>,
    pub loads: Vec<ValueId>,
    /// The last load that the check needs to tell them apart.
    pub stage: Option<ParamId>,
}

/// Adds the alias tests. `row_lengths`, the tests that all rows of a table are equally long, go before the test that the
/// rows are apart.
pub fn separate(
    ir: RegionIr,
    layout: &Layout,
    ranges: &[AccessRange],
    row_lengths: Vec<Assumption>,
    options: &Options,
    params: &mut Params,
    assumptions: &mut Assumptions,
) -> Result<Vec<Hazard>, Failure> {
    let mut hazards = separate_pairs(ir, ranges, options, params, assumptions)?;
    separate_errno(ir, layout, ranges, params, assumptions)?;
    // A row that is too short stops the source, which then reads no later entry of a table.
    assumptions.list.extend(row_lengths);
    assumptions.list.extend(rows_apart(layout, ranges)?);
    let in_rows = layout
        .row_arrays()
        .flat_map(|id| layout.accessors(id))
        .collect_vec();
    let hoisted = ranges.iter().filter(|range| range.is_hoisted);
    hazards.push(Hazard {
        writes: instructions(&in_rows, true),
        loads: hoisted
            .flat_map(|range| instructions(&range.accessors, false))
            .collect(),
        // Rows are tested after every load.
        stage: Some(ParamId(params.list.len())),
    });
    Ok(hazards)
}

fn separate_pairs(
    ir: RegionIr,
    ranges: &[AccessRange],
    options: &Options,
    params: &mut Params,
    assumptions: &mut Assumptions,
) -> Result<Vec<Hazard>, Failure> {
    let mut hazards = Vec::new();
    let mut pairs = 0;
    for (a, b) in ranges.iter().tuple_combinations() {
        if !may_conflict(ir, params, a, b) {
            continue;
        }
        pairs += 1;
        if pairs > MAX_PAIRS {
            return Err(Reason::TooLarge {
                what: "pairs of arrays that may overlap",
                limit: MAX_PAIRS,
            }
            .into());
        }
        if !options.run_time_alias_checks || !assume_apart(params, assumptions, a, b) {
            return Err(inseparable(params, a, b, options));
        }
        if b.is_hoisted {
            hazards.push(Hazard {
                writes: instructions(&a.accessors, true),
                loads: instructions(&b.accessors, false),
                stage: stage(params, a).max(stage(params, b)),
            });
        }
    }
    Ok(hazards)
}

/// Whether one range is written, and LLVM's alias analysis cannot tell the two apart.
fn may_conflict(ir: RegionIr, params: &Params, a: &AccessRange, b: &AccessRange) -> bool {
    let RegionIr { host, function, .. } = ir;
    let pointers = params.values[a.base.0].zip(params.values[b.base.0]);
    let bases_may_alias =
        || a.base == b.base || pointers.is_none_or(|(a, b)| host.may_alias(function, a, b));
    let types_may_alias = || {
        let mut pairs = a.accessors.iter().cartesian_product(&b.accessors);
        pairs.any(|(a, b)| {
            (a.writes || b.writes) && host.types_may_alias(function, a.instruction, b.instruction)
        })
    };
    let are_exact = !a.is_approximate && !b.is_approximate;
    (a.written || b.written) && bases_may_alias() && (are_exact || types_may_alias())
}

/// What follows when the check cannot tell `a` and `b` apart.
fn inseparable(params: &Params, a: &AccessRange, b: &AccessRange, options: &Options) -> Failure {
    if b.is_hoisted {
        return Failure::PinLoad(b.instruction, HoistObstacle::Overwritten(a.instruction));
    }
    if a.base == b.base
        && let Some(base) = params.values[a.base.0]
    {
        return Failure::KeepFlat(base);
    }
    let (unknown, other) = if a.offsets.is_none() { (a, b) } else { (b, a) };
    Failure::Rejected(Rejection {
        root: (!options.run_time_alias_checks).then_some(RootCause::NoAliasChecks),
        ..unknown.may_overlap(other.instruction)
    })
}

/// The last load that may fault among those that the ends of `range` need.
fn stage(params: &Params, range: &AccessRange) -> Option<ParamId> {
    let (low, high) = range.offsets.as_ref()?;
    [low, high, &range.base.into()]
        .into_iter()
        .filter_map(|part| params.stage(part))
        .max()
}

/// The instructions of the `accessors` that write, or else of those that read.
fn instructions(accessors: &[Accessor], writes: bool) -> Vec<ValueId> {
    let chosen = accessors
        .iter()
        .filter(|accessor| accessor.writes == writes);
    chosen.map(|accessor| accessor.instruction).collect()
}

/// Adds the test that `a` and `b` do not overlap, and returns whether there is one that can pass.
fn assume_apart(
    params: &mut Params,
    assumptions: &mut Assumptions,
    a: &AccessRange,
    b: &AccessRange,
) -> bool {
    let (Some(first), Some(second)) = (&a.offsets, &b.offsets) else {
        return false;
    };
    if a.base == b.base {
        let apart = Cond::le(&first.1, &second.0).or(Cond::le(&second.1, &first.0));
        if apart.every_expr(&|expr| expr.is_linear() && is_affine(expr)) {
            return Domain::everywhere(&params.spaces).is_ok_and(|everywhere| {
                assumptions
                    .assume(params, &apart, AssumptionReason::NoAlias, &everywhere)
                    .is_ok()
            });
        }
        return assumptions
            .test(params, apart, AssumptionReason::NoAlias)
            .is_ok();
    }
    let mut ends = |range: &AccessRange, (low, high): &(Expr, Expr)| {
        [("begin", low), ("end", high)].map(|(end, offset)| {
            let address = params.derive(offset + range.base);
            if let Some(Var::Param(id)) = address.as_var() {
                params.list[id].name = format!("{}_{end}{}", params.list[range.base].name, id.0);
            }
            address
        })
    };
    let ([begin_a, end_a], [begin_b, end_b]) = (ends(a, first), ends(b, second));
    assumptions
        .test(
            params,
            Cond::le(end_a, begin_b).or(Cond::le(end_b, begin_a)),
            AssumptionReason::NoAlias,
        )
        .is_ok()
}

/// `errno` is an `int` of its own, so memory that is larger than one cannot be it.
fn separate_errno(
    ir: RegionIr,
    layout: &Layout,
    ranges: &[AccessRange],
    params: &mut Params,
    assumptions: &mut Assumptions,
) -> Result<(), Failure> {
    let Some(&call) = layout.errno_calls.first() else {
        return Ok(());
    };
    let (host, function) = (ir.host, ir.function);
    for range in ranges {
        let may_be_errno = |accessor: &Accessor| {
            let access = accessor.instruction;
            let element = match function[access].opcode {
                Opcode::Load { .. } => access,
                Opcode::Store { .. } => function[access].operands[0],
                _ => return false,
            };
            matches!(model_type(function, element), Type::Int(..=32))
                && host.may_write(function, call, access)
        };
        let in_larger_object = params.values[range.base.0]
            .is_some_and(|base| host.is_readable(function, base, ERRNO_BYTES + 1, ir.cfg.entering));
        if !in_larger_object && range.accessors.iter().any(may_be_errno) {
            let is_larger = range.offsets.as_ref().map_or(Cond::FALSE, |(low, high)| {
                Cond::lt(
                    i128::from(ERRNO_BYTES),
                    high - Expr::min_of(low.clone(), 0.into()),
                )
            });
            assumptions
                .test(params, is_larger, AssumptionReason::NoAlias)
                .map_err(|_| {
                    if range.is_hoisted {
                        Failure::PinLoad(range.instruction, HoistObstacle::Errno(call))
                    } else {
                        Reason::ErrnoAlias.between(range.instruction, call).into()
                    }
                })?;
        }
    }
    Ok(())
}

/// The test that the rows behind tables overlap neither each other nor the `ranges`, if there are such rows.
fn rows_apart(layout: &Layout, ranges: &[AccessRange]) -> Result<Option<Assumption>, Rejection> {
    let Some(first) = layout.row_arrays().next() else {
        return Ok(None);
    };
    let accessor = layout
        .accessors(first)
        .next()
        .expect("an array has an access");
    let mut bounds = Vec::new();
    for range in ranges {
        let is_table = |id: ArrayId| match layout.arrays[id].storage {
            Storage::Rows { table, .. } => table == range.base,
            _ => false,
        };
        let writes_table = range.written && layout.row_arrays().any(is_table);
        let offsets = range.offsets.as_ref().filter(|_| !writes_table);
        let (low, high) = offsets.ok_or(range.may_overlap(accessor.instruction))?;
        bounds.push((low + range.base, high + range.base, range.written));
    }
    let arrays = layout.row_arrays().map(|id| (id, layout.is_written(id)));
    Ok(Some(Assumption {
        reason: AssumptionReason::NoAlias,
        test: Test::RowsApart {
            arrays: arrays.collect(),
            ranges: bounds,
        },
    }))
}
