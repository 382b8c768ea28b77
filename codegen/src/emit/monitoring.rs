//! Code that shows what the program does: a trace of statements, and counters for each region.

use itertools::Itertools;
use llvm::{Block, Editor, Function, IntPredicate, Op, Value};
use lory_scop::{Expr, Var};

use super::STANDARD_ERROR;
use super::{Detached, Emitter, Site};
use crate::Options;
use crate::code::Run;

/// To standard error. Names go in `arguments`, so that a `%` in one stays text.
fn print<'ir>(ir: &Editor<'ir>, format: &str, arguments: &[Value<'ir>]) {
    let fixed = [ir.int(ir.int_type(32), STANDARD_ERROR), ir.text(format)];
    ir.call(
        "dprintf",
        Some(ir.int_type(32)),
        &[&fixed, arguments].concat(),
        fixed.len(),
    );
}

impl Emitter<'_, '_> {
    /// Prints the instance in each lane that runs, if asked to.
    pub(super) fn trace(&mut self, run: &Run) {
        let statement = &self.scop.statements[run.statement];
        if !self.options.trace_statements || run.instance.len() != statement.loops.len() {
            return;
        }
        let format = format!(
            "lory: %s %s({})\n",
            run.instance.iter().map(|_| "%lld").join(", ")
        );
        let names = [&self.scop.function, &statement.name].map(|name| self.ir.text(name));
        for lane in (0..run.lanes).map(|lane| Expr::from(i128::from(lane))) {
            let runs = self.condition(
                &run.in_loop
                    .clone()
                    .and(run.active.clone())
                    .with(Var::Lane, &lane),
            );
            self.when(runs, None, |this| {
                let iterators = run
                    .instance
                    .iter()
                    .map(|value| this.integer(&value.with(Var::Lane, &lane)));
                let arguments = names.into_iter().chain(iterators).collect_vec();
                print(this.ir, &format, &arguments);
            });
        }
    }
}

/// Counts the entries, passed checks and cycles of each linked region, if asked to.
pub(super) fn monitor<'ir>(
    ir: &Editor<'ir>,
    function: &Function,
    sites: &[Site],
    detached: &[Detached<'ir>],
    options: &Options,
) {
    let word = ir.int_type(64);
    let clock = || {
        ir.intrinsic("llvm.readcyclecounter", &[], &[])
            .expect("it has a value")
    };
    for (site, new) in sites.iter().zip(detached).filter(|_| options.monitor) {
        let counters @ [cycles, entries, passes] =
            ["lory.cycles", "lory.entries", "lory.passes"].map(|name| ir.global(word, name));
        let resume = |block: Block<'ir>| {
            ir.resume_before_end(block);
            ir.take_location(function.terminator(site.blocks[0]));
        };
        // The original loops can be entered from the side, past the check. Zero marks that no time is being taken.
        let (entry, zero) = (ir.source_block(llvm::BlockId(0)), word.const_zero());
        let started = ir.stack_slot(entry, word, 1, Some(8));
        resume(entry);
        ir.store(zero, started, 8, None);
        ir.resume_at_start(new.start);
        ir.take_location(function.terminator(site.blocks[0]));
        ir.add_atomically(entries, ir.int(word, 1));
        ir.store(clock(), started, 8, None);
        resume(new.done);
        ir.add_atomically(passes, ir.int(word, 1));
        // The new loops end in a jump to where the original ones end.
        let ends = site
            .exiting
            .iter()
            .map(|&block| ir.source_block(block))
            .chain([new.done])
            .collect_vec();
        resume(ir.split_edges(&ends, ir.successor(new.done)));
        let (start, end) = (ir.load(word, started, 8, None), clock());
        // The counters of two CPUs may differ, so a thread that has moved can seem to end before it started.
        let counts = [(IntPredicate::NE, zero), (IntPredicate::ULT, end)]
            .map(|(test, other)| ir.compare(test, start, other));
        let counts = ir.binary(Op::And, counts[0], counts[1]);
        ir.add_atomically(
            cycles,
            ir.select(counts, ir.binary(Op::Sub, end, start), zero),
        );
        ir.store(zero, started, 8, None);
        ir.at_exit(c"lory.report", || {
            let names = [&site.scop.function, &site.scop.name].map(|name| ir.text(name));
            let counts = counters.map(|counter| ir.load(word, counter, 8, None));
            print(
                ir,
                "lory: %s %s: %llu cycles, %llu entries, %llu passed the check\n",
                &[&names[..], &counts].concat(),
            );
        });
    }
}
