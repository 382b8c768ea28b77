//! Repeats one of the source's operations on new operands, in each of the loop IR's forms.

use itertools::Itertools;
use llvm::{FloatPredicate, Value};
use lory_loops::Target;
use lory_loops::ir::Form;
use lory_scop::Operation;

use super::builder::{Builder, source};
use super::control::RARELY;
use super::lanes::{blend, both, in_all_lanes, in_lane, in_some_lanes, widened};
use super::sub_regions;

pub struct Repeater<'a, 'ir> {
    pub ir: Builder<'a, 'ir>,
    pub target: Target,
    pub operation: &'a Operation,
}

impl<'ir> Repeater<'_, 'ir> {
    pub fn in_form(
        &self,
        form: Form,
        operands: &[Value<'ir>],
        lanes: u32,
        mask: Option<Value<'ir>>,
    ) -> Value<'ir> {
        let ir = self.ir;
        let vector_type = || ir.ty(self.operation.ty, lanes);
        let wide = || {
            operands
                .iter()
                .map(|&operand| widened(ir, operand, lanes))
                .collect_vec()
        };
        let for_lane = |lane| {
            let scalars = operands.iter().map(|&operand| in_lane(ir, operand, lane));
            self.once(&scalars.collect_vec())
        };
        let required_mask = || mask.expect("the verifier has found a mask");
        match form {
            Form::Scalar => self.once(operands),
            Form::Vector => self.on_vectors(&wide(), lanes),
            Form::Doubled => {
                let doubled = |pair| ir.fenced(ir.shuffle(pair, [0, 1, 0, 1].into_iter()));
                let operands = wide().into_iter().map(doubled).collect_vec();
                ir.shuffle(self.on_vectors(&operands, 4), 0..2)
            }
            Form::MaskedDivision => {
                let one = ir.int(ir.ty(self.operation.ty, 1), 1);
                let or_one = |operand| blend(ir, required_mask(), operand, one);
                self.on_vectors(&wide().into_iter().map(or_one).collect_vec(), lanes)
            }
            Form::LibmSqrt => {
                let roots = ir.intrinsic("llvm.sqrt", &[vector_type()], &wide());
                // Comparing the operand with zero, as LLVM would without the fence, signals on a NaN.
                let roots = ir.fenced(roots.expect("it has a value"));
                let is_nan = ir.compare_floats(FloatPredicate::UNO, roots, roots);
                let sets_errno = both(ir, mask, Some(is_nan)).expect("one is there");
                in_some_lanes(ir, sets_errno, RARELY, roots, for_lane)
            }
            Form::EachLane => in_all_lanes(ir, vector_type(), lanes, for_lane),
            Form::MaskedLanes { is_rare } => {
                let (mask, odds) = (
                    widened(ir, required_mask(), lanes),
                    RARELY.filter(|_| is_rare),
                );
                in_some_lanes(ir, mask, odds, vector_type().const_zero(), for_lane)
            }
        }
    }

    fn once(&self, operands: &[Value<'ir>]) -> Value<'ir> {
        let (ir, operation) = (self.ir, self.operation);
        if let Some(part) = &operation.sub_region {
            return sub_regions::emit(ir, self.target, operation, part, operands);
        }
        let result = ir.repeat(source(operation.template), operands, 1);
        let result = result.unwrap_or(ir.truth(false));
        operation
            .field
            .map_or(result, |field| ir.field(result, field))
    }

    fn on_vectors(&self, operands: &[Value<'ir>], lanes: u32) -> Value<'ir> {
        let result = self
            .ir
            .repeat(source(self.operation.template), operands, lanes);
        result.expect("it has a value")
    }
}
