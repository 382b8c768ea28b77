//! How an edit of the source's own code, such as inlining, could change its rounding.

use std::collections::HashSet;

use llvm::{Function, Opcode, ValueId};

/// Whether `call` stands between a product and a sum that may be fused. The back end fuses only within one block, so the
/// block must not be split there.
pub fn stands_in_fused_sum(function: &Function, call: ValueId) -> bool {
    let block = &function[function.block_of(call)].instructions;
    let (before, after) =
        block.split_at(block.iter().position(|&value| value == call).unwrap_or(0));
    after.iter().any(|&sum| match function[sum].opcode {
        Opcode::FusedSum { product } => before.contains(&product),
        // A negation or an extension may stand between the two.
        _ => (function[sum].operands.iter()).any(|&term| {
            let is_product = |value: ValueId| {
                function[value].flags.contracts && function[value].mnemonic == "fmul"
            };
            before.contains(&term)
                && (is_product(term)
                    || (function[term].operands.len() == 1
                        && is_product(function[term].operands[0])))
        }),
    })
}

/// The calls of `llvm.fmuladd` whose factors may both become constants, once loops are unrolled and stores are forwarded.
/// LLVM then rounds the product before it is added.
pub fn constant_products(function: &Function) -> impl Iterator<Item = ValueId> {
    let values = (0..function.values.len()).map(ValueId);
    values.filter(|&value| {
        function[value].callee() == "llvm.fmuladd"
            && function[value].operands[..2]
                .iter()
                .all(|&factor| !is_data(function, factor))
    })
}

/// Whether `value` comes in part from an argument, or from memory that is neither constant nor on the stack.
fn is_data(function: &Function, value: ValueId) -> bool {
    let (mut pending, mut seen) = (vec![(value, false)], HashSet::new());
    while let Some((value, is_address)) = pending.pop() {
        let info = &function[value];
        match info.opcode {
            _ if !seen.insert((value, is_address)) => {}
            Opcode::Argument(_) => return true,
            Opcode::Constant | Opcode::Call(_) | Opcode::Invoke
                if is_address && info.is_pointer() =>
            {
                return true;
            }
            Opcode::Load { .. } => pending.push((info.operands[0], true)),
            _ => pending.extend(info.operands.iter().map(|&operand| (operand, is_address))),
        }
    }
    false
}
