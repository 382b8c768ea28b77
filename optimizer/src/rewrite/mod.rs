//! Changes to the model that keep its results and allow more orders.

mod borders;
mod channels;
mod gaps;
mod in_element;
mod pivots;
mod scratch;

use isl::{Result, Set};
use lory_scop::{Scop, Statement};

pub use scratch::source_array;

type Step = fn(&Scop) -> Result<Option<Scop>>;

/// Scalars go first, so that a scratch array that has taken one in is privatized with it.
const STEPS: [(&str, Step); 6] = [
    (
        "scalars kept in array elements",
        in_element::store_scalars_in_elements,
    ),
    ("channels rolled up", channels::roll_up_channels),
    (
        "scratch arrays privatized",
        scratch::privatize_scratch_arrays,
    ),
    ("split at gaps", gaps::split_at_gaps),
    ("borders split off", borders::split_off_borders),
    ("split at pivots", pivots::split_at_pivots),
];

/// Also returns what was done.
pub fn rewrite(scop: &Scop) -> Result<(Scop, Vec<&'static str>)> {
    let (mut scop, mut done) = (scop.clone(), Vec::new());
    for (name, step) in STEPS {
        if let Some(changed) = step(&scop)? {
            scop = changed;
            done.push(name);
        }
    }
    Ok((scop, done))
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
    Ok(changed.then(|| Scop {
        statements,
        ..scop.clone()
    }))
}
