//! Splits a loop at the one iteration that writes what all its iterations read, as in shortest paths.
//! In `d[i][j] = min(d[i][j], d[i][k] + d[k][j])`, only `j == k` writes `d[i][k]`. The pieces `j < k` and `j > k`
//! are parallel.

use isl::Result;
use itertools::Itertools;
use lory_scop::{Cond, Expr, Scop, Statement, Var};

use super::Piece;

pub fn split_at_pivots(scop: &Scop) -> Result<Option<Scop>> {
    let Some(inner_only) = split_loop(scop, 0)? else {
        return Ok(None);
    };
    // The outer loop is split first, so that the pieces of one row stay neighbours and can share its loop.
    split_loop(scop, 1)?.map_or(Ok(Some(inner_only)), |outer| split_loop(&outer, 0))
}

/// Splits the loop that has `inside` others in it.
fn split_loop(scop: &Scop, inside: usize) -> Result<Option<Scop>> {
    super::split_statements(scop, |statement| {
        let Some(distance) = distance_from_pivot(statement, inside) else {
            return Ok(None);
        };
        let mut pieces = Vec::new();
        for side in [
            Cond::lt(&distance, 0),
            Cond::zero(distance.clone()),
            Cond::lt(0, &distance),
        ] {
            let domain = scop
                .spaces
                .restrict(&statement.domain, &statement.counters(), &side)?
                .coalesce()?;
            if domain.is_empty()? {
                return Ok(None);
            }
            pieces.push(Piece::of(statement, domain));
        }
        Ok(Some(pieces))
    })
}

/// How far the iterator of the loop with `inside` others in it is past the point where a write meets a read that does
/// not move.
fn distance_from_pivot(statement: &Statement, inside: usize) -> Option<Expr> {
    let counter = Var::Counter(*statement.loops.iter().nth_back(inside)?);
    let (writes, reads): (Vec<_>, Vec<_>) = statement
        .accesses
        .iter()
        .partition(|access| access.writes());
    let pairs = itertools::iproduct!(writes, reads)
        .filter(|(write, read)| write.array == read.array && !read.uses(counter));
    let differences = pairs.filter_map(|(write, read)| {
        let each = write
            .subscripts
            .as_ref()?
            .iter()
            .zip(read.subscripts.as_ref()?)
            .map(|(a, b)| a - b);
        each.filter(|difference| !difference.is_zero())
            .exactly_one()
            .ok()
    });
    let normalized = differences
        .filter(|difference| difference.is_linear() && difference.coefficient(counter).abs() == 1);
    normalized
        .map(|difference| &difference * difference.coefficient(counter))
        .all_equal_value()
        .ok()
}
