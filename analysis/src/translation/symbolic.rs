//! Integers and pointers as polynomials in iterators and parameters.
//!
//! A value of `w` bits equals its polynomial modulo 2^w. Sums, products and truncations keep that for
//! free. Only extensions, comparisons and divisions need the true value, and there the polynomial gains
//! an obligation: that it fits, or is not negative.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use llvm::{BlockId, Function, Host, ValueId, ValueType};
use lory_scop::{AssumptionReason, Cond, Expr, LoopId, ParamId, Var};

use super::affine::{is_affine, varies};
use super::earlier_loads::{self, EarlierLoads};
use super::params::Params;
use super::row_tables::RowTables;
use crate::cfg::RegionCfg;
use crate::operations::Operations;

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
    pub cfg: &'a RegionCfg,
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
    pub(super) invariants: HashMap<ValueId, ParamId>,
    pub(super) earlier_loads: EarlierLoads,
    recursion: usize,
}

impl Obligation {
    pub fn is_hopeless(&self) -> bool {
        matches!(self, Obligation::Holds(never, _) if *never == Cond::FALSE)
    }
    pub fn map(&self, change: &mut dyn FnMut(&Expr) -> Expr) -> Obligation {
        match self {
            Obligation::Fits(expr, bits) => Obligation::Fits(change(expr), *bits),
            Obligation::Holds(condition, reason) => {
                Obligation::Holds(condition.map(change), *reason)
            }
        }
    }

    /// The same obligation, for a value that only matters where `condition` holds.
    pub fn under(self, condition: &Cond) -> Obligation {
        match self {
            Obligation::Holds(required, reason) if condition.every_expr(&is_affine) => {
                Obligation::Holds((!condition.clone()).or(required), reason)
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
        Symbolic {
            expr: expr.into(),
            exact: true,
            needs: Vec::new(),
        }
    }

    pub fn map(&self, change: &mut dyn FnMut(&Expr) -> Expr) -> Symbolic {
        Symbolic {
            expr: change(&self.expr),
            exact: self.exact,
            needs: self.needs.iter().map(|need| need.map(change)).collect(),
        }
    }

    pub fn assuming(mut self, condition: Cond, reason: AssumptionReason) -> Symbolic {
        self.needs
            .extend((!condition.is_true()).then_some(Obligation::Holds(condition, reason)));
        self
    }

    pub fn signed(mut self, bits: u32) -> Symbolic {
        self.needs
            .extend((!self.exact).then(|| Obligation::Fits(self.expr.clone(), bits)));
        Symbolic {
            exact: true,
            ..self
        }
    }

    pub fn unsigned(self, bits: u32) -> Symbolic {
        let non_negative = Cond::non_negative(self.expr.clone());
        self.signed(bits)
            .assuming(non_negative, AssumptionReason::NoWrap)
    }

    pub fn combine(&self, other: &Symbolic, expr: Expr) -> Symbolic {
        Symbolic {
            expr,
            exact: self.exact && other.exact,
            needs: merged(&[&self.needs, &other.needs]),
        }
    }

    pub(super) fn with_expr(self, expr: Expr) -> Symbolic {
        Symbolic { expr, ..self }
    }

    /// The result of an operation of `bits` bits, which is exact only if it cannot wrap.
    pub(super) fn wrapped(self, bits: u32, cannot_wrap: bool) -> Symbolic {
        let expr = self
            .expr
            .map_coefficients(|coefficient| coefficient << (128 - bits) >> (128 - bits));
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
        cfg: &'a RegionCfg,
        params: Params<'a>,
        pinned_loads: Option<&'a HashSet<ValueId>>,
    ) -> Self {
        let (operations, rows, invariant_loads, rewrites, values, conditions, origins) =
            Default::default();
        Symbols {
            host,
            function,
            cfg,
            params,
            operations,
            rows,
            pinned_loads,
            invariant_loads,
            rewrites,
            values,
            conditions,
            origins,
            invariants: HashMap::new(),
            earlier_loads: earlier_loads::find(function, cfg.entering),
            recursion: 0,
        }
    }

    pub fn is_inside(&self, value: ValueId) -> bool {
        self.function[value]
            .block
            .is_some_and(|block| self.cfg.contains(block))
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
        let defining = self.function[value]
            .block
            .map_or(&[][..], |defining| self.cfg.loops_of(defining));
        for &id in defining
            .iter()
            .rev()
            .filter(|id| !self.cfg.loops_of(block).contains(id))
        {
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
        let result = if self.recursion > MAX_RECURSION {
            Err(value)
        } else {
            translate(self)
        };
        self.recursion -= 1;
        result
    }

    pub fn value(&mut self, value: ValueId) -> Translated<Symbolic> {
        if let Some(known) = self.values.get(&value) {
            return known.clone();
        }
        if !matches!(
            self.function[value].ty,
            ValueType::Int(..=64) | ValueType::Pointer { .. }
        ) {
            return Err(value);
        }
        let is_small = |symbolic: &Symbolic| {
            symbolic.expr.size() <= MAX_SIZE && symbolic.needs.len() <= MAX_SIZE
        };
        let translated = self
            .nested(value, |this| this.operation(value))
            .and_then(|found| {
                if is_small(&found) {
                    Ok(found)
                } else {
                    Err(value)
                }
            });
        let result =
            translated.or_else(|cause| self.invariant(value).map(Symbolic::plain).ok_or(cause));
        self.values.insert(value, result.clone());
        result
    }

    /// Splits an address into its one pointer and an offset.
    pub fn split_address(&self, address: &Expr) -> Option<(ParamId, Expr)> {
        let is_pointer = |var| self.params.is_pointer(var);
        let Var::Param(base) = address.filter(|term| term.mentions(&is_pointer)).as_var()? else {
            return None;
        };
        Some((base, address - base))
    }

    /// Parameters stay simple: a minimum or quotient of them is one unknown.
    pub(super) fn folded(&mut self, expr: Expr) -> Expr {
        if varies(&expr) || expr.is_linear() {
            expr
        } else {
            self.params.derive(expr)
        }
    }
}
