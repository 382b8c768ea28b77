//! The new code of one version of a region, step by step. The blocks from `entry` to `return` are outlined later.
//!
//! ```text
//! check:     tests of the problem's size                          fail to `fallback`
//! entry:       the rest of the check, and the buffers             fail to `refused`
//!              the new loops
//! refused:
//! return:      whether the check has passed, and the results
//! returned:  on to the region's exit if it has, or else to `fallback`
//! fallback:  on to the next version, or to the original loops
//! ```

use std::cell::OnceCell;

use itertools::Itertools;
use llvm::{Block, Value, ValueId, Worker};

use super::buffers::{BlockSizes, Buffers};
use super::builder::{Builder, source};
use super::context::Context;
use super::control::require;
use super::exits::Exits;
use super::frame::Frame;
use super::landmarks::Landmarks;
use super::libc::Libc;
use super::memory::Memory;
use super::registers::RegisterSlots;
use super::{check, loops, tracing};

/// A version's new code, which nothing leads to yet.
pub struct Detached<'ir> {
    pub start: Block<'ir>,
    /// Where a failed check leads. It reports that, on the way to `failed`.
    pub fallback: Block<'ir>,
    /// These two lack a terminator.
    pub failed: Block<'ir>,
    pub done: Block<'ir>,
    /// The first and the last of the blocks that are to be outlined.
    pub outlined: [Block<'ir>; 2],
    /// Each value that is used after the region, and the new one that stands for it.
    pub results: Vec<(ValueId, Value<'ir>)>,
    pub workers: Vec<Worker<'ir>>,
    pub landmarks: Landmarks<'ir>,
}

pub fn emit<'ir>(host: Builder<'_, 'ir>, context: Context) -> Detached<'ir> {
    let program = context.program;
    let tells_apart = context.options.tells_failures_apart && context.is_last_version();
    let hidden_zero = OnceCell::new();
    let [start, entry, refused, last, returned, fallback] = [
        "check", "entry", "refused", "return", "returned", "fallback",
    ]
    .map(|name| host.block(&format!("lory.{name}")));
    host.enter(start);
    let mut host_exits = Exits::new(host, fallback, tells_apart);
    let progress = check::in_host(host, context, &mut host_exits);
    let call = host.current_block();

    let ir = host.start_function(entry);
    let mut registers = RegisterSlots::new(ir, &program.registers);
    registers.declare(&program.outer_registers);
    let mut exits = Exits::new(ir, refused, tells_apart);
    let mut integers = check::in_outlined(ir, context, progress, &mut exits);
    let sizes = BlockSizes::compute(context, &mut integers, &mut exits);
    integers.end_check();
    let buffers = Buffers::provide(ir, context, sizes, &mut integers, &mut exits);
    let passed = ir.current_block();
    tracing::report_passed(ir, context, &mut integers);

    let mut frame = Frame {
        ir,
        integers,
        registers,
        memory: Memory::new(ir, &program.layout, buffers),
        hidden_zero: &hidden_zero,
    };
    let workers = loops::emit(&mut frame, context);
    let (originals, values): (Vec<_>, Vec<_>) = (program.results.iter())
        .map(|result| (source(result.value), frame.registers.read(result.register)))
        .unzip();
    if let Some(block) = buffers.block {
        Libc::new(ir, context.target).free(block);
    }
    let finished = ir.current_block();
    ir.jump(last);
    ir.enter(refused);
    ir.jump(last);
    ir.enter(last);
    let if_passed = |value: Value<'ir>| {
        let ty = value.get_type();
        ir.phi(ty, &[(value, finished), (ty.const_zero(), refused)])
    };
    let has_passed = if_passed(ir.truth(true));
    let results = originals
        .into_iter()
        .zip(values.into_iter().map(if_passed))
        .collect();
    ir.jump(returned);

    host.enter(returned);
    require(host, has_passed, fallback);
    let done = host.current_block();
    host.enter(fallback);
    tracing::report_failed(host, context);
    let landmarks = Landmarks {
        call,
        returned,
        passed,
        failures: [host_exits.separate, exits.separate].concat(),
        workers: workers
            .iter()
            .map(|worker| [worker.first, worker.last])
            .collect_vec(),
    };
    Detached {
        start,
        fallback,
        failed: host.current_block(),
        done,
        outlined: [entry, last],
        results,
        workers,
        landmarks,
    }
}
