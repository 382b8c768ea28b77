//! Code with which the program says what it does, if it is asked to: how each check ends, and which instances run.

use itertools::Itertools;
use llvm::{Editor, IntPredicate, Value};
use lory_loops::Target;
use lory_loops::ir::Body;
use lory_scop::{Expr, Scop, Var};

use super::builder::Builder;
use super::context::Context;
use super::control::{either, when};
use super::integers::Integers;
use super::libc::Libc;
use super::openmp::OpenMp;

const STANDARD_ERROR: i64 = 2;

/// To standard error. Names go in `arguments`, so that a `%` in one stays text.
pub fn print<'ir>(ir: &Editor<'ir>, format: &str, arguments: &[Value<'ir>]) {
    let fixed = [ir.int(ir.int_type(32), STANDARD_ERROR), ir.text(format)];
    let arguments = [&fixed, arguments].concat();
    ir.call("dprintf", Some(ir.int_type(32)), &arguments, fixed.len());
}

pub fn report_passed<'ir>(
    ir: Builder<'_, 'ir>,
    context: Context,
    integers: &mut Integers<'_, 'ir>,
) {
    let passed = format!("check passed, depth {}", context.depth);
    let version = match context.versions {
        1 => String::new(),
        versions => format!(", version {} of {versions}", context.version),
    };
    if !context.options.print_checks || context.program.threaded_loops().next().is_none() {
        return report(ir, context, &format!("{passed}{version}"));
    }
    let uses_threads = OpenMp::new(ir, context).uses_threads(integers);
    either(ir, uses_threads, |uses_threads| {
        let suffix = if uses_threads { ", parallel" } else { "" };
        report(ir, context, &format!("{passed}{suffix}{version}"))
    });
}

pub fn report_failed(ir: Builder, context: Context) {
    if context.is_last_version() {
        report(ir, context, "check failed");
    }
}

fn report(ir: Builder, context: Context, outcome: &str) {
    if context.options.print_checks {
        let Scop { function, name, .. } = context.scop;
        write_once(
            ir,
            context.target,
            &format!("lory: {function} {name}: {outcome}\n"),
        );
    }
}

/// To standard error, the first time that the program gets here.
pub fn write_once(ir: Builder, target: Target, line: &str) {
    let byte = ir.int_type(8);
    let was_reported = ir.exchange(ir.global(byte, "lory.reported"), ir.int(byte, 1));
    let is_first = ir.compare(IntPredicate::EQ, was_reported, byte.const_zero());
    when(ir, is_first, || {
        let length = Libc::new(ir, target).size(ir.index(line.len() as i64));
        let arguments = [ir.int32(STANDARD_ERROR), ir.text(line), length];
        ir.call("write", Some(length.get_type()), &arguments, 3);
    });
}

/// Prints the instance in each lane that runs.
pub fn trace_instances<'ir>(
    ir: Builder<'_, 'ir>,
    context: Context,
    integers: &mut Integers<'_, 'ir>,
    body: &Body,
) {
    let statement = &context.scop.statements[body.statement];
    if !context.options.trace_statements || body.instance.len() != statement.loops.len() {
        return;
    }
    let format = format!(
        "lory: %s %s({})\n",
        body.instance.iter().map(|_| "%lld").join(", ")
    );
    let names = [&context.scop.function, &statement.name].map(|name| ir.text(name));
    let running = body.in_loop.clone().and(body.active.clone());
    for lane in (0..body.lanes).map(|lane| Expr::from(i128::from(lane))) {
        when(
            ir,
            integers.condition(&running.with(Var::Lane, &lane)),
            || {
                let in_lane = |value: &Expr| integers.integer(&value.with(Var::Lane, &lane));
                let iterators = body.instance.iter().map(in_lane);
                print(
                    &ir,
                    &format,
                    &names.into_iter().chain(iterators).collect_vec(),
                );
            },
        );
    }
}
