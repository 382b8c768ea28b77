//! CodeGeneration: builds the run-time check and the new loops.
//!
//! The function keeps only the tests of the problem's size. The rest of the check and the new loops become a
//! function of their own, which returns whether the check passed, and the values that the loops leave behind.
//!
//! All new blocks are complete before any old block is changed, so a panic can take them back.
//!
//! To read it from the top: `wiring` joins the new code to the old, `dispatch` chains a region's versions, `region`
//! lists the steps for one of them, and `check`, `loops` and `bodies` follow the loop IR.

mod accesses;
mod affinity;
mod array_assignments;
mod bodies;
mod buffers;
mod builder;
mod check;
mod context;
mod control;
mod counters;
mod deferred_fills;
mod dispatch;
mod exits;
mod float_environment;
mod frame;
mod idle_lanes;
mod integers;
mod landmarks;
mod lanes;
mod libc;
mod loops;
mod memory;
mod openmp;
mod operations;
mod reductions;
mod region;
mod registers;
mod row_tables;
mod scans;
mod site;
mod sub_regions;
mod threads;
mod tracing;
mod vector_loops;
mod wiring;

pub use array_assignments::{Assignment, expand_assignment};
pub use landmarks::{CheckFailure, Landmarks};
pub use site::{DeferredFill, Site, Version};
pub use vector_loops::{VectorLoops, VectorSite, emit_vector_loops};
pub use wiring::{NewCode, emit};
