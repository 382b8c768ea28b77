//! The part of the run-time check that tests data. It comes after the tests that make its addresses valid.

use itertools::Itertools;
use llvm::{IntPredicate, Op, Value};
use lory_loops::ir::Form;
use lory_scop::{FloatExceptions, Node, NodeId, Scan, ScanLoop, ScannedElement, Type, Var};

use super::builder::{Builder, source};
use super::context::Context;
use super::control::{Variable, count, finalize, require, when};
use super::exits::Exits;
use super::integers::Integers;
use super::landmarks::CheckFailure;
use super::operations::Repeater;

/// This many tests run without an early exit, so that LLVM can vectorize them. Sparse data fail in the first such strip.
const STRIP: i64 = 256;

pub fn check<'ir>(
    ir: Builder<'_, 'ir>,
    context: Context,
    integers: &mut Integers<'_, 'ir>,
    exits: &mut Exits<'_, 'ir>,
    scan: &Scan,
    failure: CheckFailure,
) {
    let mut vars = Vec::new();
    scan.visit_exprs(&mut |expr| vars.extend(expr.vars()));
    for var in vars.into_iter().sorted().dedup() {
        if let Var::Param(id) = var {
            integers.compute_param(id);
        }
    }
    exits.require_no_overflow(integers);
    // The bounds and addresses are among those of the new loops, so they cannot overflow either.
    let mut integers = integers.clone();
    integers.end_check();
    let runs = integers.condition(&scan.runs);
    let mut scanner = Scanner {
        ir,
        context,
        integers,
        scan,
        failed: exits.on(failure),
    };
    when(ir, runs, || scanner.nest(&scan.loops));
}

struct Scanner<'s, 'a, 'ir> {
    ir: Builder<'s, 'ir>,
    context: Context<'s>,
    integers: Integers<'a, 'ir>,
    scan: &'s Scan,
    failed: llvm::Block<'ir>,
}

impl<'ir> Scanner<'_, '_, 'ir> {
    fn nest(&mut self, loops: &[ScanLoop]) {
        let (ir, (outer, inner)) = (self.ir, loops.split_first().expect("a scan has a loop"));
        let [first, last] = [&outer.first, &outer.last].map(|end| self.integers.integer(end));
        let step = ir.index(if inner.is_empty() { STRIP } else { 1 });
        let latch = count(ir, first, last, step, |counter| {
            if inner.is_empty() {
                let end = ir.binary(Op::Add, counter, ir.index(STRIP - 1));
                let is_whole = ir.compare(IntPredicate::SLE, end, last);
                self.strip(outer, counter, ir.select(is_whole, end, last));
            } else {
                self.integers.bind(outer.var, counter);
                self.nest(inner);
            }
        });
        finalize(ir, latch);
    }

    fn strip(&mut self, along: &ScanLoop, first: Value<'ir>, last: Value<'ir>) {
        let ir = self.ir;
        let all_hold = Variable::new(ir, ir.index(-1));
        let latch = count(ir, first, last, ir.index(1), |counter| {
            self.integers.bind(along.var, counter);
            let holds = ir.resize(self.test(), ir.int_type(64), true);
            all_hold.set(ir, ir.binary(Op::And, all_hold.get(ir), holds));
        });
        // On x86, a vector's ordered comparison signals on a quiet NaN, and a scalar's does not.
        let operations = &self.context.scop.operations;
        if self.scan.body.iter().any(|node| {
            matches!(node, Node::Apply { operation, .. }
                if operations[*operation].exceptions != FloatExceptions::Never)
        }) {
            finalize(ir, latch);
        }
        ir.add_loop_property(latch, "llvm.loop.unroll.disable", llvm::LoopProperty::Flag);
        // An element that the source tests only under another test may hold no value yet.
        let all_hold = ir.freeze(all_hold.get(ir));
        let passes = ir.compare(IntPredicate::NE, all_hold, ir.index(0));
        require(ir, passes, self.failed);
    }

    fn test(&mut self) -> Value<'ir> {
        let (ir, mut values) = (self.ir, Vec::new());
        for node in &self.scan.body {
            let of = |id: &NodeId| values[id.0];
            let value = match node {
                Node::Input(value, _) => ir.source_value(source(*value)),
                Node::Index(expr, ty) => self.integers.typed(expr, *ty),
                Node::Load { place, ty, .. } => self.load(place, *ty),
                Node::Apply {
                    operation,
                    operands,
                    ..
                } => Repeater {
                    ir,
                    target: self.context.target,
                    operation: &self.context.scop.operations[*operation],
                }
                .in_form(
                    Form::Scalar,
                    &operands.iter().map(of).collect_vec(),
                    1,
                    None,
                ),
                Node::Select {
                    condition,
                    then,
                    otherwise,
                } => ir.select(of(condition), of(then), of(otherwise)),
                Node::Equal(a, b) => ir.compare(IntPredicate::EQ, of(a), of(b)),
                _ => unreachable!("a scan only loads and computes"),
            };
            values.push(value);
        }
        values.pop().expect("a scan has a test")
    }

    fn load(&mut self, element: &ScannedElement, ty: Type) -> Value<'ir> {
        let (ir, mut base) = (self.ir, self.integers.param(element.base));
        for entry in &element.entries {
            let entry = self.integers.displaced(base, entry);
            base = ir.load(ir.pointer_type(), entry, 1, None);
        }
        let address = self.integers.displaced(base, &element.offset);
        ir.load(ir.ty(ty, 1), address, element.align, None)
    }
}
