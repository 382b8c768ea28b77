//! The table of the operations that a region repeats.

use std::collections::HashMap;

use llvm::{Flags, Function, Library, Opcode, ValueId, ValueType};
use lory_scop::{
    Accumulation, FloatExceptions, IrValue, Operation, OperationClass, OperationId,
    ReductionOperator, Type,
};

/// The model's name for `value`.
pub fn ir_value(value: ValueId) -> IrValue {
    IrValue(value.0)
}

pub fn model_type(function: &Function, value: ValueId) -> Type {
    match function[value].ty {
        ValueType::Int(bits) => Type::Int(bits),
        ValueType::Float(bits) => Type::Float(bits),
        ValueType::Pointer { bytes } => Type::Pointer { bytes },
        ValueType::Other { bytes } => Type::Opaque {
            like: ir_value(value),
            bytes,
        },
        ValueType::Void | ValueType::Unsized => Type::BOOL,
    }
}

/// All that two instructions must share to do the same thing.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Signature {
    mnemonic: String,
    flags: Flags,
    /// The types of the operands, and then of the result.
    types: Vec<ValueType>,
    field: Option<u32>,
}

/// Instructions that do the same thing share one entry, so that equal statements compare equal.
#[derive(Clone, Default)]
pub struct Operations {
    pub list: Vec<Operation>,
    interned: HashMap<Signature, OperationId>,
}

impl Operations {
    /// `result` is `template` itself, or the extraction of one field from it.
    pub fn intern(
        &mut self,
        function: &Function,
        template: ValueId,
        result: ValueId,
    ) -> OperationId {
        let info = &function[template];
        let field = if let (Opcode::ExtractField(field), true) =
            (&function[result].opcode, result != template)
        {
            Some(*field)
        } else {
            None
        };
        let types: Vec<ValueType> = info
            .operands
            .iter()
            .chain([&result])
            .map(|&value| function[value].ty)
            .collect();
        let is_plain =
            info.flags.widens && !types.iter().any(|ty| matches!(ty, ValueType::Other { .. }));
        let key = Signature {
            mnemonic: info.mnemonic.clone(),
            flags: info.flags,
            types,
            field,
        };
        // Flags that are operands, as in `llvm.abs`, come from the template when it is widened.
        let has_immediates = [
            "llvm.abs",
            "llvm.ctlz",
            "llvm.cttz",
            "llvm.powi",
            "llvm.is.fpclass",
        ]
        .contains(&info.callee())
            || info.callee().contains(".fix");
        if let Some(&known) = self
            .interned
            .get(&key)
            .filter(|_| is_plain && !has_immediates)
        {
            return known;
        }
        let (has_effects, is_libm_sqrt) = match &info.opcode {
            Opcode::Call(call) => (
                call.keeps_state
                    || (call.returns
                        && (call.writes_errno || call.writes_arguments)
                        && !call.writes_other),
                call.library == Library::SquareRoot && matches!(info.ty, ValueType::Float(_)),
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
            class: if is_libm_sqrt {
                OperationClass::SquareRoot
            } else {
                class_of(function, template)
            },
            widens: is_plain,
            speculatable: info.flags.speculatable,
            exceptions: exceptions_of(function, template),
            is_unfused: info.callee() == "llvm.fmuladd" && !info.flags.has_fma,
            has_effects,
            thread_bound: info.flags.thread_bound,
            is_libm_sqrt,
            reduction: reduction_of(function, template),
        });
        id
    }
}

pub fn class_of(function: &Function, value: ValueId) -> OperationClass {
    let info = &function[value];
    match (info.mnemonic.as_str(), info.callee()) {
        _ if matches!(info.opcode, Opcode::FusedSum { .. }) => OperationClass::Multiply,
        ("fneg" | "freeze" | "bitcast" | "ptrtoint" | "inttoptr" | "extractvalue", _) => {
            OperationClass::Free
        }
        ("fadd" | "fsub", _) => OperationClass::FloatAdd,
        ("fmul" | "mul", _) | (_, "llvm.fmuladd" | "llvm.fma") => OperationClass::Multiply,
        ("sdiv" | "udiv" | "srem" | "urem", _)
            if function[info.operands[1]].constant().is_some() =>
        {
            OperationClass::Multiply
        }
        ("fdiv", _) => OperationClass::Divide,
        ("sdiv" | "udiv" | "srem" | "urem" | "frem", _) => OperationClass::Call,
        (_, "llvm.sqrt") => OperationClass::SquareRoot,
        (_, name) if name.starts_with("llvm.") => {
            let in_libm = [
                "exp", "log", "pow", "sin", "cos", "tan", "asin", "acos", "atan", "ldexp",
            ];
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

pub fn exceptions_of(function: &Function, value: ValueId) -> FloatExceptions {
    let info = &function[value];
    let is_float = |value: &ValueId| matches!(function[*value].ty, ValueType::Float(_));
    let only_moves_bits = [
        "llvm.fabs",
        "llvm.copysign",
        "llvm.is.fpclass",
        "llvm.arithmetic.fence",
    ]
    .contains(&info.callee());
    match (info.mnemonic.as_str(), class_of(function, value)) {
        _ if matches!(info.opcode, Opcode::FusedSum { .. }) => FloatExceptions::QuietOnNan,
        ("fadd" | "fsub" | "fmul" | "fdiv" | "frem", _) => FloatExceptions::QuietOnNan,
        ("fpext" | "fptrunc" | "fptosi" | "fptoui" | "sitofp" | "uitofp", _) => {
            FloatExceptions::QuietOnZero
        }
        ("fcmp oeq" | "fcmp une" | "fcmp ord" | "fcmp uno", _) => FloatExceptions::Never,
        (mnemonic, _) if mnemonic.starts_with("fcmp") => FloatExceptions::QuietOnZero,
        _ if info.callee().is_empty() || only_moves_bits || !info.operands.iter().any(is_float) => {
            FloatExceptions::Never
        }
        (_, OperationClass::Simple) => FloatExceptions::QuietOnZero,
        _ => FloatExceptions::QuietOnNan,
    }
}

fn reduction_of(function: &Function, value: ValueId) -> Option<Accumulation> {
    use ReductionOperator::*;
    const EITHER: &[usize] = &[0, 1];
    const MINUEND: &[usize] = &[0];
    const ADDEND: &[usize] = &[2];
    let info = &function[value];
    let reassociable = info.flags.reassociable;
    let (operator, operands) = match info
        .mnemonic
        .strip_prefix("call ")
        .unwrap_or(&info.mnemonic)
    {
        "add" => (Add, EITHER),
        "sub" => (Add, MINUEND),
        "mul" => (Multiply, EITHER),
        "and" => (And, EITHER),
        "or" if !info.flags.disjoint => (Or, EITHER),
        "xor" => (Xor, EITHER),
        "llvm.smin" => (SignedMin, EITHER),
        "llvm.smax" => (SignedMax, EITHER),
        "llvm.umin" => (UnsignedMin, EITHER),
        "llvm.umax" => (UnsignedMax, EITHER),
        "fadd" if reassociable => (Add, EITHER),
        "fsub" if reassociable => (Add, MINUEND),
        "fmul" if reassociable => (Multiply, EITHER),
        "llvm.fmuladd" if reassociable => (Add, ADDEND),
        _ => return None,
    };
    Some(Accumulation { operator, operands })
}
