//! The partial results of reductions on threads.

use llvm::{IntPredicate, Op, Value};
use lory_scop::ReductionOperator;

use super::Emitter;
use super::memory::Operand;
use crate::code::Combine;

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
}

impl<'ir> Emitter<'_, 'ir> {
    pub(super) fn combine(
        &mut self,
        Combine {
            operator,
            ty,
            from,
            to,
        }: &Combine,
    ) {
        let (ir, operator) = (self.ir, Operator::new(*operator, self.ty(*ty, 1)));
        let identity = ir.identity(operator.name(), self.ty(*ty, 1));
        let operand = |place| Operand {
            place,
            ty: *ty,
            address: None,
            lanes: 1,
        };
        let Some(from) = from else {
            return self.store(operand(to), identity, None);
        };
        let partial = self.load(operand(from), None);
        // What the slice never updated is left alone, since the source may not have touched it either.
        self.when(
            ir.compare(IntPredicate::NE, ir.bits(partial), ir.bits(identity)),
            None,
            |this| match to.register() {
                Some(id) => this.write_register(
                    id,
                    this.folded(operator, this.read_register(id), partial),
                    None,
                ),
                None => {
                    let old = this.load(operand(to), None);
                    this.store(operand(to), this.folded(operator, old, partial), None)
                }
            },
        );
    }

    fn folded(&self, operator: Operator, old: Value<'ir>, partial: Value<'ir>) -> Value<'ir> {
        match operator {
            Operator::Instruction { op, .. } => self.ir.binary(op, old, partial),
            Operator::Intrinsic(name) => self
                .ir
                .intrinsic(name, &[old.get_type()], &[old, partial])
                .expect("it has a value"),
        }
    }
}
