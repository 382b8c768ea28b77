//! From IR to models.
//!
//! [`detect`] picks the regions. It accepts one by translating its control flow and addresses, so
//! nothing is decided twice. [`build_scop`] then forms statements and gives scalars their cells.

mod callees;
mod detection;
mod explanation;
mod names;
mod peeling;
mod preparation;
mod rejection;
mod root_cause;
mod rounding;
mod scop_info;
mod translation;

pub use detection::{DONE_PROPERTY, Detection, Region, RegionCfg, detect};
pub use preparation::{demote_phis, prepare};
pub use rejection::{Reason, Rejection, Rounding};
pub use scop_info::build_scop;

#[derive(Clone, Debug)]
pub struct Options {
    /// Also take loops that hold no other loop.
    pub process_unprofitable: bool,
    /// The isl operations that one phase may spend on one region.
    pub isl_budget: u64,
    pub hoist_loads: bool,
    pub allow_non_affine: bool,
    pub run_time_alias_checks: bool,
    /// Show the scalars from before the region as reads.
    pub read_only_scalars: bool,
    /// An isl set over the parameters, by name, that the run-time check adds.
    pub context: Option<String>,
}

fn ir_value(value: llvm::ValueId) -> lory_scop::IrValue {
    lory_scop::IrValue(value.0)
}
