//! Guesses which tests are those of borders, and what they give everywhere else. A run requires that outcome, so a wrong
//! guess costs only speed.

use llvm::{Comparison, Function, Host, NaturalLoopId, Opcode, ValueId, ValueType};

/// A border's test changes within so many iterations of one end of its loop.
const MAX_WIDTH: u64 = 6;
/// A shorter loop has too little between its borders.
const LEAST_TRIPS: u32 = 32;
/// How many `and`, `or` and `xor` are looked through.
const MAX_DEPTH: usize = 4;

pub struct Borders<'a> {
    pub host: &'a Host,
    pub function: &'a Function,
    /// The vector loop. A test may be on its counter, or on that of a loop around it.
    pub root: NaturalLoopId,
}

impl Borders<'_> {
    /// What the truth value `test` is in the interior, if it tests for borders.
    pub fn in_interior(&self, test: ValueId) -> Option<bool> {
        self.outcome(test, 0)
    }

    fn outcome(&self, test: ValueId, depth: usize) -> Option<bool> {
        let info = &self.function[test];
        if info.ty != ValueType::Int(1) || depth > MAX_DEPTH {
            return None;
        }
        let operand = |at: usize| self.outcome(info.operands[at], depth + 1);
        match info.opcode {
            Opcode::ConstantInt(bits) => Some(bits != 0),
            Opcode::And => Some(operand(0)? & operand(1)?),
            Opcode::Or => Some(operand(0)? | operand(1)?),
            Opcode::Xor => Some(operand(0)? ^ operand(1)?),
            Opcode::Select => operand(if operand(0)? { 1 } else { 2 }),
            Opcode::Freeze => operand(0),
            Opcode::Compare(comparison) => self.compared(test, comparison),
            _ => None,
        }
    }

    fn compared(&self, test: ValueId, comparison: Comparison) -> Option<bool> {
        let gap = self.host.gap(self.function, self.root, test)?;
        let is_near = |end: Option<i64>| end.is_some_and(|gap| gap.unsigned_abs() <= MAX_WIDTH);
        let is_long = gap.max_trips.is_none_or(|trips| trips >= LEAST_TRIPS);
        let [at_start, at_end] = [gap.first, gap.last].map(is_near);
        let is_first_less = (is_long && at_start != at_end).then_some(at_end == (gap.step > 0))?;
        let Comparison::Less {
            signed, swapped, ..
        } = comparison
        else {
            return Some(comparison == Comparison::NotEqual);
        };
        // InstCombine tests for a range by `x - low u< length`. That fails below `low`, so the range must span the loop.
        let greater = self.function[test].operands[usize::from(is_first_less)];
        let widest = gap
            .first
            .into_iter()
            .chain(gap.last)
            .map(i64::unsigned_abs)
            .max()?;
        let is_narrow_range = (self.function[greater].constant()).is_some_and(|length| {
            let length = length.unsigned_abs();
            length < LEAST_TRIPS.into() || length + MAX_WIDTH < widest
        });
        (signed || !is_narrow_range).then_some(is_first_less != swapped)
    }
}
