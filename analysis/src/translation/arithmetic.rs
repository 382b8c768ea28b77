//! The polynomial of each kind of instruction.

use itertools::Itertools;
use llvm::{BlockId, Opcode, ValueId};
use lory_scop::{AssumptionReason, Cond, Expr, Term, Var};

use super::affine::varies;
use super::choices::{general_side, select_by_stride};
use super::symbolic::{Provided, Symbolic, Symbols, Translated};
use crate::operations::model_type;

impl Symbols<'_> {
    pub(super) fn operation(&mut self, value: ValueId) -> Translated<Symbolic> {
        let info = &self.function[value];
        let block = info.block.unwrap_or(self.cfg.entering);
        let bits = self.bits(value);
        let constant = info
            .operands
            .get(1)
            .and_then(|&id| self.function[id].constant())
            .map(i128::from);
        let shift = constant
            .filter(|&amount| (0..i128::from(bits) - 1).contains(&amount))
            .map(|amount| 1 << amount);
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
                let difference = self
                    .row_length(&a.expr, &b.expr)
                    .unwrap_or_else(|| &a.expr - &b.expr);
                a.combine(&b, difference).wrapped(bits, no_wrap)
            }
            Opcode::Mul => {
                let (a, b) = (operand(0)?, operand(1)?);
                let is_small = |expr: &Expr| {
                    expr.terms()
                        .iter()
                        .all(|term| term.coefficient.abs() < 1 << 56)
                };
                let (x, y) = (self.factor(&a.expr, &b.expr), self.factor(&b.expr, &a.expr));
                let product = (is_small(&x) && is_small(&y)).then(|| x * y).ok_or(value)?;
                a.combine(&b, product).wrapped(bits, no_wrap)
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
            Opcode::Trunc => operand(0)?.wrapped(bits, no_wrap),
            Opcode::Freeze => Symbolic {
                exact: false,
                ..operand(0)?
            },
            Opcode::PtrToInt if bits == 64 => operand(0)?,
            Opcode::SExt | Opcode::ZExt => self.extension(value, block)?,
            Opcode::AShr => operand(0)
                .and_then(|a| self.quotient(a.signed(bits), shift.ok_or(value)?, value))?,
            Opcode::LShr => operand(0)
                .and_then(|a| self.quotient(a.unsigned(bits), shift.ok_or(value)?, value))?,
            Opcode::UDiv | Opcode::URem | Opcode::SDiv | Opcode::SRem => {
                let dividend = operand(0)?;
                self.division(
                    value,
                    dividend,
                    constant.filter(|&divisor| divisor > 0).ok_or(value)?,
                )?
            }
            Opcode::And => operand(0).and_then(|a| self.mask(value, a, constant.ok_or(value)?))?,
            Opcode::Address { offset, scaled } => {
                let mut address = operand(0)?;
                for &(index, scale) in scaled {
                    let narrow = self
                        .bits(index)
                        .min(8 * model_type(self.function, value).bytes());
                    let index = self.at(index, block).map(|index| {
                        if narrow < 64 {
                            index.signed(narrow)
                        } else {
                            index
                        }
                    })?;
                    address =
                        address.combine(&index, &address.expr + &index.expr * i128::from(scale));
                }
                Symbolic {
                    expr: address.expr + i128::from(*offset),
                    ..address
                }
                .wrapped(64, false)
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

    /// `expr`, ready to be multiplied by `other`. A length that is a difference of pointers becomes one
    /// unknown, so that it can be a stride.
    fn factor(&mut self, expr: &Expr, other: &Expr) -> Expr {
        if other.as_constant().is_some() || self.rows.is_mentioned(expr) {
            expr.clone()
        } else {
            self.params.without_pointers(expr)
        }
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
            _ if bits <= 16 => Symbolic {
                expr: self.folded(narrow.expr.modulo(1 << bits)),
                exact: true,
                ..narrow
            },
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
        let Provided {
            value: condition,
            mut needs,
        } = condition;
        needs.extend(then.needs.into_iter().map(|need| need.under(&condition)));
        needs.extend(
            otherwise
                .needs
                .into_iter()
                .map(|need| need.under(&!condition.clone())),
        );
        let exact = then.exact && otherwise.exact;
        if let Some(expr) = general_side(&condition, &then.expr, &otherwise.expr) {
            return Ok(Symbolic {
                expr: expr.clone(),
                exact,
                needs,
            });
        }
        let shared = then
            .expr
            .filter(|term| otherwise.expr.terms().contains(term));
        let chosen = select_by_stride(condition, then.expr - &shared, otherwise.expr - &shared);
        if self.function[value].is_pointer()
            && !varies(&chosen)
            && chosen.mentions(&|var| self.params.is_pointer(var))
        {
            return Err(value);
        }
        Ok(Symbolic {
            expr: shared + self.folded(chosen),
            exact,
            needs,
        })
    }

    /// Rounds down.
    fn quotient(
        &mut self,
        mut dividend: Symbolic,
        divisor: i128,
        value: ValueId,
    ) -> Translated<Symbolic> {
        // A run-time stride in bytes, turned back into elements.
        let is_inexact = |term: &&Term| {
            term.factors.len() > 1
                && term.coefficient % divisor != 0
                && varies(&(*term).clone().into())
        };
        while let Some(term) = dividend.expr.terms().iter().find(is_inexact) {
            let Ok(Var::Param(stride)) = Expr::from(term.clone())
                .vars()
                .into_iter()
                .filter(|var| var.is_param())
                .exactly_one()
            else {
                return Err(value);
            };
            if term
                .without_factors(&[lory_scop::Atom::Var(Var::Param(stride))])
                .is_none()
            {
                return Err(value);
            }
            let multiple = self.params.derive(Expr::from(stride).floor_div(divisor)) * divisor;
            self.rewrites.insert(stride, multiple.clone());
            let expr = dividend.expr.with(Var::Param(stride), &multiple);
            dividend = dividend
                .with_expr(expr)
                .assuming(Cond::equal(stride, multiple), AssumptionReason::Stride);
        }
        let whole = dividend.expr.filter(|term| term.coefficient % divisor == 0);
        let quotient =
            whole.floor_div(divisor) + self.folded((&dividend.expr - whole).floor_div(divisor));
        Ok(dividend.with_expr(quotient))
    }

    fn division(
        &mut self,
        value: ValueId,
        dividend: Symbolic,
        divisor: i128,
    ) -> Translated<Symbolic> {
        let (opcode, bits) = (&self.function[value].opcode, self.bits(value));
        let (dividend, quotient) = if matches!(opcode, Opcode::SDiv | Opcode::SRem) {
            let dividend = dividend.signed(bits);
            let [down, up] = [
                dividend.expr.floor_div(divisor),
                dividend.expr.ceil_div(divisor),
            ];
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
            ..=16 => Symbolic {
                expr: self.folded(masked.expr.modulo(1 << high)),
                exact: true,
                ..masked
            },
            // The optimizer's way to write a zero extension, or a value that it knows to be small.
            _ => {
                let narrow = masked.wrapped(high, false);
                narrow.unsigned(high + 1)
            }
        };
        let rounded = self.folded(kept.expr.floor_div(1 << low)) * (1 << low);
        Ok(if low == 0 {
            kept
        } else {
            kept.with_expr(rounded)
        })
    }

    fn intrinsic(&mut self, value: ValueId, block: BlockId) -> Translated<Symbolic> {
        let (info, bits) = (&self.function[value], self.bits(value));
        let name = info
            .callee()
            .strip_prefix("llvm.")
            .filter(|name| ["smin", "smax", "umin", "umax", "usub.sat", "abs"].contains(name))
            .ok_or(value)?;
        let mut operand = |index: usize| {
            self.at(info.operands[index], block).map(|found| {
                if name.starts_with('u') {
                    found.unsigned(bits)
                } else {
                    found.signed(bits)
                }
            })
        };
        let (a, b) = (operand(0)?, operand(1)?);
        let (x, y) = if name == "usub.sat" {
            (&a.expr - &b.expr, Expr::default())
        } else {
            (a.expr.clone(), b.expr.clone())
        };
        // A size that is clamped at a small constant stands for a loop that might not run.
        let is_clamped_size = !varies(&x)
            && y.as_constant()
                .is_some_and(|floor| (0..=4).contains(&floor));
        Ok(match name {
            "abs" => Symbolic {
                expr: self.folded(x.abs()),
                exact: false,
                ..a
            },
            "smin" | "umin" => a.combine(&b, self.folded(Expr::min_of(x, y))),
            _ if is_clamped_size => a
                .combine(&b, x.clone())
                .assuming(Cond::le(y, x), AssumptionReason::LoopsRun),
            _ => a.combine(&b, self.folded(Expr::max_of(x, y))),
        })
    }
}
