//! The table of values that do not change within a region, and of the operations that it repeats.

use std::collections::{BTreeSet, HashMap};

use llvm::{Flags, Function, Host, Opcode, ValueId, ValueType};
use lory_scop::{
    Atom, Cond, Expr, Operation, OperationClass, OperationId, PARAM_BITS, Param, ParamId, ParamSource,
    ReductionOperator, Spaces, Term, Type, Var,
};

use crate::ir_value;

/// Ranges that ScalarEvolution knows go into the context only if they are this small: isl is much
/// slower on large constants.
const SMALL_RANGE: i64 = 1 << 16;

pub fn model_type(function: &Function, value: ValueId) -> Type {
    match function[value].ty {
        ValueType::Int(bits) => Type::Int(bits),
        ValueType::Float(bits) => Type::Float(bits),
        ValueType::Pointer { bytes } => Type::Pointer { bytes },
        ValueType::Other { bytes } => Type::Opaque { like: ir_value(value), bytes },
        ValueType::Void | ValueType::Unsized => Type::BOOL,
    }
}

/// A name that isl and C both accept, and that `is_taken` does not reject.
pub fn identifier(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    const KEYWORDS: [&str; 16] = [
        "min", "max", "mod", "floor", "ceil", "floord", "ceild", "and", "or", "not", "exists", "true",
        "false", "rat", "infty", "nan",
    ];
    let plain: String =
        wanted.chars().take(40).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    // Generated loop variables are `c` and a number.
    let is_reserved = KEYWORDS.contains(&plain.to_lowercase().as_str())
        || plain.strip_prefix('c').is_some_and(|rest| rest.parse::<u32>().is_ok());
    let stem = if plain.starts_with(|c: char| c.is_ascii_digit()) || is_reserved {
        format!("_{plain}")
    } else {
        plain
    };
    let numbered = (1..).map(|number| format!("{stem}_{number}"));
    std::iter::once(stem.clone())
        .chain(numbered)
        .find(|name| !is_taken(name))
        .expect("the numbers do not end")
}

pub struct Params<'a> {
    host: &'a Host,
    function: &'a Function,
    pub list: Vec<Param>,
    /// The first IR value that each stands for.
    pub values: Vec<Option<ValueId>>,
    pub spaces: Spaces,
    /// Those that the model really uses, and not only an attempt that was given up.
    pub required: BTreeSet<ParamId>,
    /// What is known of parameters that isl has just learned of.
    pub new_facts: Vec<Cond>,
    interned: HashMap<ParamSource, ParamId>,
    /// Each input with a hoisted load that it stands in for.
    stand_ins: BTreeSet<(ParamId, ParamId)>,
}

impl<'a> Params<'a> {
    pub fn new(host: &'a Host, function: &'a Function, spaces: Spaces) -> Self {
        let (required, interned, stand_ins) = Default::default();
        Params {
            host,
            function,
            list: Vec::new(),
            values: Vec::new(),
            spaces,
            required,
            new_facts: Vec::new(),
            interned,
            stand_ins,
        }
    }

    pub fn intern(&mut self, source: ParamSource, ty: Type, value: Option<ValueId>) -> ParamId {
        match self.interned.get(&source) {
            Some(&known) if self.list[known].ty == ty => known,
            _ => {
                self.interned.insert(source.clone(), ParamId(self.list.len()));
                self.add(source, ty, value)
            }
        }
    }

    pub fn add(&mut self, source: ParamSource, ty: Type, value: Option<ValueId>) -> ParamId {
        let wanted = value.and_then(|value| match self.function[value].opcode {
            Opcode::Argument(index) => {
                self.host.source_name(self.function, value).or(Some(format!("arg{index}")))
            }
            _ => self.host.source_name(self.function, value),
        });
        let name = identifier(&wanted.unwrap_or(format!("p{}", self.list.len())), |name| {
            self.list.iter().any(|param| param.name == name)
        });
        self.list.push(Param {
            name,
            ty,
            source,
            bits: if let Type::Int(bits) = ty { bits.max(2) } else { 64 },
        });
        self.values.push(value);
        ParamId(self.list.len() - 1)
    }

    pub fn input(&mut self, value: ValueId) -> ParamId {
        self.intern(ParamSource::Input(ir_value(value)), model_type(self.function, value), Some(value))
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
        self.intern(ParamSource::Derived(expr), Type::INDEX, None).into()
    }

    pub fn is_pointer(&self, var: Var) -> bool {
        matches!(var, Var::Param(id) if matches!(self.list[id].ty, Type::Pointer { .. }))
    }

    pub fn require(&mut self, expr: &Expr) {
        for var in expr.vars() {
            let Var::Param(id) = var else { continue };
            if self.required.insert(id) {
                match self.list[id].source.clone() {
                    ParamSource::Input(_) => {
                        let loads = self.stand_ins.iter().filter(|(input, _)| *input == id);
                        self.require(&loads.map(|&(_, load)| Expr::from(load)).sum())
                    }
                    ParamSource::Load { base, offset, .. } => {
                        [offset, base.into()].iter().for_each(|part| self.require(part))
                    }
                    ParamSource::Apply { operands, .. } => {
                        operands.into_iter().for_each(|operand| self.require(&operand.into()))
                    }
                    ParamSource::Derived(expr) => self.require(&expr),
                }
            }
        }
    }

    /// `expr` with one unknown for the sum of its pointers.
    pub fn without_pointers(&mut self, expr: &Expr) -> Expr {
        let pointers = expr.filter(|term| term.as_var().is_some_and(|var| self.is_pointer(var)));
        let sign = pointers.terms().first().map_or(1, |term| term.coefficient.signum());
        self.derive(&pointers * sign) * sign + expr - pointers
    }

    /// `expr` as isl can take it, with an unknown for each product of parameters and each difference of
    /// pointers. It must be affine.
    pub fn linearize(&mut self, expr: &Expr) -> isl::Result<Expr> {
        let mut linear = Expr::default();
        for term in self.without_pointers(expr).terms() {
            let factor = Expr::from(Term { coefficient: 1, ..term.clone() });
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
        linear.vars().into_iter().try_for_each(|var| self.declare(var))?;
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
        let own = Expr::from(id);
        let is_plain = |expr: &Expr| expr.is_linear() && !expr.mentions(&|var| self.is_pointer(var));
        match (&self.list[id].source, self.values[id.0]) {
            _ if self.list[id].ty == Type::BOOL => Cond::between(0, &own, 1),
            (ParamSource::Input(_), Some(value)) => {
                let (low, high) =
                    self.host.signed_range(self.function, value).unwrap_or((i64::MIN, i64::MAX));
                let limit = |bound: i64, limited: Cond| {
                    (-SMALL_RANGE..SMALL_RANGE).contains(&bound).then_some(limited)
                };
                Cond::all(
                    [
                        limit(low, Cond::le(i128::from(low), &own)),
                        limit(high, Cond::le(&own, i128::from(high))),
                    ]
                    .into_iter()
                    .flatten(),
                )
            }
            (ParamSource::Derived(expr), _) => match expr.terms() {
                [Term { factors, coefficient: 1 }] => match &factors[..] {
                    [Atom::FloorDiv(a, divisor)] if is_plain(a) && *divisor < SMALL_RANGE.into() => {
                        Cond::between(0, &(a - own * *divisor), divisor - 1)
                    }
                    [Atom::Min(a, b)] if is_plain(a) && is_plain(b) => {
                        Cond::le(&own, a).and(Cond::le(&own, b))
                    }
                    [Atom::Max(a, b)] if is_plain(a) && is_plain(b) => {
                        Cond::le(a, &own).and(Cond::le(b, &own))
                    }
                    _ => Cond::TRUE,
                },
                _ => Cond::TRUE,
            },
            _ => Cond::TRUE,
        }
    }
}

/// It changes within the region.
pub fn varies(expr: &Expr) -> bool {
    expr.mentions(&|var| !var.is_param())
}

/// Coefficients of iterators stay below this, so that loop bounds cannot overflow.
const MAX_COEFFICIENT: i128 = 1 << 20;
const MAX_CONSTANT: i128 = 1 << 48;

/// No iterator is multiplied by anything but a small constant.
pub fn is_affine(expr: &Expr) -> bool {
    expr.terms().iter().all(|term| match &term.factors[..] {
        [] => term.coefficient.abs() < MAX_CONSTANT,
        _ if term.coefficient.abs() >= MAX_COEFFICIENT => false,
        _ if !term.mentions(&|var| !var.is_param()) => true,
        [Atom::Var(_)] => true,
        [Atom::Min(a, b) | Atom::Max(a, b)] => is_affine(a) && is_affine(b),
        [Atom::FloorDiv(a, divisor)] => is_affine(a) && *divisor < MAX_COEFFICIENT,
        [Atom::Select(condition, a, b)] => condition.every_expr(&is_affine) && is_affine(a) && is_affine(b),
        _ => false,
    })
}

/// Instructions that do the same thing share one entry, so that equal statements compare equal.
#[derive(Clone, Default)]
pub struct Operations {
    pub list: Vec<Operation>,
    interned: HashMap<(String, Flags, Vec<ValueType>, Option<u32>), OperationId>,
}

impl Operations {
    /// `result` is `template` itself, or the extraction of one field from it.
    pub fn intern(&mut self, function: &Function, template: ValueId, result: ValueId) -> OperationId {
        let info = &function[template];
        let field =
            if let (Opcode::ExtractField(field), true) = (&function[result].opcode, result != template) {
                Some(*field)
            } else {
                None
            };
        let types: Vec<ValueType> =
            info.operands.iter().chain([&result]).map(|&value| function[value].ty).collect();
        let is_plain = info.flags.widens && !types.iter().any(|ty| matches!(ty, ValueType::Other { .. }));
        let key = (info.mnemonic.clone(), info.flags, types, field);
        // Flags that are operands, as in `llvm.abs`, come from the template when it is widened.
        let has_immediates = ["llvm.abs", "llvm.ctlz", "llvm.cttz", "llvm.powi", "llvm.is.fpclass"]
            .contains(&info.callee())
            || info.callee().contains(".fix");
        if let Some(&known) = self.interned.get(&key).filter(|_| is_plain && !has_immediates) {
            return known;
        }
        let (has_effects, is_libm_sqrt) = match &info.opcode {
            Opcode::Call(call) => (
                call.returns && (call.writes_errno || call.writes_arguments) && !call.writes_other,
                call.is_library && ["sqrt", "sqrtf"].contains(&info.callee()),
            ),
            _ => (false, false),
        };
        let id = OperationId(self.list.len());
        self.interned.insert(key, id);
        self.list.push(Operation {
            name: info.mnemonic.clone(),
            template: ir_value(template),
            field,
            sub_region: None,
            ty: model_type(function, result),
            class: if is_libm_sqrt { OperationClass::SquareRoot } else { class_of(function, template) },
            widens: is_plain,
            speculatable: info.flags.speculatable,
            has_effects,
            is_libm_sqrt,
            reduction: reduction_of(function, template),
        });
        id
    }
}

pub fn class_of(function: &Function, value: ValueId) -> OperationClass {
    let info = &function[value];
    match (info.mnemonic.as_str(), info.callee()) {
        ("fneg" | "freeze" | "bitcast" | "ptrtoint" | "inttoptr" | "extractvalue", _) => OperationClass::Free,
        ("fadd" | "fsub", _) => OperationClass::FloatAdd,
        ("fmul" | "mul", _) | (_, "llvm.fmuladd" | "llvm.fma") => OperationClass::Multiply,
        ("sdiv" | "udiv" | "srem" | "urem", _) if function[info.operands[1]].constant().is_some() => {
            OperationClass::Multiply
        }
        ("fdiv", _) => OperationClass::Divide,
        ("sdiv" | "udiv" | "srem" | "urem" | "frem", _) => OperationClass::Call,
        (_, "llvm.sqrt") => OperationClass::SquareRoot,
        (_, name) if name.starts_with("llvm.") => {
            let in_libm = ["exp", "log", "pow", "sin", "cos", "tan", "asin", "acos", "atan", "ldexp"];
            if in_libm.iter().any(|stem| name[5..].starts_with(stem)) {
                OperationClass::Call
            } else {
                OperationClass::Simple
            }
        }
        _ if matches!(info.opcode, Opcode::Call(_)) => OperationClass::Call,
        _ => OperationClass::Simple,
    }
}

fn reduction_of(function: &Function, value: ValueId) -> Option<(ReductionOperator, u8)> {
    use ReductionOperator::*;
    let info = &function[value];
    let reassociable = info.flags.reassociable;
    Some(match info.mnemonic.strip_prefix("call ").unwrap_or(&info.mnemonic) {
        "add" => (Add, 0b11),
        "sub" => (Add, 0b01),
        "mul" => (Multiply, 0b11),
        "and" => (And, 0b11),
        "or" if !info.flags.disjoint => (Or, 0b11),
        "xor" => (Xor, 0b11),
        "llvm.smin" => (SignedMin, 0b11),
        "llvm.smax" => (SignedMax, 0b11),
        "llvm.umin" => (UnsignedMin, 0b11),
        "llvm.umax" => (UnsignedMax, 0b11),
        "fadd" if reassociable => (Add, 0b11),
        "fsub" if reassociable => (Add, 0b01),
        "fmul" if reassociable => (Multiply, 0b11),
        "llvm.fmuladd" if reassociable => (Add, 0b100),
        _ => return None,
    })
}
