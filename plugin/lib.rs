//! The pass plugin. `stages` and `planning` hold the pipeline up to the point where IR changes, and `passes`
//! the rest.

mod bisection;
mod budget;
mod dot;
mod entry;
mod exchange;
mod failure;
mod files;
mod machine;
mod options;
mod passes;
mod planning;
mod remarks;
mod report;
mod stages;
mod steering;
mod target;
