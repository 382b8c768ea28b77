//! Assumes that arrays do not overlap each other, or what hoisted loads read.

use std::collections::BTreeMap;

use itertools::Itertools;
use llvm::{Opcode, ValueId};
use lory_scop::{
    ArrayId, Assumption, AssumptionReason, Cond, Expr, ParamId, ParamSource, Storage, Test, Type,
    Var,
};

use super::Failure;
use super::affine::is_affine;
use super::arrays::{Inexact, Layout};
use super::assumptions::{Assumptions, Domain};
use super::byte_ranges;
use super::control::Control;
use super::row_checks::{assume_tables_are_read, keep_guarded_rows, row_lengths};
use super::symbolic::Symbols;
use crate::root_cause::{HoistObstacle, RootCause};
use crate::{Options, Reason, Rejection};

/// The check grows with the square of the number of arrays.
const MAX_PAIRS: usize = 512;
const ERRNO_BYTES: u32 = 4;

/// Memory that the region touches through one pointer.
struct AccessRange {
    base: ParamId,
    /// The first offset and the one after the last, if they are known.
    offsets: Option<(Expr, Expr)>,
    /// The subscripts depend on data.
    is_approximate: bool,
    written: bool,
    /// One of the instructions that touch it.
    instruction: ValueId,
    /// All of them, each with whether it writes.
    users: Vec<(ValueId, bool)>,
    is_hoisted: bool,
    inexact: Option<Inexact>,
}

impl AccessRange {
    /// That no check can tell it apart from what the instruction `other` touches.
    fn may_overlap(&self, other: ValueId) -> Rejection {
        let inexact = self.inexact.filter(|_| self.offsets.is_none());
        Rejection {
            cause: inexact.map(|inexact| inexact.cause),
            shown_at: inexact.map(|inexact| inexact.instruction),
            ..Reason::UncheckableAlias.between(self.instruction, other)
        }
    }
}

/// Writes that might change what hoisted loads read, until the run-time check has shown otherwise.
pub struct Hazard {
    pub writes: Vec<ValueId>,
    pub loads: Vec<ValueId>,
    /// The last load that the check needs for that.
    pub stage: Option<ParamId>,
}

pub fn separate(
    symbols: &mut Symbols,
    assumptions: &mut Assumptions,
    control: &Control,
    layout: &Layout,
    options: &Options,
) -> Result<Vec<Hazard>, Failure> {
    keep_guarded_rows(symbols, assumptions, control, layout)?;
    assume_tables_are_read(symbols, assumptions, control, layout)?;
    let row_lengths = row_lengths(symbols, assumptions, control, layout)?;
    let hoisted = hoisted_ranges(symbols);
    let ranges = array_ranges(symbols, layout).chain(hoisted).collect_vec();
    let mut hazards = Vec::new();
    let mut pairs = 0;
    for (a, b) in ranges
        .iter()
        .tuple_combinations()
        .filter(|(a, b)| a.written || b.written)
    {
        let pointers = symbols.params.values[a.base.0].zip(symbols.params.values[b.base.0]);
        if a.base != b.base
            && pointers.is_some_and(|(a, b)| !symbols.host.may_alias(symbols.function, a, b))
        {
            continue;
        }
        if a.is_approximate || b.is_approximate {
            let conflict =
                |(&(first, writes), &(second, also)): (&(ValueId, bool), &(ValueId, bool))| {
                    (writes || also)
                        && symbols
                            .host
                            .types_may_alias(symbols.function, first, second)
                };
            if !a.users.iter().cartesian_product(&b.users).any(conflict) {
                continue;
            }
        }
        pairs += 1;
        let apart = if options.run_time_alias_checks {
            assume_apart(symbols, assumptions, a, b)
        } else {
            None
        };
        match (apart, pointers) {
            _ if pairs > MAX_PAIRS => {
                return Err(Reason::TooLarge {
                    what: "pairs of arrays that may overlap",
                    limit: MAX_PAIRS,
                }
                .into());
            }
            (Some(stage), _) if b.is_hoisted => hazards.push(Hazard {
                writes: instructions(&a.users, true),
                loads: instructions(&b.users, false),
                stage,
            }),
            (Some(_), _) => {}
            _ if b.is_hoisted => {
                let obstacle = HoistObstacle::Overwritten(a.instruction);
                return Err(Failure::PinLoad(b.instruction, obstacle));
            }
            (None, Some((base, _))) if a.base == b.base => return Err(Failure::KeepFlat(base)),
            _ => {
                let (unknown, other) = if a.offsets.is_none() { (a, b) } else { (b, a) };
                return Err(Failure::Rejected(Rejection {
                    root: (!options.run_time_alias_checks).then_some(RootCause::NoAliasChecks),
                    ..unknown.may_overlap(other.instruction)
                }));
            }
        }
    }
    separate_errno(symbols, assumptions, layout, &ranges)?;
    // A row that is too short stops the source, which then reads no later entry of a table.
    assumptions.list.extend(row_lengths);
    separate_rows(assumptions, layout, &ranges)?;
    let of_rows = (0..layout.arrays.len())
        .map(ArrayId)
        .filter(|&id| matches!(layout.arrays[id].storage, Storage::Rows { .. }));
    let row_users = of_rows.flat_map(|id| array_users(layout, id)).collect_vec();
    hazards.push(Hazard {
        writes: instructions(&row_users, true),
        loads: ranges
            .iter()
            .filter(|range| range.is_hoisted)
            .flat_map(|range| instructions(&range.users, false))
            .collect(),
        // Rows are tested after every load.
        stage: Some(ParamId(symbols.params.list.len())),
    });
    Ok(hazards)
}

fn instructions(users: &[(ValueId, bool)], writing: bool) -> Vec<ValueId> {
    users
        .iter()
        .filter(|&&(_, writes)| writes == writing)
        .map(|&(instruction, _)| instruction)
        .collect()
}

pub fn array_users(layout: &Layout, array: ArrayId) -> impl Iterator<Item = (ValueId, bool)> {
    let accesses = layout
        .memory_accesses
        .iter()
        .flat_map(|(&instruction, memory_accesses)| {
            memory_accesses
                .iter()
                .flat_map(|memory_access| &memory_access.cases)
                .map(move |case| (instruction, &case.1))
        });
    accesses
        .filter(move |(_, access)| access.array == array)
        .map(|(instruction, access)| (instruction, access.writes()))
}

fn array_ranges(symbols: &Symbols, layout: &Layout) -> impl Iterator<Item = AccessRange> {
    layout
        .arrays
        .iter()
        .enumerate()
        .filter_map(|(index, array)| {
            let Storage::Memory { base } = array.storage else {
                return None;
            };
            let (instruction, written) =
                array_users(layout, ArrayId(index)).max_by_key(|&(_, writes)| writes)?;
            let is_approximate = array.extents.is_empty();
            Some(AccessRange {
                base,
                offsets: if is_approximate {
                    approximate_range(symbols, layout, ArrayId(index), base)
                } else {
                    Some(array.byte_range())
                },
                is_approximate,
                users: array_users(layout, ArrayId(index)).collect(),
                written,
                instruction,
                is_hoisted: false,
                inexact: layout.inexact.get(&ArrayId(index)).copied(),
            })
        })
}

fn approximate_range(
    symbols: &Symbols,
    layout: &Layout,
    array: ArrayId,
    base: ParamId,
) -> Option<(Expr, Expr)> {
    let memory_accesses =
        layout
            .memory_accesses
            .iter()
            .flat_map(|(&instruction, memory_accesses)| {
                memory_accesses
                    .iter()
                    .map(move |memory_access| (instruction, memory_access))
            });
    let accesses = memory_accesses.filter_map(|(instruction, memory_access)| {
        let (_, access) = memory_access
            .cases
            .iter()
            .find(|(_, access)| access.array == array)?;
        Some((instruction, memory_access.pointer, access.ty.bytes()))
    });
    let (low, high) = byte_ranges::byte_range(
        symbols.host,
        symbols.function,
        symbols.params.values[base.0]?,
        accesses,
    )?;
    Some((low.into(), high.into()))
}

/// The memory that hoisted loads read.
fn hoisted_ranges(symbols: &Symbols) -> Vec<AccessRange> {
    let mut ranges: BTreeMap<(ParamId, Expr), AccessRange> = BTreeMap::new();
    for &id in &symbols.params.required {
        let (ParamSource::Load { base, offset, .. }, Some(load)) = (
            symbols.params.list[id].source.clone(),
            symbols.params.values[id.0],
        ) else {
            continue;
        };
        let loads = symbols.loads_of(id);
        let end = &offset + i128::from(symbols.params.list[id].ty.bytes());
        // Neighbouring fields share one range, unless an array may lie between them.
        let key = (base, &offset - offset.constant_term().rem_euclid(64));
        let range = ranges.entry(key).or_insert(AccessRange {
            base,
            offsets: Some((offset.clone(), end.clone())),
            is_approximate: false,
            users: Vec::new(),
            written: false,
            instruction: load,
            is_hoisted: true,
            inexact: None,
        });
        range
            .users
            .extend(loads.into_iter().map(|load| (load, false)));
        range.offsets = range
            .offsets
            .take()
            .map(|(low, high)| (Expr::min_of(low, offset), Expr::max_of(high, end)));
    }
    ranges.into_values().collect()
}

/// Returns the stage of the test, or nothing if there can be none.
fn assume_apart(
    symbols: &mut Symbols,
    assumptions: &mut Assumptions,
    a: &AccessRange,
    b: &AccessRange,
) -> Option<Option<ParamId>> {
    let (first, second) = (a.offsets.as_ref()?, b.offsets.as_ref()?);
    let params = &mut symbols.params;
    let parts = [
        &first.0,
        &first.1,
        &second.0,
        &second.1,
        &a.base.into(),
        &b.base.into(),
    ];
    let stage = parts
        .into_iter()
        .filter_map(|part| params.stage(part))
        .max();
    if a.base == b.base {
        let apart = Cond::le(&first.1, &second.0).or(Cond::le(&second.1, &first.0));
        if apart.every_expr(&|expr| expr.is_linear() && is_affine(expr)) {
            let everywhere = Domain::everywhere(&params.spaces).ok()?;
            return assumptions
                .assume(params, &apart, AssumptionReason::NoAlias, &everywhere)
                .ok()
                .map(|()| stage);
        }
        return assumptions
            .test(params, apart, AssumptionReason::NoAlias)
            .ok()
            .map(|()| stage);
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
        .ok()
        .map(|()| stage)
}

/// `errno` is an `int` of its own, so memory that is larger than one cannot be it.
fn separate_errno(
    symbols: &mut Symbols,
    assumptions: &mut Assumptions,
    layout: &Layout,
    ranges: &[AccessRange],
) -> Result<(), Failure> {
    let Some(&call) = layout.errno_calls.first() else {
        return Ok(());
    };
    let (host, function) = (symbols.host, symbols.function);
    for range in ranges {
        let may_be_errno = |&(access, _): &(ValueId, bool)| {
            let element = match function[access].opcode {
                Opcode::Load { .. } => access,
                Opcode::Store { .. } => function[access].operands[0],
                _ => return false,
            };
            matches!(
                crate::operations::model_type(function, element),
                Type::Int(..=32)
            ) && host.call_may_write(function, call, access)
        };
        let in_larger_object = symbols.params.values[range.base.0].is_some_and(|base| {
            host.is_readable(function, base, ERRNO_BYTES + 1, symbols.cfg.entering)
        });
        if !in_larger_object && range.users.iter().any(may_be_errno) {
            let is_larger = range.offsets.as_ref().map_or(Cond::FALSE, |(low, high)| {
                Cond::lt(
                    i128::from(ERRNO_BYTES),
                    high - Expr::min_of(low.clone(), 0.into()),
                )
            });
            assumptions
                .test(&mut symbols.params, is_larger, AssumptionReason::NoAlias)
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

fn separate_rows(
    assumptions: &mut Assumptions,
    layout: &Layout,
    ranges: &[AccessRange],
) -> Result<(), Failure> {
    let of_rows = (0..layout.arrays.len())
        .map(ArrayId)
        .filter(|&id| matches!(layout.arrays[id].storage, Storage::Rows { .. }));
    let arrays = of_rows
        .map(|id| (id, array_users(layout, id).any(|(_, writes)| writes)))
        .collect_vec();
    let Some(&(first, _)) = arrays.first() else {
        return Ok(());
    };
    let user = array_users(layout, first)
        .next()
        .map(|(instruction, _)| instruction)
        .expect("an array has an access");
    let mut bounds = Vec::new();
    for range in ranges {
        let is_table = |&(id, _): &(ArrayId, bool)| match layout.arrays[id].storage {
            Storage::Rows { table, .. } => table == range.base,
            _ => false,
        };
        let offsets = range
            .offsets
            .as_ref()
            .filter(|_| !(range.written && arrays.iter().any(is_table)));
        let (low, high) = offsets.ok_or(range.may_overlap(user))?;
        bounds.push((low + range.base, high + range.base, range.written));
    }
    assumptions.list.push(Assumption {
        reason: AssumptionReason::NoAlias,
        test: Test::RowsApart {
            arrays,
            ranges: bounds,
        },
    });
    Ok(())
}
