//! What the cost model counts in a finished schedule. `cargo xtask calibrate` fits the weights to this.

use lory_cost::{CostModel, Named, Problem, Weights};
use lory_schedule::plan::Tree;
use lory_scop::Scop;
use lory_scop::dependences::Dependences;

use crate::{Machine, guesses};

pub struct Prediction {
    pub cycles: f64,
    /// For each weight, by how much the cycles grow with it.
    pub counts: Named,
}

/// Without a `tree`, for the source's loops.
pub fn predict(
    scop: &Scop,
    dependences: &Dependences,
    machine: &Machine,
    tree: Option<&Tree>,
) -> isl::Result<Prediction> {
    let short = &guesses::short_loops(scop)?;
    let cycles = |weights: Weights| -> isl::Result<f64> {
        let machine = &Machine {
            weights,
            ..machine.clone()
        };
        let (cost, top) = CostModel::new(Problem {
            scop,
            dependences,
            machine,
            short,
            may_vectorize: true,
        })?;
        Ok(tree.map_or_else(
            || cost.source_order(&top).cycles,
            |tree| cost.price(tree, &top),
        ))
    };
    Ok(Prediction {
        cycles: cycles(machine.weights)?,
        counts: machine.weights.counts(cycles)?,
    })
}
