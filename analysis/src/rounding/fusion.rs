//! Products whose fusion with a sum is decided by passes that run after Lory.
//!
//! flang, and clang with `-ffp-contract=fast`, leave FMA formation to the back end, which fuses a product that has one
//! use, in the block of its sum. `llvm::Function` shows such a pair as `Opcode::FusedSum`; the new loops fuse those and no
//! others. That matches the source bit for bit, unless a later pass splits a pair or makes a new one.

use llvm::{BlockId, Fusion, Opcode, ValueId, ValueType};

use super::neighbours;
use super::nest::{Nest, follows_counter, is_invariant};

/// The products and stores of one block, which are compared in pairs. Past that, the answer is cautious.
const MAX_COMPARED: usize = 128;
/// LLVM's vectorizer finds no gain in so little arithmetic if it must gather an operand lane by lane.
const MAX_SCALAR_SUM_OPERATIONS: usize = 4;

/// Whether `value` adds a product to a sum over an innermost loop that LLVM might vectorize in order. Its
/// vector loop would round each product, and its scalar remainder would not.
pub(super) fn may_be_vectorized_apart(nest: Nest, target: Fusion, value: ValueId) -> bool {
    let (Some([_, _, term]), Some(id)) = (nest.multiply_add(value), nest.innermost_loop(value))
    else {
        return false;
    };
    let function = nest.function;
    // An ordered reduction has one step for each iteration.
    let accumulates =
        nest.carrying_loop(term) == Some(id) && nest.incoming(term, id, true) == [value];
    if !target.ordered_reductions
        || !function[value].flags.has_fma
        || !accumulates
        || !function[id].children.is_empty()
    {
        return false;
    }
    let instructions = function[id]
        .blocks
        .iter()
        .flat_map(|&block| &function[block].instructions)
        .copied();
    let crosses_rows = |access| nest.elements.crosses_rows(access, id);
    let computes = |&value: &ValueId| {
        let info = &function[value];
        matches!(info.ty, ValueType::Float(_))
            && !matches!(info.opcode, Opcode::Load { .. } | Opcode::Phi(_))
    };
    let is_light = instructions.clone().filter(computes).count() <= MAX_SCALAR_SUM_OPERATIONS;
    target.scalable_vectors || !is_light || !instructions.into_iter().any(crosses_rows)
}

/// Whether `value` is a product or sum with `contract` whose fusion cannot be told from the IR as it is.
pub(super) fn is_unpredictable(nest: Nest, target: Fusion, value: ValueId) -> bool {
    let info = &nest.function[value];
    match info.opcode {
        _ if !info.flags.contracts => false,
        Opcode::FusedSum { product } => may_part(nest, value, product),
        // A fused product has no user.
        _ if is_product(nest, value) => {
            let is_fused =
                |&user: &ValueId| matches!(nest.function[user].opcode, Opcode::FusedSum { .. });
            let can_be_fenced = target.has_fence && matches!(info.ty, ValueType::Float(_));
            !can_be_fenced && !info.users.iter().all(is_fused)
        }
        _ => info
            .operands
            .iter()
            .any(|&operand| may_join(nest, target, value, operand)),
    }
}

/// Whether the vectorizers, as they really run, put the product of `sum` in a vector with another.
pub(super) fn is_packed_apart(nest: Nest, sum: ValueId) -> bool {
    let function = nest.function;
    let Opcode::FusedSum { product } = function[sum].opcode else {
        return false;
    };
    let mut others = function[function.block_of(sum)].instructions.iter();
    nest.multiply_add(sum).is_some()
        && !is_exact(nest, product)
        && others.any(|&other| other != product && is_product(nest, other))
        && nest.host.packs_apart(function, product)
}

fn is_product(nest: Nest, value: ValueId) -> bool {
    nest.function[value].flags.contracts && nest.function[value].mnemonic == "fmul"
}

/// Whether a factor is a power of two, so that fusing `product` changes nothing short of overflow or underflow.
fn is_exact(nest: Nest, product: ValueId) -> bool {
    let is_power_of_two = |&factor: &ValueId| {
        nest.function[factor].opcode
            == Opcode::ConstantFloat {
                significant_bits: 1,
            }
    };
    nest.function[product].operands.iter().any(is_power_of_two)
}

/// Whether `product` might end up unfused, or another product might be fused into `sum` in its place.
fn may_part(nest: Nest, sum: ValueId, product: ValueId) -> bool {
    let function = nest.function;
    let term = function[sum].operands[2];
    if is_exact(nest, product) && (!is_product(nest, term) || is_exact(nest, term)) {
        return false;
    }
    // The back end turns a negation into a subtraction, which swaps the terms.
    let is_negated = |product: ValueId| {
        function[product]
            .operands
            .iter()
            .any(|&factor| function[factor].mnemonic == "fneg")
    };
    let may_swap = is_product(nest, term) && (is_negated(product) || is_negated(term));
    // The vectorizer's alias checks, or the unrolling of a short loop, let LICM hoist more.
    let around = function
        .loops_around(function.block_of(sum))
        .find(|&id| !nest.may_unroll_fully(id));
    let may_be_hoisted = around.is_some_and(|id| {
        is_invariant(nest, product, id) != Some(false) && is_invariant(nest, sum, id) != Some(true)
    });
    may_swap || may_be_hoisted || may_be_merged(nest, sum, product)
}

fn may_be_merged(nest: Nest, sum: ValueId, product: ValueId) -> bool {
    let instructions = &nest.function[nest.function.block_of(sum)].instructions;
    let is_store = |value: ValueId| matches!(nest.function[value].opcode, Opcode::Store { .. });
    if instructions
        .iter()
        .filter(|&&value| is_product(nest, value) || is_store(value))
        .count()
        > MAX_COMPARED
    {
        return true;
    }
    let has_adjacent_stores = neighbours::has_adjacent_stores(nest, instructions);
    let mut others = instructions
        .iter()
        .copied()
        .filter(|&other| other != product && is_product(nest, other));
    others.any(|other| neighbours::may_merge(nest, sum, product, other, has_adjacent_stores))
}

/// Whether a test of the innermost loop's counter takes part in `choice`, a select or the phi after a branch.
fn is_chosen_by_counter(nest: Nest, choice: ValueId) -> bool {
    let function = nest.function;
    let Some(id) = nest.innermost_loop(choice) else {
        return false;
    };
    let branch_test = |&block: &BlockId| {
        let is_inner = function[block].successors.len() > 1
            && (function[block].successors.iter())
                .all(|&to| function.loop_contains(id, to) && to != function[id].header);
        is_inner.then(|| function[function.terminator(block)].operands[0])
    };
    let tests = match function[choice].opcode {
        Opcode::Select => vec![function[choice].operands[0]],
        _ => function[id].blocks.iter().filter_map(branch_test).collect(),
    };
    tests
        .into_iter()
        .any(|test| follows_counter(nest, test, id))
}

/// Whether `operand` might become a product that is fused into `sum`, which has none as it is.
fn may_join(nest: Nest, target: Fusion, sum: ValueId, operand: ValueId) -> bool {
    let (function, info) = (nest.function, &nest.function[operand]);
    let is_fusable = |value: ValueId| {
        is_product(nest, value) && (function[value].users.len() == 1 || !target.needs_single_use)
    };
    match nest.carrying_loop(operand) {
        // Unrolling joins one iteration's product to the next one's sum.
        Some(id) => {
            nest.incoming(operand, id, true).into_iter().any(is_fusable)
                || (nest
                    .incoming(operand, id, false)
                    .into_iter()
                    .any(is_fusable)
                    && nest.may_unroll_fully(id))
        }
        None if info.mnemonic == "fneg" || (info.is_phi() && info.operands.len() == 1) => {
            is_fusable(info.operands[0])
        }
        // Unrolling or peeling decides a test of the counter, and so leaves one side alone.
        None if info.is_phi() || info.opcode == Opcode::Select => {
            let is_inexact = |&side: &ValueId| is_fusable(side) && !is_exact(nest, side);
            info.operands.iter().any(is_inexact) && is_chosen_by_counter(nest, operand)
        }
        // Blocks of one loop may merge, but what has been hoisted stays outside.
        None if is_fusable(operand) => {
            let is_hoisted = nest
                .innermost_loop(sum)
                .is_some_and(|id| !function.loop_contains(id, function.block_of(operand)));
            !is_hoisted && !is_exact(nest, operand)
        }
        None => false,
    }
}
