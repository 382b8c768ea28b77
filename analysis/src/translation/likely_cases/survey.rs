//! The polynomials of a region's bounds, tests and addresses, before any has to be affine.

use std::collections::BTreeMap;

use isl::Ctx;
use itertools::Itertools;
use llvm::{BlockId, Opcode, ValueId};
use lory_scop::{Cond, Expr, LoopId, ParamId, ParamSource, Spaces, Type, Var};

use crate::Options;
use crate::operations::model_type;
use crate::translation::affine::varies;
use crate::translation::earlier_loads::strip_offsets;
use crate::translation::evaluator::Evaluator;
use crate::translation::fixed_params::{as_quotient, is_division};
use crate::translation::hoisting::InvariantLoads;
use crate::translation::params::Params;
use crate::translation::region_ir::RegionIr;

/// How many blocks above the region are searched for tests of its parameters.
const MAX_DOMINATORS: usize = 32;

pub struct Survey<'a> {
    pub ir: RegionIr<'a>,
    params: Params<'a>,
    loads: InvariantLoads,
    pub loops: BTreeMap<LoopId, Bounds>,
    /// The conditions of the branches and selects within the loops, without the error exits.
    pub tests: Vec<Cond>,
    pub references: Vec<Reference>,
    /// `g`, for each `i / (n / g)` whose `i` varies.
    pub divisors_of_divisors: Vec<ParamId>,
    /// What the branches on the way to the region have found.
    entry_conditions: Vec<Cond>,
}

pub struct Bounds {
    pub origin: Expr,
    pub exit: Cond,
}

/// The address of a load or store.
pub struct Reference {
    pub base: ParamId,
    /// In bytes.
    pub offset: Expr,
    pub element_bytes: i128,
    pub writes: bool,
    pub loops: Vec<LoopId>,
}

impl Reference {
    /// The bytes that it moves with each iteration of loop `id`, if that is one invariant amount.
    pub fn stride(&self, id: LoopId) -> Option<Expr> {
        let slope = self.offset.slope(Var::Counter(id));
        slope.filter(|slope| !slope.is_zero() && !varies(slope))
    }

    pub fn strides(&self) -> impl Iterator<Item = (LoopId, Expr)> {
        (self.loops.iter()).filter_map(|&id| Some((id, self.stride(id)?)))
    }

    pub fn uses(&self, id: LoopId) -> bool {
        self.offset.uses(Var::Counter(id))
    }
}

impl<'a> Survey<'a> {
    /// What has no polynomial is left out.
    pub fn of(ir: RegionIr<'a>, options: &Options) -> isl::Result<Survey<'a>> {
        let RegionIr { function, cfg, .. } = ir;
        let params = Params::new(ir.host, function, Spaces::new(&Ctx::new())?);
        let mut evaluator = Evaluator::new(ir, params, options.hoist_loads.then_some(&[]));
        let instructions = (cfg.blocks.iter())
            .flat_map(|&block| &function[block].instructions)
            .copied();
        let loops = (0..cfg.loops.len())
            .map(LoopId)
            .filter_map(|id| Some((id, bounds(&mut evaluator, id)?)))
            .collect();
        let tests = (instructions.clone())
            .filter_map(|value| test(&mut evaluator, value))
            .collect();
        let references = (instructions.clone())
            .filter_map(|value| reference(&mut evaluator, value))
            .collect();
        let divisors_of_divisors = instructions
            .filter_map(|value| divisor_of_divisor(&mut evaluator, value))
            .collect();
        let entry_conditions = entry_conditions(&mut evaluator);
        let (params, evaluation) = evaluator.finish();
        Ok(Survey {
            ir,
            params,
            loads: evaluation.loads,
            loops,
            tests,
            references,
            divisors_of_divisors,
            entry_conditions,
        })
    }

    /// The input, or the loads, that the integer `id` stands for. None for a counter of a loop around the region,
    /// which has no likely value.
    pub fn values(&self, id: ParamId) -> Vec<ValueId> {
        let (function, param) = (self.ir.function, &self.params.list[id]);
        let is_counter = |&value: &ValueId| {
            function[value].is_phi() && function.loop_headed_by(function.block_of(value)).is_some()
        };
        match (&param.source, param.ty) {
            (ParamSource::Input(_), Type::Int(2..)) => {
                Vec::from_iter(self.params.values[id.0].filter(|value| !is_counter(value)))
            }
            (ParamSource::Load { .. }, Type::Int(2..)) => self.loads.instructions(&self.params, id),
            _ => Vec::new(),
        }
    }

    /// Whether the region can be reached with all of `ids` at `value`. The BLAS have a nest of their own for strides of 1.
    pub fn allows(&self, ids: &[ParamId], value: i128) -> bool {
        let fixed =
            |var| matches!(var, Var::Param(id) if ids.contains(&id)).then(|| Expr::from(value));
        (self.entry_conditions.iter())
            .all(|known| known.map(&mut |expr| expr.substitute(&fixed)) != Cond::FALSE)
    }

    /// `expr` without the unknowns that stand for minima, quotients and choices.
    pub fn expanded(&self, expr: &Expr) -> Expr {
        expr.substitute(&|var| match var {
            Var::Param(id) => match &self.params.list[id].source {
                ParamSource::Derived(definition) => Some(self.expanded(definition)),
                _ => None,
            },
            _ => None,
        })
    }

    /// Orders the fields of one structure, or the arguments of the function.
    pub fn position(&self, id: ParamId) -> i128 {
        let function = self.ir.function;
        let value = self.params.values[id.0].map(|value| &function[value]);
        match (&self.params.list[id].source, value) {
            (ParamSource::Load { offset, .. }, _) => offset.constant_term(),
            (_, Some(value)) => match value.opcode {
                Opcode::Argument(index) => index as i128,
                Opcode::Load { .. } => strip_offsets(function, value.operands[0]).1,
                _ => 0,
            },
            _ => 0,
        }
    }
}

fn bounds(evaluator: &mut Evaluator, id: LoopId) -> Option<Bounds> {
    let cfg = evaluator.ir.cfg;
    let exiting = *cfg.exiting_blocks(id).last()?;
    let exit = evaluator.edge_condition(exiting, cfg.loop_exits[&id]);
    Some(Bounds {
        exit: exit.ok()?.value,
        origin: evaluator.origin(id),
    })
}

fn test(evaluator: &mut Evaluator, value: ValueId) -> Option<Cond> {
    let RegionIr { function, cfg, .. } = evaluator.ir;
    let (info, block) = (&function[value], function.block_of(value));
    let is_test = match info.opcode {
        Opcode::Branch => cfg.successors(block).len() > 1,
        _ => info.opcode == Opcode::Select && evaluator.ir.bits(value) > 1,
    };
    let found = is_test.then(|| evaluator.condition(info.operands[0], block).ok());
    Some(found??.value)
}

fn reference(evaluator: &mut Evaluator, access: ValueId) -> Option<Reference> {
    let RegionIr { function, cfg, .. } = evaluator.ir;
    let (info, block) = (&function[access], function.block_of(access));
    let (pointer, element, writes) = match info.opcode {
        Opcode::Load { .. } => (info.operands[0], access, false),
        Opcode::Store { .. } => (info.operands[1], info.operands[0], true),
        _ => return None,
    };
    let address = evaluator.at(pointer, block).ok()?.expr;
    let (base, offset) = evaluator.params.split_address(&address)?;
    varies(&offset).then(|| Reference {
        base,
        offset,
        element_bytes: model_type(function, element).bytes().into(),
        writes,
        loops: cfg.loops_of(block).to_vec(),
    })
}

fn divisor_of_divisor(evaluator: &mut Evaluator, value: ValueId) -> Option<ParamId> {
    let function = evaluator.ir.function;
    let (info, block) = (&function[value], function.block_of(value));
    let divisor = is_division(&info.opcode).then(|| info.operands[1])?;
    let count = function[as_quotient(function, divisor)?].operands[1];
    if !varies(&evaluator.at(info.operands[0], block).ok()?.expr) {
        return None;
    }
    match evaluator.at(count, block).ok()?.expr.as_var()? {
        Var::Param(id) => Some(id),
        _ => None,
    }
}

fn entry_conditions(evaluator: &mut Evaluator) -> Vec<Cond> {
    let RegionIr { function, cfg, .. } = evaluator.ir;
    let above = std::iter::successors(Some(cfg.entering), |&block| function[block].dominator);
    let only_edge = |to: BlockId| {
        let from = function[to].predecessors.iter().copied().exactly_one();
        Some((from.ok()?, to))
    };
    let edges = above.take(MAX_DOMINATORS).filter_map(only_edge);
    edges
        .chain([(cfg.entering, cfg.blocks[0])])
        .filter_map(|(from, to)| Some(evaluator.edge_condition(from, to).ok()?.value))
        .collect()
}
