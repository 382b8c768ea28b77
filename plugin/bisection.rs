//! `-lory-region-limit`, which finds the one region behind a wrong result.

use std::sync::atomic::{AtomicU64, Ordering};

use llvm::{Function, Host, NaturalLoopId};
use lory_analysis::Region;

use crate::options::Options;
use crate::outcome::{FunctionPlan, Obstacle};

/// The count runs on from function to function, so it cannot be part of an analysis.
pub fn within_limit(host: &Host, plan: &FunctionPlan, options: &Options) -> FunctionPlan {
    let (Some(limit), function) = (options.region_limit, &*plan.detection.function) else {
        return plan.clone();
    };
    let mut plan = plan.holding_back(|Region { cfg, .. }| {
        let is_admitted = admits(host, function, cfg.nests[0], &cfg.name(function), limit);
        (!is_admitted).then_some(Obstacle::PastLimit)
    });
    (plan.vectorized).retain(|body| admits(host, function, body.at, &body.name(function), limit));
    plan
}

/// Numbers a region or a vector loop that is ready to be emitted, and says on standard error whether it will be.
fn admits(host: &Host, function: &Function, nest: NaturalLoopId, name: &str, limit: u64) -> bool {
    static SEEN: AtomicU64 = AtomicU64::new(0);
    let number = SEEN.fetch_add(1, Ordering::Relaxed) + 1;
    let place = host
        .loop_location(function, nest)
        .map_or(String::new(), |at| format!(" at {at}"));
    let fate = if number <= limit {
        "transformed"
    } else {
        "left alone"
    };
    eprintln!(
        "lory: region {number}: {} {name}{place}: {fate}",
        function.name
    );
    number <= limit
}
