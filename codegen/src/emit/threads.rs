//! Runs a loop on threads. Its blocks are built in place, and become a function once they are linked.

use std::collections::HashMap;

use itertools::Itertools;
use llvm::{IntPredicate, Op, Value, Worker};
use lory_scop::plan::Sharing;
use lory_scop::{Cond, Node};

use super::buffers::WorkerBuffers;
use super::{Emitter, Frame};
use crate::code::{Code, For, Place};

impl<'ir> Emitter<'_, 'ir> {
    pub(super) fn threaded_loop(&mut self, inner: &For, sharing: &Sharing) {
        let ir = self.ir;
        let first = self.integer(&inner.first);
        let count = self.integer(&((&inner.last - &inner.first).floor_div(inner.step) + 1));
        let is_worth = self.may_share(&sharing.is_worth);
        let is_shared = ir.binary(
            Op::And,
            is_worth,
            ir.compare(IntPredicate::SGT, count, self.index(1)),
        );
        let callers_environment = self.environment_slot();
        self.when(is_shared, None, |this| {
            this.save_environment(callers_environment)
        });
        let callers_cpu = self.cpu_at_first_launch(is_shared);
        let nodes = || inner.body.runs().flat_map(|run| &run.body);
        let may_set_errno = nodes().any(|node| {
            matches!(node, Node::Apply { .. }) && node.has_effects(&self.scop.operations)
        });
        let [new_errno, new_flags] = [(); 2].map(|()| {
            let slot = ir.stack_slot(self.frame.entry, ir.int_type(32), 1, Some(4));
            ir.store(self.int32(0), slot, 4, None);
            slot
        });

        // A register that the loop only reads is copied. One that it writes, only one thread touches.
        let written = nodes()
            .filter(|node| node.is_store())
            .filter_map(Node::place)
            .collect_vec();
        let read = nodes()
            .filter_map(Node::place)
            .filter(|place| !written.contains(place));
        let outer = read
            .filter_map(Place::register)
            .filter(|id| self.frame.registers.contains_key(id));
        let copied = outer
            .unique()
            .map(|id| (id, self.read_register(id)))
            .collect_vec();

        let entry = ir.block("lory.worker");
        ir.jump(entry);
        ir.enter(entry);
        let WorkerBuffers {
            scratch,
            private_arrays,
        } = self.worker_buffers(entry, is_shared);
        let registers = self.frame.registers.clone();
        let frame = Frame {
            entry,
            scratch,
            own_heap: private_arrays,
            registers,
            variables: HashMap::new(),
        };
        let parent = std::mem::replace(&mut self.frame, frame);
        for (id, value) in copied {
            self.declare_register(id);
            self.write_register(id, value, None);
        }
        callers_cpu.into_iter().for_each(|cpu| self.leave_cpu(cpu));
        let workers_environment = self.environment_slot();
        self.when(is_shared, None, |this| {
            this.save_environment(workers_environment);
            this.restore_environment(callers_environment);
        });
        self.for_each_chunk(count, is_shared, sharing.is_uneven, |this, from, to| {
            let step = this.index(inner.step as i64);
            let [from, to] = [from, to]
                .map(|number| ir.binary(Op::Add, first, ir.binary(Op::Mul, number, step)));
            let errno = may_set_errno.then(|| this.swap_errno(this.int32(0)));
            match inner.chunk_last {
                Some(last) => {
                    this.locals.extend([(inner.var, from), (last, to)]);
                    this.when(ir.compare(IntPredicate::SLE, from, to), None, |this| {
                        this.code(&inner.body)
                    });
                }
                None => this.emit_loop(inner, from, to),
            }
            if let Some(errno) = errno {
                let new = this.swap_errno(errno);
                this.when(
                    ir.compare(IntPredicate::NE, new, this.int32(0)),
                    None,
                    |_| _ = ir.exchange(new_errno, new),
                );
            }
        });
        self.when(is_shared, None, |this| {
            ir.or_atomically(new_flags, this.raised_flags());
            this.restore_environment(workers_environment);
        });
        self.frame = parent;

        let (last, launch) = (ir.current_block(), ir.block("lory.launch"));
        ir.jump(launch);
        ir.enter(launch);
        let worker = Worker {
            frame: self.frame.entry,
            first: entry,
            last,
            function: ir.placeholder(),
            argument: ir.placeholder(),
        };
        // The runtime's own system calls may set `errno`.
        let old_errno = self.swap_errno(self.int32(0));
        self.either(is_shared, |this, is_shared| match is_shared {
            true => {
                this.fork(&worker);
                this.raise_flags(ir.load(ir.int_type(32), new_flags, 4, None));
            }
            false => ir.call_worker(&worker),
        });
        let new = ir.load(ir.int_type(32), new_errno, 4, None);
        self.swap_errno(ir.select(
            ir.compare(IntPredicate::NE, new, self.int32(0)),
            new,
            old_errno,
        ));
        self.workers.push(worker);
    }

    fn swap_errno(&self, new: Value<'ir>) -> Value<'ir> {
        let (ir, address) = (self.ir, self.errno_address());
        let old = ir.load(ir.int_type(32), address, 4, None);
        ir.store(new, address, 4, None);
        old
    }

    /// Whether a loop that `is_worth` it goes to threads in this process.
    fn may_share(&mut self, is_worth: &Cond) -> Value<'ir> {
        let is_worth = self.condition(is_worth);
        self.ir.binary(Op::And, is_worth, self.has_threads())
    }

    /// Whether any loop of the region will be shared out.
    pub(super) fn uses_threads(&mut self) -> Value<'ir> {
        let sharing = self.ast.code.walk().filter_map(Code::sharing);
        self.may_share(&Cond::any(sharing.map(|sharing| sharing.is_worth.clone())))
    }
}
