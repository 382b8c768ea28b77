//! Predicts the cycles of the source's loop and of the vector code, on one core that issues out of order.
//!
//! A body takes as long as its busiest unit, its longest recurrence or its traffic asks. `docs/cost-model.md` has the
//! reasoning.

mod program;
mod source;
mod waits;

use lory_scop::{LoopId, Operation, OperationClass, Type};

pub use self::program::of_program;
pub use self::source::{cycles_lost_by_llvm, of_source};
pub use self::waits::{cycles_at_risk, least_cycles};
use crate::graph::Graph;

/// The iterations of an inner loop about which nothing is known.
pub const UNKNOWN_TRIPS: f64 = 32.0;
/// How much longer than the average lane the slowest one stays in a loop.
pub const DIVERGENCE: f64 = 1.5;

/// What a core starts in one cycle.
const INSTRUCTIONS: f64 = 4.0;
const VECTOR_OPERATIONS: f64 = 2.5;
const SHUFFLES: f64 = 1.5;
const LOADS: f64 = 2.0;
const STORES: f64 = 1.0;
/// A call of libm, which overlaps little with the code around it.
const CALL_CYCLES: f64 = 30.0;
const INTEGER_DIVISION_CYCLES: f64 = 7.0;

/// How busy each unit is. The first five count instructions, and the others cycles.
#[derive(Clone, Copy, Default)]
struct Work {
    instructions: f64,
    vector: f64,
    shuffles: f64,
    loads: f64,
    stores: f64,
    divider: f64,
    stalls: f64,
}

#[derive(Clone, Copy)]
enum Unit {
    Scalar,
    Vector,
    Shuffle,
    Load,
    Store,
    Divider,
    Stall,
}

impl Work {
    fn add(&mut self, unit: Unit, amount: f64) {
        match unit {
            Unit::Scalar => {}
            Unit::Vector => self.vector += amount,
            Unit::Shuffle => {
                (self.shuffles, self.vector) = (self.shuffles + amount, self.vector + amount)
            }
            Unit::Load => self.loads += amount,
            Unit::Store => self.stores += amount,
            Unit::Divider => return self.divider += amount,
            Unit::Stall => return self.stalls += amount,
        }
        self.instructions += amount;
    }

    fn cycles(&self, least: f64) -> f64 {
        let busy = [
            self.instructions / INSTRUCTIONS,
            self.vector / VECTOR_OPERATIONS,
            self.shuffles / SHUFFLES,
            self.loads / LOADS,
            self.stores / STORES,
            self.divider,
        ];
        busy.into_iter().fold(least, f64::max) + self.stalls
    }
}

/// The unit that one instruction of `operation` keeps busy, and by how much.
fn operation_work(operation: &Operation, lanes: u32) -> (Unit, f64) {
    let precision = if operation.ty == Type::Float(32) {
        0.7
    } else {
        1.0
    };
    match operation.class {
        OperationClass::Free => (Unit::Vector, f64::from(operation.name == "fneg")),
        OperationClass::Divide => (Unit::Divider, 4.5 * precision),
        OperationClass::SquareRoot => (Unit::Divider, 8.0 * precision),
        OperationClass::Call => (Unit::Stall, CALL_CYCLES * f64::from(lanes)),
        _ => (Unit::Vector, 1.0 + f64::from(operation.is_unfused)),
    }
}

pub fn expected_trips(graph: &Graph, inner: LoopId) -> f64 {
    graph.loops[inner.0]
        .max_trips
        .map_or(UNKNOWN_TRIPS, |trips| f64::from(trips).min(UNKNOWN_TRIPS))
}
