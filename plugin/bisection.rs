//! `-lory-region-limit`, which finds the one region behind a wrong result.

use std::sync::atomic::{AtomicU64, Ordering};

use llvm::{Function, Host};
use lory_analysis::RegionCfg;

use crate::options::Options;
use crate::outcome::{FunctionPlan, Obstacle};

/// The count runs on from function to function, so it cannot be part of an analysis.
pub fn within_limit(host: &Host, plan: &FunctionPlan, options: &Options) -> FunctionPlan {
    plan.holding_back(|region| {
        let limit = options.region_limit?;
        let is_admitted = admits(host, &plan.detection.function, &region.cfg, limit);
        (!is_admitted).then_some(Obstacle::PastLimit)
    })
}

/// Numbers a region that is ready to be emitted, and says on standard error whether it will be.
fn admits(host: &Host, function: &Function, cfg: &RegionCfg, limit: u64) -> bool {
    static SEEN: AtomicU64 = AtomicU64::new(0);
    let number = SEEN.fetch_add(1, Ordering::Relaxed) + 1;
    let place = host
        .loop_location(function, cfg.nests[0])
        .map_or(String::new(), |at| format!(" at {at}"));
    let fate = if number <= limit {
        "transformed"
    } else {
        "left alone"
    };
    eprintln!(
        "lory: region {number}: {} {}{place}: {fate}",
        function.name,
        cfg.name(function)
    );
    number <= limit
}
