//! What the tests of rounding need to know about addresses: from a region's subscripts, or from a loop's polynomials.

use std::collections::HashMap;

use itertools::Itertools;
use llvm::{Function, NaturalLoopId, Opcode, ValueId};
use lory_scop::{Access, Expr, Var};

use crate::cfg::RegionCfg;
use crate::translation::{AccessCase, Translation};

/// LLVM's unrolling and interleaving bring no elements together that are more bytes or iterations apart.
const MAX_SHIFT: i128 = 512;

pub trait Elements {
    /// Whether two loads or stores are side by side.
    fn are_adjacent(&self, a: ValueId, b: ValueId) -> bool;
    /// Whether `b` touches in one iteration of loop `id` what `a` does in another. Nothing if that is not known.
    fn is_shifted(&self, a: ValueId, b: ValueId, id: NaturalLoopId) -> Option<bool>;
    /// Whether `access` is known to go from row to row in loop `id`.
    fn crosses_rows(&self, access: ValueId, id: NaturalLoopId) -> bool;
    /// The values that a new order could bring from a store to `load`.
    fn stored_before(&self, load: ValueId) -> Vec<ValueId>;
}

pub struct RegionElements<'a> {
    pub function: &'a Function,
    pub cfg: &'a RegionCfg,
    pub translation: &'a Translation,
}

impl RegionElements<'_> {
    /// The access of a load or store with exact subscripts.
    fn element(&self, instruction: ValueId) -> Option<(&Access, &[Expr])> {
        let accesses = self.translation.memory_accesses.get(&instruction)?;
        let AccessCase { access, .. } = accesses.first()?.cases.first()?;
        Some((access, access.subscripts.as_deref()?))
    }
}

impl Elements for RegionElements<'_> {
    fn are_adjacent(&self, a: ValueId, b: ValueId) -> bool {
        self.element(a)
            .zip(self.element(b))
            .is_some_and(|((a, first), (b, second))| {
                let differences = first.iter().zip(second).map(|(a, b)| a - b).collect_vec();
                let distance = self.translation.arrays[a.array]
                    .offset(&differences)
                    .as_constant();
                a.array == b.array
                    && distance
                        .is_some_and(|bytes| bytes.unsigned_abs() == u128::from(a.ty.bytes()))
            })
    }

    fn is_shifted(&self, a: ValueId, b: ValueId, id: NaturalLoopId) -> Option<bool> {
        let ((a, first), (b, second)) = (self.element(a)?, self.element(b)?);
        let counter = Var::Counter(self.cfg.loop_id(id)?);
        let follows =
            |(x, y): (&Expr, &Expr)| x == y || (x.uses(counter) && (x - y).as_constant().is_some());
        Some(a.array == b.array && first.iter().zip(second).all(follows))
    }

    fn crosses_rows(&self, access: ValueId, id: NaturalLoopId) -> bool {
        self.element(access)
            .zip(self.cfg.loop_id(id))
            .is_some_and(|((_, subscripts), counter)| {
                (subscripts.iter().rev().skip(1))
                    .any(|subscript| subscript.uses(Var::Counter(counter)))
            })
    }

    /// Fusing two loops can bring a constant from any earlier store to the array.
    fn stored_before(&self, load: ValueId) -> Vec<ValueId> {
        let (function, memory_accesses) = (self.function, &self.translation.memory_accesses);
        let arrays = |access| {
            let accesses = memory_accesses.get(&access).into_iter().flatten();
            accesses
                .flat_map(|memory_access| &memory_access.cases)
                .map(|case| case.access.array)
        };
        let is_source = |&store: &ValueId| {
            matches!(function[store].opcode, Opcode::Store { .. })
                && arrays(store).any(|array| arrays(load).any(|read| read == array))
        };
        let earlier = memory_accesses.range(..load).map(|(&store, _)| store);
        earlier
            .filter(is_source)
            .map(|store| function[store].operands[0])
            .collect()
    }
}

/// The addresses, in bytes, of a loop that keeps its order.
pub struct LoopElements<'a> {
    pub function: &'a Function,
    pub addresses: &'a HashMap<ValueId, Expr>,
}

impl Elements for LoopElements<'_> {
    fn are_adjacent(&self, a: ValueId, b: ValueId) -> bool {
        let moved = match self.function[a].opcode {
            Opcode::Store { .. } => self.function[a].operands[0],
            _ => a,
        };
        let bytes = crate::operations::model_type(self.function, moved).bytes();
        let both = self.addresses.get(&a).zip(self.addresses.get(&b));
        both.and_then(|(a, b)| (a - b).as_constant())
            .is_some_and(|distance| distance.abs() == bytes.into())
    }

    fn is_shifted(&self, a: ValueId, b: ValueId, _: NaturalLoopId) -> Option<bool> {
        let address = self.addresses.get(&a)?;
        let difference = address - self.addresses.get(&b)?;
        // The slope of the pointer itself is one, so any short distance counts.
        let is_few_steps = |slope: Expr| {
            let steps = difference.content() / slope.content();
            steps <= MAX_SHIFT
                && [steps, -steps]
                    .iter()
                    .any(|&steps| &slope * steps == difference)
        };
        Some(
            address
                .vars()
                .into_iter()
                .filter_map(|var| address.slope(var))
                .any(is_few_steps),
        )
    }

    fn crosses_rows(&self, _: ValueId, _: NaturalLoopId) -> bool {
        false
    }

    fn stored_before(&self, _: ValueId) -> Vec<ValueId> {
        Vec::new()
    }
}
