//! Products that unrolling or peeling may make constant.
//!
//! Once `i` is a constant in `x + i * 0.013`, LLVM folds the product and rounds it, where an FMA instruction would not.
//! If `x` is constant too, LLVM folds the whole as an FMA, even on a target without one. The new loops and the source's
//! are unrolled in different places, so they agree only if the product is exact.

use std::collections::HashMap;

use llvm::{Opcode, ValueId, ValueType};

use super::nest::Nest;

/// How many operands deep a factor is followed. LLVM would already have folded a longer chain of constants.
const MAX_DEPTH: usize = 64;
/// The significant bits of a value about which nothing is known.
const ALL_BITS: u32 = 64;

pub struct Constants<'a> {
    nest: Nest<'a>,
    may_be_constant: HashMap<ValueId, bool>,
    significant_bits: HashMap<ValueId, u32>,
}

impl<'a> Constants<'a> {
    pub(super) fn new(nest: Nest<'a>) -> Self {
        Constants {
            nest,
            may_be_constant: HashMap::new(),
            significant_bits: HashMap::new(),
        }
    }

    pub fn may_fold_otherwise(&mut self, value: ValueId) -> bool {
        let (Some(operands), info) = (self.nest.multiply_add(value), &self.nest.function[value])
        else {
            return false;
        };
        let folded = if info.flags.has_fma {
            &operands[..2]
        } else {
            &operands[..]
        };
        if !folded
            .iter()
            .all(|&operand| self.may_be_constant(operand, 0))
        {
            return false;
        }
        let precision = match info.ty {
            ValueType::Float(32) => f32::MANTISSA_DIGITS,
            ValueType::Float(_) => f64::MANTISSA_DIGITS,
            _ => 0,
        };
        let [a, b] = [operands[0], operands[1]].map(|factor| self.significant_bits(factor, 0));
        // The product is exact if a factor is a power of two, which has one significant bit, or if all its bits fit.
        a.min(b) > 1 && a + b > precision
    }

    fn reads_constant_memory(&mut self, load: ValueId, depth: usize) -> bool {
        let function = self.nest.function;
        let address = function[load].operands[0];
        let step = |&at: &ValueId| match function[at].opcode {
            Opcode::Address { .. } => Some(function[at].operands[0]),
            _ => self
                .nest
                .incoming(at, self.nest.carrying_loop(at)?, false)
                .first()
                .copied(),
        };
        let base = std::iter::successors(Some(address), step)
            .take(MAX_DEPTH)
            .last();
        base.is_some_and(|base| function[base].opcode == Opcode::ConstantMemory)
            && self.may_be_constant(address, depth)
    }

    fn may_be_constant(&mut self, value: ValueId, depth: usize) -> bool {
        if let Some(&known) = self.may_be_constant.get(&value) {
            return known;
        }
        let (info, deeper) = (&self.nest.function[value], depth + 1);
        let found = match info.opcode {
            _ if depth == MAX_DEPTH => false,
            Opcode::ConstantInt(_)
            | Opcode::ConstantFloat { .. }
            | Opcode::ConstantMemory
            | Opcode::Constant => true,
            Opcode::Phi(_) => self
                .choices(value)
                .into_iter()
                .any(|choice| self.may_be_constant(choice, deeper)),
            Opcode::Select => {
                self.may_be_constant(info.operands[0], deeper)
                    && self
                        .choices(value)
                        .into_iter()
                        .any(|choice| self.may_be_constant(choice, deeper))
            }
            Opcode::Load { .. } => {
                self.reads_constant_memory(value, deeper)
                    || self
                        .choices(value)
                        .into_iter()
                        .any(|choice| self.may_be_constant(choice, deeper))
            }
            Opcode::Argument(_) | Opcode::Alloca | Opcode::Invoke | Opcode::Other => false,
            Opcode::Call(ref call)
                if call.library == llvm::Library::None && !info.flags.speculatable =>
            {
                false
            }
            _ => info
                .operands
                .iter()
                .all(|&operand| self.may_be_constant(operand, deeper)),
        };
        self.may_be_constant.insert(value, found);
        found
    }

    /// The values that a phi, select or load may be replaced by. For a loop's phi, that of the first iteration.
    fn choices(&self, value: ValueId) -> Vec<ValueId> {
        let info = &self.nest.function[value];
        match (&info.opcode, self.nest.carrying_loop(value)) {
            (_, Some(id)) => self.nest.incoming(value, id, false),
            (Opcode::Select, _) => info.operands[1..].to_vec(),
            (Opcode::Load { .. }, _) => self.nest.elements.stored_before(value),
            _ => info.operands.clone(),
        }
    }

    /// At most how many bits of its significand `value` needs where it is a constant.
    fn significant_bits(&mut self, value: ValueId, depth: usize) -> u32 {
        if let Some(&known) = self.significant_bits.get(&value) {
            return known;
        }
        let (nest, deeper) = (self.nest, depth + 1);
        let info = &nest.function[value];
        let found = match (&info.opcode, info.mnemonic.as_str()) {
            _ if depth == MAX_DEPTH => ALL_BITS,
            (Opcode::ConstantFloat { significant_bits }, _) => *significant_bits,
            (_, "sitofp" | "uitofp") => {
                match nest.host.signed_range(nest.function, info.operands[0]) {
                    Some((low, high)) if low >= 0 || info.mnemonic == "sitofp" => {
                        u64::BITS - low.unsigned_abs().max(high.unsigned_abs()).leading_zeros()
                    }
                    _ => ALL_BITS,
                }
            }
            (_, "fneg" | "fpext") => self.significant_bits(info.operands[0], deeper),
            (Opcode::Load { .. }, _) if self.reads_constant_memory(value, 0) => ALL_BITS,
            (Opcode::Phi(_), _) if self.stays_constant(value) => ALL_BITS,
            (Opcode::Phi(_) | Opcode::Select | Opcode::Load { .. }, _) => {
                let mut choices = self.choices(value);
                choices.retain(|&choice| self.may_be_constant(choice, 0));
                choices
                    .into_iter()
                    .map(|choice| self.significant_bits(choice, deeper))
                    .max()
                    .unwrap_or(0)
            }
            _ => ALL_BITS,
        };
        self.significant_bits.insert(value, found);
        found
    }

    /// Whether unrolling may make the phi of a recurrence constant beyond its first iteration.
    fn stays_constant(&mut self, phi: ValueId) -> bool {
        let nest = self.nest;
        nest.carrying_loop(phi).is_some_and(|id| {
            nest.may_unroll_fully(id)
                && nest
                    .incoming(phi, id, true)
                    .into_iter()
                    .any(|next| self.may_be_constant(next, 0))
        })
    }
}
