//! Gives the second test of `a && b` or `a || b` its guard back.
//!
//! SimplifyCFG computes both tests of `j < m && t * t < 4` at once, and the back end makes two branches of them again.
//! So the scalar loop does not overflow in the product where `j < m` fails, and a vector loop must not either.

use itertools::Itertools;
use llvm::{BlockId, Function, Opcode, ValueId, ValueType};
use lory_scop::{FloatExceptions, Type};
use lory_vectorizer::graph::Op;

use super::Converter;
use crate::operations::exceptions_of;
use crate::speculated::MAX_DEPTH;

/// The `and` or `or` of two tests.
struct Join<'f> {
    function: &'f Function,
    value: ValueId,
    /// The outcome of one test that leaves the result to the other.
    goes_on: bool,
    /// Each first test with its second. Only a `select` has kept their order.
    orders: Vec<[ValueId; 2]>,
}

impl<'f> Join<'f> {
    fn of(function: &'f Function, value: ValueId) -> Option<Self> {
        let info = &function[value];
        let is = |side: ValueId, truth: bool| function[side].constant() == Some(-i64::from(truth));
        let (goes_on, orders) = match (&info.opcode, &info.operands[..]) {
            _ if info.ty != ValueType::Int(1) => return None,
            (Opcode::And | Opcode::Or, &[a, b]) => {
                (info.opcode == Opcode::And, vec![[a, b], [b, a]])
            }
            (Opcode::Select, &[a, b, otherwise]) if is(otherwise, false) => (true, vec![[a, b]]),
            (Opcode::Select, &[a, then, b]) if is(then, true) => (false, vec![[a, b]]),
            _ => return None,
        };
        Some(Join {
            function,
            value,
            goes_on,
            orders,
        })
    }

    /// Whether a branch on the join reaches `user`'s use of `value` only after both tests.
    fn comes_after(&self, user: ValueId, value: ValueId) -> bool {
        let (function, block) = (self.function, self.function.block_of(self.value));
        let branch = &function[function.terminator(block)];
        let successors = &function[block].successors;
        if branch.opcode != Opcode::Branch
            || branch.operands.first() != Some(&self.value)
            || successors.iter().all_equal()
        {
            return false;
        }
        let taken = successors[usize::from(!self.goes_on)];
        let is_behind = |other: BlockId| {
            function[taken].predecessors == [block] && function.dominates(taken, other)
        };
        if !function[user].is_phi() {
            return is_behind(function.block_of(user));
        }
        let mut edges = function[user].incoming().filter(|&(_, one)| one == value);
        edges.all(|(from, _)| is_behind(from) || (from, function.block_of(user)) == (block, taken))
    }

    /// Appends `value`, after its operands, if `user` alone needs it before the branch.
    fn collect(&self, value: ValueId, user: ValueId, depth: usize, own: &mut Vec<ValueId>) {
        let info = &self.function[value];
        let is_own = info.block == self.function[self.value].block
            && info.flags.speculatable
            && !matches!(info.opcode, Opcode::Phi(_) | Opcode::Load { .. })
            && (info.users.iter()).all(|&one| one == user || self.comes_after(one, value));
        if is_own {
            for &operand in info.operands.iter().unique().filter(|_| depth > 0) {
                self.collect(operand, value, depth - 1, own);
            }
            own.push(value);
        }
    }
}

impl Converter<'_> {
    /// Converts the floating-point arithmetic of `join`'s second test again, under the mask of the first.
    pub(super) fn guard_second_test(&mut self, join: ValueId) {
        let function = self.function;
        let Some(join) = Join::of(function, join) else {
            return;
        };
        for &[first, second] in join.orders.iter().filter(|[a, b]| a != b) {
            let mut own = Vec::new();
            join.collect(second, join.value, MAX_DEPTH, &mut own);
            if (own.iter()).any(|&one| exceptions_of(function, one) == FloatExceptions::QuietOnNan)
            {
                let (around, mut test) = (self.site.guard, self.value(first));
                if !join.goes_on {
                    test = self.add(Op::Not, Type::BOOL, vec![test]);
                }
                self.site.guard = Some(self.within(around, test));
                own.into_iter()
                    .for_each(|one| self.convert_instruction(one));
                self.site.guard = around;
                return;
            }
        }
    }
}
