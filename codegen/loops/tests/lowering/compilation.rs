//! The plugin's steps from a model to a verified program.

use std::rc::Rc;

use itertools::Itertools;
use lory_loops::ir::{self, VerifiedProgram};
use lory_loops::{Architecture, Backend, Binding, Target, Threads, build_ast, lower};
use lory_optimizer::{CacheSizes, Machine, Options, optimize, rewrite};
use lory_schedule::Schedule;
use lory_schedule::checker::{CheckedPlan, check};
use lory_schedule::plan::{Loop, Mode, Tree};
use lory_scop::dependences::{self, Dependences};
use lory_scop::{Scop, StmtId};

/// Each is the width of its vectors in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Isa {
    Sse2 = 16,
    Avx2 = 32,
    Avx512 = 64,
}

pub fn forced() -> Options {
    Options {
        process_unprofitable: true,
        ..Options::default()
    }
}

pub fn stressed() -> Options {
    Options {
        stress: true,
        ..forced()
    }
}

fn target(isa: Isa) -> Target {
    Target {
        architecture: Architecture::X86_64,
        is_linux: true,
        errno_function: "__errno_location",
        pointer_bytes: 8,
        masked_words: isa != Isa::Sse2,
        masked_bytes: isa == Isa::Avx512,
        has_avx512: isa == Isa::Avx512,
        has_heap: true,
        heap_binding: Binding::Strong,
        has_threads: true,
        has_fork: true,
    }
}

/// With the optimizer's plan.
pub fn compile(source: &Scop, isa: Isa, options: &Options) -> VerifiedProgram {
    let target = target(isa);
    let machine = Machine {
        vector_bytes: isa as u32,
        vector_registers: if target.has_avx512 { 32 } else { 16 },
        masked_words: target.masked_words,
        masked_bytes: target.masked_bytes,
        caches: CacheSizes::of_cpu("generic"),
        has_heap: true,
        accesses: Default::default(),
        operations: Default::default(),
        innermost_loops: Default::default(),
        seen_trips: Default::default(),
        weights: lory_optimizer::Weights::of_cpu("generic"),
    };
    let scop = rewrite(source).unwrap().0;
    let dependences = dependences::compute(&scop).unwrap();
    let script = optimize(&scop, &dependences, &machine, options)
        .unwrap()
        .unwrap();
    let plan = script.check(&scop, &dependences, &[]).unwrap();
    generate(&scop, &dependences, &plan, target)
}

/// In the source's order, with one of `modes` for the loops at each depth. Nothing if the checker refuses that.
pub fn compile_in_order(source: &Scop, isa: Isa, modes: &[Mode]) -> Option<VerifiedProgram> {
    let statements: Vec<StmtId> = source.statement_ids().collect();
    let tree = source_order(source, &statements, 0, modes);
    let plan = Schedule::of(tree).plan(source).unwrap();
    let dependences = dependences::compute(source).unwrap();
    let plan = check(source, &dependences, plan).ok()?;
    Some(generate(source, &dependences, &plan, target(isa)))
}

/// `statements` share `depth` loops.
fn source_order(scop: &Scop, statements: &[StmtId], depth: usize, modes: &[Mode]) -> Rc<Tree> {
    let loop_of = |id: &StmtId| scop.statements[*id].loops.get(depth);
    let groups = statements.chunk_by(|a, b| loop_of(a).is_some() && loop_of(a) == loop_of(b));
    let parts = groups.map(|group| match loop_of(&group[0]) {
        None => Tree::Statement(group[0]),
        Some(&counter) => Tree::Loop(Loop {
            schedule: group.iter().map(|&id| (id, counter.into())).collect(),
            mode: modes[depth],
            threads: false,
            body: source_order(scop, group, depth + 1, modes),
        }),
    });
    let parts = parts.map(Rc::new).exactly_one();
    parts.unwrap_or_else(|parts| Rc::new(Tree::Sequence(parts.collect())))
}

fn generate(
    scop: &Scop,
    dependences: &Dependences,
    plan: &CheckedPlan,
    target: Target,
) -> VerifiedProgram {
    let options = lory_loops::Options {
        use_context: true,
        max_added_bytes: forced().max_added_bytes,
        print_checks: false,
        monitor: false,
        trace_statements: false,
        tells_failures_apart: false,
        threads: Threads {
            backend: Backend::Gnu,
            count: 0,
            scheduling: None,
            chunk_size: None,
        },
    };
    let ast = build_ast(scop, dependences, plan, target, &options).unwrap();
    ir::verify(lower(scop, &ast, target).unwrap(), scop).unwrap()
}
