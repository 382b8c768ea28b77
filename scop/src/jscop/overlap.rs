//! The run-time check covers the elements that the source touches. Where changed accesses go further, or
//! write what was only read, it must grow with them.

use itertools::Itertools;

use super::{Fault, FileResult, arrays, ensure};
use crate::{
    Access, ArrayId, Assumption, AssumptionReason, Cond, Expr, LoopId, Polyhedron, Scop, Statement,
    Storage, Test, Var,
};

/// `source` is `scop` before its accesses changed.
pub fn extend_check(source: &Scop, scop: &mut Scop) -> FileResult<()> {
    let of_program = |id: &ArrayId| {
        matches!(
            source.arrays[*id].storage,
            Storage::Memory { .. } | Storage::Rows { .. }
        )
    };
    let in_use = source
        .array_ids()
        .filter(of_program)
        .filter(|&id| uses(scop, id).next().is_some())
        .collect_vec();
    let mut grown = Vec::new();
    for &id in &in_use {
        if is_written(scop, id) && !is_written(source, id) || leaves_extents(source, scop, id)? {
            measure(scop, id)?;
            grown.push(id);
        }
    }
    for (&a, &b) in in_use.iter().tuple_combinations() {
        if (grown.contains(&a) || grown.contains(&b))
            && (is_written(scop, a) || is_written(scop, b))
        {
            let ((a_begin, a_end), (b_begin, b_end)) = (addresses(scop, a)?, addresses(scop, b)?);
            assume(
                scop,
                AssumptionReason::NoAlias,
                Cond::le(a_end, b_begin).or(Cond::le(b_end, a_begin)),
            );
        }
    }
    Ok(())
}

fn uses(scop: &Scop, id: ArrayId) -> impl Iterator<Item = (&Statement, &Access)> {
    let all = scop
        .statements
        .iter()
        .flat_map(|user| user.accesses.iter().map(move |access| (user, access)));
    all.filter(move |(_, access)| access.array == id)
}

fn is_written(scop: &Scop, id: ArrayId) -> bool {
    scop.statements.iter().any(|statement| statement.writes(id))
}

fn assume(scop: &mut Scop, reason: AssumptionReason, condition: Cond) {
    scop.assumptions
        .extend((!condition.is_true()).then_some(Assumption {
            reason,
            test: Test::Holds(condition),
        }));
}

fn leaves_extents(source: &Scop, scop: &Scop, id: ArrayId) -> isl::Result<bool> {
    let dims = (0..source.arrays[id].extents.len())
        .map(Var::Symbol)
        .collect_vec();
    let outside = !arrays::within_extents(&source.arrays[id], &dims);
    let is_new = |(statement, access): &(&Statement, &Access)| {
        !uses(source, id).any(|(user, old)| {
            user.name == statement.name && old.same_element(access) && old.domain.is_none()
        })
    };
    for (statement, access) in uses(scop, id)
        .filter(is_new)
        .filter(|(_, access)| access.subscripts.is_some())
    {
        let cells = scop
            .relation(statement, access)?
            .range()?
            .intersect_params(&scop.context)?;
        if !scop.spaces.restrict(&cells, &dims, &outside)?.is_empty()? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Gives the array the extents of its accesses, and assumes that different subscripts are different bytes.
fn measure(scop: &mut Scop, id: ArrayId) -> FileResult<()> {
    addresses(scop, id)?;
    let dims = (0..scop.arrays[id].strides.len())
        .map(|dim| Var::Counter(LoopId(dim)))
        .collect_vec();
    let mut pieces = Vec::new();
    for (statement, access) in uses(scop, id) {
        let cells = scop
            .relation(statement, access)?
            .range()?
            .intersect_params(&scop.context)?;
        pieces.extend(scop.spaces.polyhedra(&cells.remove_divs()?, &dims)?);
    }
    let range = |dim: Var| Polyhedron::extremes(&pieces, &dim.into(), &Var::is_param);
    let extents: Option<_> = dims.into_iter().map(range).collect();
    scop.arrays[id].extents =
        extents.ok_or_else(|| Fault::new(format!("{} has no bounds", scop.arrays[id].name)))?;
    if let Some(strides) =
        arrays::constant_strides(&scop.arrays[id]).filter(|_| !rows_fit(scop, id).is_true())
    {
        arrays::flatten(scop, id, &strides);
    }
    if is_written(scop, id) {
        let fit = rows_fit(scop, id);
        ensure(fit != Cond::FALSE, || {
            format!(
                "the subscripts of {} leave their rows",
                scop.arrays[id].name
            )
        })?;
        assume(scop, AssumptionReason::InBounds, fit);
    }
    Ok(())
}

fn rows_fit(scop: &Scop, id: ArrayId) -> Cond {
    let array = &scop.arrays[id];
    let (mut span, mut conditions) = (Expr::from(i128::from(array.unit)), Vec::new());
    for (stride, (first, last)) in array.strides.iter().zip(&array.extents).rev() {
        conditions.push(Cond::equal(first, last).or(Cond::le(&span, stride)));
        span = span + stride * (last - first);
    }
    Cond::all(conditions)
}

/// The first address that is touched, and the one after the last.
fn addresses(scop: &Scop, id: ArrayId) -> FileResult<(Expr, Expr)> {
    let array = &scop.arrays[id];
    match array.storage {
        Storage::Memory { base } if !array.extents.is_empty() => {
            let (begin, end) = array.byte_range();
            Ok((begin + base, end + base))
        }
        _ => Err(Fault::new(format!(
            "the changed accesses need a new test for overlap with {}, which has no single range of addresses",
            array.name
        ))),
    }
}
