//! The options that the analysis reads.

#[derive(Clone, Debug)]
pub struct Options {
    /// Also take single loops, and nests that are vectorized by hand.
    pub process_unprofitable: bool,
    /// The isl operations that one phase may spend on one region.
    pub isl_budget: u64,
    pub hoist_loads: bool,
    pub allow_non_affine: bool,
    /// Look for likely cases of the parameters.
    pub versions: bool,
    /// Look for arrays that nothing reads after their region, and for runs of single loops.
    pub pipelines: bool,
    pub run_time_alias_checks: bool,
    /// Show the scalars from before the region as reads.
    pub read_only_scalars: bool,
    /// An isl set over the parameters, by name, that the run-time check adds.
    pub context: Option<String>,
}
