//! Proves a plan, knowing nothing of how it was found. Code is generated only from what has passed here.
//!
//! | File | What it proves |
//! |---|---|
//! | `forms` | Each statement runs once. Nodes nest as code generation needs, and each statement has the vector form, or may go to the thread, that its place asks for |
//! | `order` | Each dependence is respected by the first node that tells its two instances apart, and none crosses lanes or threads. A loop may reorder the updates of a reduction, but tiles may not |
//! | `kernels` | A kernel's main statements are alike and fill its domain. Its padding is harmless, and its stages are the operands that it must copy, and fit |
//! | `storage` | Cells of a temporary share storage only if their lifetimes do not meet. Nothing sees a sum that has partial results |

mod forms;
mod kernels;
mod order;
mod storage;

use std::ops::Deref;

use lory_scop::dependences::{DependenceKind, Dependences};
use lory_scop::{ArrayId, Scop, StmtId};

use crate::plan::Plan;

/// The only kind of plan that code is generated from.
#[derive(Clone, Debug)]
pub struct CheckedPlan(Plan);

impl Deref for CheckedPlan {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.0
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Violation {
    #[error(transparent)]
    Dependence(Box<BrokenDependence>),
    #[error("{0}")]
    Malformed(String),
    #[error(transparent)]
    Isl(#[from] isl::Error),
}

/// A dependence that a plan reverses, or lets run at once.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "{first} must run before {second}, for example at {first}[{before}] and {second}[{after}]",
    first = .names[0], second = .names[1], before = .instances[0].1, after = .instances[1].1
)]
pub struct BrokenDependence {
    pub kind: DependenceKind,
    pub array: ArrayId,
    names: [String; 2],
    /// One pair of it: each statement, with the values of its iterators.
    pub instances: [(StmtId, String); 2],
}

pub fn check(scop: &Scop, dependences: &Dependences, plan: Plan) -> Result<CheckedPlan, Violation> {
    forms::check(scop, &plan)?;
    order::check(scop, dependences, &plan)?;
    kernels::check(scop, &plan)?;
    storage::check(scop, &plan)?;
    Ok(CheckedPlan(plan))
}

fn require(holds: bool, rule: impl std::fmt::Display) -> Result<(), Violation> {
    match holds {
        true => Ok(()),
        false => Err(Violation::Malformed(rule.to_string())),
    }
}
