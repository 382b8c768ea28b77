//! Pairs of products that a later pass may make into one, which is then fused with neither sum.
//!
//! In `w * a[j - 1] + w * a[j + 1]`, unrolling finds each product twice. In `p * a[j] + q * a[j + 1]`, the SLP
//! vectorizer may multiply both at once, and add the lanes one by one.

use itertools::Itertools;
use llvm::{Opcode, ValueId};

use super::nest::{Nest, is_invariant};

/// How many operations are looked through between a product and its loads.
const MAX_DEPTH: usize = 3;
/// How many iterations a loaded value is followed back through phis.
const MAX_CARRIED: usize = 4;

/// Whether `product`, which is fused into `sum`, may be merged with the product `other` of the same block.
pub(super) fn may_merge(
    nest: Nest,
    sum: ValueId,
    product: ValueId,
    other: ValueId,
    has_adjacent_stores: bool,
) -> bool {
    let is_seed = has_adjacent_stores || are_added_together(nest, sum, other);
    is_shifted(nest, product, other, MAX_DEPTH)
        || (is_seed && reads_adjacent(nest, product, other, MAX_DEPTH))
}

/// Whether the SLP vectorizer has a pair of stores in `instructions` to start from.
pub(super) fn has_adjacent_stores(nest: Nest, instructions: &[ValueId]) -> bool {
    let stores = instructions
        .iter()
        .filter(|&&value| matches!(nest.function[value].opcode, Opcode::Store { .. }));
    stores
        .tuple_combinations()
        .any(|(&a, &b)| nest.elements.are_adjacent(a, b))
}

/// The SLP vectorizer also starts from the two operands of a sum, and looks through one further sum.
fn are_added_together(nest: Nest, sum: ValueId, other: ValueId) -> bool {
    let function = nest.function;
    let adds_other = |&value: &ValueId| {
        function[value].opcode == Opcode::FusedSum { product: other }
            || function[value].operands.contains(&other)
    };
    [sum, function[sum].operands[2]]
        .iter()
        .chain(&function[sum].users)
        .any(adds_other)
}

/// The pairs of operands of two like operations, for both orders of the first two.
fn pairings(nest: Nest, a: ValueId, b: ValueId) -> Vec<Vec<(ValueId, ValueId)>> {
    let (a, b) = (&nest.function[a], &nest.function[b]);
    if a.mnemonic != b.mnemonic || !a.flags.speculatable || a.is_phi() {
        return Vec::new();
    }
    let mut swapped = b.operands.clone();
    swapped[..b.operands.len().min(2)].reverse();
    [&b.operands, &swapped]
        .map(|order| {
            a.operands
                .iter()
                .copied()
                .zip(order.iter().copied())
                .collect()
        })
        .into()
}

fn reads_adjacent(nest: Nest, a: ValueId, b: ValueId, depth: usize) -> bool {
    let deeper = |(a, b)| reads_adjacent(nest, a, b, depth - 1);
    nest.elements.are_adjacent(a, b)
        || (depth > 0 && pairings(nest, a, b).into_iter().flatten().any(deeper))
}

/// Whether `b` may be what `a` is in another iteration of their innermost loop.
fn is_shifted(nest: Nest, a: ValueId, b: ValueId, depth: usize) -> bool {
    let Some(id) = nest
        .innermost_loop(a)
        .filter(|&id| nest.innermost_loop(b) == Some(id))
    else {
        return a == b;
    };
    if a == b {
        return is_invariant(nest, a, id) != Some(false);
    }
    let earlier = |&value: &ValueId| {
        nest.incoming(value, nest.carrying_loop(value)?, true)
            .first()
            .copied()
    };
    let [first, second] = [a, b].map(|value| {
        std::iter::successors(Some(value), earlier)
            .take(MAX_CARRIED)
            .last()
            .unwrap_or(value)
    });
    if let Some(is_shifted) = nest.elements.is_shifted(first, second, id) {
        return is_shifted;
    }
    let deeper = |(a, b)| is_shifted(nest, a, b, depth - 1);
    first == second
        || (depth > 0
            && pairings(nest, first, second)
                .into_iter()
                .any(|pairs| pairs.into_iter().all(deeper)))
}
