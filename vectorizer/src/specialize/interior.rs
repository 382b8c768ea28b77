//! Keeps runs to the interior of a window, where the tests of its borders are constants.

use std::collections::{BTreeSet, HashSet};

use lory_scop::Type;

use super::{Condition, Specializer, Uses};
use crate::graph::{Graph, NodeId, Op, VECTOR_LOOP};
use crate::price::expected_trips;

/// Whether most of the work in `body` stands behind tests of borders. Otherwise those cost little, and the rows at a
/// border would lose their vectors for nothing.
pub fn is_window(source: &Graph, body: &BTreeSet<NodeId>) -> bool {
    let mut tests = HashSet::new();
    let (mut guarded, mut all) = (0.0, 0.0);
    for &id in body {
        let node = &source[id];
        let joins_one =
            node.ty == Type::BOOL && node.operands.iter().any(|one| tests.contains(one));
        if joins_one || source.in_interior.contains_key(&id) {
            tests.insert(id);
        }
        if matches!(node.op, Op::Load(_) | Op::Store(_) | Op::Apply(_)) {
            let around =
                std::iter::successors(node.site.scope, |inner| source.loops[inner.0].parent);
            let inner = around.filter(|&scope| scope != VECTOR_LOOP);
            let times: f64 = inner.map(|scope| expected_trips(source, scope)).product();
            all += times;
            if node.site.guard.is_some_and(|guard| tests.contains(&guard)) {
                guarded += times;
            }
        }
    }
    2.0 * guarded > all
}

impl Specializer<'_> {
    /// The outcome of the source's `test` in the interior, which each run must then have. Nothing for any other node.
    pub(super) fn require_interior(&mut self, test: NodeId, uses: &Uses) -> Option<bool> {
        let (node, &outcome) = (&self.source[test], self.source.in_interior.get(&test)?);
        if !uses.is_window || !uses.in_body.contains(&test) || uses.loop_guards.contains(&test) {
            return None;
        }
        if node.is_invariant() {
            let copy = self.copy_operation(test, uses);
            self.graph[copy].constant().is_none().then_some(())?;
            self.require_outcome(copy, outcome);
            return Some(outcome);
        }
        let Op::Compare(predicate) = node.op else {
            return None;
        };
        let operands: Vec<NodeId> = node.operands.iter().map(|one| self.copies[one]).collect();
        let stays = self.loop_test(predicate, &operands, VECTOR_LOOP, outcome)?;
        self.require(Condition::Holds(stays.starts));
        self.require_of_piece(stays.condition);
        Some(outcome)
    }
}
