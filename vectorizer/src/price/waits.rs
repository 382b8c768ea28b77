//! What a body waits for, however few its instructions: recurrences, cache lines and stores.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use lory_scop::{LoopId, OperationClass};

use crate::Analysis;
use crate::graph::{Graph, NodeId, Op, VECTOR_LOOP};
use crate::schedule::{Schedule, Step};

/// From the second-level cache.
const BYTES_PER_CYCLE: f64 = 24.0;
const LINE_BYTES: f64 = 64.0;
/// A load waits so long for a store that it overlaps in part.
const FORWARDING_STALL_CYCLES: f64 = 14.0;
const UPDATE_CYCLES: f64 = 0.5;
const MASKED_FIELD_CYCLES: f64 = 0.2;

/// The cycles from `carried` to its next value; zero if that does not depend on it.
pub fn latency(graph: &Graph, live: &BTreeSet<NodeId>, carried: NodeId) -> f64 {
    let mut ready = HashMap::from([(carried, 0.0)]);
    let scope = live
        .iter()
        .copied()
        .filter(|&id| graph[id].site.scope == graph[carried].site.scope);
    for id in scope.filter(|&id| graph[id].op != Op::Carried) {
        let latest = graph[id]
            .operands
            .iter()
            .filter_map(|operand| ready.get(operand))
            .copied()
            .reduce(f64::max);
        let own = match graph.operation(id).map(|operation| operation.class) {
            Some(OperationClass::Free) => 0.0,
            Some(OperationClass::FloatAdd) => 3.0,
            Some(OperationClass::Multiply) => 4.0,
            Some(OperationClass::Divide) => 13.0,
            Some(OperationClass::SquareRoot) => 20.0,
            Some(OperationClass::Simple) => 2.0,
            _ => 1.0,
        };
        ready.extend(latest.map(|latest| (id, latest + own)));
    }
    ready
        .get(&graph[carried].operands[1])
        .copied()
        .unwrap_or(0.0)
}

pub fn carried_in<'a>(
    graph: &'a Graph,
    live: &'a BTreeSet<NodeId>,
    scope: LoopId,
) -> impl Iterator<Item = NodeId> + 'a {
    (live.iter().copied())
        .filter(move |&id| graph[id].op == Op::Carried && graph[id].site.scope == Some(scope))
}

/// What the cache lines cost that `lanes` iterations of the vector loop enter, in one iteration of `scope`.
pub fn traffic(analysis: &Analysis, scope: LoopId, lanes: u32) -> f64 {
    let (graph, memory) = (&analysis.body.graph, &analysis.memory);
    let size = |bytes: &lory_scop::Expr| {
        bytes
            .as_constant()
            .map_or(LINE_BYTES, |bytes| (bytes.abs() as f64).min(LINE_BYTES))
    };
    let clusters = memory.clusters.iter().filter(|cluster| {
        graph[cluster.members[0]].site.scope == Some(scope)
            && memory.arrays[cluster.array].scratch.is_none()
    });
    let bytes = clusters.map(|cluster| {
        let across = size(&cluster.stride) * f64::from(lanes);
        let along = cluster
            .variables
            .iter()
            .map(|&variable| size(&cluster.slope(variable)))
            .fold(0.0, f64::max);
        match scope {
            VECTOR_LOOP => across,
            _ if along < LINE_BYTES && across > 0.0 => along * f64::from(lanes),
            _ => along.max(if along > 0.0 { across } else { 0.0 }),
        }
    });
    bytes.sum::<f64>() / BYTES_PER_CYCLE
}

/// What one pass through the body of `scope` takes at least, in a strip of `lanes`.
pub fn least_cycles(analysis: &Analysis, schedule: &Schedule, scope: LoopId, lanes: u32) -> f64 {
    let (graph, live) = (&analysis.body.graph, &analysis.live);
    let chains = carried_in(graph, live, scope).map(|carried| {
        let times = match schedule.steps[&scope]
            .iter()
            .find(|step| step.nodes().contains(&carried))
        {
            Some(Step::InOrder(_)) => f64::from(lanes),
            Some(Step::Node(_)) => 1.0,
            _ => 0.0,
        };
        times * latency(graph, live, carried)
    });
    let stalls = if scope == VECTOR_LOOP && has_forwarding_stall(analysis, lanes) {
        FORWARDING_STALL_CYCLES
    } else {
        0.0
    };
    chains.fold(traffic(analysis, scope, lanes).max(stalls), f64::max)
}

/// Whether a vector is loaded from across two that have just been stored.
fn has_forwarding_stall(analysis: &Analysis, lanes: u32) -> bool {
    let memory = &analysis.memory;
    memory
        .clusters
        .iter()
        .filter(|cluster| cluster.writes)
        .any(|cluster| {
            let strip = cluster.stride.constant_term() * i128::from(lanes);
            let references = || {
                cluster
                    .members
                    .iter()
                    .map(|member| memory.references[member])
            };
            references()
                .cartesian_product(references().collect_vec())
                .any(|(store, load)| {
                    let behind = (store.offset - load.offset) * strip.signum();
                    store.writes
                        && !load.writes
                        && (cluster.stride.constant_term().abs()..2 * strip.abs()).contains(&behind)
                        && behind != strip.abs()
                })
        })
}

/// What each iteration may cost beyond its instructions. Updates in order wait for their addresses to be extracted from
/// a vector, and masked structures are shuffled whole even if the source would have skipped nearly all.
pub fn cycles_at_risk(analysis: &Analysis, schedule: &Schedule) -> f64 {
    let graph = &analysis.body.graph;
    let risks = schedule.steps[&VECTOR_LOOP].iter().map(|step| match step {
        Step::InOrder(nodes) => {
            UPDATE_CYCLES
                * nodes
                    .iter()
                    .filter(|&&id| matches!(graph[id].op, Op::Store(_)))
                    .count() as f64
        }
        Step::Fields(fields) if fields.len() > 1 && graph[fields[0]].site.guard.is_some() => {
            MASKED_FIELD_CYCLES * fields.len() as f64
        }
        _ => 0.0,
    });
    risks.sum()
}
