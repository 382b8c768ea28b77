//! Index-set splitting: a statement becomes several, on disjoint pieces of its domain, each of which is simpler than
//! the whole. The three modules differ in where they cut.

mod borders;
mod gaps;
mod pivots;

use isl::{Result, Set};
use lory_scop::{Scop, Statement};

pub use borders::split_off_borders;
pub use gaps::split_at_gaps;
pub use pivots::split_at_pivots;

/// Replaces each statement for which `split` gives pieces.
fn split_statements(
    scop: &Scop,
    split: impl Fn(&Statement) -> Result<Option<Vec<(Statement, Set)>>>,
) -> Result<Option<Scop>> {
    let (mut statements, mut changed) = (Vec::new(), false);
    for statement in &scop.statements {
        let Some(pieces) = split(statement)? else {
            statements.push(statement.clone());
            continue;
        };
        changed = true;
        for (index, (piece, domain)) in pieces.into_iter().enumerate() {
            statements.push(piece.restricted(format!("{}_{index}", statement.name), domain)?);
        }
    }
    Ok(changed.then(|| Scop {
        statements,
        ..scop.clone()
    }))
}
