//! Invariant load hoisting: a load of one address throughout the region becomes a parameter, which the
//! run-time check loads. `aliasing` and `load_guards` later show that this is safe, or pin the load.

use std::collections::BTreeMap;

use itertools::Itertools;
use llvm::{Opcode, ValueId};
use lory_scop::{Expr, ParamId, ParamSource};

use super::earlier_loads::{self, EarlierLoads, Location};
use super::params::Params;
use super::region_ir::RegionIr;
use crate::operations::model_type;
use crate::root_cause::PinnedLoad;

/// The parameter for each load of the region that could be made beforehand.
#[derive(Default)]
pub struct InvariantLoads(BTreeMap<ValueId, ParamId>);

impl InvariantLoads {
    /// The instructions that the hoisted load `id` stands for.
    pub fn instructions(&self, params: &Params, id: ParamId) -> Vec<ValueId> {
        let loads = self
            .0
            .iter()
            .filter(|&(_, &param)| param == id)
            .map(|(&load, _)| load);
        let is_load = matches!(params.list[id].source, ParamSource::Load { .. });
        loads
            .chain(params.values[id.0].filter(|_| is_load))
            .unique()
            .collect()
    }

    /// The loads whose parameters the model uses. The others stay accesses.
    pub fn hoisted(&self, params: &Params) -> BTreeMap<ValueId, ParamId> {
        let mut loads = self.0.clone();
        loads.retain(|_, id| params.required.contains(id));
        loads
    }
}

pub struct Hoister<'a> {
    ir: RegionIr<'a>,
    /// The loads that must stay where they are; all of them if there is no list.
    pinned: Option<&'a [PinnedLoad]>,
    earlier: EarlierLoads,
    loads: InvariantLoads,
}

impl<'a> Hoister<'a> {
    pub fn new(ir: RegionIr<'a>, pinned: Option<&'a [PinnedLoad]>) -> Self {
        Hoister {
            ir,
            pinned,
            earlier: earlier_loads::find(ir.function, ir.cfg.entering),
            loads: InvariantLoads::default(),
        }
    }

    pub fn finish(self) -> InvariantLoads {
        self.loads
    }

    pub fn may_hoist(&self, load: ValueId) -> bool {
        self.pinned
            .is_some_and(|pinned| pinned.iter().all(|other| other.load != load))
    }

    /// The parameter to use for `load`, which reads at `offset` from `base` in every iteration.
    pub fn hoist(
        &mut self,
        params: &mut Params,
        load: ValueId,
        base: ParamId,
        offset: Expr,
    ) -> ParamId {
        let earlier = self.earlier_load(params, load, base, &offset);
        let id = self.load_param(params, load, base, offset);
        self.loads.0.insert(load, id);
        earlier.map_or(id, |earlier| params.stand_in(earlier, id))
    }

    /// Whether the new code may make `load`, which precedes the region, again. If so, the run-time check shows that
    /// the region does not write what it reads.
    pub fn repeat(&self, params: &mut Params, load: ValueId, base: ParamId, offset: Expr) -> bool {
        let is_current = matches!(params.list[base].source, ParamSource::Input(_))
            && self.earlier_load(params, load, base, &offset) == Some(load);
        if is_current {
            let id = self.load_param(params, load, base, offset);
            params.require(&id.into());
        }
        is_current
    }

    /// The parameter for what a load like `load` reads at `offset` from `base`.
    pub fn load_param(
        &self,
        params: &mut Params,
        load: ValueId,
        base: ParamId,
        offset: Expr,
    ) -> ParamId {
        let RegionIr {
            host,
            function,
            cfg,
        } = self.ir;
        let ty = model_type(function, load);
        let end = offset
            .as_constant()
            .and_then(|offset| u32::try_from(offset).ok()?.checked_add(ty.bytes()));
        let is_read_before = self.earlier_load(params, load, base, &offset).is_some();
        let always_readable = match (&params.list[base].source, params.values[base.0], end) {
            (ParamSource::Input(_), ..) if is_read_before => true,
            (ParamSource::Input(_), Some(pointer), Some(end)) => {
                host.is_readable(function, pointer, end, cfg.entering)
            }
            _ => false,
        };
        // The alignment is only promised where the load runs.
        let align = match function[load].opcode {
            Opcode::Load { align } if !always_readable => align,
            _ => 1,
        };
        let source = ParamSource::Load {
            base,
            offset,
            align,
            always_readable,
        };
        params.intern(source, ty, Some(load))
    }

    /// The load before the region that has already read what a load like `load` reads there.
    fn earlier_load(
        &self,
        params: &Params,
        load: ValueId,
        base: ParamId,
        offset: &Expr,
    ) -> Option<ValueId> {
        let location = Location {
            pointer: params.values[base.0]?,
            offset: offset.as_constant()?,
            ty: self.ir.function[load].ty,
        };
        self.earlier.get(&location).copied()
    }
}
