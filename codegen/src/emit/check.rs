//! The run-time check. It runs in stages, so that a hoisted load is made only after every test that can
//! do without it.

use itertools::Itertools;
use llvm::{Block, IntPredicate, Op, Value};
use lory_scop::plan::LINE_BYTES;
use lory_scop::{AssumptionReason, Cond, Expr, ParamSource, Storage, Test, Type, Var, latest_load};

use super::{Emitter, STANDARD_ERROR};
use crate::code::Code;

impl<'ir> Emitter<'_, 'ir> {
    /// Ends in the block where all has passed. Returns the heap block to be freed, if there is one.
    pub(super) fn check(&mut self, failed: Block<'ir>) -> Option<Value<'ir>> {
        self.overflow = Some(self.truth(false));
        let may_fault =
            |source: &ParamSource| matches!(source, ParamSource::Load { always_readable: false, .. });
        let plain = self.ast.assumptions.iter().filter_map(|own| {
            if let Test::Holds(condition) = &own.test { Some((condition, own.reason)) } else { None }
        });
        let staged = plain.map(|(condition, reason)| {
            let mut load = None;
            condition
                .visit_exprs(&mut |expr| load = load.max(latest_load(&self.scop.params, expr, &may_fault)));
            // A small problem leaves at the first branch.
            ((load, reason != AssumptionReason::WorthIt), condition.clone())
        });
        for (_, tests) in staged.into_group_map().into_iter().sorted_by_key(|(stage, _)| *stage) {
            self.require_holds(&Cond::all(tests), failed);
        }
        self.compute_params();
        let lacks_scratch = self.frame.scratch.is_none() && self.ast.code.uses_callers_scratch();
        let heap_bytes =
            &self.ast.heap_bytes + i128::from(if lacks_scratch { self.ast.scratch_bytes } else { 0 });
        let bytes = self.integer(&heap_bytes);
        let bytes_per_thread = self.integer(&self.ast.bytes_per_thread);
        self.require_holds(&Cond::TRUE, failed);
        for assumption in &self.ast.assumptions {
            self.check_rows(&assumption.test, failed);
        }
        let has_parts = !self.ast.per_thread.is_empty();
        let threads = if has_parts { self.most_threads() } else { self.index(0) };
        let all = self.ir.binary(Op::Add, bytes, self.ir.binary(Op::Mul, threads, bytes_per_thread));
        let allocation = (has_parts || !heap_bytes.is_zero())
            .then(|| self.allocate(self.ir.binary(Op::Add, all, self.index(LINE_BYTES.into())), failed));
        self.heap = allocation.map(|block| {
            let misalignment = self.ir.binary(
                Op::Sub,
                self.index(0),
                self.ir.cast(Op::PtrToInt, block, self.ir.int_type(64)),
            );
            self.ir
                .offset(block, self.ir.binary(Op::And, misalignment, self.index(i64::from(LINE_BYTES) - 1)))
        });
        self.frame.own_heap = self.heap.filter(|_| has_parts).map(|heap| self.ir.offset(heap, bytes));
        if let Some(heap) = self.heap.filter(|_| lacks_scratch) {
            let start = self.ir.binary(Op::Sub, bytes, self.index(self.ast.scratch_bytes.into()));
            self.frame.scratch = Some(self.ir.offset(heap, start));
        }
        self.overflow = None;
        allocation
    }

    /// Also requires that nothing has overflowed.
    pub(super) fn require_holds(&mut self, condition: &Cond, failed: Block<'ir>) {
        let holds = self.condition(condition);
        let overflow = self.overflow.replace(self.truth(false)).expect("this is within the check");
        self.require(self.ir.binary(Op::And, holds, self.ir.not(overflow)), failed);
    }

    /// Those that the new loops use.
    fn compute_params(&mut self) {
        let mut vars = Vec::new();
        let mut add = |expr: &Expr| vars.extend(expr.vars());
        self.ast.code.visit_exprs(&mut add);
        self.ast.block_offsets.values().for_each(&mut add);
        add(&self.ast.bytes_per_thread);
        let combined = self
            .ast
            .code
            .walk()
            .filter_map(|code| if let Code::Combine(step) = code { Some(&step.to) } else { None });
        for array in self
            .ast
            .code
            .runs()
            .flat_map(|run| run.places())
            .chain(combined)
            .filter_map(|place| place.array())
            .unique()
        {
            let array = &self.ast.arrays[array];
            array.strides.iter().for_each(&mut add);
            if let Storage::Memory { base } | Storage::Rows { table: base, .. } = array.storage {
                add(&base.into());
            }
        }
        for var in vars.into_iter().sorted().dedup() {
            match var {
                Var::Param(id)
                    if matches!(self.scop.params[id].ty, Type::Int(..=64) | Type::Pointer { .. }) =>
                {
                    _ = self.param_number(id)
                }
                Var::Param(id) => _ = self.param(id),
                _ => {}
            }
        }
    }

    fn size(&self, bytes: Value<'ir>) -> Value<'ir> {
        self.ir.resize(bytes, self.ir.int_type(8 * self.target.pointer_bytes), false)
    }

    pub(super) fn allocate(&self, bytes: Value<'ir>, failed: Block<'ir>) -> Value<'ir> {
        let ir = self.ir;
        self.require(
            ir.compare(
                IntPredicate::ULE,
                bytes,
                self.index(i64::MAX >> (64 - 8 * self.target.pointer_bytes)),
            ),
            failed,
        );
        let block =
            ir.call("malloc", Some(ir.pointer_type()), &[self.size(bytes)], 1).expect("it returns a pointer");
        self.require(ir.compare(IntPredicate::NE, block, ir.pointer_type().const_zero()), failed);
        block
    }

    pub(super) fn free(&self, block: Value<'ir>) {
        self.ir.call("free", None, &[block], 1);
    }

    pub(super) fn report_passed(&mut self) {
        let passed = format!("check passed, depth {}", self.scop.depth());
        if !self.options.print_checks || !self.ast.code.any(&|code| code.sharing().is_some()) {
            return self.report(&passed);
        }
        let uses_threads = self.uses_threads();
        self.either(uses_threads, |this, uses| {
            this.report(&format!("{passed}{}", if uses { ", parallel" } else { "" }))
        });
    }

    /// Prints `outcome` the first time that the program gets here, if asked to.
    pub(super) fn report(&mut self, outcome: &str) {
        if !self.options.print_checks {
            return;
        }
        let (ir, line) = (self.ir, format!("lory: {} {}: {outcome}\n", self.scop.function, self.scop.name));
        let reported = ir.global(ir.int_type(8), "lory.reported");
        let was_reported = ir.exchange(reported, ir.int(ir.int_type(8), 1));
        self.when(ir.compare(IntPredicate::EQ, was_reported, ir.int_type(8).const_zero()), None, |this| {
            let length = this.size(this.index(line.len() as i64));
            ir.call(
                "write",
                Some(length.get_type()),
                &[this.int32(STANDARD_ERROR), ir.text(&line), length],
                3,
            );
        });
    }
}
