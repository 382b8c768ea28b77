//! The parameters: the values that do not change within a region, which the run-time check computes.
//!
//! The table only grows. Any step may add to it, since isl needs a new unknown for each product of
//! parameters that turns up.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use llvm::{Function, Host, Opcode, ValueId};
use lory_scop::{
    Atom, Cond, Expr, PARAM_BITS, Param, ParamId, ParamSource, Spaces, Term, Type, Var,
};

use super::affine::varies;
use crate::names::identifier;
use crate::operations::{Operations, ir_value, model_type};
use crate::{Reason, Rejection};

/// Ranges that ScalarEvolution knows go into the context only if they are this small: isl is much
/// slower on large constants.
const SMALL_RANGE: i64 = 1 << 16;
/// Each operation of isl takes longer with each parameter, which its budget does not count.
const MAX_PARAMETERS: usize = 64;

pub struct Params<'a> {
    host: &'a Host,
    function: &'a Function,
    pub list: Vec<Param>,
    /// The first IR value that each parameter stands for.
    pub values: Vec<Option<ValueId>>,
    pub spaces: Spaces,
    /// The instructions that the check repeats to compute parameters.
    pub operations: Operations,
    /// The parameters that the model uses. The others come from translations that were given up.
    pub required: BTreeSet<ParamId>,
    /// Facts, such as ranges, about parameters that are newly declared to isl. `Assumptions` moves them to the context.
    pub new_facts: Vec<Cond>,
    /// The parameters that the case of the translation makes constant.
    pub fixed: BTreeMap<ParamId, i128>,
    interned: HashMap<ParamSource, ParamId>,
    /// Each input with a hoisted load that it stands in for.
    stand_ins: BTreeSet<(ParamId, ParamId)>,
}

impl<'a> Params<'a> {
    pub fn new(host: &'a Host, function: &'a Function, spaces: Spaces) -> Self {
        Params {
            host,
            function,
            list: Vec::new(),
            values: Vec::new(),
            spaces,
            operations: Operations::default(),
            required: BTreeSet::new(),
            new_facts: Vec::new(),
            fixed: BTreeMap::new(),
            interned: HashMap::new(),
            stand_ins: BTreeSet::new(),
        }
    }

    pub fn intern(&mut self, source: ParamSource, ty: Type, value: Option<ValueId>) -> ParamId {
        match self.interned.get(&source) {
            Some(&known) if self.list[known].ty == ty => known,
            _ => {
                self.interned
                    .insert(source.clone(), ParamId(self.list.len()));
                self.add(source, ty, value)
            }
        }
    }

    pub fn add(&mut self, source: ParamSource, ty: Type, value: Option<ValueId>) -> ParamId {
        let wanted = value.and_then(|value| match self.function[value].opcode {
            Opcode::Argument(index) => self
                .host
                .source_name(self.function, value)
                .or(Some(format!("arg{index}"))),
            _ => self.host.source_name(self.function, value),
        });
        let name = identifier(&wanted.unwrap_or(format!("p{}", self.list.len())), |name| {
            self.list.iter().any(|param| param.name == name)
        });
        self.list.push(Param {
            name,
            ty,
            source,
            bits: if let Type::Int(bits) = ty {
                bits.max(2)
            } else {
                64
            },
        });
        self.values.push(value);
        ParamId(self.list.len() - 1)
    }

    pub fn check_count(&self) -> Result<(), Rejection> {
        if self.spaces.params().count() > MAX_PARAMETERS {
            return Err(Reason::TooLarge {
                what: "parameters in bounds and subscripts",
                limit: MAX_PARAMETERS,
            }
            .into());
        }
        Ok(())
    }

    /// The *stage* of the run-time check at which `expr` can be computed: the last load that may fault among those that
    /// it needs. The check makes such loads in the order of their parameters.
    pub fn stage(&self, expr: &Expr) -> Option<ParamId> {
        lory_scop::latest_load(&self.list, expr, &ParamSource::may_fault)
    }

    pub fn stage_of_test(&self, test: &Cond) -> Option<ParamId> {
        let mut stage = None;
        test.visit_exprs(&mut |expr| stage = stage.max(self.stage(expr)));
        stage
    }

    pub fn input(&mut self, value: ValueId) -> ParamId {
        self.intern(
            ParamSource::Input(ir_value(value)),
            model_type(self.function, value),
            Some(value),
        )
    }

    /// The result of the instruction `value`, repeated on `operands`.
    pub fn apply(&mut self, value: ValueId, operands: Vec<ParamId>) -> ParamId {
        let operation = self.operations.intern(self.function, value, value);
        let source = ParamSource::Apply {
            operation,
            operands,
        };
        self.intern(source, model_type(self.function, value), Some(value))
    }

    /// The input `value`, to be used for the hoisted `load`. The region must still not write what that reads.
    pub fn stand_in(&mut self, value: ValueId, load: ParamId) -> ParamId {
        let input = self.input(value);
        self.stand_ins.insert((input, load));
        if self.required.contains(&input) {
            self.require(&load.into());
        }
        input
    }

    /// One unknown for the value of `expr`, which uses parameters alone.
    pub fn derive(&mut self, expr: Expr) -> Expr {
        if expr.as_constant().is_some() {
            return expr;
        }
        self.intern(ParamSource::Derived(expr), Type::INDEX, None)
            .into()
    }

    /// `expr`, or one unknown for it if it is a minimum or quotient of parameters alone.
    pub fn folded(&mut self, expr: Expr) -> Expr {
        if varies(&expr) || expr.is_linear() {
            expr
        } else {
            self.derive(expr)
        }
    }

    /// Splits an address into its one pointer and an offset.
    pub fn split_address(&self, address: &Expr) -> Option<(ParamId, Expr)> {
        let is_pointer = |var| self.is_pointer(var);
        let Var::Param(base) = address.filter(|term| term.mentions(&is_pointer)).as_var()? else {
            return None;
        };
        Some((base, address - base))
    }

    pub fn depends_on_load(&self, id: ParamId) -> bool {
        lory_scop::latest_load(&self.list, &id.into(), &|_| true).is_some()
    }

    pub fn is_pointer(&self, var: Var) -> bool {
        matches!(var, Var::Param(id) if matches!(self.list[id].ty, Type::Pointer { .. }))
    }

    /// Marks the parameters of `expr`, and those that they are computed from, as used by the model.
    pub fn require(&mut self, expr: &Expr) {
        for var in expr.vars() {
            if let Var::Param(id) = var
                && self.required.insert(id)
            {
                self.parts(id)
                    .into_iter()
                    .for_each(|part| self.require(&part.into()));
            }
        }
    }

    /// `roots`, the parameters that they are computed from, and the hoisted loads that those stand in for.
    pub fn closure(&self, mut roots: Vec<Var>) -> BTreeSet<ParamId> {
        let mut found = BTreeSet::new();
        while let Some(var) = roots.pop() {
            if let Var::Param(id) = var
                && found.insert(id)
            {
                roots.extend(self.parts(id));
            }
        }
        found
    }

    pub fn parts(&self, id: ParamId) -> Vec<Var> {
        match &self.list[id].source {
            ParamSource::Input(_) => {
                let loads = self.stand_ins.iter().filter(|(input, _)| *input == id);
                loads.map(|&(_, load)| Var::Param(load)).collect()
            }
            ParamSource::Load { base, offset, .. } => offset
                .vars()
                .into_iter()
                .chain([Var::Param(*base)])
                .collect(),
            ParamSource::Apply { operands, .. } => operands
                .iter()
                .map(|&operand| Var::Param(operand))
                .collect(),
            ParamSource::Derived(expr) => expr.vars().into_iter().collect(),
            ParamSource::Quotient { dividend, divisor } => {
                dividend.vars().into_iter().chain(divisor.vars()).collect()
            }
        }
    }

    /// `expr` with one unknown for the sum of its pointers.
    pub fn without_pointers(&mut self, expr: &Expr) -> Expr {
        let pointers = expr.filter(|term| term.as_var().is_some_and(|var| self.is_pointer(var)));
        let sign = pointers
            .terms()
            .first()
            .map_or(1, |term| term.coefficient.signum());
        self.derive(&pointers * sign) * sign + expr - pointers
    }

    /// `expr` as isl can take it, with an unknown for each product of parameters and each difference of
    /// pointers. It must be affine.
    pub fn linearize(&mut self, expr: &Expr) -> isl::Result<Expr> {
        let mut linear = Expr::default();
        for term in self.without_pointers(expr).terms() {
            let factor = Expr::from(Term {
                coefficient: 1,
                ..term.clone()
            });
            let mut failure = Ok(());
            let replacement = match &term.factors[..] {
                [] | [Atom::Var(_)] => factor,
                [atom] if varies(&factor) => atom.map_operands(&mut |operand| {
                    self.linearize(operand).unwrap_or_else(|error| {
                        failure = Err(error);
                        Expr::default()
                    })
                }),
                _ => self.derive(factor),
            };
            failure?;
            linear = linear + replacement * term.coefficient;
        }
        self.require(&linear);
        linear
            .vars()
            .into_iter()
            .try_for_each(|var| self.declare(var))?;
        Ok(linear)
    }

    pub fn linearize_condition(&mut self, condition: &Cond) -> isl::Result<Cond> {
        let mut failure = Ok(());
        let linear = condition.map(&mut |expr| {
            self.linearize(expr).unwrap_or_else(|error| {
                failure = Err(error);
                Expr::default()
            })
        });
        failure.map(|()| linear)
    }

    /// Makes `var` a parameter of isl's sets, if it is not one yet.
    fn declare(&mut self, var: Var) -> isl::Result<()> {
        let Var::Param(id) = var else { return Ok(()) };
        if self.spaces.params().any(|known| known == var) {
            return Ok(());
        }
        self.spaces.declare(var, &self.list[id].name)?;
        self.list[id].bits = self.list[id].bits.min(PARAM_BITS);
        let fact = self.fact_about(id);
        let fact = self.linearize_condition(&fact)?;
        self.new_facts.push(fact);
        Ok(())
    }

    fn fact_about(&self, id: ParamId) -> Cond {
        let param = Expr::from(id);
        let is_plain =
            |expr: &Expr| expr.is_linear() && !expr.mentions(&|var| self.is_pointer(var));
        match (&self.list[id].source, self.values[id.0]) {
            _ if self.list[id].ty == Type::BOOL => Cond::between(0, &param, 1),
            (ParamSource::Input(_), Some(value)) => {
                let (low, high) = self
                    .host
                    .signed_range(self.function, value)
                    .unwrap_or((i64::MIN, i64::MAX));
                let limit = |bound: i64, limited: Cond| {
                    (-SMALL_RANGE..SMALL_RANGE)
                        .contains(&bound)
                        .then_some(limited)
                };
                Cond::all(
                    [
                        limit(low, Cond::le(i128::from(low), &param)),
                        limit(high, Cond::le(&param, i128::from(high))),
                    ]
                    .into_iter()
                    .flatten(),
                )
            }
            (ParamSource::Derived(expr), _) => match expr.terms() {
                [
                    Term {
                        factors,
                        coefficient: 1,
                    },
                ] => match &factors[..] {
                    [Atom::FloorDiv(a, divisor)]
                        if is_plain(a) && *divisor < SMALL_RANGE.into() =>
                    {
                        Cond::between(0, &(a - param * *divisor), divisor - 1)
                    }
                    [Atom::Min(a, b)] if is_plain(a) && is_plain(b) => {
                        Cond::le(&param, a).and(Cond::le(&param, b))
                    }
                    [Atom::Max(a, b)] if is_plain(a) && is_plain(b) => {
                        Cond::le(a, &param).and(Cond::le(b, &param))
                    }
                    _ => Cond::TRUE,
                },
                _ => Cond::TRUE,
            },
            _ => Cond::TRUE,
        }
    }
}
