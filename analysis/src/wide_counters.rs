//! Gives a widened counter its sign back.
//!
//! IndVarSimplify widens the `int` of `for (u = -r; u <= r; u++)`. If only its low bits are used, BDCE then makes
//! the start a `zext`:
//!
//! ```text
//! start = zext i32 -r to i64     u = phi [start], [u + 1]     column = trunc (x + u) to i32
//! ```
//!
//! The translation would assume that `-r` is not negative. A `sext` gives the same low bits, and needs no assumption.

use std::collections::BTreeSet;

use llvm::{Function, Host, Opcode, ValueId, ValueType};

/// Returns the function as it is afterwards, and whether that is different.
pub fn restore_signs(host: &Host, function: Function) -> (Function, bool) {
    let phis = (function.loop_ids()).flat_map(|id| function.phis(function[id].header));
    let starts: BTreeSet<_> = (phis.flat_map(|phi| function[phi].operands.iter().copied()))
        .filter(|&start| is_extended_difference(&function, start))
        .collect();
    let changes: Vec<_> = (starts.into_iter())
        .filter_map(|start| Some((start, users_of_low_bits(&function, start)?)))
        .collect();
    if changes.is_empty() {
        return (function, false);
    }
    host.extend_signs(function, &changes);
    (host.read(), true)
}

/// Only a difference is apt to be negative.
fn is_extended_difference(function: &Function, value: ValueId) -> bool {
    let info = &function[value];
    info.opcode == Opcode::ZExt
        && info.block.is_some()
        && !info.flags.non_negative
        && function[info.operands[0]].opcode == Opcode::Sub
}

/// All that is computed from `extension`, up to the truncations. Nothing if any of it needs the added bits.
fn users_of_low_bits(function: &Function, extension: ValueId) -> Option<BTreeSet<ValueId>> {
    let ValueType::Int(low_bits) = function[function[extension].operands[0]].ty else {
        return None;
    };
    let (mut users, mut wide) = (BTreeSet::new(), vec![extension]);
    while let Some(value) = wide.pop() {
        for &user in &function[value].users {
            let is_new = users.insert(user);
            match (&function[user].opcode, function[user].ty) {
                (Opcode::Trunc, ValueType::Int(bits)) if bits <= low_bits => {}
                (Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Phi(_), _) => {
                    wide.extend(is_new.then_some(user))
                }
                _ => return None,
            }
        }
    }
    Some(users)
}
