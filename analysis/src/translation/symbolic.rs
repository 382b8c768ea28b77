//! Integers and pointers as polynomials in iterators and parameters.
//!
//! A value of `w` bits equals its polynomial modulo 2^w. Sums, products and truncations keep that for
//! free. Only extensions, comparisons and divisions need the true value, and there the polynomial gains
//! an obligation: that it fits, or is not negative.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use llvm::{BlockId, Function, Host, Opcode, ValueId, ValueType};
use lory_scop::{AssumptionReason, Cond, Expr, LoopId, ParamId, ParamSource, Term, Var};

use super::choices::{general_side, select_by_stride};
use super::earlier_loads::{self, EarlierLoads};
use super::params::{Operations, Params, is_affine, model_type, varies};
use super::rows::RowTables;
use crate::detection::Shape;

/// Larger expressions count as data.
const MAX_SIZE: usize = 96;
const MAX_RECURSION: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Obligation {
    /// As a signed number of this many bits.
    Fits(Expr, u32),
    Holds(Cond, AssumptionReason),
}

/// A translation that is right wherever its obligations are met.
#[derive(Clone, Debug)]
pub struct Provided<T> {
    pub value: T,
    pub needs: Vec<Obligation>,
}

#[derive(Clone, Debug)]
pub struct Symbolic {
    pub expr: Expr,
    /// The polynomial is the signed value itself, and not only congruent to it.
    pub exact: bool,
    pub needs: Vec<Obligation>,
}

/// The value that has no translation.
pub type Translated<T> = Result<T, ValueId>;

pub struct Symbols<'a> {
    pub host: &'a Host,
    pub function: &'a Function,
    pub shape: &'a Shape,
    pub params: Params<'a>,
    pub operations: Operations,
    pub rows: RowTables,
    /// Loads that must stay where they are; all of them if there is no set.
    pub pinned_loads: Option<&'a HashSet<ValueId>>,
    /// The parameter for each load of the region that could be made beforehand.
    pub invariant_loads: BTreeMap<ValueId, ParamId>,
    /// Byte strides that are taken to be multiples of an element's size.
    pub rewrites: BTreeMap<ParamId, Expr>,
    pub(super) values: HashMap<ValueId, Translated<Symbolic>>,
    pub(super) conditions: HashMap<ValueId, Translated<Provided<Cond>>>,
    pub(super) origins: HashMap<LoopId, Expr>,
    earlier_loads: EarlierLoads,
    recursion: usize,
}

impl Obligation {
    pub fn map(&self, change: &mut dyn FnMut(&Expr) -> Expr) -> Obligation {
        match self {
            Obligation::Fits(expr, bits) => Obligation::Fits(change(expr), *bits),
            Obligation::Holds(condition, reason) => Obligation::Holds(condition.map(change), *reason),
        }
    }

    /// The same obligation, for a value that only matters where `condition` holds.
    pub fn under(self, condition: &Cond) -> Obligation {
        match self {
            Obligation::Holds(own, reason) if condition.every_expr(&is_affine) => {
                Obligation::Holds((!condition.clone()).or(own), reason)
            }
            other => other,
        }
    }
}

pub fn merged(parts: &[&[Obligation]]) -> Vec<Obligation> {
    parts.iter().copied().flatten().unique().cloned().collect()
}

impl Symbolic {
    pub fn plain(expr: impl Into<Expr>) -> Symbolic {
        Symbolic { expr: expr.into(), exact: true, needs: Vec::new() }
    }

    pub fn map(&self, change: &mut dyn FnMut(&Expr) -> Expr) -> Symbolic {
        Symbolic {
            expr: change(&self.expr),
            exact: self.exact,
            needs: self.needs.iter().map(|need| need.map(change)).collect(),
        }
    }

    pub fn assuming(mut self, condition: Cond, reason: AssumptionReason) -> Symbolic {
        self.needs.extend((!condition.is_true()).then_some(Obligation::Holds(condition, reason)));
        self
    }

    pub fn signed(mut self, bits: u32) -> Symbolic {
        self.needs.extend((!self.exact).then(|| Obligation::Fits(self.expr.clone(), bits)));
        Symbolic { exact: true, ..self }
    }

    pub fn unsigned(self, bits: u32) -> Symbolic {
        let non_negative = Cond::non_negative(self.expr.clone());
        self.signed(bits).assuming(non_negative, AssumptionReason::NoWrap)
    }

    pub fn combine(&self, other: &Symbolic, expr: Expr) -> Symbolic {
        Symbolic { expr, exact: self.exact && other.exact, needs: merged(&[&self.needs, &other.needs]) }
    }

    fn with_expr(self, expr: Expr) -> Symbolic {
        Symbolic { expr, ..self }
    }

    /// The result of an operation of `bits` bits, which is exact only if it cannot wrap.
    fn wrapped(self, bits: u32, cannot_wrap: bool) -> Symbolic {
        let expr = self.expr.map_coefficients(|coefficient| coefficient << (128 - bits) >> (128 - bits));
        Symbolic {
            exact: expr.as_constant().is_some() || (self.exact && cannot_wrap && expr == self.expr),
            expr,
            ..self
        }
    }
}

impl<'a> Symbols<'a> {
    pub fn new(
        host: &'a Host,
        function: &'a Function,
        shape: &'a Shape,
        params: Params<'a>,
        pinned_loads: Option<&'a HashSet<ValueId>>,
    ) -> Self {
        let (operations, rows, invariant_loads, rewrites, values, conditions, origins) = Default::default();
        Symbols {
            host,
            function,
            shape,
            params,
            operations,
            rows,
            pinned_loads,
            invariant_loads,
            rewrites,
            values,
            conditions,
            origins,
            earlier_loads: earlier_loads::find(function, shape.entering),
            recursion: 0,
        }
    }

    pub fn is_inside(&self, value: ValueId) -> bool {
        self.function[value].block.is_some_and(|block| self.shape.contains(block))
    }

    pub fn bits(&self, value: ValueId) -> u32 {
        match self.function[value].ty {
            ValueType::Int(bits) => bits,
            _ => 64,
        }
    }

    /// `value` as a user in `block` sees it: after the last iteration of the loops that it is not in.
    pub fn at(&mut self, value: ValueId, block: BlockId) -> Translated<Symbolic> {
        let mut symbolic = self.value(value)?;
        let home = self.function[value].block.map_or(&[][..], |home| self.shape.loops_of(home));
        for &id in home.iter().rev().filter(|id| !self.shape.loops_of(block).contains(id)) {
            let last = self.last_iteration(id).ok_or(value)?;
            symbolic = symbolic.map(&mut |expr| expr.with(Var::Counter(id), &last.value));
            symbolic.needs = merged(&[&symbolic.needs, &last.needs]);
        }
        Ok(symbolic)
    }

    pub(super) fn nested<T>(
        &mut self,
        value: ValueId,
        translate: impl FnOnce(&mut Self) -> Translated<T>,
    ) -> Translated<T> {
        self.recursion += 1;
        let result = if self.recursion > MAX_RECURSION { Err(value) } else { translate(self) };
        self.recursion -= 1;
        result
    }

    pub fn value(&mut self, value: ValueId) -> Translated<Symbolic> {
        if let Some(known) = self.values.get(&value) {
            return known.clone();
        }
        if !matches!(self.function[value].ty, ValueType::Int(..=64) | ValueType::Pointer { .. }) {
            return Err(value);
        }
        let is_small =
            |symbolic: &Symbolic| symbolic.expr.size() <= MAX_SIZE && symbolic.needs.len() <= MAX_SIZE;
        let translated = self
            .nested(value, |this| this.operation(value))
            .and_then(|found| if is_small(&found) { Ok(found) } else { Err(value) });
        let result = translated.or_else(|cause| self.invariant(value).map(Symbolic::plain).ok_or(cause));
        self.values.insert(value, result.clone());
        result
    }

    /// A parameter for a value of any type that can be computed before the region.
    pub fn invariant(&mut self, value: ValueId) -> Option<ParamId> {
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
                    ParamSource::Apply { operation, operands },
                    model_type(self.function, value),
                    Some(value),
                ))
            }
            _ => None,
        }
    }

    /// Splits an address into its one pointer and an offset.
    pub fn split_address(&self, address: &Expr) -> Option<(ParamId, Expr)> {
        let is_pointer = |var| self.params.is_pointer(var);
        let Var::Param(base) = address.filter(|term| term.mentions(&is_pointer)).as_var()? else {
            return None;
        };
        Some((base, address - base))
    }

    fn invariant_load(&mut self, load: ValueId) -> Translated<Provided<ParamId>> {
        let info = &self.function[load];
        let (Opcode::Load { align }, Some(block)) = (&info.opcode, info.block) else { return Err(load) };
        let address = self.at(info.operands[0], block).map_err(|_| load)?;
        let may_move =
            self.pinned_loads.is_some_and(|pinned| !pinned.contains(&load)) && !varies(&address.expr);
        let (base, offset) = self
            .split_address(&address.expr)
            .filter(|(base, _)| may_move && !self.rows.is_row(*base))
            .ok_or(load)?;
        let place = self.params.values[base.0].zip(offset.as_constant());
        let earlier =
            place.and_then(|(base, offset)| self.earlier_loads.get(&(base, offset, info.ty)).copied());
        let id = self.load_param(base, offset, *align, load);
        self.invariant_loads.insert(load, id);
        Ok(Provided {
            value: earlier.map_or(id, |earlier| self.params.stand_in(earlier, id)),
            needs: address.needs,
        })
    }

    pub(super) fn load_param(&mut self, base: ParamId, offset: Expr, align: u32, load: ValueId) -> ParamId {
        let ty = model_type(self.function, load);
        let end = offset.as_constant().and_then(|offset| u32::try_from(offset).ok()?.checked_add(ty.bytes()));
        let always_readable = match (&self.params.list[base].source, self.params.values[base.0], end) {
            (ParamSource::Input(_), Some(pointer), Some(end)) => {
                self.host.is_readable(self.function, pointer, end, self.shape.entering)
            }
            _ => false,
        };
        // The alignment is only promised where the load runs.
        let align = if always_readable { 1 } else { align };
        self.params.intern(ParamSource::Load { base, offset, align, always_readable }, ty, Some(load))
    }

    /// Parameters stay simple: a minimum or quotient of them is one unknown.
    pub(super) fn folded(&mut self, expr: Expr) -> Expr {
        if varies(&expr) || expr.is_linear() { expr } else { self.params.derive(expr) }
    }

    /// `expr`, ready to be multiplied by `other`. A length that is a difference of pointers becomes one
    /// unknown, so that it can be a stride.
    fn factor(&mut self, expr: &Expr, other: &Expr) -> Expr {
        if other.as_constant().is_some() || self.rows.is_mentioned(expr) {
            expr.clone()
        } else {
            self.params.without_pointers(expr)
        }
    }

    fn operation(&mut self, value: ValueId) -> Translated<Symbolic> {
        let info = &self.function[value];
        let block = info.block.unwrap_or(self.shape.entering);
        let bits = self.bits(value);
        let constant = info.operands.get(1).and_then(|&id| self.function[id].constant()).map(i128::from);
        let shift =
            constant.filter(|&amount| (0..i128::from(bits) - 1).contains(&amount)).map(|amount| 1 << amount);
        let no_wrap = info.flags.no_signed_wrap || info.flags.disjoint;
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
                let difference = self.row_length(&a.expr, &b.expr).unwrap_or_else(|| &a.expr - &b.expr);
                a.combine(&b, difference).wrapped(bits, no_wrap)
            }
            Opcode::Mul => {
                let (a, b) = (operand(0)?, operand(1)?);
                let is_small = |expr: &Expr| expr.terms().iter().all(|term| term.coefficient.abs() < 1 << 56);
                let (x, y) = (self.factor(&a.expr, &b.expr), self.factor(&b.expr, &a.expr));
                let product = (is_small(&x) && is_small(&y)).then(|| x * y).ok_or(value)?;
                a.combine(&b, product).wrapped(bits, no_wrap)
            }
            Opcode::Shl => {
                let a = operand(0)?;
                let product = &a.expr * shift.ok_or(value)?;
                a.with_expr(product).wrapped(bits, no_wrap)
            }
            Opcode::Xor if constant == Some(-1) => {
                operand(0).map(|a| Symbolic { expr: -&a.expr - 1, ..a })?
            }
            Opcode::Trunc => operand(0)?.wrapped(bits, no_wrap),
            Opcode::Freeze => Symbolic { exact: false, ..operand(0)? },
            Opcode::PtrToInt if bits == 64 => operand(0)?,
            Opcode::SExt | Opcode::ZExt => self.extension(value, block)?,
            Opcode::AShr => {
                operand(0).and_then(|a| self.quotient(a.signed(bits), shift.ok_or(value)?, value))?
            }
            Opcode::LShr => {
                operand(0).and_then(|a| self.quotient(a.unsigned(bits), shift.ok_or(value)?, value))?
            }
            Opcode::UDiv | Opcode::URem | Opcode::SDiv | Opcode::SRem => {
                let dividend = operand(0)?;
                self.division(value, dividend, constant.filter(|&divisor| divisor > 0).ok_or(value)?)?
            }
            Opcode::And => operand(0).and_then(|a| self.mask(value, a, constant.ok_or(value)?))?,
            Opcode::Address { offset, scaled } => {
                let mut address = operand(0)?;
                for &(index, scale) in scaled {
                    let narrow = self.bits(index).min(8 * model_type(self.function, value).bytes());
                    let index = self
                        .at(index, block)
                        .map(|index| if narrow < 64 { index.signed(narrow) } else { index })?;
                    address = address.combine(&index, &address.expr + &index.expr * i128::from(scale));
                }
                Symbolic { expr: address.expr + i128::from(*offset), ..address }.wrapped(64, false)
            }
            Opcode::Select => {
                let (then, otherwise) = (operand(1)?, operand(2)?);
                let condition = self.condition(info.operands[0], block)?;
                self.choice(value, condition, then, otherwise)?
            }
            Opcode::Call(_) => self.intrinsic(value, block)?,
            _ if !self.is_inside(value) => return Err(value),
            Opcode::Phi(_) => self.phi(value)?,
            Opcode::Load { .. } => match self.invariant_load(value) {
                Ok(found) => Symbolic { needs: found.needs, ..Symbolic::plain(found.value) },
                Err(_) if info.is_pointer() => self.row_pointer(value)?,
                Err(_) => self.stored_row_length(value)?,
            },
            _ => return Err(value),
        })
    }

    fn extension(&mut self, value: ValueId, block: BlockId) -> Translated<Symbolic> {
        let info = &self.function[value];
        let (source, signed) = (info.operands[0], info.opcode == Opcode::SExt);
        let bits = self.bits(source);
        if bits == 1 {
            let condition = self.condition(source, block)?;
            return self.choice(
                value,
                condition,
                Symbolic::plain(if signed { -1 } else { 1 }),
                Symbolic::plain(0),
            );
        }
        let narrow = self.at(source, block)?;
        Ok(match narrow {
            _ if signed || (info.flags.non_negative && narrow.exact) => narrow.signed(bits),
            // Bytes and shorts really use their top bit.
            _ if bits <= 16 => {
                Symbolic { expr: self.folded(narrow.expr.modulo(1 << bits)), exact: true, ..narrow }
            }
            _ => narrow.unsigned(bits),
        })
    }

    pub(super) fn choice(
        &mut self,
        value: ValueId,
        condition: Provided<Cond>,
        then: Symbolic,
        otherwise: Symbolic,
    ) -> Translated<Symbolic> {
        let Provided { value: condition, mut needs } = condition;
        needs.extend(then.needs.into_iter().map(|need| need.under(&condition)));
        needs.extend(otherwise.needs.into_iter().map(|need| need.under(&!condition.clone())));
        let exact = then.exact && otherwise.exact;
        if let Some(expr) = general_side(&condition, &then.expr, &otherwise.expr) {
            return Ok(Symbolic { expr: expr.clone(), exact, needs });
        }
        let shared = then.expr.filter(|term| otherwise.expr.terms().contains(term));
        let chosen = select_by_stride(condition, then.expr - &shared, otherwise.expr - &shared);
        if self.function[value].is_pointer()
            && !varies(&chosen)
            && chosen.mentions(&|var| self.params.is_pointer(var))
        {
            return Err(value);
        }
        Ok(Symbolic { expr: shared + self.folded(chosen), exact, needs })
    }

    /// Rounds down.
    fn quotient(&mut self, mut dividend: Symbolic, divisor: i128, value: ValueId) -> Translated<Symbolic> {
        // A run-time stride in bytes, turned back into elements.
        let is_inexact = |term: &&Term| {
            term.factors.len() > 1 && term.coefficient % divisor != 0 && varies(&(*term).clone().into())
        };
        while let Some(term) = dividend.expr.terms().iter().find(is_inexact) {
            let Ok(Var::Param(stride)) =
                Expr::from(term.clone()).vars().into_iter().filter(|var| var.is_param()).exactly_one()
            else {
                return Err(value);
            };
            if term.without_factors(&[lory_scop::Atom::Var(Var::Param(stride))]).is_none() {
                return Err(value);
            }
            let multiple = self.params.derive(Expr::from(stride).floor_div(divisor)) * divisor;
            self.rewrites.insert(stride, multiple.clone());
            let expr = dividend.expr.with(Var::Param(stride), &multiple);
            dividend =
                dividend.with_expr(expr).assuming(Cond::equal(stride, multiple), AssumptionReason::Stride);
        }
        let whole = dividend.expr.filter(|term| term.coefficient % divisor == 0);
        let quotient = whole.floor_div(divisor) + self.folded((&dividend.expr - whole).floor_div(divisor));
        Ok(dividend.with_expr(quotient))
    }

    fn division(&mut self, value: ValueId, dividend: Symbolic, divisor: i128) -> Translated<Symbolic> {
        let (opcode, bits) = (&self.function[value].opcode, self.bits(value));
        let (dividend, quotient) = if matches!(opcode, Opcode::SDiv | Opcode::SRem) {
            let dividend = dividend.signed(bits);
            let [down, up] = [dividend.expr.floor_div(divisor), dividend.expr.ceil_div(divisor)];
            if varies(&dividend.expr) {
                let quotient = Expr::select(Cond::non_negative(dividend.expr.clone()), down, up);
                (dividend, quotient)
            } else {
                (dividend.unsigned(bits), self.folded(down))
            }
        } else {
            let dividend = dividend.unsigned(bits);
            let quotient = self.folded(dividend.expr.floor_div(divisor));
            (dividend, quotient)
        };
        let result = if matches!(opcode, Opcode::SRem | Opcode::URem) {
            &dividend.expr - quotient * divisor
        } else {
            quotient
        };
        Ok(dividend.with_expr(result))
    }

    /// An `and` with one run of ones.
    fn mask(&mut self, value: ValueId, masked: Symbolic, mask: i128) -> Translated<Symbolic> {
        let bits = self.bits(value);
        let ones = mask & ((1 << bits) - 1);
        let (low, high) = (ones.trailing_zeros(), 128 - ones.leading_zeros());
        if ones == 0 || ones.count_ones() != high - low {
            return Err(value);
        }
        let kept = match high {
            _ if high == bits => masked,
            ..=16 => Symbolic { expr: self.folded(masked.expr.modulo(1 << high)), exact: true, ..masked },
            // The optimizer's way to write a zero extension, or a value that it knows to be small.
            _ => {
                let narrow = masked.wrapped(high, false);
                narrow.unsigned(high + 1)
            }
        };
        let rounded = self.folded(kept.expr.floor_div(1 << low)) * (1 << low);
        Ok(if low == 0 { kept } else { kept.with_expr(rounded) })
    }

    fn intrinsic(&mut self, value: ValueId, block: BlockId) -> Translated<Symbolic> {
        let (info, bits) = (&self.function[value], self.bits(value));
        let name = info
            .callee()
            .strip_prefix("llvm.")
            .filter(|name| ["smin", "smax", "umin", "umax", "usub.sat", "abs"].contains(name))
            .ok_or(value)?;
        let mut operand = |index: usize| {
            self.at(info.operands[index], block)
                .map(|found| if name.starts_with('u') { found.unsigned(bits) } else { found.signed(bits) })
        };
        let (a, b) = (operand(0)?, operand(1)?);
        let (x, y) = if name == "usub.sat" {
            (&a.expr - &b.expr, Expr::default())
        } else {
            (a.expr.clone(), b.expr.clone())
        };
        // A size that is clamped at a small constant stands for a loop that might not run.
        let is_clamped_size = !varies(&x) && y.as_constant().is_some_and(|floor| (0..=4).contains(&floor));
        Ok(match name {
            "abs" => Symbolic { expr: self.folded(x.abs()), exact: false, ..a },
            "smin" | "umin" => a.combine(&b, self.folded(Expr::min_of(x, y))),
            _ if is_clamped_size => {
                a.combine(&b, x.clone()).assuming(Cond::le(y, x), AssumptionReason::LoopsRun)
            }
            _ => a.combine(&b, self.folded(Expr::max_of(x, y))),
        })
    }
}
