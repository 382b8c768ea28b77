//! Gives the costly side of a select its guard back.
//!
//! SimplifyCFG turns `x > 0 ? log(x) : 0` into a select, and the back end makes it a branch again. So the scalar loop
//! neither raises an exception for the other `x`, nor sets `errno`, and the vector loop must not either.

use llvm::{Opcode, ValueId};
use lory_scop::{OperationClass, Type};
use lory_vectorizer::graph::Op;

use super::Converter;
use crate::operations::class_of;

/// How many operations may lie between the costly one and its select.
const MAX_DEPTH: usize = 4;

impl Converter<'_> {
    /// Converts each costly side of `select` again, under the mask that picks it. Its unmasked nodes are left dead.
    pub(super) fn guard_costly_sides(&mut self, select: ValueId) {
        let (operands, around) = (&self.function[select].operands, self.site.guard);
        for (side, holds) in [(operands[1], true), (operands[2], false)] {
            if self.is_costly_for(side, select, MAX_DEPTH) {
                let mut test = self.value(operands[0]);
                if !holds {
                    test = self.add(Op::Not, Type::BOOL, vec![test]);
                }
                self.site.guard = Some(self.within(around, test));
                self.convert_again(side, MAX_DEPTH);
                self.site.guard = around;
            }
        }
    }

    /// Whether only `user` needs `value`, and `value` is or alone needs a division, a square root or a call.
    fn is_costly_for(&self, value: ValueId, user: ValueId, depth: usize) -> bool {
        use OperationClass::{Call, Divide, SquareRoot};
        let (function, info) = (self.function, &self.function[value]);
        let is_own = info.block == function[user].block
            && info.users == [user]
            && info.flags.speculatable
            && !info.is_phi();
        is_own
            && (matches!(class_of(function, value), Divide | SquareRoot | Call)
                || (depth > 0
                    && info
                        .operands
                        .iter()
                        .any(|&operand| self.is_costly_for(operand, value, depth - 1))))
    }

    fn convert_again(&mut self, value: ValueId, depth: usize) {
        let info = &self.function[value];
        // Converting a nested select guards its own sides, so only its condition is followed here.
        let count = if info.opcode == Opcode::Select {
            1
        } else {
            info.operands.len()
        };
        for &operand in &info.operands[..count] {
            if depth > 0 && self.is_costly_for(operand, value, depth - 1) {
                self.convert_again(operand, depth - 1);
            }
        }
        self.convert_instruction(value);
    }
}
