//! Walks the tree of loops.

use llvm::{IntPredicate, LoopProperty, Value, Worker};
use lory_loops::ir::{Code, For, Hint};

use super::builder::source;
use super::context::Context;
use super::control::{EVEN, MOSTLY, count_with_odds, either, finalize, when, when_with_odds};
use super::frame::Frame;
use super::{bodies, reductions, threads, tracing};

/// Builds the program's code, and returns the workers of its threaded loops.
pub fn emit<'ir>(frame: &mut Frame<'_, 'ir>, context: Context) -> Vec<Worker<'ir>> {
    let mut walker = Walker {
        context,
        workers: Vec::new(),
    };
    walker.code(frame, &context.program.code);
    walker.workers
}

struct Walker<'a, 'ir> {
    context: Context<'a>,
    workers: Vec<Worker<'ir>>,
}

impl<'ir> Walker<'_, 'ir> {
    fn code(&mut self, frame: &mut Frame<'_, 'ir>, code: &Code) {
        let ir = frame.ir;
        match code {
            Code::Block(parts) => parts.iter().for_each(|part| self.code(frame, part)),
            Code::Let(var, value) => {
                let value = frame.integers.integer(value);
                frame.integers.bind(*var, value);
            }
            Code::Set(var, value) => {
                let value = frame.integers.integer(value);
                frame.integers.assign(*var, value);
            }
            Code::If(condition, then, otherwise) => {
                let value = frame.integers.condition(condition);
                let mut branch = |holds: bool| {
                    let hidden = holds.then(|| frame.integers.assume(condition)).flatten();
                    self.code(frame, if holds { then } else { otherwise });
                    frame.integers.restore(hidden);
                };
                if otherwise.is_empty() {
                    when_with_odds(ir, value, EVEN, || branch(true));
                } else {
                    either(ir, value, branch);
                }
            }
            Code::For(inner) => self.for_loop(frame, inner),
            Code::Declare(registers, body) => {
                let outer = frame.registers.clone();
                frame.registers.declare(registers);
                self.code(frame, body);
                frame.registers = outer;
            }
            Code::Run(body) => {
                tracing::trace_instances(ir, self.context, &mut frame.integers, body);
                bodies::emit(frame, self.context, body);
            }
            Code::Combine(step) => reductions::combine(frame, step),
            Code::Prefetch(place) => frame.memory.prefetch(&mut frame.integers, place),
        }
    }

    fn for_loop(&mut self, frame: &mut Frame<'_, 'ir>, inner: &For) {
        let context = self.context;
        if let Some(body) = inner.body.runs().next() {
            frame
                .ir
                .take_location(source(context.scop.statements[body.statement].origin));
        }
        let Some(threaded) = &inner.notes.threads else {
            let [first, last] = [&inner.first, &inner.last].map(|end| frame.integers.integer(end));
            return self.iterations(frame, inner, first, last);
        };
        let worker = threads::share_out(frame, context, inner, threaded, |frame, first, last| {
            let Some(chunk_last) = threaded.chunk_last else {
                return self.iterations(frame, inner, first, last);
            };
            frame.integers.bind(inner.var, first);
            frame.integers.bind(chunk_last, last);
            let has_any = frame.ir.compare(IntPredicate::SLE, first, last);
            when(frame.ir, has_any, || self.code(frame, &inner.body));
        });
        self.workers.push(worker);
    }

    fn iterations(
        &mut self,
        frame: &mut Frame<'_, 'ir>,
        inner: &For,
        first: Value<'ir>,
        last: Value<'ir>,
    ) {
        let (ir, hint) = (frame.ir, inner.notes.hint);
        let group = (hint == Hint::Independent).then(|| ir.access_group());
        frame.memory.access_group = group;
        let (step, odds) = (
            ir.index(inner.step as i64),
            MOSTLY.filter(|_| hint == Hint::Hot),
        );
        let latch = count_with_odds(ir, [first, last, step], odds, |counter| {
            let counter = match inner.notes.hides_counter {
                true => ir.opaque(counter),
                false => counter,
            };
            frame.integers.bind(inner.var, counter);
            self.code(frame, &inner.body);
        });
        frame.memory.access_group = None;
        if let Some(group) = group {
            let property = LoopProperty::AccessGroup(group);
            ir.add_loop_property(latch, "llvm.loop.parallel_accesses", property);
        }
        if matches!(hint, Hint::Final | Hint::Hot) {
            finalize(ir, latch);
        }
    }
}
