//! What a vector loop does, in the words of a remark.

use lory_scop::{AssumptionReason, OperationClass};

use crate::Analysis;
use crate::graph::{NodeId, Op};
use crate::memory::separation::Round;
use crate::schedule::{Schedule, Step};

pub fn phrases(analysis: &Analysis, schedule: &Schedule) -> Vec<&'static str> {
    let (body, memory) = (&analysis.body, &analysis.memory);
    let graph = &body.graph;
    let any_step = |wanted: &dyn Fn(&Step) -> bool| schedule.all_steps().any(wanted);
    let in_order = |wanted: &dyn Fn(NodeId) -> bool| {
        any_step(&|step| matches!(step, Step::InOrder(nodes) if nodes.iter().any(|&id| wanted(id))))
    };
    let is_call = |id| {
        graph
            .operation(id)
            .is_some_and(|operation| operation.class == OperationClass::Call)
    };
    let loops = || {
        analysis
            .live
            .iter()
            .filter(|&&id| matches!(graph[id].op, Op::Loop(_)))
    };
    let diverges = loops().any(|&id| analysis.variance.varies(id));
    let is_gathered = |cluster: &crate::memory::Cluster| {
        cluster
            .variables
            .iter()
            .any(|&variable| analysis.variance.varies(variable))
    };
    let features = [
        (
            loops().next().is_some() && !diverges,
            "inner loops in lockstep",
        ),
        (diverges, "inner loops under masks"),
        (
            in_order(&|id| graph[id].op == Op::Carried),
            "a recurrence in order",
        ),
        (
            in_order(&|id| graph[id].access().is_some()),
            "updates in order",
        ),
        (in_order(&is_call), "calls lane by lane"),
        (
            analysis
                .errno_calls()
                .any(|call| !analysis.variance.varies(call)),
            "one call for all lanes",
        ),
        (
            any_step(&|step| matches!(step, Step::Picks(_))),
            "an exact minimum or maximum",
        ),
        (body.has_borders, "borders apart"),
        (body.choices > 0, "both choices of a subscript loaded"),
        (memory.clusters.iter().any(is_gathered), "indices from data"),
        (
            any_step(&|step| matches!(step, Step::Fields(fields) if fields.len() > 1)),
            "structures transposed",
        ),
        (
            memory.arrays.iter().any(|array| array.scratch.is_some()),
            "scratch arrays copied for each lane",
        ),
    ];
    features
        .into_iter()
        .filter_map(|(has, phrase)| has.then_some(phrase))
        .collect()
}

pub fn assumptions(analysis: &Analysis, rounds: &[Round]) -> Vec<&'static str> {
    let has_tests = rounds.iter().any(|round| !round.tests.is_empty());
    let is_scratch =
        |array: &crate::memory::Array| array.scratch == Some(crate::memory::Scratch::Shared);
    let all = [
        (true, "enough iterations are left"),
        (
            !(analysis.body.conditions.is_empty() && analysis.body.unwrapped.is_empty()),
            "they meet no border or exit, and no subscript wraps",
        ),
        (has_tests, AssumptionReason::NoAlias.describe()),
        (
            analysis.memory.arrays.iter().any(is_scratch),
            "each iteration fills its scratch arrays before it reads them",
        ),
    ];
    all.into_iter()
        .filter_map(|(has, words)| has.then_some(words))
        .collect()
}
