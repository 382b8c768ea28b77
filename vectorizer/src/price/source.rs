//! The cycles of the source's loop, in scalar code and in LLVM's vectors.

use std::collections::HashSet;

use itertools::Itertools;
use lory_cost::Machine;
use lory_scop::LoopId;

use super::waits::{carried_in, latency, traffic};
use super::{INSTRUCTIONS, INTEGER_DIVISION_CYCLES, Unit, Work, expected_trips, operation_work};
use crate::Analysis;
use crate::graph::{Graph, NodeId, Op, VECTOR_LOOP};
use crate::operators::Arithmetic;
use crate::schedule::{Schedule, Step};

/// What a branch on data loses on average, if it is mostly predicted.
const BRANCH_CYCLES: f64 = 0.5;

/// Of one iteration of the source's loop, in scalar code.
#[derive(Clone, Copy)]
pub struct SourcePrice {
    pub cycles: f64,
    /// With all data in the first-level cache.
    pub without_traffic: f64,
}

/// Each branch on data is taken half of the time, and no border is met.
pub fn of_source(source: &Graph, analysis: &Analysis) -> SourcePrice {
    let exits = source
        .ids()
        .filter(|&id| matches!(source[id].op, Op::Exit { .. }));
    let live = source.slice(source.outputs().chain(exits));
    let frequency = |id: NodeId| {
        let tests = source.masks_around(source[id].site.guard).map(|mask| {
            *source[mask]
                .operands
                .last()
                .filter(|_| source[mask].op == Op::Both)
                .unwrap_or(&mask)
        });
        let odds = |test: NodeId| match source.outcome_in_interior(test) {
            Some(holds) => f64::from(holds),
            None if source[test].is_invariant() || matches!(source[test].op, Op::Active(_)) => 1.0,
            None => 0.5,
        };
        tests.map(odds).product::<f64>()
    };
    let mut work = vec![Work::default(); source.loops.len()];
    // What is affine in the counters becomes a few increments.
    let mut affine = HashSet::new();
    for &id in &live {
        let node = &source[id];
        let Some(scope) = node.site.scope else {
            continue;
        };
        let is_affine = node
            .operands
            .iter()
            .all(|operand| affine.contains(operand) || source[*operand].is_invariant());
        let (unit, amount) = match node.op {
            Op::Counter(_)
            | Op::Offset
            | Op::Cast { .. }
            | Op::Integer {
                operator: Arithmetic::Add | Arithmetic::Sub | Arithmetic::Mul | Arithmetic::Shl,
                ..
            } if is_affine => {
                affine.insert(id);
                (Unit::Scalar, f64::from(matches!(node.op, Op::Counter(_))))
            }
            Op::Integer { operator, .. }
                if operator.divides() && !source.is_speculatable(&node.op, &node.operands) =>
            {
                (Unit::Divider, INTEGER_DIVISION_CYCLES)
            }
            Op::Integer { operator, .. } if operator.divides() => (Unit::Scalar, 3.0),
            Op::Integer { .. } | Op::Compare(_) | Op::Select => (Unit::Scalar, 1.0),
            Op::Apply(operation) => operation_work(&source.operations[operation], 1),
            Op::Load(_) => (Unit::Load, 1.0),
            Op::Store(_) => (Unit::Store, 1.0),
            _ => continue,
        };
        work[scope.0].add(unit, amount * frequency(id));
    }
    for guard in live
        .iter()
        .filter_map(|&id| source[id].site.guard)
        .unique()
        .filter(|&guard| !matches!(source[guard].op, Op::Active(_)))
    {
        if let Some(scope) = source[guard].site.scope {
            work[scope.0].add(Unit::Stall, BRANCH_CYCLES * frequency(guard));
        }
    }
    let loop_nodes = source.loop_nodes();
    let chain = |scope: LoopId| {
        let chains =
            carried_in(source, &live, scope).map(|carried| latency(source, &live, carried));
        let trips = source.loops[scope.0]
            .max_trips
            .filter(|_| scope != VECTOR_LOOP);
        chains.fold(0.0, f64::max) * trips.map_or(1.0, |trips| Machine::exposed_share(trips.into()))
    };
    let total = |least: &dyn Fn(LoopId) -> f64| {
        let mut cycles = vec![0.0; work.len()];
        for scope in (0..work.len()).rev().map(LoopId) {
            cycles[scope.0] += work[scope.0].cycles(least(scope));
            if let Some(parent) = source.loops[scope.0].parent {
                cycles[parent.0] +=
                    cycles[scope.0] * expected_trips(source, scope) * frequency(loop_nodes[&scope]);
            }
        }
        cycles[0]
    };
    SourcePrice {
        cycles: total(&|scope| chain(scope).max(traffic(analysis, scope, 1))),
        without_traffic: total(&chain),
    }
}

/// What LLVM's vectorizer would spend on each iteration beyond the plan's price, by taking lane by lane what the plan
/// takes whole: a subscript that data pick or that a table holds, and the fields of wide or masked structures.
pub fn cycles_lost_by_llvm(analysis: &Analysis, schedule: &Schedule) -> f64 {
    const MAX_INTERLEAVE_FACTOR: i128 = 8;
    let (graph, memory) = (&analysis.body.graph, &analysis.memory);
    let instructions = schedule.all_steps().map(|step| match step {
        Step::Fields(fields) if fields.len() > 1 => {
            let most = MAX_INTERLEAVE_FACTOR * memory.references[&fields[0]].bytes;
            let is_narrow = memory
                .cluster_of(fields[0])
                .stride
                .as_constant()
                .is_some_and(|stride| (1..=most).contains(&stride));
            fields.len() as f64
                * match graph[fields[0]].site.guard {
                    Some(_) => 4.0,
                    None => f64::from(!is_narrow),
                }
        }
        // It gathers from a vector of addresses, where the plan reads each lane's index again.
        Step::Fields(only) if !memory.cluster_of(only[0]).variables.is_empty() => 3.0,
        _ => 0.0,
    });
    (instructions.sum::<f64>() + 3.0 * analysis.body.choices as f64) / INSTRUCTIONS
}
