//! Orders the nodes for one vector of iterations, as Allen and Kennedy distribute a loop.
//!
//! Each strongly connected component of the dependence graph is a step. One with a cycle runs lane by lane, between
//! the vector steps that feed it and those that it feeds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use itertools::Itertools;
use lory_scop::{LoopId, OperationClass};
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;

use crate::graph::{Graph, NodeId, Op, VECTOR_LOOP};
use crate::memory::dependences::Dependences;
use crate::operators::Arithmetic;
use crate::{Analysis, Refusal, recurrences};

#[derive(Clone, Debug)]
pub enum Step {
    Node(NodeId),
    /// Loads, or stores, of one cluster and under one guard, by rising offsets.
    Fields(Vec<NodeId>),
    /// All the nodes for one lane, then all for the next.
    InOrder(Vec<NodeId>),
    /// The same, if any lane would change the state: see [`recurrences::only_picks`].
    Picks(Vec<NodeId>),
}

impl Step {
    pub fn nodes(&self) -> &[NodeId] {
        match self {
            Step::Node(only) => std::slice::from_ref(only),
            Step::Fields(nodes) | Step::InOrder(nodes) | Step::Picks(nodes) => nodes,
        }
    }

    /// What all its nodes run under.
    pub fn guard(&self, graph: &Graph) -> Option<NodeId> {
        let guards = self.nodes().iter().map(|&id| graph[id].site.guard);
        guards.into_iter().all_equal_value().ok().flatten()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Schedule {
    pub steps: BTreeMap<LoopId, Vec<Step>>,
    /// The `Op::Carried` of each reduction that has a partial result in each lane.
    pub reductions: BTreeMap<NodeId, Arithmetic>,
}

impl Schedule {
    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.values().flatten()
    }

    /// The same order for `nodes` alone, of which none is in a cycle.
    pub fn restricted(&self, nodes: &BTreeSet<NodeId>) -> Schedule {
        let restrict = |step: &Step| {
            let kept = step
                .nodes()
                .iter()
                .copied()
                .filter(|id| nodes.contains(id))
                .collect_vec();
            match step {
                _ if kept.is_empty() => None,
                Step::Node(_) => Some(step.clone()),
                Step::Fields(_) => Some(Step::Fields(kept)),
                Step::InOrder(_) | Step::Picks(_) => Some(Step::InOrder(kept)),
            }
        };
        let steps = (self.steps.iter())
            .map(|(&scope, steps)| (scope, steps.iter().filter_map(restrict).collect()));
        Schedule {
            steps: steps.collect(),
            reductions: BTreeMap::new(),
        }
    }
}

pub fn schedule(analysis: &Analysis, dependences: &Dependences) -> Result<Schedule, Refusal> {
    let graph = &analysis.body.graph;
    let scheduler = Scheduler {
        analysis,
        graph,
        dependences,
        loop_nodes: graph.loop_nodes().into_iter().collect(),
    };
    let mut schedule = scheduler.vector_loop()?;
    for &inner in scheduler.loop_nodes.keys() {
        let nodes = analysis
            .live
            .iter()
            .copied()
            .filter(|&id| graph[id].site.scope == Some(inner));
        let steps = nodes
            .sorted_by_key(|&id| (graph[id].site.position, id))
            .map(|id| scheduler.alone(id));
        schedule.steps.insert(inner, steps.collect());
    }
    for steps in schedule.steps.values_mut() {
        *steps = scheduler.with_fields_together(std::mem::take(steps));
    }
    Ok(schedule)
}

struct Scheduler<'a> {
    analysis: &'a Analysis,
    graph: &'a Graph,
    dependences: &'a Dependences,
    loop_nodes: BTreeMap<LoopId, NodeId>,
}

impl Scheduler<'_> {
    /// The node of the vector loop that stands for `id`: itself, or the inner loop that it is in.
    fn unit(&self, id: NodeId) -> NodeId {
        let inner = self
            .graph
            .loops_around(self.graph[id].site.scope)
            .filter(|&at| at != VECTOR_LOOP);
        inner
            .last()
            .map_or(id, |outermost| self.loop_nodes[&outermost])
    }

    fn vector_loop(&self) -> Result<Schedule, Refusal> {
        let (graph, edges) = (self.graph, self.edges()?);
        let rank = |id: NodeId| (graph[id].site.position, id);
        let mut components = tarjan_scc(&edges);
        components
            .iter_mut()
            .for_each(|component| component.sort_by_key(|&id| rank(id)));
        let mut component_of = BTreeMap::new();
        for (index, component) in components.iter().enumerate() {
            component_of.extend(component.iter().map(|&id| (id, index)));
        }
        let mut waits = vec![0; components.len()];
        for (from, to, ()) in edges.all_edges() {
            waits[component_of[&to]] += usize::from(component_of[&from] != component_of[&to]);
        }
        // Of those that are ready, the one that the source completes first is next.
        let entry = |index: usize| Reverse((components[index].last().map(|&id| rank(id)), index));
        let mut ready: BinaryHeap<_> = (0..components.len())
            .filter(|&index| waits[index] == 0)
            .map(entry)
            .collect();
        let (mut schedule, mut steps) = (Schedule::default(), Vec::new());
        while let Some(Reverse((_, index))) = ready.pop() {
            let component = &components[index];
            let later = component
                .iter()
                .flat_map(|&id| edges.neighbors(id))
                .map(|id| component_of[&id]);
            for next in later.filter(|&next| next != index) {
                waits[next] -= 1;
                ready.extend((waits[next] == 0).then(|| entry(next)));
            }
            if let [only] = component[..]
                && !edges.contains_edge(only, only)
            {
                steps.push(self.alone(only));
            } else if component
                .iter()
                .any(|&id| matches!(graph[id].op, Op::Loop(_)))
            {
                return Err(Refusal::CarriedThroughInnerLoop);
            } else if let Some((carried, operator)) =
                recurrences::reduction(graph, &self.analysis.live, component)
            {
                schedule.reductions.insert(carried, operator);
                steps.extend(component.iter().map(|&id| Step::Node(id)));
            } else if recurrences::has_unstable_zero(graph, component) {
                return Err(Refusal::UnstableZero);
            } else if recurrences::only_picks(graph, component) {
                steps.push(Step::Picks(component.clone()));
            } else {
                steps.push(Step::InOrder(component.clone()));
            }
        }
        schedule.steps.insert(VECTOR_LOOP, steps);
        Ok(schedule)
    }

    fn edges(&self) -> Result<DiGraphMap<NodeId, ()>, Refusal> {
        let (graph, memory) = (self.graph, &self.analysis.memory);
        let mut edges = DiGraphMap::new();
        let in_loop = |&id: &NodeId| !graph[id].is_invariant();
        let live = || self.analysis.live.iter().copied().filter(in_loop);
        for id in live() {
            let user = edges.add_node(self.unit(id));
            for needed in graph[id]
                .needs()
                .filter(in_loop)
                .map(|needed| self.unit(needed))
            {
                if needed != user || graph[user].op == Op::Carried {
                    edges.add_edge(needed, user, ());
                }
            }
        }
        for array in memory
            .array_ids()
            .filter(|&array| memory.arrays[array].writes)
        {
            let accesses = memory
                .accesses(array)
                .sorted_by_key(|&id| (graph[id].site.position, id));
            for pair in accesses.combinations_with_replacement(2) {
                let Some(dependence) = self.dependences.between(graph, memory, [pair[0], pair[1]])
                else {
                    continue;
                };
                let (first, second) = (self.unit(pair[0]), self.unit(pair[1]));
                if first != second {
                    if dependence.within_lane || dependence.forward {
                        edges.add_edge(first, second, ());
                    }
                    if dependence.backward {
                        edges.add_edge(second, first, ());
                    }
                } else if graph.is_in_inner_loop(pair[0])
                    && (dependence.forward || dependence.backward)
                {
                    // A store by itself needs no edge, since it writes its lanes in order.
                    return Err(Refusal::CarriedThroughInnerLoop);
                }
            }
        }
        // The last call that fails decides `errno`, so the varying calls are tied into a cycle, which runs lane by lane.
        // Square roots alone need no order, since all set `EDOM`. For uniform calls, see `leaves_last_iteration`.
        let varies = |&id: &NodeId| self.analysis.variance.varies(id);
        let calls = self.analysis.errno_calls().filter(varies).collect_vec();
        let is_sqrt = |&id: &NodeId| graph.operation(id).is_some_and(|call| call.is_libm_sqrt);
        if !calls.iter().all(is_sqrt) {
            for (&call, &next) in calls.iter().circular_tuple_windows() {
                edges.add_edge(self.unit(call), self.unit(next), ());
            }
        }
        Ok(edges)
    }

    /// The step of a node that is in no cycle.
    fn alone(&self, id: NodeId) -> Step {
        let node = &self.graph[id];
        let has_vector_form = match self.graph.operation(id) {
            Some(operation) if operation.class == OperationClass::Call => {
                operation.widens && node.site.guard.is_none()
            }
            // Without an instruction for it, the vector form raises FE_INVALID for the upper half of the range.
            Some(operation) if operation.name == "fptoui" => operation.ty.bytes() < 4,
            Some(operation) => operation.widens || operation.is_libm_sqrt,
            None => {
                !matches!(node.op, Op::Integer { .. })
                    || self.graph.is_speculatable(&node.op, &node.operands)
            }
        };
        match node.op {
            Op::Load(_) | Op::Store(_) => Step::Fields(vec![id]),
            _ if !has_vector_form && self.analysis.variance.varies(id) => Step::InOrder(vec![id]),
            _ => Step::Node(id),
        }
    }

    /// Moves each load up to the first of its structure, and each store down to the last, where nothing is in the way.
    fn with_fields_together(&self, steps: Vec<Step>) -> Vec<Step> {
        let memory = &self.analysis.memory;
        let mut result: Vec<Step> = Vec::new();
        for step in steps {
            let partner = match step {
                Step::Fields(ref only) if self.has_gaps(only[0]) => self.partner(&result, only[0]),
                _ => None,
            };
            let Some(at) = partner else {
                result.push(step);
                continue;
            };
            let mut fields = [result[at].nodes(), step.nodes()].concat();
            fields.sort_by_key(|field| memory.references[field].offset);
            if memory.references[&fields[0]].writes {
                result.remove(at);
                result.push(Step::Fields(fields));
            } else {
                result[at] = Step::Fields(fields);
            }
        }
        result
    }

    /// Whether the lanes' elements are neither the same nor side by side.
    fn has_gaps(&self, access: NodeId) -> bool {
        let (memory, variance) = (&self.analysis.memory, &self.analysis.variance);
        let cluster = memory.cluster_of(access);
        let is_dense = cluster
            .stride
            .as_constant()
            .is_some_and(|stride| stride.abs() <= memory.references[&access].bytes);
        memory.array_of(access).scratch.is_none()
            && (!is_dense
                || cluster
                    .variables
                    .iter()
                    .any(|&variable| variance.varies(variable)))
    }

    /// The index of the step among `earlier` that `access` can join.
    fn partner(&self, earlier: &[Step], access: NodeId) -> Option<usize> {
        let (graph, memory) = (self.graph, &self.analysis.memory);
        let kind = |id: NodeId| {
            let reference = memory.references[&id];
            (
                reference.cluster,
                reference.writes,
                graph[id].ty,
                graph[id].site.guard,
            )
        };
        let at = (earlier.iter()).rposition(
            |step| matches!(step, Step::Fields(fields) if kind(fields[0]) == kind(access)),
        )?;
        let (fields, reference) = (earlier[at].nodes(), memory.references[&access]);
        let meet = |a: NodeId, b: NodeId| self.dependences.between(graph, memory, [a, b]).is_some();
        let moved = if reference.writes {
            fields
        } else {
            &[access][..]
        };
        let crossed = earlier[at + 1..]
            .iter()
            .flat_map(Step::nodes)
            .flat_map(|&id| match graph[id].op {
                Op::Loop(inner) => memory
                    .references
                    .keys()
                    .copied()
                    .filter(|&other| graph.is_within(other, inner))
                    .collect(),
                _ => Vec::from_iter(graph[id].access().map(|_| id)),
            });
        let is_blocked = fields
            .iter()
            .any(|&field| meet(field, access) || memory.references[&field].overlaps(reference, 0))
            || (memory.is_written(access)
                && crossed
                    .into_iter()
                    .any(|other| moved.iter().any(|&field| meet(field, other))));
        (!is_blocked).then_some(at)
    }
}
