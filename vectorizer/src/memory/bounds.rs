//! How the run-time check finds the least and the greatest value of each variable in an address.
//!
//! An index that comes from data is *scanned*: a loop before the run computes it for each iteration, and does nothing
//! else. That loop reads tables, so it waits until they are known to stay as they are. A table's *stage* is the round
//! of the check in which that happens.

use std::collections::{BTreeSet, HashMap};

use lory_scop::{LoopId, Type};

use super::{ClusterId, Memory};
use crate::graph::{Graph, NodeId, Op, VECTOR_LOOP};
use crate::operators::{Arithmetic, Cast, Signedness};
use crate::specialize::Specialized;

/// Tables of tables of tables are scanned, and no more.
const MAX_STAGE: usize = 3;

pub enum Bound {
    Known([i64; 2]),
    /// By the test that ends this inner loop.
    Counted(LoopId),
    /// The variable is this value, perhaps extended.
    Scanned(NodeId, Signedness),
    /// The variable is a phi, given as `[next, initial]`, and `next` is scanned. GVN turns `t[i]` into such a phi where the
    /// loop also loads `t[i + 1]`.
    Earlier([NodeId; 2], Signedness),
}

pub fn bound(body: &Specialized, variable: NodeId) -> Bound {
    let graph = &body.graph;
    let (value, signedness) = match graph[variable].op {
        Op::Counter(inner) if body.inner_tests.contains_key(&inner) => {
            return Bound::Counted(inner);
        }
        Op::Cast {
            kind: Cast::Extend(signedness),
            ..
        } => (graph[variable].operands[0], signedness),
        _ => (variable, Signedness::Signed),
    };
    let mask = match graph[value].op {
        Op::Integer {
            operator: Arithmetic::And,
            ..
        } => graph[graph[value].operands[1]].constant(),
        _ => None,
    };
    match (mask, graph[value].ty) {
        (Some(mask @ 0..0x10000), _) => Bound::Known([0, mask]),
        (_, Type::Int(bits @ ..=8)) => Bound::Known(signedness.range(bits)),
        _ if graph[value].op == Op::Carried && graph[value].site.scope == Some(VECTOR_LOOP) => {
            let [first, next] = [0, 1].map(|at| graph[value].operands[at]);
            match graph[next].is_invariant() {
                true => Bound::Scanned(value, signedness),
                false => Bound::Earlier([next, first], signedness),
            }
        }
        _ => Bound::Scanned(value, signedness),
    }
}

/// Finds the stage of each cluster, once.
pub struct Stages<'a> {
    body: &'a Specialized,
    memory: &'a Memory,
    of_value: HashMap<NodeId, Option<usize>>,
}

impl<'a> Stages<'a> {
    pub fn new(body: &'a Specialized, memory: &'a Memory) -> Self {
        Stages {
            body,
            memory,
            of_value: HashMap::new(),
        }
    }

    /// Nothing if its range cannot be found beforehand.
    pub fn of_cluster(&mut self, cluster: ClusterId) -> Option<usize> {
        let values = self.scanned(cluster).into_iter();
        values
            .map(|(value, _)| self.of_value(value))
            .try_fold(0, |latest, stage| Some(latest.max(stage?)))
    }

    pub fn scanned(&self, cluster: ClusterId) -> Vec<(NodeId, Signedness)> {
        let variables = self.memory.clusters[cluster].variables.iter();
        let scanned = variables.filter_map(|&variable| match bound(self.body, variable) {
            Bound::Scanned(value, signedness) | Bound::Earlier([value, _], signedness) => {
                Some((value, signedness))
            }
            _ => None,
        });
        scanned.collect()
    }

    fn of_value(&mut self, value: NodeId) -> Option<usize> {
        if let Some(&known) = self.of_value.get(&value) {
            return known;
        }
        // A value that its own scan would need has no stage.
        self.of_value.insert(value, None);
        let graph = &self.body.graph;
        let mut stage = 1;
        for id in graph.slice([value]) {
            let is_recurrence =
                graph[id].op == Op::Carried && graph[id].site.scope == Some(VECTOR_LOOP);
            if is_recurrence || graph.sets_errno(id) || self.memory.is_written(id) {
                return None;
            }
            if let Some(table) = self.memory.references.get(&id) {
                stage = stage.max(1 + self.of_cluster(table.cluster)?);
            }
        }
        let stage = Some(stage).filter(|&stage| stage <= MAX_STAGE);
        self.of_value.insert(value, stage);
        stage
    }
}

/// The loads that decide what a scan of `values` reads, how long it runs, and whether it can trap.
pub fn steering_loads(graph: &Graph, values: impl IntoIterator<Item = NodeId>) -> BTreeSet<NodeId> {
    let is_unsafe = |&id: &NodeId| !graph.is_speculatable(&graph[id].op, &graph[id].operands);
    let steered = graph.slice(values).into_iter().filter(is_unsafe);
    let mut steering = graph.slice(steered.flat_map(|id| graph[id].needs()));
    steering.retain(|&id| graph[id].access().is_some());
    steering
}
