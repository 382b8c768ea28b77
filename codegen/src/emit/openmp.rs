//! The calls to the two OpenMP runtimes.

use llvm::{IntPredicate, Op, Value, Worker};

use super::Emitter;
use crate::{Backend, Scheduling};

/// By default, a loop with uneven iterations is handed out in at most this many chunks for each thread.
/// With more, threads would work on neighbouring iterations, which share cache lines.
const CHUNKS_PER_THREAD: i64 = 6;

/// What the runtime needs to hand out one loop.
struct Dispatch<'ir> {
    scheduling: Scheduling,
    count: Value<'ir>,
    /// Zero for one share to each thread.
    chunk: Value<'ir>,
    /// Where it puts the bounds of a chunk.
    bounds: [Value<'ir>; 2],
}

impl<'ir> Emitter<'_, 'ir> {
    pub(super) fn fork(&self, worker: &Worker<'ir>) {
        let (ir, threads) = (self.ir, self.int32(self.options.threads.count.into()));
        match self.options.threads.backend {
            Backend::Gnu => self.runtime(
                "GOMP_parallel",
                &[worker.function, worker.argument, threads, self.int32(0)],
            ),
            Backend::Llvm => {
                if self.options.threads.count > 0 {
                    self.runtime(
                        "__kmpc_push_num_threads",
                        &[&self.caller()[..], &[threads]].concat(),
                    );
                }
                let arguments = [
                    ir.openmp_location(),
                    self.int32(2),
                    ir.openmp_microtask(),
                    worker.function,
                    worker.argument,
                ];
                ir.call("__kmpc_fork_call", None, &arguments, 3);
            }
        }
    }

    /// Runs `body` on the first and last number of each chunk that this thread gets of `count`
    /// iterations. Unless the loop `is_shared`, that is all of them, and the runtime is not asked.
    pub(super) fn for_each_chunk(
        &mut self,
        count: Value<'ir>,
        is_shared: Value<'ir>,
        is_uneven: bool,
        body: impl FnOnce(&mut Self, Value<'ir>, Value<'ir>),
    ) {
        let (ir, options) = (self.ir, &self.options.threads);
        let scheduling = options.scheduling.unwrap_or(if is_uneven {
            Scheduling::Dynamic
        } else {
            Scheduling::Static
        });
        let chunk = match (options.chunk_size, scheduling) {
            (Some(size), _) => self.index(size.into()),
            (None, Scheduling::Static) => self.index(0),
            (None, _) => {
                let chunks = ir.binary(
                    Op::Mul,
                    self.ask_number("omp_get_num_threads"),
                    self.index(CHUNKS_PER_THREAD),
                );
                ir.binary(Op::Add, ir.binary(Op::SDiv, count, chunks), self.index(1))
            }
        };
        let bounds = [(); 2].map(|()| ir.stack_slot(self.frame.entry, ir.int_type(64), 1, Some(8)));
        let dispatch = Dispatch {
            scheduling,
            count,
            chunk,
            bounds,
        };
        let (from, to) = (
            self.variable(self.index(0)),
            self.variable(ir.binary(Op::Sub, count, self.index(1))),
        );
        let take = |this: &mut Self, is_first: bool| {
            this.value_when(is_shared, None, this.truth(is_first), |this| {
                let (is_left, [first, last]) = match options.backend {
                    Backend::Gnu => this.gnu_chunk(&dispatch, is_first),
                    Backend::Llvm => this.llvm_chunk(&dispatch, is_first),
                };
                this.set(from, first);
                this.set(to, last);
                is_left
            })
        };
        let has_any = take(self, true);
        self.when(has_any, None, |this| {
            this.repeat(|this| {
                let (first, last) = (this.get(from), this.get(to));
                body(this, first, last);
                take(this, false)
            });
        });
        // On the host, libomp needs no word of a loop's end.
        if let Backend::Gnu = options.backend {
            self.when(is_shared, None, |this| {
                this.runtime("GOMP_loop_end_nowait", &[])
            });
        }
    }

    /// Whether this process can start a team. After `fork`, libgomp would wait for its parent's threads, whoever
    /// started them, while libomp starts new ones.
    pub(super) fn has_threads(&self) -> Value<'ir> {
        const IS_CHILD: &str = "lory.is_child";
        let (ir, byte) = (self.ir, self.ir.int_type(8));
        if !self.target.has_fork || matches!(self.options.threads.backend, Backend::Llvm) {
            return self.truth(true);
        }
        let is_child = ir.known_global(IS_CHILD).unwrap_or_else(|| {
            let (is_child, nothing) = (ir.global(byte, IS_CHILD), ir.pointer_type().const_zero());
            let in_child = ir.procedure(c"lory.in_child", || {
                ir.store(ir.int(byte, 1), is_child, 1, None)
            });
            ir.at_load(c"lory.watch_forks", || {
                ir.call(
                    "pthread_atfork",
                    Some(ir.int_type(32)),
                    &[nothing, nothing, in_child],
                    3,
                );
            });
            is_child
        });
        ir.compare(
            IntPredicate::EQ,
            ir.load(byte, is_child, 1, None),
            byte.const_zero(),
        )
    }

    /// No team that the calling thread starts has more threads than this.
    pub(super) fn most_threads(&self) -> Value<'ir> {
        match self.options.threads.count {
            0 => self.ask_number("omp_get_max_threads"),
            count => self.index(count.into()),
        }
    }

    pub(super) fn thread_number(&self) -> Value<'ir> {
        self.ask_number("omp_get_thread_num")
    }

    fn ask_number(&self, function: &str) -> Value<'ir> {
        let number = self
            .ir
            .call(function, Some(self.ir.int_type(32)), &[], 0)
            .expect("it has a value");
        self.ir.resize(number, self.ir.int_type(64), true)
    }

    fn runtime(&self, name: &str, arguments: &[Value<'ir>]) {
        self.ir.call(name, None, arguments, arguments.len());
    }

    /// Calls a function whose result of `bits` bits is a truth value.
    fn ask(&self, name: &str, bits: u32, arguments: &[Value<'ir>]) -> Value<'ir> {
        let ty = self.ir.int_type(bits);
        let answer = self
            .ir
            .call(name, Some(ty), arguments, arguments.len())
            .expect("it has a value");
        self.ir.compare(IntPredicate::NE, answer, ty.const_zero())
    }

    /// libgomp counts in `long`, and leaves out the end of a range.
    fn gnu_chunk(&self, dispatch: &Dispatch<'ir>, is_first: bool) -> (Value<'ir>, [Value<'ir>; 2]) {
        let (ir, long) = (self.ir, self.ir.int_type(8 * self.target.pointer_bytes));
        let kind = match dispatch.scheduling {
            Scheduling::Static => "static",
            Scheduling::Dynamic => "dynamic",
            Scheduling::Guided => "guided",
            Scheduling::Runtime => "runtime",
        };
        let is_left = if is_first {
            let chunk = (dispatch.scheduling != Scheduling::Runtime).then_some(dispatch.chunk);
            let range = [self.index(0), dispatch.count, self.index(1)]
                .into_iter()
                .chain(chunk);
            let arguments: Vec<_> = range
                .map(|value| ir.resize(value, long, true))
                .chain(dispatch.bounds)
                .collect();
            self.ask(&format!("GOMP_loop_{kind}_start"), 8, &arguments)
        } else {
            self.ask(&format!("GOMP_loop_{kind}_next"), 8, &dispatch.bounds)
        };
        let [first, end] = dispatch
            .bounds
            .map(|slot| ir.resize(ir.load(long, slot, 8, None), ir.int_type(64), true));
        (is_left, [first, ir.binary(Op::Sub, end, self.index(1))])
    }

    /// The source location and the thread's number, which libomp's functions take first.
    fn caller(&self) -> [Value<'ir>; 2] {
        let location = self.ir.openmp_location();
        let thread = self.ir.call(
            "__kmpc_global_thread_num",
            Some(self.ir.int_type(32)),
            &[location],
            1,
        );
        [location, thread.expect("it has a value")]
    }

    fn llvm_chunk(
        &self,
        dispatch: &Dispatch<'ir>,
        is_first: bool,
    ) -> (Value<'ir>, [Value<'ir>; 2]) {
        let (ir, [location, thread]) = (self.ir, self.caller());
        if is_first {
            // The values of libomp's `sched_type`.
            let kind = self.int32(match dispatch.scheduling {
                Scheduling::Static if self.options.threads.chunk_size.is_some() => 33,
                Scheduling::Static => 34,
                Scheduling::Dynamic => 35,
                Scheduling::Guided => 36,
                Scheduling::Runtime => 37,
            });
            let last = ir.binary(Op::Sub, dispatch.count, self.index(1));
            let arguments = [
                location,
                thread,
                kind,
                self.index(0),
                last,
                self.index(1),
                dispatch.chunk,
            ];
            self.runtime("__kmpc_dispatch_init_8", &arguments);
        }
        let [is_last, stride] =
            [32, 64].map(|bits| ir.stack_slot(self.frame.entry, ir.int_type(bits), 1, Some(8)));
        let [first, last] = dispatch.bounds;
        let is_left = self.ask(
            "__kmpc_dispatch_next_8",
            32,
            &[location, thread, is_last, first, last, stride],
        );
        (
            is_left,
            dispatch
                .bounds
                .map(|slot| ir.load(ir.int_type(64), slot, 8, None)),
        )
    }
}
