//! The cycles of dependences that an innermost loop carries. In `s += a[i]`, each iteration waits for the addition
//! of the one before. In `a[i] = a[i + 1]` none waits, though the loop is not parallel.

use std::collections::BTreeMap;

use itertools::Itertools;
use lory_scop::dependences::{Dependence, DependenceKind};
use lory_scop::{AccessId, ArrayId, Cond, Minimum, StmtId};

use crate::graph::DependenceEdge;
use crate::level::Choice;
use crate::{CostModel, Level};

pub const STORE_TO_LOAD_CYCLES: f64 = 6.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Recurrences {
    /// The least time between two iterations.
    pub cycles: f64,
    /// The array or scalar whose recurrence takes that time.
    pub slowest: Option<ArrayId>,
    /// The time if no register carries an array's element from one iteration to the next.
    pub cycles_through_memory: f64,
    /// LLVM's analysis of memory may allow vectors, but they would not run. Either a value that is no reduction
    /// is in a register for the very next iteration, or a fixed cell lies within a row and fails the alias check.
    pub forbids_vectors: bool,
    /// All that the loop carries are reductions into one cell.
    pub only_reduces: bool,
}

impl CostModel<'_> {
    /// The recurrences of a loop over `choice` around the statements of `level`.
    pub fn recurrences(&self, level: &Level, choice: &Choice) -> Recurrences {
        *choice
            .innermost
            .get_or_init(|| self.find_recurrences(level, choice))
    }

    fn find_recurrences(&self, level: &Level, choice: &Choice) -> Recurrences {
        if choice.parallel {
            return Recurrences {
                only_reduces: true,
                ..Recurrences::default()
            };
        }
        let is_flow = |edge: &&DependenceEdge| {
            edge.is_reduction() || edge.dependence.kind == DependenceKind::ReadAfterWrite
        };
        let flows = || level.graph.edges.iter().filter(is_flow);
        let is_within_iteration = |edge: &&DependenceEdge| {
            edge.dependence.source < edge.dependence.target
                && !edge
                    .pairs
                    .excludes(&Cond::zero(edge.along(&choice.schedule)))
        };
        let within = flows()
            .filter(is_within_iteration)
            .map(|edge| edge.dependence);
        let within = within
            .sorted_by_key(|dependence| dependence.target)
            .collect_vec();
        let mut found = Recurrences::default();
        for edge in flows() {
            let (dependence, (source, target)) = (edge.dependence, edge.ends());
            let Some(distance) = (target <= source)
                .then(|| self.steady_distance(edge, choice))
                .flatten()
            else {
                continue;
            };
            let wait = self.profiles[target.0].latency(dependence.target_access);
            let mut arrivals = BTreeMap::from([(target, wait)]);
            for next in within.iter().filter(|next| next.target <= source) {
                let Some(&ready) = arrivals.get(&next.source) else {
                    continue;
                };
                let arrival = ready + self.profiles[next.target.0].latency(next.target_access);
                arrivals
                    .entry(next.target)
                    .and_modify(|known| *known = known.max(arrival))
                    .or_insert(arrival);
            }
            if let Some(cycles) = arrivals.get(&source) {
                let moves = self.moves_along(target, dependence.target_access, choice);
                let reloaded =
                    (cycles + if moves { STORE_TO_LOAD_CYCLES } else { 0.0 }) / distance as f64;
                let wait = if distance == 1 { *cycles } else { reloaded };
                if wait > found.cycles {
                    (found.cycles, found.slowest) = (wait, Some(dependence.array));
                }
                found.cycles_through_memory = found.cycles_through_memory.max(reloaded);
                found.forbids_vectors |= distance == 1 && !edge.is_reduction();
            }
        }
        found.forbids_vectors |= level.graph.edges.iter().any(|edge| {
            let Dependence {
                source,
                source_access,
                target,
                target_access,
                ..
            } = *edge.dependence;
            self.moves_along(source, source_access, choice)
                != self.moves_along(target, target_access, choice)
                && edge.crosses(&choice.schedule)
        });
        let reduces = |edge: &DependenceEdge| {
            edge.is_reduction()
                && !self.moves_along(
                    edge.dependence.target,
                    edge.dependence.target_access,
                    choice,
                )
        };
        found.only_reduces = level
            .graph
            .edges
            .iter()
            .all(|edge| reduces(edge) || !edge.crosses(&choice.schedule));
        found
    }

    fn moves_along(&self, id: StmtId, access: AccessId, choice: &Choice) -> bool {
        let statement = &self.scop.statements[id];
        choice
            .dims
            .get(&id)
            .is_some_and(|&dim| statement.accesses[access].uses(statement.counters()[dim]))
    }

    /// The iterations between a write and its read, if every iteration has such a pair. A pivot that one iteration
    /// writes and all later ones read makes no chain.
    fn steady_distance(&self, edge: &DependenceEdge, choice: &Choice) -> Option<i64> {
        let (dependence, along) = (edge.dependence, edge.along(&choice.schedule));
        let carried = edge.pairs.and(&Cond::lt(0, &along));
        let Minimum::AtLeast(least) = carried.minimum(&along) else {
            return None;
        };
        let stands_still = !self.moves_along(dependence.source, dependence.source_access, choice)
            && !self.moves_along(dependence.target, dependence.target_access, choice);
        (stands_still || carried.implies(&Cond::le(&along, i128::from(least))))
            .then_some(least.max(1))
    }

    /// The longest wait of `reads` for the iteration before, along `dim`.
    pub fn chain_cycles(&self, id: StmtId, reads: &[AccessId], dim: usize) -> f64 {
        let statement = &self.scop.statements[id];
        let waiting = self.profiles[id.0]
            .latencies
            .iter()
            .filter(|latency| reads.contains(&latency.read));
        let through_memory = |read: AccessId| {
            if statement.accesses[read].uses(statement.counters()[dim]) {
                STORE_TO_LOAD_CYCLES
            } else {
                0.0
            }
        };
        waiting
            .map(|latency| latency.cycles + through_memory(latency.read))
            .fold(0.0, f64::max)
    }
}
