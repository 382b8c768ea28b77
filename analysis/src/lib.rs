//! From IR to models.
//!
//! [`detect`] picks the regions. It accepts one by translating its control flow and addresses, so
//! nothing is decided twice. [`build_scop`] then forms statements and gives scalars their cells.

mod allocations;
mod bodies;
mod callees;
mod case;
mod cfg;
mod collapsed;
mod detection;
mod explanation;
mod names;
mod operations;
mod options;
mod packed_fields;
mod peeling;
mod preparation;
mod rejection;
mod root_cause;
mod rounding;
mod scop_info;
mod screen;
mod speculated;
mod stack_arrays;
mod stack_scopes;
mod transients;
mod translation;
mod wide_counters;

pub use bodies::{HostAliases, body_graph, check_body_rounding};
pub use case::{Case, FixedParam, LikelyCases, ParamRole};
pub use cfg::RegionCfg;
pub use collapsed::collapse_of;
pub use detection::{
    Detection, Region, detect, forbidding_attribute, has_sweeps, is_hand_vectorized,
};
pub use options::Options;
pub use preparation::{demote_phis, prepare};
pub use rejection::{Reason, Rejection, Rounding};
pub use rounding::{constant_products, rehearse_rounding, stands_in_fused_sum};
pub use scop_info::build_scop;
pub use screen::{DONE_PROPERTY, has_hint, is_modelled};
pub use transients::deferred_fills;
