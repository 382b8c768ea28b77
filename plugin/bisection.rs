//! `-lory-region-limit`, which finds the one region behind a wrong result.

use std::sync::atomic::{AtomicU64, Ordering};

use llvm::{Function, Host};
use lory_analysis::Shape;

/// Numbers a region that is ready to be emitted, and says on standard error whether it will be.
pub fn admits(host: &Host, function: &Function, shape: &Shape, limit: u64) -> bool {
    static SEEN: AtomicU64 = AtomicU64::new(0);
    let number = SEEN.fetch_add(1, Ordering::Relaxed) + 1;
    let place = host
        .loop_location(function, shape.nests[0])
        .map_or(String::new(), |at| format!(" at {at}"));
    let fate = if number <= limit {
        "transformed"
    } else {
        "left alone"
    };
    eprintln!(
        "lory: region {number}: {} {}{place}: {fate}",
        function.name,
        shape.name(function)
    );
    number <= limit
}
