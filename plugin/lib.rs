//! The pass plugin. `stages` holds the pipeline up to the point where IR changes, and `passes` the rest.

mod entry;
mod failure;
mod options;
mod passes;
mod remarks;
mod stages;
