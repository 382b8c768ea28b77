//! Values of the region that can be computed before it, and so become parameters.

use std::collections::BTreeMap;

use itertools::Itertools;
use llvm::{Opcode, ValueId};
use lory_scop::{Expr, ParamId, ParamSource};

use super::affine::varies;
use super::symbolic::{Provided, Symbols, Translated};
use crate::operations::model_type;

impl Symbols<'_> {
    /// A parameter for a value of any type that can be computed before the region.
    pub fn invariant(&mut self, value: ValueId) -> Option<ParamId> {
        // Without this, a chain of steps that each use their operand twice takes exponential time.
        if let Some(&known) = self.invariants.get(&value) {
            return Some(known);
        }
        let found = self.new_invariant(value)?;
        self.invariants.insert(value, found);
        Some(found)
    }

    fn new_invariant(&mut self, value: ValueId) -> Option<ParamId> {
        let info = &self.function[value];
        match info.opcode {
            _ if !self.is_inside(value) => Some(self.params.input(value)),
            Opcode::Load { .. } => self
                .nested(value, |this| this.invariant_load(value))
                .ok()
                .filter(|found| found.needs.is_empty())
                .map(|found| found.value),
            _ if info.flags.speculatable && !info.is_phi() => {
                // A failure is known already for integers, and asking again would take exponential time.
                let operand = |&id: &ValueId| match self.values.get(&id) {
                    Some(Err(_)) => None,
                    Some(Ok(known)) if varies(&known.expr) => None,
                    _ => self.nested(id, |this| this.invariant(id).ok_or(id)).ok(),
                };
                let operands = info.operands.iter().map(operand).collect::<Option<_>>()?;
                let operation = self.operations.intern(self.function, value, value);
                Some(self.params.intern(
                    ParamSource::Apply {
                        operation,
                        operands,
                    },
                    model_type(self.function, value),
                    Some(value),
                ))
            }
            _ => None,
        }
    }

    pub(super) fn invariant_load(&mut self, load: ValueId) -> Translated<Provided<ParamId>> {
        let info = &self.function[load];
        let (Opcode::Load { align }, Some(block)) = (&info.opcode, info.block) else {
            return Err(load);
        };
        let address = self.at(info.operands[0], block).map_err(|_| load)?;
        let may_move = self
            .pinned_loads
            .is_some_and(|pinned| !pinned.contains(&load))
            && !varies(&address.expr);
        let (base, offset) = self
            .split_address(&address.expr)
            .filter(|(base, _)| may_move && !self.rows.is_row(*base))
            .ok_or(load)?;
        let place = self.params.values[base.0].zip(offset.as_constant());
        let earlier = place
            .and_then(|(base, offset)| self.earlier_loads.get(&(base, offset, info.ty)).copied());
        let id = self.load_param(base, offset, *align, load);
        self.invariant_loads.insert(load, id);
        Ok(Provided {
            value: earlier.map_or(id, |earlier| self.params.stand_in(earlier, id)),
            needs: address.needs,
        })
    }

    pub(super) fn load_param(
        &mut self,
        base: ParamId,
        offset: Expr,
        align: u32,
        load: ValueId,
    ) -> ParamId {
        let ty = model_type(self.function, load);
        let end = offset
            .as_constant()
            .and_then(|offset| u32::try_from(offset).ok()?.checked_add(ty.bytes()));
        let is_read_before = self.params.values[base.0]
            .zip(offset.as_constant())
            .is_some_and(|(base, offset)| {
                self.earlier_loads
                    .contains_key(&(base, offset, self.function[load].ty))
            });
        let always_readable = match (
            &self.params.list[base].source,
            self.params.values[base.0],
            end,
        ) {
            (ParamSource::Input(_), ..) if is_read_before => true,
            (ParamSource::Input(_), Some(pointer), Some(end)) => {
                self.host
                    .is_readable(self.function, pointer, end, self.cfg.entering)
            }
            _ => false,
        };
        // The alignment is only promised where the load runs.
        let align = if always_readable { 1 } else { align };
        self.params.intern(
            ParamSource::Load {
                base,
                offset,
                align,
                always_readable,
            },
            ty,
            Some(load),
        )
    }

    /// The instructions that the hoisted load `id` stands for.
    pub(super) fn loads_of(&self, id: ParamId) -> Vec<ValueId> {
        let loads = self
            .invariant_loads
            .iter()
            .filter(|&(_, &param)| param == id)
            .map(|(&load, _)| load);
        let is_load = matches!(self.params.list[id].source, ParamSource::Load { .. });
        loads
            .chain(self.params.values[id.0].filter(|_| is_load))
            .unique()
            .collect()
    }

    /// The loads that the model takes as parameters.
    pub(super) fn hoisted_loads(&self) -> BTreeMap<ValueId, ParamId> {
        self.invariant_loads
            .iter()
            .filter(|(_, id)| self.params.required.contains(id))
            .map(|(&load, &id)| (load, id))
            .collect()
    }
}
