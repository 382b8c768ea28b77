//! What can be done about a cycle of dependences, short of running it lane by lane.

use std::collections::BTreeSet;

use lory_scop::{OperationClass, ReductionOperator, Type};

use crate::graph::{Graph, NodeId, Op};
use crate::operators::Arithmetic;

/// The phi and the operator of `cycle`, if it is a reduction that may be reassociated. Each lane then has a partial result.
pub fn reduction(
    graph: &Graph,
    live: &BTreeSet<NodeId>,
    cycle: &[NodeId],
) -> Option<(NodeId, Arithmetic)> {
    let carried: Vec<NodeId> = cycle
        .iter()
        .copied()
        .filter(|&id| graph[id].op == Op::Carried)
        .collect();
    let [carried] = carried[..] else { return None };
    let next = graph[carried].operands[1];
    let mut others = live.iter().filter(|id| !cycle.contains(id));
    let kept = (graph.results.iter().map(|&(_, result)| result))
        .chain(graph.states.iter().map(|state| state.next));
    if others.any(|&other| graph[other].needs().any(|needed| cycle.contains(&needed)))
        || kept
            .into_iter()
            .any(|value| value != next && cycle.contains(&value))
    {
        return None;
    }
    let mut operator = None;
    for &id in cycle.iter().filter(|&&id| id != carried) {
        let node = &graph[id];
        let inside: Vec<usize> = (0..node.operands.len())
            .filter(|&at| cycle.contains(&node.operands[at]))
            .collect();
        let found = match (&node.op, &inside[..]) {
            _ if node.site.guard.is_some_and(|guard| cycle.contains(&guard)) => return None,
            (Op::Select, [1, 2]) => continue,
            (_, &[at]) => step(graph, id, at)?,
            _ => return None,
        };
        if *operator.get_or_insert(found) != found {
            return None;
        }
    }
    Some((carried, operator?))
}

/// The operator of node `id`, whose operand `at` is the running result.
fn step(graph: &Graph, id: NodeId, at: usize) -> Option<Arithmetic> {
    use Arithmetic::{Add, And, FloatAdd, FloatMul, Mul, Or, Sub, Xor};
    match graph[id].op {
        Op::Integer { operator, .. } => match operator {
            Sub if at == 0 => Some(Add),
            Add | Mul | And | Or | Xor => Some(operator),
            _ => operator.picks_an_operand().then_some(operator),
        },
        Op::Both => Some(And),
        Op::Either => Some(Or),
        _ => {
            let accumulation = graph.operation(id)?.reduction?;
            match accumulation.operator {
                _ if !accumulation.operands.contains(&at) => None,
                ReductionOperator::Add => Some(FloatAdd),
                ReductionOperator::Multiply => Some(FloatMul),
                _ => None,
            }
        }
    }
}

/// Whether `cycle` only compares values and picks among them, as the search for a minimum and for its index do.
///
/// Such a state seldom changes. So all lanes are first tried against the state as it is. If none would change a bit
/// of it, that is also what the iterations give one after another, with any NaNs and signed zeros.
pub fn only_picks(graph: &Graph, cycle: &[NodeId]) -> bool {
    cycle.iter().all(|&id| match graph[id].op {
        Op::Carried | Op::Select | Op::Compare(_) | Op::Both | Op::Either | Op::Not => true,
        Op::Integer { operator, .. } => operator.picks_an_operand(),
        _ => graph.operation(id).is_some_and(|operation| {
            let is_pick = ["fcmp", "call llvm.min", "call llvm.max"]
                .iter()
                .any(|stem| operation.name.starts_with(stem));
            // Under a guard that the state decides, the trial could compare a NaN that the source does not.
            let is_steered = graph[id]
                .site
                .guard
                .is_some_and(|guard| cycle.contains(&guard));
            is_pick && operation.class == OperationClass::Simple && !is_steered
        }),
    })
}

/// Whether `cycle` takes the `fmin` or `fmax` of a converted integer. Of 0 and -0, x86's back end returns another if it
/// knows that an operand is no NaN. It knows that of a conversion, but not of a lane of a vector of them.
pub fn has_unstable_zero(graph: &Graph, cycle: &[NodeId]) -> bool {
    let is_minimum = |id: NodeId| {
        let name = graph.operation(id).map(|operation| operation.name.as_str());
        matches!(name, Some("call llvm.minnum" | "call llvm.maxnum"))
    };
    let mut pending = Vec::from_iter(cycle.iter().copied().filter(|&id| is_minimum(id)));
    let mut seen = BTreeSet::new();
    while let Some(id) = pending.pop().filter(|_| !graph.is_fast_math) {
        let keeps_knowledge = match graph.operation(id) {
            Some(operation) if ["sitofp", "uitofp"].contains(&operation.name.as_str()) => {
                return true;
            }
            Some(operation) => {
                matches!(
                    operation.class,
                    OperationClass::Free | OperationClass::Simple
                )
            }
            None => graph[id].op == Op::Select,
        };
        if keeps_knowledge && seen.insert(id) {
            let is_float = |id: &&NodeId| matches!(graph[**id].ty, Type::Float(_));
            pending.extend(graph[id].operands.iter().filter(is_float));
        }
    }
    false
}
