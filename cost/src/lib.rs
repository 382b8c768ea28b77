//! Predicts the cycles of a schedule. Nothing here knows LLVM, or chooses a schedule.
//!
//! A [`CostModel`] sums up each statement once, as a [`Profile`]. [`CostModel::price`] then folds over a tree: `issue`
//! prices statements, `loops` and `recurrences` what a loop adds, `memory` the misses and `kernel` a register kernel.
//! `source` prices the source's own order, as LLVM will compile it. `docs/cost-model.md` has the reasoning.

mod dims;
mod domain;
mod graph;
mod issue;
mod kernel;
mod level;
mod loops;
mod machine;
mod memory;
mod model;
mod price;
mod profile;
mod recurrences;
mod reference;
mod row_factors;
mod setting;
mod source;
mod stalls;
mod strips;
mod weights;

pub use dims::{Dims, StatementDim};
pub use graph::DependenceEdge;
pub use issue::StepShape;
pub use kernel::{BROADCAST, KernelPrices, PACKED};
pub use level::{Choice, Level, Position};
pub use loops::Innermost;
pub use lory_schedule::plan::MAX_REDUCED_STREAMS;
pub use machine::{AccessCosts, CacheSizes, Machine, SourceLoop, VectorAccess};
pub use memory::ALWAYS_AFFORDABLE_BYTES;
pub use model::{CostModel, Problem, ShortLoops, Temporary};
pub use price::{Candidate, TileChoice};
pub use profile::{Computation, Profile};
pub use reference::{Reference, Stride, address_of};
pub use row_factors::RowFactors;
pub use setting::{DataGuards, Edge, Setting};
pub use strips::Along;
pub use weights::{Named, Weights};
