//! The partial results of reductions on threads.

use llvm::{IntPredicate, Op, Value};
use lory_loops::code::Combine;
use lory_loops::ir::Access;
use lory_scop::ReductionOperator;

use super::accesses::Accessor;
use super::builder::Builder;
use super::control::when;
use super::frame::Frame;

/// How LLVM computes a reduction's operator.
enum Operator {
    Instruction { mnemonic: &'static str, op: Op },
    Intrinsic(&'static str),
}

impl Operator {
    fn new(operator: ReductionOperator, ty: llvm::Type) -> Operator {
        use ReductionOperator::*;
        let element = if let llvm::Type::VectorType(vector) = ty {
            vector.get_element_type()
        } else {
            ty
        };
        let instruction = |mnemonic, op| Operator::Instruction { mnemonic, op };
        match operator {
            Add if element.is_float_type() => instruction("fadd", Op::FAdd),
            Multiply if element.is_float_type() => instruction("fmul", Op::FMul),
            Add => instruction("add", Op::Add),
            Multiply => instruction("mul", Op::Mul),
            And => instruction("and", Op::And),
            Or => instruction("or", Op::Or),
            Xor => instruction("xor", Op::Xor),
            SignedMin => Operator::Intrinsic("llvm.smin"),
            SignedMax => Operator::Intrinsic("llvm.smax"),
            UnsignedMin => Operator::Intrinsic("llvm.umin"),
            UnsignedMax => Operator::Intrinsic("llvm.umax"),
        }
    }

    fn name(&self) -> &'static str {
        let (Operator::Instruction { mnemonic: name, .. } | Operator::Intrinsic(name)) = self;
        name
    }

    fn apply<'ir>(&self, ir: Builder<'_, 'ir>, old: Value<'ir>, partial: Value<'ir>) -> Value<'ir> {
        match *self {
            Operator::Instruction { op, .. } => ir.binary(op, old, partial),
            Operator::Intrinsic(name) => ir
                .intrinsic(name, &[old.get_type()], &[old, partial])
                .expect("it has a value"),
        }
    }
}

pub fn combine(frame: &mut Frame, step: &Combine) {
    let (ir, ty) = (frame.ir, frame.ir.ty(step.ty, 1));
    let operator = Operator::new(step.operator, ty);
    let identity = ir.identity(operator.name(), ty);
    let to = Access::scalar(step.to.clone(), step.ty);
    let Some(from) = &step.from else {
        return Accessor::scalar(frame, &to).store(identity);
    };
    let partial = Accessor::scalar(frame, &Access::scalar(from.clone(), step.ty)).load();
    // What the slice never updated is left alone, since the source may not have touched it either.
    let is_updated = ir.compare(IntPredicate::NE, ir.bits(partial), ir.bits(identity));
    when(ir, is_updated, || match step.to.register() {
        Some(id) => {
            let whole = operator.apply(ir, frame.registers.read(id), partial);
            frame.registers.write(id, whole, None)
        }
        None => {
            let whole = operator.apply(ir, Accessor::scalar(frame, &to).load(), partial);
            Accessor::scalar(frame, &to).store(whole)
        }
    });
}
