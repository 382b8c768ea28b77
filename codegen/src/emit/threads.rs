//! Runs a loop on threads. Its blocks are built in place, and become a function once they are linked.

use std::collections::HashMap;

use itertools::Itertools;
use llvm::{IntPredicate, Op, Value, Worker};
use lory_scop::plan::LINE_BYTES;
use lory_scop::plan::Sharing;
use lory_scop::{Node, ReductionOperator, Type};

use super::memory::Operand;
use super::{Emitter, Frame};
use crate::Architecture;
use crate::code::{Code, Combine, For, Place};

/// The rounding mode, and the register that also says whether denormals are flushed.
type FloatControls<'ir> = (Value<'ir>, Option<Value<'ir>>);

impl<'ir> Emitter<'_, 'ir> {
    pub(super) fn threaded_loop(&mut self, inner: &For, sharing: &Sharing) {
        let ir = self.ir;
        let first = self.integer(&inner.first);
        let count = self.integer(&((&inner.last - &inner.first).floor_div(inner.step) + 1));
        let is_worth = self.condition(&sharing.is_worth);
        let is_shared = ir.binary(Op::And, is_worth, ir.compare(IntPredicate::SGT, count, self.index(1)));
        let controls = self.float_controls();
        let callers_cpu = self.cpu_at_first_launch(is_shared);
        let nodes = || inner.body.runs().flat_map(|run| &run.body);
        let may_set_errno =
            nodes().any(|node| matches!(node, Node::Apply { .. }) && node.has_effects(&self.scop.operations));
        let new_errno = ir.stack_slot(self.frame.entry, ir.int_type(32), 1, Some(4));
        ir.store(self.int32(0), new_errno, 4, None);

        // A register that the loop only reads is copied. One that it writes, only one thread touches.
        let written = nodes().filter(|node| node.is_store()).filter_map(Node::place).collect_vec();
        let read = nodes().filter_map(Node::place).filter(|place| !written.contains(place));
        let outer = read.filter_map(Place::register).filter(|id| self.frame.registers.contains_key(id));
        let copied = outer.unique().map(|id| (id, self.read_register(id))).collect_vec();

        let entry = ir.block("lory.worker");
        ir.jump(entry);
        ir.enter(entry);
        let scratch = (self.ast.scratch_bytes > 0)
            .then(|| ir.stack_slot(entry, ir.int_type(8), self.ast.scratch_bytes, Some(LINE_BYTES)));
        let own_heap = self.frame.own_heap.map(|first| {
            let thread = self.value_when(is_shared, None, self.index(0), |this| this.thread_number());
            let bytes = self.integer(&self.ast.bytes_per_thread);
            ir.offset(first, ir.binary(Op::Mul, thread, bytes))
        });
        let own = Frame {
            entry,
            scratch,
            own_heap,
            registers: self.frame.registers.clone(),
            variables: HashMap::new(),
        };
        let parent = std::mem::replace(&mut self.frame, own);
        for (id, value) in copied {
            self.declare_register(id);
            self.write_register(id, value, None);
        }
        callers_cpu.into_iter().for_each(|cpu| self.leave_cpu(cpu));
        let own_controls = self.float_controls();
        self.when(is_shared, None, |this| this.set_float_controls(controls));
        self.for_each_chunk(count, is_shared, sharing.is_uneven, |this, from, to| {
            let step = this.index(inner.step as i64);
            let [from, to] =
                [from, to].map(|number| ir.binary(Op::Add, first, ir.binary(Op::Mul, number, step)));
            let errno = may_set_errno.then(|| this.swap_errno(this.int32(0)));
            match inner.chunk_last {
                Some(last) => {
                    this.locals.extend([(inner.var, from), (last, to)]);
                    this.when(ir.compare(IntPredicate::SLE, from, to), None, |this| this.code(&inner.body));
                }
                None => this.emit_loop(inner, from, to),
            }
            if let Some(errno) = errno {
                let new = this.swap_errno(errno);
                this.when(ir.compare(IntPredicate::NE, new, this.int32(0)), None, |_| {
                    _ = ir.exchange(new_errno, new)
                });
            }
        });
        self.when(is_shared, None, |this| this.set_float_controls(own_controls));
        self.frame = parent;

        let (last, launch) = (ir.current_block(), ir.block("lory.launch"));
        ir.jump(launch);
        ir.enter(launch);
        let worker = Worker { first: entry, last, function: ir.placeholder(), argument: ir.placeholder() };
        // The runtime's own system calls may set `errno`.
        let old_errno = self.swap_errno(self.int32(0));
        self.either(is_shared, |this, is_shared| match is_shared {
            true => this.fork(&worker),
            false => ir.call_worker(&worker),
        });
        let new = ir.load(ir.int_type(32), new_errno, 4, None);
        self.swap_errno(ir.select(ir.compare(IntPredicate::NE, new, self.int32(0)), new, old_errno));
        self.workers.push(worker);
    }

    fn swap_errno(&self, new: Value<'ir>) -> Value<'ir> {
        let ir = self.ir;
        let address =
            ir.call(self.target.errno_function, Some(ir.pointer_type()), &[], 0).expect("it has a value");
        let old = ir.load(ir.int_type(32), address, 4, None);
        ir.store(new, address, 4, None);
        old
    }

    fn float_controls(&self) -> FloatControls<'ir> {
        let ir = self.ir;
        let register = match self.target.architecture {
            Architecture::X86_64 => {
                let slot = ir.stack_slot(self.frame.entry, ir.int_type(32), 1, Some(4));
                ir.intrinsic("llvm.x86.sse.stmxcsr", &[], &[slot]);
                Some(ir.load(ir.int_type(32), slot, 4, None))
            }
            Architecture::AArch64 => ir.intrinsic("llvm.aarch64.get.fpcr", &[], &[]),
            Architecture::Other => None,
        };
        (ir.intrinsic("llvm.get.rounding", &[], &[]).expect("it has a value"), register)
    }

    fn set_float_controls(&self, (rounding, register): FloatControls<'ir>) {
        let ir = self.ir;
        ir.intrinsic("llvm.set.rounding", &[], &[rounding]);
        match (self.target.architecture, register) {
            (Architecture::X86_64, Some(register)) => {
                let slot = ir.stack_slot(self.frame.entry, ir.int_type(32), 1, Some(4));
                ir.store(register, slot, 4, None);
                ir.intrinsic("llvm.x86.sse.ldmxcsr", &[], &[slot]);
            }
            (_, Some(register)) => _ = ir.intrinsic("llvm.aarch64.set.fpcr", &[], &[register]),
            (_, None) => {}
        }
    }

    /// Leaves alone what the slice never updated, since the source may not have touched it either.
    pub(super) fn combine(&mut self, Combine { operator, ty, identity, from, to }: &Combine) {
        use ReductionOperator::*;
        let ir = self.ir;
        let target = |place| Operand { place, ty: *ty, address: None, lanes: 1 };
        let partial = self.load(target(from), None);
        let is_float = matches!(ty, Type::Float(_));
        let bits =
            if is_float { ir.cast(Op::BitCast, partial, ir.int_type(8 * ty.bytes())) } else { partial };
        self.when(
            ir.compare(IntPredicate::NE, bits, ir.int(bits.get_type(), *identity as i64)),
            None,
            |this| {
                let old = match to.register() {
                    Some(id) => this.read_register(id),
                    None => this.load(target(to), None),
                };
                let pick = |predicate| ir.select(ir.compare(predicate, old, partial), old, partial);
                let new = match operator {
                    Add => ir.binary(if is_float { Op::FAdd } else { Op::Add }, old, partial),
                    Multiply => ir.binary(if is_float { Op::FMul } else { Op::Mul }, old, partial),
                    And => ir.binary(Op::And, old, partial),
                    Or => ir.binary(Op::Or, old, partial),
                    Xor => ir.binary(Op::Xor, old, partial),
                    SignedMin => pick(IntPredicate::SLT),
                    SignedMax => pick(IntPredicate::SGT),
                    UnsignedMin => pick(IntPredicate::ULT),
                    UnsignedMax => pick(IntPredicate::UGT),
                };
                match to.register() {
                    Some(id) => this.write_register(id, new, None),
                    None => this.store(target(to), new, None),
                }
            },
        );
    }

    /// Whether any loop of the region will be shared out.
    pub(super) fn uses_threads(&mut self) -> Value<'ir> {
        let sharing = self.ast.code.walk().filter_map(Code::sharing);
        self.condition(&lory_scop::Cond::any(sharing.map(|own| own.is_worth.clone())))
    }
}
