//! Runs a loop on threads. Its worker's blocks are built in place, and become a function once they are linked.
//!
//! The program must not notice the threads. So each takes on the caller's floating-point modes, and the
//! exceptions and the `errno` that it produces go back to the caller.

use itertools::Itertools;
use llvm::{IntPredicate, Op, Value, Worker};
use lory_loops::ir::{For, Threaded};

use super::affinity;
use super::builder::Builder;
use super::context::Context;
use super::control::{either, when};
use super::float_environment::{Environment, FloatUnit};
use super::frame::Frame;
use super::libc::Libc;
use super::openmp::OpenMp;

/// `run_chunk` builds the iterations of `inner` between two values of its variable, in the worker's frame.
pub fn share_out<'a, 'ir>(
    frame: &mut Frame<'a, 'ir>,
    context: Context,
    inner: &For,
    threaded: &Threaded,
    run_chunk: impl FnOnce(&mut Frame<'a, 'ir>, Value<'ir>, Value<'ir>),
) -> Worker<'ir> {
    let host = frame.ir;
    let first = frame.integers.integer(&inner.first);
    let trips = (&inner.last - &inner.first).floor_div(inner.step) + 1;
    let trips = frame.integers.integer(&trips);
    let may_share = OpenMp::new(host, context).may_share(&mut frame.integers, &threaded.is_worth);
    let has_several = host.compare(IntPredicate::SGT, trips, host.index(1));
    let team = Team::prepare(host, context, host.binary(Op::And, may_share, has_several));
    let copied = &threaded.copied_registers;
    let values = copied
        .iter()
        .map(|&id| frame.registers.read(id))
        .collect_vec();

    let ir = host.start_function(host.block("lory.worker"));
    let buffers = frame.memory.buffers.for_worker(ir, context, team.is_shared);
    let mut workers_frame = frame.for_worker(ir, buffers);
    workers_frame.registers.declare(copied);
    for (&id, value) in copied.iter().zip(values) {
        workers_frame.registers.write(id, value, None);
    }
    team.as_member(ir, || {
        let openmp = OpenMp::new(ir, context);
        openmp.for_each_chunk(trips, team.is_shared, threaded.scheduling, |from, to| {
            let step = ir.index(inner.step as i64);
            let [from, to] =
                [from, to].map(|trip| ir.binary(Op::Add, first, ir.binary(Op::Mul, trip, step)));
            let work = || run_chunk(&mut workers_frame, from, to);
            if threaded.may_set_errno {
                team.collecting_errno(ir, work)
            } else {
                work()
            }
        });
    });

    let (last, launch) = (ir.current_block(), ir.block("lory.launch"));
    ir.jump(launch);
    ir.enter(launch);
    let worker = Worker {
        frame: host.entry,
        first: ir.entry,
        last,
        function: host.placeholder(),
        argument: host.placeholder(),
    };
    team.launch(host, &worker);
    worker
}

/// What the calling thread shares with the workers of one loop.
struct Team<'a, 'ir> {
    context: Context<'a>,
    /// If this is false, the calling thread runs the worker alone.
    is_shared: Value<'ir>,
    callers_environment: Environment<'ir>,
    callers_cpu: Option<Value<'ir>>,
    /// Slots in which the workers leave their `errno` and their exception flags.
    new_errno: Value<'ir>,
    new_flags: Value<'ir>,
}

impl<'a, 'ir> Team<'a, 'ir> {
    fn prepare(ir: Builder<'_, 'ir>, context: Context<'a>, is_shared: Value<'ir>) -> Self {
        let unit = FloatUnit::new(ir, context);
        let callers_environment = unit.slot();
        when(ir, is_shared, || unit.save(callers_environment));
        let is_linux = context.target.is_linux;
        let callers_cpu = is_linux.then(|| affinity::cpu_at_first_launch(ir, is_shared));
        let [new_errno, new_flags] = [(); 2].map(|()| {
            let slot = ir.int_slot(32, 4);
            ir.store_int32(ir.int32(0), slot);
            slot
        });
        Team {
            context,
            is_shared,
            callers_environment,
            callers_cpu,
            new_errno,
            new_flags,
        }
    }

    /// Builds a worker's `work` under the caller's floating-point modes.
    fn as_member(&self, ir: Builder<'_, 'ir>, work: impl FnOnce()) {
        if let Some(cpu) = self.callers_cpu {
            affinity::leave_cpu(ir, OpenMp::new(ir, self.context), cpu);
        }
        let unit = FloatUnit::new(ir, self.context);
        let workers_environment = unit.slot();
        when(ir, self.is_shared, || {
            unit.save(workers_environment);
            unit.restore(self.callers_environment);
        });
        work();
        when(ir, self.is_shared, || {
            ir.or_atomically(self.new_flags, unit.raised_flags());
            unit.restore(workers_environment);
        });
    }

    /// Builds `work` so that an `errno` that it sets goes to the caller, and the worker keeps its own.
    fn collecting_errno(&self, ir: Builder<'_, 'ir>, work: impl FnOnce()) {
        let libc = Libc::new(ir, self.context.target);
        let old = libc.swap_errno(ir.int32(0));
        work();
        let new = libc.swap_errno(old);
        let is_set = ir.compare(IntPredicate::NE, new, ir.int32(0));
        when(ir, is_set, || _ = ir.exchange(self.new_errno, new));
    }

    fn launch(&self, ir: Builder<'_, 'ir>, worker: &Worker<'ir>) {
        let libc = Libc::new(ir, self.context.target);
        // The runtime's own system calls may set `errno`.
        let old_errno = libc.swap_errno(ir.int32(0));
        either(ir, self.is_shared, |is_shared| {
            if is_shared {
                OpenMp::new(ir, self.context).fork(worker);
                FloatUnit::new(ir, self.context).raise_flags(ir.load_int32(self.new_flags));
            } else {
                ir.call_worker(worker)
            }
        });
        let new_errno = ir.load_int32(self.new_errno);
        let is_set = ir.compare(IntPredicate::NE, new_errno, ir.int32(0));
        libc.swap_errno(ir.select(is_set, new_errno, old_errno));
    }
}
