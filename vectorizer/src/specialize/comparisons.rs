//! Comparisons of a counter with an invariant: the tests of exits and of borders. Each changes its value at most
//! twice, so it is a constant for a whole run.

use lory_scop::{LoopId, Type};

use super::Specializer;
use super::conditions::{Condition, Progression};
use super::forms::width;
use crate::graph::{NodeId, Op, VECTOR_LOOP};
use crate::operators::{Arithmetic, Predicate, Signedness};

/// `value` against `limit`, or the other way round.
pub struct Comparison {
    predicate: Predicate,
    value: Progression,
    limit: NodeId,
    is_value_first: bool,
}

impl Specializer<'_> {
    /// Nothing unless one of the operands is a progression in loop `of`, and the other an invariant.
    pub(super) fn comparison(
        &mut self,
        predicate: Predicate,
        operands: &[NodeId],
        of: LoopId,
    ) -> Option<Comparison> {
        let fixed = (operands.iter()).position(|&operand| self.graph[operand].is_invariant())?;
        let (moving, limit) = (operands[1 - fixed], operands[fixed]);
        width(self.graph[moving].ty)?;
        let signedness = match predicate {
            Predicate::Less(signedness) | Predicate::AtMost(signedness) => signedness,
            _ => Signedness::Signed,
        };
        let expr = self.exact(moving, signedness);
        Some(Comparison {
            predicate,
            value: self.progression(&expr, of)?,
            limit: self.widened(limit, signedness),
            is_value_first: fixed == 1,
        })
    }

    /// The condition that `comparison` keeps the value `outcome`, an invariant. Nothing if that asks for the two sides to
    /// be equal, which lasts for only one iteration.
    fn stays(&mut self, comparison: Comparison, outcome: NodeId) -> Option<Condition> {
        let Comparison {
            predicate,
            value,
            limit,
            is_value_first,
        } = comparison;
        let (signedness, is_strict) = match predicate {
            Predicate::Less(signedness) => (signedness, true),
            Predicate::AtMost(signedness) => (signedness, false),
            _ => {
                let differs = self.graph.truth(predicate == Predicate::NotEqual);
                return (outcome == differs).then_some(Condition::Differs { value, from: limit });
            }
        };
        // The limit belongs to the values below it, or to those above.
        let [least, greatest] = self.constants(signedness.range(64));
        let [one] = self.constants([1]);
        let (last_below, first_above) = match is_strict == is_value_first {
            true => (self.integer(Arithmetic::Sub, limit, one), limit),
            false => (limit, self.integer(Arithmetic::Add, limit, one)),
        };
        let (below, above) = ([least, last_below], [first_above, greatest]);
        let (then, otherwise) = if is_value_first {
            (below, above)
        } else {
            (above, below)
        };
        let bounds = [0, 1].map(|end| {
            let operands = vec![outcome, then[end], otherwise[end]];
            self.graph.invariant(Op::Select, Type::INDEX, operands)
        });
        Some(Condition::Within {
            value,
            bounds,
            signedness,
        })
    }

    /// The value in the first iteration. Equality counts as false, since it lasts for only one.
    fn at_first(&mut self, comparison: &Comparison) -> NodeId {
        if matches!(comparison.predicate, Predicate::Equal | Predicate::NotEqual) {
            return self
                .graph
                .truth(comparison.predicate == Predicate::NotEqual);
        }
        let first = self.as_integer(comparison.value.first.clone());
        match comparison.is_value_first {
            true => self.compare(comparison.predicate, first, comparison.limit),
            false => self.compare(comparison.predicate, comparison.limit, first),
        }
    }

    /// An invariant that stands for the comparison throughout a run.
    pub(super) fn fix_for_run(
        &mut self,
        predicate: Predicate,
        operands: &[NodeId],
    ) -> Option<NodeId> {
        let comparison = self.comparison(predicate, operands, VECTOR_LOOP)?;
        let outcome = self.at_first(&comparison);
        let condition = self.stays(comparison, outcome)?;
        self.require(condition);
        Some(outcome)
    }

    /// The test by which loop `of` goes on, where that is `outcome` of the comparison. It counts only if `starts`, an
    /// invariant, says that the first iteration passes it.
    pub(super) fn loop_test(
        &mut self,
        predicate: Predicate,
        operands: &[NodeId],
        of: LoopId,
        outcome: bool,
    ) -> Option<LoopTest> {
        let comparison = self.comparison(predicate, operands, of)?;
        let first = self.at_first(&comparison);
        let starts = match outcome {
            true => first,
            false => self.graph.invariant(Op::Not, Type::BOOL, vec![first]),
        };
        let outcome = self.graph.truth(outcome);
        Some(LoopTest {
            condition: self.stays(comparison, outcome)?,
            starts,
        })
    }
}

/// A loop goes on after each iteration in which both hold.
#[derive(Clone, Debug)]
pub struct LoopTest {
    pub condition: Condition,
    pub starts: NodeId,
}

impl LoopTest {
    pub fn nodes(&self) -> Vec<NodeId> {
        [self.condition.nodes(), vec![self.starts]].concat()
    }
}
