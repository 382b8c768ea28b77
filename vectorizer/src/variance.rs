//! Divergence analysis: which values differ between lanes. The others are *uniform*: they stay scalars, and a branch on
//! one stays a branch. A call with uniform operands and a uniform guard is uniform even if it may set `errno`.

use crate::graph::{Graph, NodeId, Op, VECTOR_LOOP};
use crate::memory::Memory;

pub struct Variance(Vec<bool>);

impl Variance {
    pub fn of(graph: &Graph, memory: &Memory) -> Variance {
        let loop_nodes = graph.loop_nodes();
        let mut variance = Variance(vec![false; graph.nodes.len()]);
        loop {
            let mut has_changed = false;
            for id in graph.ids().filter(|&id| !graph[id].is_invariant()) {
                let node = &graph[id];
                let by_operands = node
                    .operands
                    .iter()
                    .any(|&operand| variance.varies(operand));
                let by_guard = node.site.guard.is_some_and(|guard| variance.varies(guard));
                let varies = match node.op {
                    Op::Counter(of) => of == VECTOR_LOOP,
                    Op::Carried => by_operands || node.site.scope == Some(VECTOR_LOOP),
                    Op::Active(of) => {
                        (loop_nodes.get(&of)).is_some_and(|&whole| variance.varies(whole))
                    }
                    Op::Load(_) => by_operands || memory.is_written(id),
                    Op::Store(_) => true,
                    _ if graph.is_speculatable(&node.op, &node.operands) => by_operands,
                    _ => by_operands || by_guard,
                };
                has_changed |= varies && !variance.0[id.0];
                variance.0[id.0] |= varies;
            }
            if !has_changed {
                return variance;
            }
        }
    }

    /// For an `Op::Loop`, whether the lanes may run different numbers of its iterations.
    pub fn varies(&self, id: NodeId) -> bool {
        self.0[id.0]
    }
}
