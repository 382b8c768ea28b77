//! Counts a region's entries, passed checks and cycles, and prints them when the program ends.

use itertools::Itertools;
use llvm::{Block, Editor, Function, IntPredicate, Op};

use super::dispatch::Dispatch;
use super::site::Site;
use super::tracing::print;

/// `new` has been linked in.
pub fn add<'ir>(ir: &Editor<'ir>, function: &Function, site: &Site, new: &Dispatch<'ir>) {
    let word = ir.int_type(64);
    let clock = || {
        ir.intrinsic("llvm.readcyclecounter", &[], &[])
            .expect("it has a value")
    };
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
        let scop = site.versions[0].scop;
        let names = [&scop.function, &scop.name].map(|name| ir.text(name));
        let counts = counters.map(|counter| ir.load(word, counter, 8, None));
        print(
            ir,
            "lory: %s %s: %llu cycles, %llu entries, %llu passed the check\n",
            &[&names[..], &counts].concat(),
        );
    });
}
