//! Index-set splitting: a statement becomes several, on disjoint pieces of its domain, each of which is simpler than
//! the whole. The modules differ in where they cut.

mod borders;
mod gaps;
mod pivots;
mod taps;

use isl::{Result, Set};
use lory_scop::{Scop, Statement};

pub use borders::split_off_borders;
pub use gaps::split_at_gaps;
pub use pivots::split_at_pivots;
pub use taps::split_at_taps;

/// What a statement does on one piece of its domain.
struct Piece {
    statement: Statement,
    domain: Set,
}

impl Piece {
    fn of(statement: &Statement, domain: Set) -> Piece {
        Piece {
            statement: statement.clone(),
            domain,
        }
    }
}

/// Replaces each statement for which `split` gives pieces.
fn split_statements(
    scop: &Scop,
    split: impl Fn(&Statement) -> Result<Option<Vec<Piece>>>,
) -> Result<Option<Scop>> {
    let (mut statements, mut changed) = (Vec::new(), false);
    for statement in &scop.statements {
        let Some(pieces) = split(statement)? else {
            statements.push(statement.clone());
            continue;
        };
        changed = true;
        for (index, piece) in pieces.into_iter().enumerate() {
            let name = format!("{}_{index}", statement.name);
            statements.push(piece.statement.restricted(name, piece.domain)?);
        }
    }
    Ok(changed.then(|| Scop {
        statements,
        ..scop.clone()
    }))
}
