//! The calls to the two OpenMP runtimes.

use llvm::{IntPredicate, Op, Value, Worker};
use lory_loops::{Backend, Scheduling};
use lory_scop::Cond;

use super::builder::Builder;
use super::context::Context;
use super::control::{Variable, repeat, value_when, when};
use super::integers::Integers;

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

/// The runtime's answer to a thread that asks for work.
struct Chunk<'ir> {
    exists: Value<'ir>,
    first: Value<'ir>,
    last: Value<'ir>,
}

#[derive(Clone, Copy)]
pub struct OpenMp<'a, 'ir> {
    ir: Builder<'a, 'ir>,
    context: Context<'a>,
}

impl<'a, 'ir> OpenMp<'a, 'ir> {
    pub fn new(ir: Builder<'a, 'ir>, context: Context<'a>) -> Self {
        OpenMp { ir, context }
    }

    /// Whether a loop that `is_worth` it goes to threads in this process.
    pub fn may_share(&self, integers: &mut Integers<'_, 'ir>, is_worth: &Cond) -> Value<'ir> {
        self.ir
            .binary(Op::And, integers.condition(is_worth), self.has_threads())
    }

    /// Whether any loop of the region will be shared out.
    pub fn uses_threads(&self, integers: &mut Integers<'_, 'ir>) -> Value<'ir> {
        let loops = self.context.program.threaded_loops();
        self.may_share(
            integers,
            &Cond::any(loops.map(|threaded| threaded.is_worth.clone())),
        )
    }

    pub fn fork(&self, worker: &Worker<'ir>) {
        let ir = self.ir;
        let threads = ir.int32(self.context.options.threads.count.into());
        match self.context.options.threads.backend {
            Backend::Gnu => self.runtime(
                "GOMP_parallel",
                &[worker.function, worker.argument, threads, ir.int32(0)],
            ),
            Backend::Llvm => {
                if self.context.options.threads.count > 0 {
                    self.runtime(
                        "__kmpc_push_num_threads",
                        &[&self.caller()[..], &[threads]].concat(),
                    );
                }
                let arguments = [
                    ir.openmp_location(),
                    ir.int32(2),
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
    pub fn for_each_chunk(
        &self,
        count: Value<'ir>,
        is_shared: Value<'ir>,
        scheduling: Scheduling,
        body: impl FnOnce(Value<'ir>, Value<'ir>),
    ) {
        let (ir, backend) = (self.ir, self.context.options.threads.backend);
        let dispatch = self.dispatch(count, scheduling);
        let first = Variable::new(ir, ir.index(0));
        let last = Variable::new(ir, ir.binary(Op::Sub, count, ir.index(1)));
        let take = |is_first: bool| {
            value_when(ir, is_shared, ir.truth(is_first), || {
                let chunk = match backend {
                    Backend::Gnu => self.gnu_chunk(&dispatch, is_first),
                    Backend::Llvm => self.llvm_chunk(&dispatch, is_first),
                };
                first.set(ir, chunk.first);
                last.set(ir, chunk.last);
                chunk.exists
            })
        };
        when(ir, take(true), || {
            repeat(ir, || {
                body(first.get(ir), last.get(ir));
                take(false)
            });
        });
        // libomp needs no call at the end of a loop.
        if let Backend::Gnu = backend {
            when(ir, is_shared, || self.runtime("GOMP_loop_end_nowait", &[]));
        }
    }

    /// The options override the loop's own `scheduling`.
    fn dispatch(&self, count: Value<'ir>, scheduling: Scheduling) -> Dispatch<'ir> {
        let (ir, options) = (self.ir, &self.context.options.threads);
        let scheduling = options.scheduling.unwrap_or(scheduling);
        let chunk = match (options.chunk_size, scheduling) {
            (Some(size), _) => ir.index(size.into()),
            (None, Scheduling::Static) => ir.index(0),
            (None, _) => {
                let chunks = ir.binary(
                    Op::Mul,
                    self.ask_number("omp_get_num_threads"),
                    ir.index(CHUNKS_PER_THREAD),
                );
                ir.binary(Op::Add, ir.binary(Op::SDiv, count, chunks), ir.index(1))
            }
        };
        Dispatch {
            scheduling,
            count,
            chunk,
            bounds: [(); 2].map(|()| ir.int_slot(64, 8)),
        }
    }

    /// Whether this process can start a team. After `fork`, libgomp would wait for its parent's threads, whoever
    /// started them, while libomp starts new ones.
    fn has_threads(&self) -> Value<'ir> {
        const IS_CHILD: &str = "lory.is_child";
        let (ir, byte) = (self.ir, self.ir.int_type(8));
        if !self.context.target.has_fork
            || matches!(self.context.options.threads.backend, Backend::Llvm)
        {
            return ir.truth(true);
        }
        let is_child = ir.known_global(IS_CHILD).unwrap_or_else(|| {
            let (is_child, nothing) = (ir.global(byte, IS_CHILD), ir.pointer_type().const_zero());
            let in_child = ir.procedure(c"lory.in_child", || {
                ir.store(ir.int(byte, 1), is_child, 1, None)
            });
            ir.at_load(c"lory.watch_forks", || {
                ir.call_for_int("pthread_atfork", &[nothing, nothing, in_child]);
            });
            is_child
        });
        ir.compare(
            IntPredicate::EQ,
            ir.load(byte, is_child, 1, None),
            byte.const_zero(),
        )
    }

    /// No team of the region has more threads than this.
    pub fn most_threads(&self, integers: &mut Integers<'_, 'ir>) -> Value<'ir> {
        let (ir, uses_threads) = (self.ir, self.uses_threads(integers));
        value_when(ir, uses_threads, ir.index(1), || {
            match self.context.options.threads.count {
                0 => self.ask_number("omp_get_max_threads"),
                count => ir.index(count.into()),
            }
        })
    }

    pub fn thread_number(&self) -> Value<'ir> {
        self.ask_number("omp_get_thread_num")
    }

    fn ask_number(&self, function: &str) -> Value<'ir> {
        let number = self.ir.call_for_int(function, &[]);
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
    fn gnu_chunk(&self, dispatch: &Dispatch<'ir>, is_first: bool) -> Chunk<'ir> {
        let (ir, long) = (
            self.ir,
            self.ir.int_type(8 * self.context.target.pointer_bytes),
        );
        let kind = match dispatch.scheduling {
            Scheduling::Static => "static",
            Scheduling::Dynamic => "dynamic",
            Scheduling::Guided => "guided",
            Scheduling::Runtime => "runtime",
        };
        let exists = if is_first {
            let chunk = (dispatch.scheduling != Scheduling::Runtime).then_some(dispatch.chunk);
            let range = [ir.index(0), dispatch.count, ir.index(1)]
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
        Chunk {
            exists,
            first,
            last: ir.binary(Op::Sub, end, ir.index(1)),
        }
    }

    /// The source location and the thread's number, which libomp's functions take first.
    fn caller(&self) -> [Value<'ir>; 2] {
        let location = self.ir.openmp_location();
        [
            location,
            self.ir
                .call_for_int("__kmpc_global_thread_num", &[location]),
        ]
    }

    fn llvm_chunk(&self, dispatch: &Dispatch<'ir>, is_first: bool) -> Chunk<'ir> {
        let (ir, [location, thread]) = (self.ir, self.caller());
        if is_first {
            // The values of libomp's `sched_type`.
            let kind = ir.int32(match dispatch.scheduling {
                Scheduling::Static if self.context.options.threads.chunk_size.is_some() => 33,
                Scheduling::Static => 34,
                Scheduling::Dynamic => 35,
                Scheduling::Guided => 36,
                Scheduling::Runtime => 37,
            });
            let last = ir.binary(Op::Sub, dispatch.count, ir.index(1));
            let arguments = [
                location,
                thread,
                kind,
                ir.index(0),
                last,
                ir.index(1),
                dispatch.chunk,
            ];
            self.runtime("__kmpc_dispatch_init_8", &arguments);
        }
        let [is_last, stride] = [32, 64].map(|bits| ir.int_slot(bits, 8));
        let [first, last] = dispatch.bounds;
        let exists = self.ask(
            "__kmpc_dispatch_next_8",
            32,
            &[location, thread, is_last, first, last, stride],
        );
        let [first, last] = dispatch
            .bounds
            .map(|slot| ir.load(ir.int_type(64), slot, 8, None));
        Chunk {
            exists,
            first,
            last,
        }
    }
}
