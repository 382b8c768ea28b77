//! The polyhedral model of a region, its dependences, the plan that reorders it, and the checker
//! that judges a plan. Nothing here knows LLVM: IR values appear only as opaque indices.

mod body;
pub mod checker;
mod condition;
pub mod dependences;
mod expr;
mod format;
mod ids;
mod model;
pub mod plan;
mod polyhedron;
mod print;
mod spaces;
mod verifier;

pub use body::{Node, Operation, OperationClass, ReductionOperator, SubRegionPart, Type, prune};
pub use condition::Cond;
pub use expr::{Atom, Expr, Term, Var};
pub use format::Names;
pub use ids::*;
pub use model::*;
pub use polyhedron::{Bounds, Minimum, Polyhedron};
pub use spaces::{Spaces, counters};
pub use verifier::verify;
