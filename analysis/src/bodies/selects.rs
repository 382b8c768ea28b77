//! Gives the [costly side](crate::speculated) of a select its guard back.

use llvm::{Opcode, ValueId};
use lory_scop::Type;
use lory_vectorizer::graph::Op;

use super::Converter;
use crate::speculated::{MAX_DEPTH, is_costly_for};

impl Converter<'_> {
    /// Converts each costly side of `select` again, under the mask that picks it. Its unmasked nodes are left dead.
    pub(super) fn guard_costly_sides(&mut self, select: ValueId) {
        let (operands, around) = (&self.function[select].operands, self.site.guard);
        for (side, holds) in [(operands[1], true), (operands[2], false)] {
            if is_costly_for(self.function, side, select, MAX_DEPTH) {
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

    fn convert_again(&mut self, value: ValueId, depth: usize) {
        let info = &self.function[value];
        // Converting a nested select guards its own sides, so only its condition is followed here.
        let count = if info.opcode == Opcode::Select {
            1
        } else {
            info.operands.len()
        };
        for &operand in &info.operands[..count] {
            if depth > 0 && is_costly_for(self.function, operand, value, depth - 1) {
                self.convert_again(operand, depth - 1);
            }
        }
        self.convert_instruction(value);
    }
}
