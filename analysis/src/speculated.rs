//! Finds the costly work that only one side of a select needs.
//!
//! SimplifyCFG turns `x > 0 ? log(x) : 0` into a select, and the back end makes it a branch again. So the scalar loop
//! neither raises an exception for the other `x`, nor sets `errno`, and a vector loop must not either.

use llvm::{Function, Opcode, ValueId};
use lory_scop::OperationClass::{Call, Divide, SquareRoot};

use crate::operations::class_of;

/// How many operations may lie between the costly one and its select.
pub const MAX_DEPTH: usize = 4;

/// Whether only `user` needs `value`, and `value` is or alone needs a division, a square root or a call, within `depth`
/// operations.
pub fn is_costly_for(function: &Function, value: ValueId, user: ValueId, depth: usize) -> bool {
    let info = &function[value];
    let is_own = info.block == function[user].block
        && info.users == [user]
        && info.flags.speculatable
        && !matches!(info.opcode, Opcode::Phi(_) | Opcode::Load { .. });
    let is_costly = |&operand: &ValueId| is_costly_for(function, operand, value, depth - 1);
    is_own
        && (matches!(class_of(function, value), Divide | SquareRoot | Call)
            || (depth > 0 && info.operands.iter().any(is_costly)))
}
