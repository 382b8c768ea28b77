//! The run-time check. It runs in stages, so that a hoisted load is made only after every test that can
//! do without it. The analysis makes sure that those tests show that the source would make the load.

use itertools::Itertools;
use lory_scop::{Cond, Expr, ParamId, ParamSource, Scop, Test, Var, latest_load};

use super::builder::Builder;
use super::context::Context;
use super::control::Odds;
use super::exits::{Exits, Requirement};
use super::integers::Integers;
use super::landmarks::CheckFailure;
use super::{row_tables, scans};

/// The branch weights of a test that the problem is large enough. They favour small problems, so that the register
/// allocator keeps its spills off their path: a large problem does not notice one.
pub const LARGE_ENOUGH: Odds = Some((1, 4));

/// How much of the check has passed before the call of the new code.
pub enum Progress<'a, 'ir> {
    Sizes,
    /// All that needs no walk through a table, with the parameters that it has computed.
    Conditions(Box<Integers<'a, 'ir>>),
}

/// The part of the check that stays in the host function: as little as tells that a problem is too small.
pub fn in_host<'a, 'ir>(
    ir: Builder<'a, 'ir>,
    context: Context<'a>,
    exits: &mut Exits<'a, 'ir>,
) -> Progress<'a, 'ir> {
    let mut integers = Integers::new(ir, context.scop);
    let of_size = || requirements(context).filter(Requirement::is_early);
    let sizes = Cond::all(of_size().map(|test| test.condition));
    if latest_guarded_load(context.scop, &sizes).is_some() {
        require_conditions(context, &mut integers, exits);
        return Progress::Conditions(Box::new(integers));
    }
    // An overflow is left to the whole check, which tests the sizes again.
    let is_linear = |test: &Cond| test.every_expr(&|expr| expr.is_linear());
    let branches = if exits.tells_apart {
        let tests = of_size().sorted_by_key(|test| !is_linear(&test.condition));
        tests
            .map(|test| (test.condition, exits.on(test.failure)))
            .collect()
    } else {
        let (linear, others): (Vec<_>, _) = sizes.conjuncts().iter().cloned().partition(is_linear);
        Vec::from([linear, others].map(|tests| (Cond::all(tests), exits.common)))
    };
    for (test, too_small) in branches {
        let is_large = integers.condition(&test);
        let next = ir.block("lory.check");
        ir.branch(is_large, next, too_small, LARGE_ENOUGH);
        ir.enter(next);
    }
    Progress::Sizes
}

/// A test of size that all `versions` of a region make, in the parameters of the first. One such test, made ahead of
/// all versions, sends most small problems to the original loops.
pub fn common_test(versions: &[Context]) -> Option<Cond> {
    let (first, others) = versions.split_first().filter(|_| versions.len() > 1)?;
    let in_first = |context: &Context, test: &Cond| {
        let same = |var| {
            let Var::Param(id) = var else { return None };
            let source = &context.scop.params[id.0].source;
            let position = (first.scop.params.iter()).position(|param| param.source == *source);
            let position = position.filter(|_| matches!(source, ParamSource::Input(_)));
            position.map(|index| Expr::from(ParamId(index)))
        };
        let is_known = !test.mentions(&|var| same(var).is_none());
        is_known.then(|| test.map(&mut |expr| expr.substitute(&same)))
    };
    let tests_of = |context: &Context| {
        let early = requirements(*context).filter(Requirement::is_early);
        let tests = early.filter_map(|test| in_first(context, &test.condition));
        tests.collect_vec()
    };
    let of_others = others.iter().map(tests_of).collect_vec();
    let is_common = |test: &Cond| of_others.iter().all(|tests| tests.contains(test));
    tests_of(first).into_iter().find(is_common)
}

/// The rest of the check. Ends in the block where all has passed, and returns the program's parameters.
pub fn in_outlined<'a, 'ir>(
    ir: Builder<'a, 'ir>,
    context: Context<'a>,
    progress: Progress<'a, 'ir>,
    exits: &mut Exits<'a, 'ir>,
) -> Integers<'a, 'ir> {
    let mut integers = match progress {
        Progress::Conditions(integers) => integers.in_function(ir),
        Progress::Sizes => {
            // Computed afresh, the parameters take fewer arguments, and LLVM sees where they come from.
            let mut integers = Integers::new(ir, context.scop);
            require_conditions(context, &mut integers, exits);
            integers
        }
    };
    for &id in &context.program.params {
        integers.compute_param(id);
    }
    exits.require_no_overflow(&mut integers);
    for (index, assumption) in context.program.assumptions.iter().enumerate() {
        let failure = CheckFailure::Assumption(index);
        row_tables::check(ir, context, &mut integers, exits, &assumption.test, failure);
    }
    for (index, assumption) in context.program.assumptions.iter().enumerate() {
        if let Test::Scan(scan) = &assumption.test {
            let failure = CheckFailure::Assumption(index);
            scans::check(ir, context, &mut integers, exits, scan, failure);
        }
    }
    integers
}

fn requirements(context: Context) -> impl Iterator<Item = Requirement> {
    let assumptions = context.program.assumptions.iter().enumerate();
    assumptions.filter_map(|(index, assumption)| {
        let Test::Holds(condition) = &assumption.test else {
            return None;
        };
        Some(Requirement {
            condition: condition.clone(),
            reason: assumption.reason,
            failure: CheckFailure::Assumption(index),
        })
    })
}

fn require_conditions<'ir>(
    context: Context,
    integers: &mut Integers<'_, 'ir>,
    exits: &mut Exits<'_, 'ir>,
) {
    // A small problem leaves at the first branch.
    let stages = requirements(context).into_group_map_by(|test| {
        let load = latest_guarded_load(context.scop, &test.condition);
        (load, !test.is_early())
    });
    for (_, tests) in stages.into_iter().sorted_by_key(|(stage, _)| *stage) {
        exits.require_all(integers, tests);
    }
}

/// The last of the hoisted loads that `condition` needs and that may fault.
fn latest_guarded_load(scop: &Scop, condition: &Cond) -> Option<ParamId> {
    let mut load = None;
    condition.visit_exprs(&mut |expr| {
        load = load.max(latest_load(&scop.params, expr, &ParamSource::may_fault))
    });
    load
}
