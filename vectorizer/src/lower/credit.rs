//! Some vector code loses on data that the price does not expect: a maximum of rising numbers, or an inner loop in which
//! one lane outlasts the others. Such a loop counts its gains and losses at run time, and hands over to the source's
//! loop once it has lost too much.

use lory_scop::Type;

use super::Plan;
use super::strip::Strip;
use crate::code::{Builder, Value, Variable};
use crate::graph::{NodeId, Op, VECTOR_LOOP};
use crate::operators::{Arithmetic, Cast, Predicate, Signedness};
use crate::schedule::Step;

/// A loop may go into debt by this many times its largest single loss, since the first strips always change a maximum.
const OVERDRAFT: i128 = 4;
/// What a `Step::Picks` loses when it has to run lane by lane: a mispredicted branch, and each node in each lane.
const MISPREDICTION_CYCLES: f64 = 15.0;
const CYCLES_PER_LANE_AND_NODE: f64 = 1.0;
/// The share of the source's cycles that a strip is sure to save otherwise.
const SAVED_SHARE: f64 = 0.4;
/// An inner loop breaks even with this many active lanes in each register: a numerator and a denominator.
const LEAST_BUSY_LANES: [u32; 2] = [3, 2];

#[derive(Clone, Copy)]
struct Balance {
    credit: Variable,
    overdraft: Variable,
}

/// What the vector code has saved, less what it has lost, since the loop was entered. Below zero, the source takes over.
#[derive(Clone, Copy, Default)]
pub struct Credit {
    /// In cycles.
    of_picks: Option<Balance>,
    /// In iterations of one lane.
    of_inner_loops: Option<Balance>,
}

fn cycles_in_order(nodes: &[NodeId], lanes: u32) -> f64 {
    MISPREDICTION_CYCLES + CYCLES_PER_LANE_AND_NODE * f64::from(lanes) * nodes.len() as f64
}

impl Balance {
    fn earn(self, code: &mut Builder, amount: Value) {
        let before = code.get(self.credit);
        let after = code.add(before, amount);
        code.set(self.credit, after);
    }

    fn spend(self, code: &mut Builder, amount: Value) {
        let before = code.get(self.overdraft);
        let allowed = code.with_number(Arithmetic::Mul, amount, OVERDRAFT);
        let after = code.binary(Arithmetic::UMax, before, allowed);
        code.set(self.overdraft, after);
        let raise = code.sub(after, before);
        let change = code.sub(raise, amount);
        self.earn(code, change);
    }
}

impl Credit {
    pub fn open(code: &mut Builder, plan: Plan) -> Credit {
        let (analysis, zero) = (plan.analysis, code.number(0));
        let mut has_picks = false;
        for step in &plan.schedule.steps[&VECTOR_LOOP] {
            if let Step::Picks(nodes) = step {
                has_picks = true;
                // A run must be long enough to repay its first strips.
                code.charge(2.0 * cycles_in_order(nodes, plan.lanes));
            }
        }
        let diverges = |&id: &NodeId| {
            matches!(analysis.body.graph[id].op, Op::Loop(_)) && analysis.variance.varies(id)
        };
        let mut balance = || Balance {
            credit: code.variable(zero, 1),
            overdraft: code.variable(zero, 1),
        };
        Credit {
            of_picks: has_picks.then(&mut balance),
            of_inner_loops: analysis.live.iter().any(diverges).then(&mut balance),
        }
    }

    pub fn is_left(self, code: &mut Builder) -> Value {
        let (always, zero) = (code.truth(true), code.number(0));
        (self.of_picks.iter().chain(&self.of_inner_loops)).fold(always, |so_far, balance| {
            let credit = code.get(balance.credit);
            let is_left = code.compare(Predicate::AtMost(Signedness::Signed), zero, credit);
            code.both(so_far, is_left)
        })
    }
}

impl Strip<'_> {
    pub fn earn_by_strip(&mut self) {
        if let Some(balance) = self.credit.of_picks {
            let saved = SAVED_SHARE * self.context.source_cycles * f64::from(self.lanes);
            let saved = self.code.number(saved.ceil() as i128);
            balance.earn(self.code, saved);
        }
    }

    pub fn spend_on_picks(&mut self, nodes: &[NodeId]) {
        if let Some(balance) = self.credit.of_picks {
            let lost = self.code.number(cycles_in_order(nodes, self.lanes) as i128);
            balance.spend(self.code, lost);
        }
    }

    /// An inner loop has run `count` times, and each lane has been on for `trips` of them.
    pub fn settle_inner_loop(&mut self, count: Value, trips: Value) {
        if let Some(balance) = self.credit.of_inner_loops {
            let registers = self
                .lanes
                .div_ceil(self.context.analysis.natural_lanes(self.context.machine));
            let busy = self.code.reduced(Arithmetic::Add, trips);
            let busy = self
                .code
                .cast(Cast::Extend(Signedness::Unsigned), busy, Type::INDEX);
            let earned = self
                .code
                .with_number(Arithmetic::Mul, busy, LEAST_BUSY_LANES[1]);
            let spent =
                self.code
                    .with_number(Arithmetic::Mul, count, LEAST_BUSY_LANES[0] * registers);
            balance.earn(self.code, earned);
            balance.spend(self.code, spent);
        }
    }
}
