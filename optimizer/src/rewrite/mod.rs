//! Changes to the model that keep its results and allow more orders.

mod borders;
mod channels;
mod gaps;
mod in_element;
mod pivots;
mod scratch;

use isl::{Result, Set};
use lory_scop::{Scop, Statement};

/// Nothing if no rewrite applies.
pub fn rewrite(scop: &Scop) -> Result<Option<Scop>> {
    // Scalars go first, so that a scratch array that has taken one in is privatized with it.
    let steps = [
        in_element::store_scalars_in_elements,
        channels::roll_up_channels,
        scratch::privatize_scratch_arrays,
        gaps::split_at_gaps,
        borders::split_off_borders,
        pivots::split_at_pivots,
    ];
    let mut rewritten: Option<Scop> = None;
    for step in steps {
        rewritten = step(rewritten.as_ref().unwrap_or(scop))?.or(rewritten);
    }
    Ok(rewritten)
}

/// Replaces each statement for which `split` gives parts.
fn split_statements(
    scop: &Scop,
    split: impl Fn(&Statement) -> Result<Option<Vec<(Statement, Set)>>>,
) -> Result<Option<Scop>> {
    let (mut statements, mut changed) = (Vec::new(), false);
    for statement in &scop.statements {
        let Some(parts) = split(statement)? else {
            statements.push(statement.clone());
            continue;
        };
        changed = true;
        for (index, (part, domain)) in parts.into_iter().enumerate() {
            statements.push(part.restricted(format!("{}_{index}", statement.name), domain)?);
        }
    }
    Ok(changed.then(|| Scop { statements, ..scop.clone() }))
}
