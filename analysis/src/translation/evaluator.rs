//! Translates values on demand: an integer or pointer to a polynomial, a test to a condition, and anything
//! else that is invariant to a parameter.
//!
//! The three are mutually recursive, since a `select` needs a condition and a comparison needs polynomials.
//! This module only walks the operands and remembers the results. The rules are functions of translated
//! operands, in `arithmetic`, `choices`, `conditions` and `recurrences`.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use llvm::{BlockId, Opcode, ValueId, ValueType};
use lory_scop::{AssumptionReason, Cond, Expr, LoopId, ParamId, Var};

use super::affine::{is_affine, varies};
use super::arithmetic::{self, StrideMultiples};
use super::blocking::{BlockLoop, relaxation};
use super::circular_shifts;
use super::hoisting::{Hoister, InvariantLoads};
use super::params::Params;
use super::recurrences::{self, Recurrence, is_even_iteration, placeholder};
use super::region_ir::RegionIr;
use super::row_tables::{self, RowTables, TableEntry};
use super::symbolic::{Provided, Symbolic, Translated, merged};
use super::{choices, chunks, conditions, fixed_params, outer_tables, phis};
use crate::case::FixedParam;
use crate::operations::model_type;
use crate::root_cause::PinnedLoad;

/// Larger expressions count as data.
const MAX_SIZE: usize = 96;
/// Larger conditions count as data.
const MAX_COMPARISONS: usize = 32;
/// Longer chains of operands count as data, which bounds the stack.
const MAX_DEPTH: usize = 200;

pub struct Evaluator<'a> {
    pub ir: RegionIr<'a>,
    pub params: Params<'a>,
    /// The loads whose parameters are to be constants.
    pub fixed_loads: Vec<FixedParam>,
    /// The loops whose iterators are the starts of their blocks.
    pub block_loops: Vec<BlockLoop>,
    hoister: Hoister<'a>,
    rows: RowTables,
    outer_tables: HashSet<ValueId>,
    pub stride_multiples: StrideMultiples,
    memo: Memo,
    depth: usize,
}

/// The results so far. Without them, a chain of steps that each use their operand twice takes exponential time.
#[derive(Clone, Default)]
struct Memo {
    values: HashMap<ValueId, Translated<Symbolic>>,
    conditions: HashMap<ValueId, Translated<Provided<Cond>>>,
    invariants: HashMap<ValueId, ParamId>,
    origins: HashMap<LoopId, Expr>,
}

/// What later steps need from the evaluator, once no more values are translated.
pub struct Evaluation {
    pub loads: InvariantLoads,
    pub rows: RowTables,
    pub stride_multiples: StrideMultiples,
    /// The first value of each iterator, before it is made linear for isl.
    pub origins: HashMap<LoopId, Expr>,
}

impl<'a> Evaluator<'a> {
    /// The `pinned` loads stay where they are; all loads do if there is no list.
    pub fn new(ir: RegionIr<'a>, params: Params<'a>, pinned: Option<&'a [PinnedLoad]>) -> Self {
        Evaluator {
            ir,
            params,
            fixed_loads: Vec::new(),
            block_loops: Vec::new(),
            hoister: Hoister::new(ir, pinned),
            rows: RowTables::default(),
            outer_tables: outer_tables::find(ir),
            stride_multiples: StrideMultiples::new(),
            memo: Memo::default(),
            depth: 0,
        }
    }

    pub fn finish(self) -> (Params<'a>, Evaluation) {
        let evaluation = Evaluation {
            loads: self.hoister.finish(),
            rows: self.rows,
            stride_multiples: self.stride_multiples,
            origins: self.memo.origins,
        };
        (self.params, evaluation)
    }

    pub fn rows(&self) -> &RowTables {
        &self.rows
    }

    /// Runs `translate` one level deeper, or blames `value` if that is too deep.
    fn nested<T>(
        &mut self,
        value: ValueId,
        translate: impl FnOnce(&mut Self) -> Translated<T>,
    ) -> Translated<T> {
        if self.depth == MAX_DEPTH {
            return Err(value);
        }
        self.depth += 1;
        let result = translate(self);
        self.depth -= 1;
        result
    }
}

/// Integers and pointers.
impl Evaluator<'_> {
    /// `value` as a user in `block` sees it: after the last iteration of the loops that it is not in.
    pub fn at(&mut self, value: ValueId, block: BlockId) -> Translated<Symbolic> {
        let (function, cfg) = (self.ir.function, self.ir.cfg);
        let mut symbolic = self.value(value)?;
        let loops = function[value]
            .block
            .map_or(&[][..], |defining| cfg.loops_of(defining));
        for &id in loops
            .iter()
            .rev()
            .filter(|id| !cfg.loops_of(block).contains(id))
        {
            let last = self.last_iteration(id).ok_or(value)?;
            symbolic = symbolic.map(&mut |expr| expr.with(Var::Counter(id), &last.value));
            symbolic.needs = merged(&[&symbolic.needs, &last.needs]);
        }
        Ok(symbolic)
    }

    /// `value` where it is defined.
    pub fn value(&mut self, value: ValueId) -> Translated<Symbolic> {
        if let Some(known) = self.memo.values.get(&value) {
            return known.clone();
        }
        let (ValueType::Int(..=64) | ValueType::Pointer { .. }) = self.ir.function[value].ty else {
            return Err(value);
        };
        let is_small =
            |found: &Symbolic| found.expr.size() <= MAX_SIZE && found.needs.len() <= MAX_SIZE;
        let result = self
            .nested(value, |this| this.integer_rule(value))
            .and_then(|found| {
                let has_value = !self.rows.is_hidden_in(&self.params, &found.expr);
                (has_value && is_small(&found))
                    .then_some(found)
                    .ok_or(value)
            })
            .or_else(|cause| self.invariant(value).map(Symbolic::plain).ok_or(cause))
            .map(|found| fixed_params::in_case(self, value, found))
            .map(|found| relaxation::in_starts(self, found));
        self.memo.values.insert(value, result.clone());
        result
    }

    fn integer_rule(&mut self, value: ValueId) -> Translated<Symbolic> {
        let (ir, info) = (self.ir, &self.ir.function[value]);
        let block = info.block.unwrap_or(ir.cfg.entering);
        let bits = ir.bits(value);
        let constant = info
            .operands
            .get(1)
            .and_then(|&id| ir.function[id].constant())
            .map(i128::from);
        let shift = constant
            .filter(|&amount| (0..i128::from(bits) - 1).contains(&amount))
            .map(|amount| 1 << amount);
        let no_wrap = info.flags.no_signed_wrap || info.flags.disjoint;
        if fixed_params::is_division(&info.opcode)
            && let Some(simple) = fixed_params::division(self, value)
        {
            return Ok(simple);
        }
        if let Some(shift) = circular_shifts::constant(self, value) {
            return Ok(shift);
        }
        let mut operand = |index: usize| self.at(info.operands[index], block);
        Ok(match &info.opcode {
            Opcode::ConstantInt(constant) => {
                Symbolic::plain(i128::from(if bits == 1 { constant & 1 } else { *constant }))
            }
            _ if bits == 1 => return Err(value),
            Opcode::Add | Opcode::Or if info.opcode == Opcode::Add || info.flags.disjoint => {
                let (a, b) = (operand(0)?, operand(1)?);
                a.combine(&b, &a.expr + &b.expr).wrapped(bits, no_wrap)
            }
            Opcode::Sub => {
                let (a, b) = (operand(0)?, operand(1)?);
                let difference = self
                    .row_length(&a.expr, &b.expr)
                    .unwrap_or_else(|| &a.expr - &b.expr);
                a.combine(&b, difference).wrapped(bits, no_wrap)
            }
            Opcode::Mul => {
                let (a, b) = (operand(0)?, operand(1)?);
                arithmetic::product(&mut self.params, &self.rows, &a, &b)
                    .ok_or(value)?
                    .wrapped(bits, no_wrap)
            }
            Opcode::Shl => {
                let a = operand(0)?;
                let product = &a.expr * shift.ok_or(value)?;
                a.with_expr(product).wrapped(bits, no_wrap)
            }
            Opcode::Xor if constant == Some(-1) => operand(0).map(|a| Symbolic {
                expr: -&a.expr - 1,
                ..a
            })?,
            Opcode::Xor
                if constant == Some(1)
                    && bits > 1
                    && let Ok(a) = operand(0)
                    && is_affine(&a.expr) =>
            {
                let flipped = &a.expr + 1 - a.expr.modulo(2) * 2;
                a.with_expr(flipped)
            }
            Opcode::Trunc => operand(0)?.wrapped(bits, no_wrap),
            Opcode::Freeze => Symbolic {
                exact: false,
                ..operand(0)?
            },
            Opcode::PtrToInt if bits == 64 => operand(0)?,
            Opcode::SExt | Opcode::ZExt => self.extension(value, block)?,
            Opcode::AShr | Opcode::LShr => {
                let dividend = match info.opcode {
                    Opcode::AShr => operand(0)?.signed(bits),
                    _ => operand(0)?.unsigned(bits),
                };
                let (multiples, divisor) = (&mut self.stride_multiples, shift.ok_or(value)?);
                arithmetic::quotient(&mut self.params, multiples, dividend, divisor).ok_or(value)?
            }
            Opcode::UDiv | Opcode::URem | Opcode::SDiv | Opcode::SRem => {
                let dividend = operand(0)?;
                let divisor = constant.filter(|&divisor| divisor > 0).ok_or(value)?;
                arithmetic::division(&mut self.params, &info.opcode, bits, dividend, divisor)
            }
            Opcode::And => {
                let (masked, mask) = (operand(0)?, constant.ok_or(value)?);
                arithmetic::mask(&mut self.params, bits, masked, mask).ok_or(value)?
            }
            Opcode::Address { offset, scaled } => {
                self.address(value, block, (*offset).into(), scaled)?
            }
            Opcode::Select => {
                let (then, otherwise) = (operand(1)?, operand(2)?);
                let condition = self.condition(info.operands[0], block)?;
                self.choice(value, condition, then, otherwise)?
            }
            Opcode::Call(_) => {
                let name = info.callee().strip_prefix("llvm.");
                let name = name
                    .filter(|name| arithmetic::INTRINSICS.contains(name))
                    .ok_or(value)?;
                let operands = [operand(0)?, operand(1)?];
                match chunks::position_of_rest(ir.function, value) {
                    Some(rest) if !varies(&operands[1 - rest].expr) => {
                        let [rest, size] =
                            [rest, 1 - rest].map(|at| operands[at].clone().unsigned(bits));
                        let is_whole = Cond::le(&size.expr, &rest.expr);
                        (size.combine(&rest, size.expr.clone()))
                            .assuming(is_whole, AssumptionReason::InBounds)
                    }
                    _ => arithmetic::intrinsic(&mut self.params, name, bits, operands),
                }
            }
            Opcode::Load { .. } if self.reads_outer_table(value) => self.inner_table(value)?,
            _ if !ir.is_inside(value) => return Err(value),
            Opcode::Phi(_) => self.phi(value)?,
            Opcode::Load { .. } => match self.invariant_load(value) {
                Ok(found) => Symbolic {
                    needs: found.needs,
                    ..Symbolic::plain(found.value)
                },
                Err(_) if info.is_pointer() => self.row_pointer(value)?,
                Err(_) => self.stored_row_length(value)?,
            },
            _ => return Err(value),
        })
    }

    fn address(
        &mut self,
        value: ValueId,
        block: BlockId,
        offset: i128,
        scaled: &[(ValueId, i64)],
    ) -> Translated<Symbolic> {
        let ir = self.ir;
        let pointer_bits = 8 * model_type(ir.function, value).bytes();
        let mut address = self.at(ir.function[value].operands[0], block)?;
        for &(index, scale) in scaled {
            let index = match ir.bits(index).min(pointer_bits) {
                bits @ ..64 => self.at(index, block)?.signed(bits),
                _ => self.at(index, block)?,
            };
            address = address.combine(&index, &address.expr + &index.expr * i128::from(scale));
        }
        address.expr = address.expr + offset;
        Ok(address.wrapped(64, false))
    }

    fn extension(&mut self, value: ValueId, block: BlockId) -> Translated<Symbolic> {
        let info = &self.ir.function[value];
        let (source, signed) = (info.operands[0], info.opcode == Opcode::SExt);
        let bits = self.ir.bits(source);
        if bits == 1 {
            let condition = self.condition(source, block)?;
            let set = Symbolic::plain(if signed { -1 } else { 1 });
            return self.choice(value, condition, set, Symbolic::plain(0));
        }
        let narrow = self.at(source, block)?;
        Ok(if signed || (info.flags.non_negative && narrow.exact) {
            narrow.signed(bits)
        } else {
            arithmetic::zero_extension(&mut self.params, bits, narrow)
        })
    }

    fn choice(
        &mut self,
        value: ValueId,
        condition: Provided<Cond>,
        then: Symbolic,
        otherwise: Symbolic,
    ) -> Translated<Symbolic> {
        let is_pointer = self.ir.function[value].is_pointer();
        choices::choice(&mut self.params, is_pointer, condition, then, otherwise).ok_or(value)
    }
}

/// Conditions.
impl Evaluator<'_> {
    /// When control goes from `from` to its successor `to`.
    pub fn edge_condition(&mut self, from: BlockId, to: BlockId) -> Translated<Provided<Cond>> {
        let (function, cfg) = (self.ir.function, self.ir.cfg);
        let ended = (cfg.loops_of(from).last())
            .and_then(|&id| relaxation::block_loop(self, id))
            .filter(|block| cfg.successors(from).contains(&cfg.loop_exits[&block.id]));
        let Some(block) = ended.filter(|_| cfg.successors(from).contains(&to)) else {
            return self.branch_condition(from, to);
        };
        let exit = relaxation::exit_condition(self, &block).ok_or(function.terminator(from))?;
        let leaves = to == cfg.loop_exits[&block.id];
        Ok(if leaves { exit } else { exit.negated() })
    }

    /// The same as the branch states it, even where it ends a block loop.
    pub fn branch_condition(&mut self, from: BlockId, to: BlockId) -> Translated<Provided<Cond>> {
        let (ir, function) = (self.ir, self.ir.function);
        let successors = &function[from].successors;
        if successors.iter().all(|&next| next == to) {
            return Ok(Provided::plain(Cond::TRUE));
        }
        let terminator = &function[function.terminator(from)];
        let tested = terminator.operands[0];
        match &terminator.opcode {
            Opcode::Switch(cases) if cases.len() <= MAX_COMPARISONS && ir.bits(tested) > 1 => {
                let tested = self.at(tested, from)?.signed(ir.bits(tested));
                Ok(conditions::switch_edge(
                    function, tested, cases, successors, to,
                ))
            }
            Opcode::Branch if successors[0] == to => self.condition(tested, from),
            Opcode::Branch => Ok(self.condition(tested, from)?.negated()),
            _ => Err(tested),
        }
    }

    /// The truth of `value` for a user in `block`.
    pub fn condition(&mut self, value: ValueId, block: BlockId) -> Translated<Provided<Cond>> {
        let (info, cfg) = (&self.ir.function[value], self.ir.cfg);
        let defining = info.block.unwrap_or(cfg.entering);
        let is_in_scope = cfg.loops_of(block).starts_with(cfg.loops_of(defining));
        if info.ty != ValueType::Int(1) || !is_in_scope {
            return Err(value);
        }
        if let Some(known) = self.memo.conditions.get(&value) {
            return known.clone();
        }
        let is_small = |found: &Provided<Cond>| {
            let mut comparisons = 0;
            found.value.visit_exprs(&mut |_| comparisons += 1);
            comparisons <= MAX_COMPARISONS
        };
        let flag = |id| Provided::plain(Cond::le(1, id));
        let result = self
            .nested(value, |this| this.condition_rule(value, defining))
            .and_then(|found| is_small(&found).then_some(found).ok_or(value))
            .or_else(|cause| self.invariant(value).map(flag).ok_or(cause));
        self.memo.conditions.insert(value, result.clone());
        result
    }

    fn condition_rule(&mut self, value: ValueId, block: BlockId) -> Translated<Provided<Cond>> {
        let (ir, info) = (self.ir, &self.ir.function[value]);
        let mut operand = |index: usize| self.condition(info.operands[index], block);
        Ok(match info.opcode {
            Opcode::ConstantInt(constant) => Provided::plain(Cond::constant(constant != 0)),
            Opcode::Freeze => operand(0)?,
            Opcode::Phi(_) => self.flipped_flag(value, block)?,
            Opcode::And => operand(0)?.and(operand(1)?),
            Opcode::Or => operand(0)?.or(operand(1)?),
            Opcode::Xor => operand(0)?.xor(operand(1)?),
            Opcode::Select => operand(0)?.select(operand(1)?, operand(2)?),
            Opcode::Trunc => {
                let number = self.at(info.operands[0], block)?;
                Provided {
                    value: Cond::equal(self.params.folded(number.expr.modulo(2)), 1),
                    needs: number.needs,
                }
            }
            Opcode::Compare(comparison) if ir.bits(info.operands[0]) > 1 => {
                let mut a = self.at(info.operands[0], block)?;
                let mut b = self.at(info.operands[1], block)?;
                if let Some(length) = self.row_length(&a.expr, &b.expr) {
                    (a.expr, b.expr) = (length, Expr::default());
                }
                let difference = &a.expr - &b.expr;
                if !conditions::is_relative(&self.params, &difference)
                    || conditions::is_null_test(ir, &self.params, value, &difference)
                    || self.rows.is_mentioned(&difference)
                {
                    return Err(value);
                }
                let test = conditions::comparison(ir, comparison, a, b, info.operands[0]);
                self.in_chunks(value, &test).unwrap_or(test)
            }
            _ => return Err(value),
        })
    }

    /// The `test` that `compare` makes of what is left after a chunk, in an affine form.
    fn in_chunks(&mut self, compare: ValueId, test: &Provided<Cond>) -> Option<Provided<Cond>> {
        let function = self.ir.function;
        let mut operands = function[compare].operands.iter();
        let chunk = operands.find_map(|&rest| chunks::chunk_taken(function, rest))?;
        let size = self
            .value(chunk)
            .ok()?
            .expr
            .as_var()
            .filter(|var| var.is_param())?;
        let Provided { value, needs } = chunks::in_chunks(&mut self.params, &test.value, size)?;
        Some(Provided {
            value,
            needs: merged(&[&needs, &test.needs]),
        })
    }

    fn flipped_flag(&mut self, phi: ValueId, header: BlockId) -> Translated<Provided<Cond>> {
        let ir = self.ir;
        let id = ir.cfg.loop_headed_by(ir.function, header).ok_or(phi)?;
        let start = phis::flipped_start(ir, phi, id).ok_or(phi)?;
        let Provided {
            value: start,
            needs,
        } = self.condition(start, header)?;
        let is_even = self.is_even_iteration(id).ok_or(phi)?;
        let as_started = start.clone().and(is_even.clone());
        Ok(Provided {
            value: as_started.or((!start).and(!is_even)),
            needs,
        })
    }
}

/// Loops and phis.
impl Evaluator<'_> {
    /// The iterator's first value. It follows the source's counter, negated if that falls, so that
    /// subscripts keep the form that the user gave them.
    pub fn origin(&mut self, id: LoopId) -> Expr {
        if let Some(known) = self.memo.origins.get(&id) {
            return known.clone();
        }
        let ir = self.ir;
        let start = phis::primary_counter(ir, id).and_then(|counter| {
            let start = phis::header_phi(ir, counter.phi, id)?.start;
            Some(self.at(start, ir.header(id)).ok()?.expr * counter.step)
        });
        let start = start.filter(|start| {
            is_affine(start) && !start.mentions(&|var| self.params.is_pointer(var))
        });
        let origin = (relaxation::origin(&self.block_loops, id).or(start)).unwrap_or_default();
        self.memo.origins.insert(id, origin.clone());
        origin
    }

    fn is_even_iteration(&mut self, id: LoopId) -> Option<Cond> {
        let counts_trips = relaxation::block_loop(self, id).is_none();
        counts_trips.then(|| is_even_iteration(id, &self.origin(id)))
    }

    fn last_iteration(&mut self, id: LoopId) -> Option<Provided<Expr>> {
        if relaxation::block_loop(self, id).is_some() {
            return None;
        }
        let exiting = recurrences::sole_exiting_block(self.ir, id)?;
        let exit = self
            .edge_condition(exiting, self.ir.cfg.loop_exits[&id])
            .ok()?;
        let origin = self.origin(id);
        recurrences::last_iteration(&mut self.params, id, origin, &exit.value)
    }

    fn phi(&mut self, phi: ValueId) -> Translated<Symbolic> {
        let function = self.ir.function;
        let block = function.block_of(phi);
        match self.ir.cfg.loop_headed_by(function, block) {
            Some(id) => self.recurrence(phi, id),
            // The header of a sub-region.
            None if function.loop_headed_by(block).is_some() => Err(phi),
            None => self.merge(phi, block),
        }
    }

    fn recurrence(&mut self, phi: ValueId, id: LoopId) -> Translated<Symbolic> {
        let (ir, header) = (self.ir, self.ir.header(id));
        let operands = phis::header_phi(ir, phi, id).ok_or(phi)?;
        let start = self.at(operands.start, header)?;
        let origin = self.origin(id);
        let second = match phis::swapped_start(ir, phi, id) {
            Some(other) => Some(self.at(other, header)?),
            None => phis::toggled_value(ir, phi, id).map(Symbolic::plain),
        };
        if let Some(other) = second {
            let is_even = Provided::plain(self.is_even_iteration(id).ok_or(phi)?);
            return self.choice(phi, is_even, start, other);
        }
        let next = match self.with_placeholder(phi, operands.next, id) {
            Err(cause) if ir.function[cause].is_phi() => Err(phi),
            outcome => outcome,
        }?;
        let recurrence = Recurrence {
            phi,
            id,
            origin,
            start,
            next,
        };
        match relaxation::block_loop(self, id) {
            Some(block) => relaxation::closed_form(self, &block, recurrence),
            None => recurrence.closed_form(ir, &mut self.params),
        }
        .ok_or(phi)
    }

    /// `next` in terms of a placeholder for `phi`. The memo is restored afterwards, since new entries may use the
    /// placeholder.
    fn with_placeholder(
        &mut self,
        phi: ValueId,
        next: ValueId,
        id: LoopId,
    ) -> Translated<Symbolic> {
        let (ir, header) = (self.ir, self.ir.header(id));
        let saved = self.memo.clone();
        self.memo
            .values
            .insert(phi, Ok(Symbolic::plain(placeholder(phi))));
        let mut following = self.at(next, header);
        if let Ok(found) = &mut following
            && let Ok(latch) = ir.function.latches(ir.cfg.loops[id.0]).exactly_one()
            && ir.cfg.contains(latch)
            && !found.expr.is_linear()
            && let Ok(goes_on) = self.branch_condition(latch, header)
        {
            found.expr = choices::decided(&found.expr, &goes_on.value);
        }
        self.memo = saved;
        following
    }

    /// A phi where the arms of an affine branch meet.
    fn merge(&mut self, phi: ValueId, block: BlockId) -> Translated<Symbolic> {
        let incoming = self.ir.cfg.live_incoming(self.ir.function, phi);
        let sides: Vec<Symbolic> = incoming
            .iter()
            .map(|&(_, value)| self.at(value, block))
            .try_collect()?;
        if sides
            .iter()
            .map(|side| (&side.expr, &side.needs))
            .all_equal()
        {
            return sides
                .into_iter()
                .reduce(|a, b| a.combine(&b, a.expr.clone()))
                .ok_or(phi);
        }
        let branch = phis::deciding_branch(self.ir, phi).ok_or(phi)?;
        let condition = self.edge_condition(branch.block, branch.towards_first)?;
        if !condition
            .value
            .every_expr(&|expr| !varies(expr) || is_affine(expr))
        {
            return Err(phi);
        }
        self.choice(phi, condition, sides[0].clone(), sides[1].clone())
    }
}

/// Invariants and loads.
impl Evaluator<'_> {
    /// A parameter for a value of any type that can be computed before the region.
    fn invariant(&mut self, value: ValueId) -> Option<ParamId> {
        if let Some(&known) = self.memo.invariants.get(&value) {
            return Some(known);
        }
        let info = &self.ir.function[value];
        let found = match info.opcode {
            _ if !self.ir.is_inside(value) => self.params.input(value),
            Opcode::Load { .. } => {
                let found = self.nested(value, |this| this.invariant_load(value)).ok()?;
                found.needs.is_empty().then_some(found.value)?
            }
            _ if info.flags.speculatable && !info.is_phi() => {
                // A failure is known already for integers, and asking again would take exponential time.
                let operand = |&id: &ValueId| match self.memo.values.get(&id) {
                    Some(Err(_)) => None,
                    Some(Ok(known)) if varies(&known.expr) => None,
                    _ => self.nested(id, |this| this.invariant(id).ok_or(id)).ok(),
                };
                let operands = info.operands.iter().map(operand).collect::<Option<_>>()?;
                self.params.apply(value, operands)
            }
            _ => return None,
        };
        self.memo.invariants.insert(value, found);
        Some(found)
    }

    fn load_address(&mut self, load: ValueId) -> Translated<Symbolic> {
        let function = self.ir.function;
        self.at(function[load].operands[0], function.block_of(load))
            .map_err(|_| load)
    }

    fn invariant_load(&mut self, load: ValueId) -> Translated<Provided<ParamId>> {
        let address = self.load_address(load)?;
        let may_move = self.hoister.may_hoist(load) && !varies(&address.expr);
        let (base, offset) = self
            .params
            .split_address(&address.expr)
            .filter(|(base, _)| may_move && !self.rows.is_row(*base))
            .ok_or(load)?;
        Ok(Provided {
            value: self.hoister.hoist(&mut self.params, load, base, offset),
            needs: address.needs,
        })
    }

    /// The entry of a table of rows that `load` reads.
    fn table_entry(&mut self, load: ValueId) -> Translated<Provided<TableEntry>> {
        if !self.hoister.may_hoist(load) {
            return Err(load);
        }
        let address = self.load_address(load)?;
        let entry = self.rows.entry_at(&self.params, &address.expr);
        let entry = entry.filter(|entry| {
            entry.offset.has_counters()
                || self.rows.is_row(entry.table)
                || self.reads_outer_table(load)
        });
        Ok(Provided {
            value: entry.ok_or(load)?,
            needs: address.needs,
        })
    }

    fn row_pointer(&mut self, load: ValueId) -> Translated<Symbolic> {
        let Provided {
            value: entry,
            needs,
        } = self.table_entry(load)?;
        let ty = model_type(self.ir.function, load);
        Ok(Symbolic {
            expr: self.rows.add_pointer(&mut self.params, load, ty, entry),
            exact: false,
            needs,
        })
    }

    fn reads_outer_table(&self, load: ValueId) -> bool {
        outer_tables::table_of(self.ir.function, load)
            .is_some_and(|table| self.outer_tables.contains(&table))
            && self.hoister.may_hoist(load)
    }

    /// An entry of a table of tables, even one that does not change or that was read just before the region.
    fn inner_table(&mut self, load: ValueId) -> Translated<Symbolic> {
        if !self.ir.is_inside(load) {
            let TableEntry { table, offset } = self.table_entry(load)?.value;
            let is_repeatable = (self.hoister).repeat(&mut self.params, load, table, offset);
            is_repeatable.then_some(()).ok_or(load)?;
        }
        self.row_pointer(load)
    }

    /// A length that lies beside its row's pointer, as in a Rust `Vec` or slice.
    fn stored_row_length(&mut self, load: ValueId) -> Translated<Symbolic> {
        if !row_tables::is_beside_pointer(self.ir.function, load) {
            return Err(load);
        }
        let Provided {
            value: entry,
            needs,
        } = self.table_entry(load)?;
        if self.rows.is_row(entry.table) {
            return Err(load);
        }
        let sample = self.sample(entry.table, &entry.offset, load).ok_or(load)?;
        self.rows.add_stored_length(load, entry, sample.into());
        Ok(Symbolic {
            needs,
            ..Symbolic::plain(sample)
        })
    }

    /// `minuend - subtrahend`, if they are two pointers from one record of a table.
    fn row_length(&mut self, minuend: &Expr, subtrahend: &Expr) -> Option<Expr> {
        let pair = self.rows.pointer_pair(&self.params, minuend, subtrahend)?;
        let (table, load) = (pair.table.table, pair.table.load);
        let begin = self.sample(table, &pair.begin, load)?;
        let sample = Expr::from(self.sample(table, &pair.end, load)?) - begin;
        let length = self.params.derive(sample.clone());
        let difference = if pair.is_reversed { -length } else { length };
        self.rows.add_distance(pair, sample);
        Some(difference)
    }

    /// What `load` would read at `offset` in the first row of `table`, as a hoisted load.
    fn sample(&mut self, table: ParamId, offset: &Expr, load: ValueId) -> Option<ParamId> {
        let first = row_tables::at_origins(offset, |id| self.origin(id));
        (!varies(&first)).then(|| {
            self.hoister
                .load_param(&mut self.params, load, table, first)
        })
    }
}
