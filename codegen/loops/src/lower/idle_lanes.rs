//! Keeps floating-point operations from raising exceptions where the source would not have run them.
//!
//! LLVM takes such operations to have no effect. Given `if (b[i] != 0) a[i] /= b[i]`, it feels free to divide in
//! every lane, or before the branch. So the operands are changed in a way that LLVM cannot see through:
//!
//! - In a lane that is off, arithmetic gets a quiet NaN, which passes through it without an exception. Comparisons
//!   and conversions, which do signal on a NaN, get zero. That is a *fill*.
//! - Under a branch, one of them depends on a volatile load, which stays there. That is a *pin*.

use lory_scop::{FloatExceptions, Operation, Type};

use crate::ir::{Fill, Pin, ValueType};
use crate::settings::Target;

#[derive(Clone, Copy)]
pub struct Argument {
    pub ty: ValueType,
    /// It is the result of arithmetic under the same guard, so it is pinned already, and a NaN in idle lanes.
    pub is_silenced: bool,
}

/// Why some lanes of a vector operation are idle.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Idleness {
    /// They pad a register tile, with values that are also operands of lanes that are on.
    Padding,
    /// They are outside the domain. Some other lane is on.
    OutsideDomain,
    /// A test of data fails in them, and perhaps in all.
    Guarded,
}

/// For an operation under a branch.
pub fn pin(operation: &Operation, arguments: &[Argument]) -> Option<Pin> {
    match operation.exceptions {
        _ if arguments.iter().any(|argument| argument.is_silenced) => None,
        FloatExceptions::Never => None,
        FloatExceptions::QuietOnNan => Some(Pin::FloatOperand),
        FloatExceptions::QuietOnZero => Some(Pin::AnyOperand),
    }
}

/// What the argument at `position` needs in idle lanes.
pub fn fill(
    target: Target,
    operation: &Operation,
    arguments: &[Argument],
    position: usize,
    idleness: Idleness,
) -> Option<Fill> {
    let argument = arguments[position];
    let is_vector = |argument: &Argument| argument.ty.lanes > 1;
    let is_float = |argument: &Argument| matches!(argument.ty.element, Type::Float(_));
    // A scalar beside a vector is also an operand of the lanes that are on.
    let has_idle_lanes =
        is_vector(&argument) || !arguments.iter().any(is_vector) || idleness == Idleness::Guarded;
    match operation.exceptions {
        FloatExceptions::Never => None,
        FloatExceptions::QuietOnZero => has_idle_lanes.then_some(Fill::Zero),
        FloatExceptions::QuietOnNan => {
            let needs_nan = if idleness == Idleness::Padding {
                // Beside real data one NaN is enough, in a factor if the operation is a multiply-add.
                let factors = arguments.iter().enumerate().take(2);
                let best = factors
                    .filter(|(_, factor)| is_float(factor))
                    .max_by_key(|(_, factor)| (factor.ty.lanes, factor.is_silenced));
                best.is_some_and(|(best, _)| best == position)
            } else {
                is_float(&argument) && has_idle_lanes
            };
            let has_nan = argument.is_silenced && is_vector(&argument);
            // With AVX-512 a select reads a mask register. An `or` needs a vector for each mask, and those would spill.
            let nan = if target.has_avx512 {
                Fill::SelectedNan
            } else {
                Fill::Nan
            };
            (needs_nan && !has_nan).then_some(nan)
        }
    }
}
