//! The pass plugin. `stages` holds the pipeline up to the point where IR changes, and `passes` the rest.

mod bisection;
mod budget;
mod dot;
mod entry;
mod exchange;
mod failure;
mod files;
mod options;
mod passes;
mod remarks;
mod report;
mod stages;
mod steering;
