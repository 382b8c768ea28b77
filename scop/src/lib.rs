//! The polyhedral model of a region, and its dependences. Nothing here knows LLVM:
//! IR values appear only as opaque indices.

mod allocation;
mod body;
mod condition;
mod copies;
pub mod dependences;
mod expr;
pub mod flow;
mod format;
mod functions;
mod guards;
mod ids;
pub mod jscop;
mod model;
mod polyhedron;
mod print;
mod scan;
mod sketch;
mod source_names;
mod spaces;
mod transients;
mod verifier;

pub use allocation::Allocation;
pub use body::{
    Accumulation, FloatExceptions, Node, Operation, OperationClass, ReductionOperator,
    SubRegionPart, Type, prune,
};
pub use condition::Cond;
pub use copies::copying_body;
pub use expr::{Atom, Expr, Term, Var};
pub use format::Names;
pub use guards::needed_under;
pub use ids::*;
pub use model::*;
pub use polyhedron::{Bounds, Minimum, Polyhedron};
pub use scan::{Scan, ScanLoop, ScannedElement};
pub use sketch::{Sketch, sketch};
pub use source_names::SourceCounter;
pub use spaces::{Spaces, counters};
pub use transients::with_transient;
pub use verifier::verify;
