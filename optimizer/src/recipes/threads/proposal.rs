//! What threads on one node of a schedule are predicted to take.

use lory_schedule::plan::Tree;
use lory_scop::StmtId;
use ordered_float::OrderedFloat;

/// The number of threads that the choice is made for.
pub const THREADS: f64 = 4.0;
/// Waking the threads, and the barrier after them.
pub const LAUNCH_CYCLES: f64 = 5000.0;
/// Threads are used at run time where there is this much work for each launch.
const WORTH_CYCLES: f64 = 12.0 * LAUNCH_CYCLES;

/// One way to give a node threads.
pub struct Proposal {
    pub tree: Tree,
    /// The cycles of `tree` on one thread.
    pub cycles: f64,
    pub speedup: f64,
    pub launches: f64,
    pub is_uneven: bool,
    pub reductions: Vec<StmtId>,
}

impl Proposal {
    pub fn shared_cycles(&self) -> f64 {
        self.cycles / self.speedup + self.launches * LAUNCH_CYCLES
    }

    /// What the sizes of tiles are chosen by. The same tiles run where there are fewer threads, so their overhead counts again.
    pub fn rank(&self) -> f64 {
        self.shared_cycles() + self.cycles / THREADS
    }

    /// A smaller problem also has fewer launches.
    pub fn least_cycles(&self) -> f64 {
        WORTH_CYCLES * self.launches.sqrt()
    }
}

pub fn cheapest(proposals: impl IntoIterator<Item = Proposal>) -> Option<Proposal> {
    (proposals.into_iter()).min_by_key(|proposal| OrderedFloat(proposal.rank()))
}

/// The number of tiles is a guess, so the last one is taken to run alone.
pub fn speedup_of_tiles(tiles: f64) -> f64 {
    tiles * THREADS / (tiles + THREADS - 1.0)
}

pub fn speedup_of_pieces(pieces: f64) -> f64 {
    pieces / (pieces / THREADS).ceil()
}

/// Threads idle while the diagonals grow and shrink.
pub fn speedup_of_wavefront(first: f64, second: f64) -> f64 {
    first * second / (first + second - 1.0).max(first * second / THREADS + THREADS - 1.0)
}
