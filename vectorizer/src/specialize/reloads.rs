//! Phis that carry a size or a pointer which the loop loads again after each store that might have changed it. GVN
//! makes those. Behind the alias check the load is invariant, and so is the phi if it starts with the same value.

use std::collections::BTreeSet;

use super::Specializer;
use super::conditions::Condition;
use super::forms::width;
use crate::graph::{Graph, NodeId, Op, VECTOR_LOOP};
use crate::operators::Predicate;

/// The values that `carried` may have in the next iteration, other than its own.
fn next_values(graph: &Graph, carried: NodeId) -> Vec<NodeId> {
    let (mut pending, mut seen) = (vec![graph[carried].operands[1]], BTreeSet::from([carried]));
    let mut values = Vec::new();
    while let Some(id) = pending.pop() {
        match graph[id].op {
            _ if !seen.insert(id) => {}
            Op::Select => pending.extend(&graph[id].operands[1..]),
            _ => values.push(id),
        }
    }
    values
}

/// The phis of the vector loop that get their next values from loads alone, at addresses that do not move.
pub fn reloaded_phis(source: &Graph) -> BTreeSet<NodeId> {
    let is_phi =
        |id: NodeId| source[id].op == Op::Carried && source[id].site.scope == Some(VECTOR_LOOP);
    let is_reloaded = |value: NodeId| {
        let mut pending = vec![value];
        let mut seen = BTreeSet::new();
        while let Some(id) = pending.pop() {
            let node = &source[id];
            if node.is_invariant() || !seen.insert(id) {
                continue;
            } else if !matches!(node.op, Op::Load(_))
                && !source.is_speculatable(&node.op, &node.operands)
            {
                return false;
            }
            pending.extend(&node.operands);
        }
        !source[value].is_invariant()
    };
    let phis = source
        .ids()
        .filter(|&id| is_phi(id) && width(source[id].ty).is_some());
    phis.filter(|&phi| next_values(source, phi).into_iter().all(is_reloaded))
        .collect()
}

impl Specializer<'_> {
    /// Requires each of `phis`, which has been copied as its first value, to keep that. Nothing if one may not.
    pub(super) fn require_steady(&mut self, phis: &BTreeSet<NodeId>) -> Option<()> {
        for phi in phis {
            let Some(&first) = self.copies.get(phi) else {
                continue;
            };
            for value in next_values(self.source, *phi) {
                let next =
                    Some(self.copies[&value]).filter(|&next| self.graph[next].is_invariant())?;
                let is_same = self.compare(Predicate::Equal, first, next);
                self.require(Condition::Holds(is_same));
            }
        }
        Some(())
    }
}
