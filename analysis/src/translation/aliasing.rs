//! Assumes that arrays do not overlap, and that hoisted loads would run and read what they read before.

use std::collections::BTreeMap;

use itertools::Itertools;
use llvm::{Opcode, ValueId};
use lory_scop::{
    ArrayId, Assumption, AssumptionReason, Cond, Expr, ParamId, ParamSource, Storage, Test, Type, Var,
};

use super::Failure;
use super::affine::is_affine;
use super::arrays::Layout;
use super::assumptions::{Assumptions, Domain};
use super::byte_ranges;
use super::control::Control;
use super::row_checks::{keep_guarded_rows, row_lengths};
use super::symbolic::Symbols;
use crate::{Options, Reason};

/// The check grows with the square of the number of arrays.
const MAX_PAIRS: usize = 512;
const ERRNO_BYTES: u32 = 4;

/// Memory that the region touches through one pointer.
struct Span {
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
}

pub fn separate(
    symbols: &mut Symbols,
    assumptions: &mut Assumptions,
    control: &Control,
    layout: &Layout,
    options: &Options,
) -> Result<(), Failure> {
    keep_guarded_rows(symbols, assumptions, control, layout)?;
    let row_lengths = row_lengths(symbols, assumptions, control, layout)?;
    let hoisted = hoisted_spans(symbols, assumptions, control)?;
    let spans = array_spans(symbols, layout).chain(hoisted).collect_vec();
    let mut pairs = 0;
    for (a, b) in spans.iter().tuple_combinations().filter(|(a, b)| a.written || b.written) {
        let pointers = symbols.params.values[a.base.0].zip(symbols.params.values[b.base.0]);
        if a.base != b.base && pointers.is_some_and(|(a, b)| !symbols.host.may_alias(symbols.function, a, b))
        {
            continue;
        }
        if a.is_approximate || b.is_approximate {
            let conflict = |(&(first, writes), &(second, also)): (&(ValueId, bool), &(ValueId, bool))| {
                (writes || also) && symbols.host.types_may_alias(symbols.function, first, second)
            };
            if !a.users.iter().cartesian_product(&b.users).any(conflict) {
                continue;
            }
        }
        pairs += 1;
        let apart =
            if options.run_time_alias_checks { assume_apart(symbols, assumptions, a, b) } else { None };
        match (apart, pointers) {
            _ if pairs > MAX_PAIRS => {
                return Err(
                    Reason::TooLarge { what: "pairs of arrays that may overlap", limit: MAX_PAIRS }.into()
                );
            }
            (Some(()), _) => {}
            _ if b.is_hoisted => return Err(Failure::PinLoad(b.instruction)),
            (None, Some((base, _))) if a.base == b.base => return Err(Failure::KeepFlat(base)),
            _ => {
                let (unknown, other) = if a.offsets.is_none() { (a, b) } else { (b, a) };
                return Err(Reason::UncheckableAlias.because(unknown.instruction, other.instruction).into());
            }
        }
    }
    separate_errno(symbols, assumptions, layout, &spans)?;
    separate_rows(assumptions, layout, &spans)?;
    assumptions.list.extend(row_lengths);
    Ok(())
}

pub fn array_users(layout: &Layout, array: ArrayId) -> impl Iterator<Item = (ValueId, bool)> {
    let accesses = layout.sites.iter().flat_map(|(&instruction, sites)| {
        sites.iter().flat_map(|site| &site.cases).map(move |case| (instruction, &case.1))
    });
    accesses
        .filter(move |(_, access)| access.array == array)
        .map(|(instruction, access)| (instruction, access.writes()))
}

fn array_spans(symbols: &Symbols, layout: &Layout) -> impl Iterator<Item = Span> {
    layout.arrays.iter().enumerate().filter_map(|(index, array)| {
        let Storage::Memory { base } = array.storage else { return None };
        let (instruction, written) = array_users(layout, ArrayId(index)).max_by_key(|&(_, writes)| writes)?;
        let is_approximate = array.extents.is_empty();
        Some(Span {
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
        })
    })
}

fn approximate_range(
    symbols: &Symbols,
    layout: &Layout,
    array: ArrayId,
    base: ParamId,
) -> Option<(Expr, Expr)> {
    let sites = layout
        .sites
        .iter()
        .flat_map(|(&instruction, sites)| sites.iter().map(move |site| (instruction, site)));
    let accesses = sites.filter_map(|(instruction, site)| {
        let (_, access) = site.cases.iter().find(|(_, access)| access.array == array)?;
        Some((instruction, site.pointer, access.ty.bytes()))
    });
    let (low, high) =
        byte_ranges::byte_range(symbols.host, symbols.function, symbols.params.values[base.0]?, accesses)?;
    Some((low.into(), high.into()))
}

/// The memory that hoisted loads read. Also assumes that each would have run.
fn hoisted_spans(
    symbols: &mut Symbols,
    assumptions: &mut Assumptions,
    control: &Control,
) -> Result<Vec<Span>, Failure> {
    let mut spans: BTreeMap<(ParamId, Expr), Span> = BTreeMap::new();
    for id in symbols.params.required.clone() {
        let (ParamSource::Load { base, offset, always_readable, .. }, Some(load)) =
            (symbols.params.list[id].source.clone(), symbols.params.values[id.0])
        else {
            continue;
        };
        let loads = symbols
            .invariant_loads
            .iter()
            .filter(|&(_, &own)| own == id)
            .map(|(&load, _)| load)
            .chain([load])
            .collect_vec();
        let first = loads
            .iter()
            .filter_map(|&load| symbols.function[load].block)
            .filter(|&block| !control.is_guarded(block))
            .min_by_key(|&block| symbols.shape.order(block));
        match first {
            _ if always_readable => {}
            Some(block) => assume_runs(symbols, assumptions, id, &control.domains[&block])
                .ok_or(Failure::PinLoad(load))?,
            None => return Err(Failure::PinLoad(load)),
        }
        let end = &offset + i128::from(symbols.params.list[id].ty.bytes());
        // Neighbouring fields share one range, unless an array may lie between them.
        let key = (base, &offset - offset.constant_term().rem_euclid(64));
        let span = spans.entry(key).or_insert(Span {
            base,
            offsets: Some((offset.clone(), end.clone())),
            is_approximate: false,
            users: Vec::new(),
            written: false,
            instruction: load,
            is_hoisted: true,
        });
        span.users.extend(loads.into_iter().map(|load| (load, false)));
        span.offsets =
            span.offsets.take().map(|(low, high)| (Expr::min_of(low, offset), Expr::max_of(high, end)));
    }
    Ok(spans.into_values().collect())
}

/// Makes the check, before it loads `id`, confirm that `domain` has an iteration whatever is loaded later.
fn assume_runs(
    symbols: &mut Symbols,
    assumptions: &mut Assumptions,
    id: ParamId,
    domain: &Domain,
) -> Option<()> {
    let mut idle = assumptions.context.clone().subtract(domain.set.clone().params().ok()?).ok()?;
    idle = idle.align_params(symbols.params.spaces.param_space()).ok()?;
    for (position, var) in symbols.params.spaces.params().enumerate() {
        if lory_scop::latest_load(&symbols.params.list, &var.into(), &|_| true) >= Some(id) {
            idle = idle.eliminate(isl::Dim::Param, position, 1).ok()?;
        }
    }
    // Tested as it is: simplified by the context, it could lean on loads that come later.
    let runs = !symbols.params.spaces.condition(&idle.clone().coalesce().ok()?).ok()?;
    assumptions.test(&mut symbols.params, runs, AssumptionReason::LoadRuns).ok()?;
    assumptions.exclude(&mut symbols.params, idle, AssumptionReason::LoadRuns).ok()
}

fn assume_apart(symbols: &mut Symbols, assumptions: &mut Assumptions, a: &Span, b: &Span) -> Option<()> {
    let (first, second) = (a.offsets.as_ref()?, b.offsets.as_ref()?);
    let params = &mut symbols.params;
    if a.base == b.base {
        let apart = Cond::le(&first.1, &second.0).or(Cond::le(&second.1, &first.0));
        if apart.every_expr(&|expr| expr.is_linear() && is_affine(expr)) {
            let everywhere = Domain::everywhere(&params.spaces).ok()?;
            return assumptions.assume(params, &apart, AssumptionReason::NoAlias, &everywhere).ok();
        }
        return assumptions.test(params, apart, AssumptionReason::NoAlias).ok();
    }
    let mut ends = |span: &Span, (low, high): &(Expr, Expr)| {
        [("begin", low), ("end", high)].map(|(end, offset)| {
            let address = params.derive(offset + span.base);
            if let Some(Var::Param(id)) = address.as_var() {
                params.list[id].name = format!("{}_{end}{}", params.list[span.base].name, id.0);
            }
            address
        })
    };
    let ([begin_a, end_a], [begin_b, end_b]) = (ends(a, first), ends(b, second));
    assumptions
        .test(params, Cond::le(end_a, begin_b).or(Cond::le(end_b, begin_a)), AssumptionReason::NoAlias)
        .ok()
}

/// `errno` is an `int` of its own, so memory that is larger than one cannot be it.
fn separate_errno(
    symbols: &mut Symbols,
    assumptions: &mut Assumptions,
    layout: &Layout,
    spans: &[Span],
) -> Result<(), Failure> {
    let Some(&call) = layout.errno_calls.first() else { return Ok(()) };
    let (host, function) = (symbols.host, symbols.function);
    for span in spans {
        let element = match function[span.instruction].opcode {
            Opcode::Load { .. } => span.instruction,
            Opcode::Store { .. } => function[span.instruction].operands[0],
            _ => continue,
        };
        let is_integer = matches!(super::operations::model_type(function, element), Type::Int(..=32));
        let in_larger_object = symbols.params.values[span.base.0]
            .is_some_and(|base| host.is_readable(function, base, ERRNO_BYTES + 1, symbols.shape.entering));
        if is_integer && !in_larger_object && host.call_may_write(function, call, span.instruction) {
            let is_larger = span.offsets.as_ref().map_or(Cond::FALSE, |(low, high)| {
                Cond::lt(i128::from(ERRNO_BYTES), high - Expr::min_of(low.clone(), 0.into()))
            });
            assumptions.test(&mut symbols.params, is_larger, AssumptionReason::NoAlias).map_err(|_| {
                if span.is_hoisted {
                    Failure::PinLoad(span.instruction)
                } else {
                    Reason::UncheckableAlias.because(span.instruction, call).into()
                }
            })?;
        }
    }
    Ok(())
}

fn separate_rows(assumptions: &mut Assumptions, layout: &Layout, spans: &[Span]) -> Result<(), Failure> {
    let of_rows = (0..layout.arrays.len())
        .map(ArrayId)
        .filter(|&id| matches!(layout.arrays[id].storage, Storage::Rows { .. }));
    let arrays = of_rows.map(|id| (id, array_users(layout, id).any(|(_, writes)| writes))).collect_vec();
    let Some(&(first, _)) = arrays.first() else { return Ok(()) };
    let user = array_users(layout, first)
        .next()
        .map(|(instruction, _)| instruction)
        .expect("an array has an access");
    let mut ranges = Vec::new();
    for span in spans {
        let is_table = |&(id, _): &(ArrayId, bool)| match layout.arrays[id].storage {
            Storage::Rows { table, .. } => table == span.base,
            _ => false,
        };
        let offsets = span.offsets.as_ref().filter(|_| !(span.written && arrays.iter().any(is_table)));
        let (low, high) = offsets.ok_or(Reason::UncheckableAlias.because(span.instruction, user))?;
        ranges.push((low + span.base, high + span.base, span.written));
    }
    assumptions
        .list
        .push(Assumption { reason: AssumptionReason::NoAlias, test: Test::RowsApart { arrays, ranges } });
    Ok(())
}
