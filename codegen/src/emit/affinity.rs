//! Moves a new worker off its caller's CPU.
//!
//! Linux often starts a new thread on its creator's CPU. Both runtimes spin at barriers, so the two then
//! lose a time slice at each, until the load balancer parts them. A wake-up finds an idle CPU at once.

use llvm::{IntPredicate, Value};

use super::builder::Builder;
use super::control::{value_when, when};
use super::openmp::OpenMp;

const NAPS: usize = 3;
const NO_CPU: i64 = -1;

/// The calling thread's CPU, the first time that this loop is shared out. Later it is `NO_CPU`.
pub fn cpu_at_first_launch<'ir>(ir: Builder<'_, 'ir>, is_shared: Value<'ir>) -> Value<'ir> {
    let none = ir.int32(NO_CPU);
    value_when(ir, is_shared, none, || {
        let launched = ir.exchange(ir.global(ir.int_type(32), "lory.launched"), ir.int32(1));
        let is_first = ir.compare(IntPredicate::EQ, launched, ir.int32(0));
        value_when(ir, is_first, none, || current_cpu(ir))
    })
}

/// Has a worker sleep for an instant while it is on the CPU of the thread that called.
pub fn leave_cpu<'ir>(ir: Builder<'_, 'ir>, openmp: OpenMp<'_, 'ir>, callers: Value<'ir>) {
    let is_known = ir.compare(IntPredicate::NE, callers, ir.int32(NO_CPU));
    when(ir, is_known, || {
        let is_new_thread = ir.compare(IntPredicate::NE, openmp.thread_number(), ir.index(0));
        when(ir, is_new_thread, || {
            for _ in 0..NAPS {
                let is_beside_caller = ir.compare(IntPredicate::EQ, current_cpu(ir), callers);
                when(ir, is_beside_caller, || {
                    _ = ir.call_for_int("usleep", &[ir.int32(1)])
                });
            }
        });
    });
}

fn current_cpu<'ir>(ir: Builder<'_, 'ir>) -> Value<'ir> {
    ir.call_for_int("sched_getcpu", &[])
}
