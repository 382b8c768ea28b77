//! The pass plugin. Start at `driver`, which calls the phases in their order.
//!
//! `entry` is what LLVM calls, `passes` what each pass does, and `analyses` what the pass manager
//! caches. The other modules serve the driver.

mod analyses;
mod bisection;
mod bodies;
mod budget;
mod culprits;
mod dot;
mod driver;
mod emission;
mod entry;
mod exchange;
mod exposure;
mod failure;
mod files;
mod link_time;
mod machine;
mod model_options;
mod options;
mod outcome;
mod passes;
mod planning;
mod profiling;
mod remarks;
mod report;
mod schedule_files;
mod scheduling;
mod speculation;
mod target;
mod triage;
mod usage;
mod verdicts;
mod versions;
