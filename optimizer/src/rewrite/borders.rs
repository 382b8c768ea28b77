//! Gives a loop along the top or the bottom of a grid a loop over its one row, so that the sweeps before and after it can be
//! fused across it.
//!
//! ```text
//! for (j) b[n - 1][j] = -b[n - 2][j];    ->    for (j) for (r = n - 1; r <= n - 1; r++) b[r][j] = -b[r - 1][j];
//! ```
//!
//! The new loop is innermost, so the source's order stays. The search may then move it outwards.

use isl::{Dim, Result};
use lory_scop::{Cond, DomainLoop, Expr, LoopId, Scop, Statement};

pub fn give_borders_rows(scop: &Scop) -> Result<Option<Scop>> {
    let mut rewritten: Option<Scop> = None;
    for id in scop.statement_ids() {
        let statement = &scop.statements[id];
        let Some(row) = row_of(scop, statement).filter(|_| lies_between_sweeps(scop, statement))
        else {
            continue;
        };
        let new = rewritten.get_or_insert_with(|| scop.clone());
        let rows = LoopId(new.loops.len());
        new.loops.push(DomainLoop {
            name: format!("row{}", rows.0),
            source: None,
            implicit: true,
            ..scop.loops[statement.loops[0]].clone()
        });
        let border = &mut new.statements[id];
        border.loops.push(rows);
        let unbounded = border
            .domain
            .clone()
            .add_dims(Dim::Set, 1)?
            .set_tuple_name(&border.name)?;
        border.domain =
            scop.spaces
                .restrict(&unbounded, &border.counters(), &Cond::equal(rows, &row))?;
        let of_grids = (border
            .accesses
            .iter_mut()
            .flat_map(|access| &mut access.subscripts))
        .filter(|all| all.len() > statement.loops.len());
        for first in of_grids
            .map(|all| &mut all[0])
            .filter(|first| (&**first - &row).as_constant().is_some())
        {
            *first = &*first - &row + rows;
        }
    }
    Ok(rewritten)
}

/// The first subscript of the one element that `statement` writes, if its loops run along all other dimensions.
fn row_of(scop: &Scop, statement: &Statement) -> Option<Expr> {
    let mut writes = statement.accesses.iter().filter(|access| access.writes());
    let (write, subscripts) = writes
        .next()
        .and_then(|write| Some((write, write.subscripts.as_ref()?)))?;
    let is_plain = |access: &lory_scop::Access| {
        access.domain.is_none() && !scop.arrays[access.array].is_temporary()
    };
    (writes.next().is_none()
        && statement.accesses.iter().all(is_plain)
        && !statement.loops.is_empty()
        && scop.arrays[write.array].rank() == statement.loops.len() + 1
        && subscripts[0].is_linear()
        && !subscripts[0].has_counters())
    .then(|| subscripts[0].clone())
}

/// Whether other nests with one more loop use its array, both before it and after it.
fn lies_between_sweeps(scop: &Scop, border: &Statement) -> bool {
    let sweeps = scop.statements.iter().filter(|other| {
        other.loops.len() == border.loops.len() + 1
            && other.common_depth(border) == 0
            && other
                .accesses
                .iter()
                .any(|access| border.writes(access.array))
    });
    sweeps.clone().any(|sweep| sweep.position < border.position)
        && sweeps.clone().any(|sweep| sweep.position > border.position)
}
