//! The changes to a model that only options ask for. Past its budget, a region goes on without one.

use lory_optimizer::{Elimination, Expansion};

use crate::budget::Phases;
use crate::outcome::{Model, Outcome};

const OVER_BUDGET: &str = "its data flow takes more than the budget that -lory-isl-budget sets";

/// `-lory-run-dce`.
pub fn eliminate_dead_iterations(phases: Phases, model: Model) -> Outcome<Model> {
    if !phases.options.eliminate_dead {
        return Ok(model);
    }
    let eliminate = || Ok(lory_optimizer::eliminate_dead_iterations(&model.scop));
    Ok(
        match phases.run("Lory dead iterations", &model.scop, eliminate)? {
            Err(isl::Error::Budget) => model.with_note(
                "NotEliminated",
                format!("dead iterations not removed: {OVER_BUDGET}"),
            ),
            Err(error) => return Err(error.into()),
            Ok(None) => model,
            Ok(Some(Elimination { scop, shrunk })) => model.changed_to(
                scop,
                format!("dead iterations of {} removed", shrunk.join(" and ")),
            ),
        },
    )
}

/// `-lory-enable-mse`. Also returns whether any array was expanded.
pub fn expand(phases: Phases, mut model: Model) -> Outcome<(Model, bool)> {
    if !phases.options.expand {
        return Ok((model, false));
    }
    let limit = phases.options.expansion_bytes;
    let expand = || Ok(lory_optimizer::expand(&model.scop, limit));
    let Expansion {
        scop,
        expanded,
        kept,
    } = match phases.run("Lory expansion", &model.scop, expand)? {
        Err(isl::Error::Budget) => {
            let message = format!("not expanded: {OVER_BUDGET}");
            return Ok((model.with_note("NotExpanded", message), false));
        }
        other => other?,
    };
    for (array, hindrance) in kept {
        let message = format!("{array} not expanded: {}", hindrance.describe());
        model = model.with_note("NotExpanded", message);
    }
    if expanded.is_empty() {
        return Ok((model, false));
    }
    let change = format!("{} expanded", expanded.join(" and "));
    Ok((model.changed_to(scop, change), true))
}
