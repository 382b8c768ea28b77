//! Linux often starts a new thread on its creator's CPU. Both runtimes spin at barriers, so the two then
//! lose a time slice at each, until the load balancer parts them. A wake-up finds an idle CPU at once.

use llvm::{IntPredicate, Value};

use super::Emitter;

const NAPS: usize = 3;
const NO_CPU: i64 = -1;

impl<'ir> Emitter<'_, 'ir> {
    /// The calling thread's CPU, the first time that this loop is shared out. Later it is `NO_CPU`.
    pub(super) fn cpu_at_first_launch(&mut self, is_shared: Value<'ir>) -> Option<Value<'ir>> {
        let (ir, none) = (self.ir, self.int32(NO_CPU));
        self.target.is_linux.then(|| {
            self.value_when(is_shared, None, none, |this| {
                let launched =
                    ir.exchange(ir.global(ir.int_type(32), "lory.launched"), this.int32(1));
                let is_first = ir.compare(IntPredicate::EQ, launched, this.int32(0));
                this.value_when(is_first, None, none, |this| this.cpu())
            })
        })
    }

    /// Has a worker sleep for an instant while it is on the CPU of the thread that called.
    pub(super) fn leave_cpu(&mut self, callers: Value<'ir>) {
        let ir = self.ir;
        self.when(
            ir.compare(IntPredicate::NE, callers, self.int32(NO_CPU)),
            None,
            |this| {
                this.when(
                    ir.compare(IntPredicate::NE, this.thread_number(), this.index(0)),
                    None,
                    |this| {
                        for _ in 0..NAPS {
                            this.when(
                                ir.compare(IntPredicate::EQ, this.cpu(), callers),
                                None,
                                |this| {
                                    ir.call("usleep", Some(ir.int_type(32)), &[this.int32(1)], 1);
                                },
                            );
                        }
                    },
                );
            },
        );
    }

    fn cpu(&self) -> Value<'ir> {
        self.ir
            .call("sched_getcpu", Some(self.ir.int_type(32)), &[], 0)
            .expect("it has a value")
    }
}
