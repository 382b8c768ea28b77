//! Remarks on loops and branches that are not affine.

use llvm::{Language, Opcode, ValueId};
use lory_scop::AssumptionReason;

use super::source::{Remark, Source};
use crate::callees;
use crate::rejection::Rejection;
use crate::root_cause::{HoistObstacle, RootCause};

/// The advice that removes `root`, whether it is in a subscript, a bound or a test.
pub fn mend_for(source: Source, root: Option<RootCause>) -> Option<&'static str> {
    Some(match root? {
        RootCause::Unhoisted(_, HoistObstacle::Disabled) | RootCause::NoAliasChecks => {
            "drop that option"
        }
        RootCause::Unhoisted(..) => "copy it to a local variable before the nest",
        RootCause::WideInteger(_) => "count in 64 bits",
        RootCause::Division(_) if callees::implements_openmp(&source.function.name) => {
            "drop the collapse clause, if the division comes from one"
        }
        _ => return None,
    })
}

/// What removes `root` from a bound or a test.
fn mend_for_test(source: Source, root: Option<RootCause>) -> Option<&'static str> {
    match root {
        Some(RootCause::RunTimeFactor { .. }) => Some("make that factor a constant"),
        _ => mend_for(source, root),
    }
}

/// `at` is a loop's branch, or a `memset` or `memcpy`, which LLVM also makes of loops.
pub fn data_dependent_exit(source: Source, rejection: &Rejection, at: ValueId) -> Remark {
    let (function, place) = (source.function, source.place(Some(at)));
    let is_bulk = matches!(function[at].opcode, Opcode::Call(_));
    let is_outermost = function.loops_around(function.block_of(at)).count() == 1;
    let mend = match rejection.root {
        Some(RootCause::Read(_)) if is_outermost && !is_bulk => {
            Some("count its iterations before the nest, if they can be known then")
        }
        Some(RootCause::Carried(_) | RootCause::RunTimeFactor { .. })
            if source.language() == Language::Rust =>
        {
            Some("loop over a range of indices")
        }
        Some(RootCause::Carried(_)) => Some("give the loop a counter with a constant step"),
        root => mend_for_test(source, root),
    };
    let subject = if is_bulk {
        "the length of the fill or copy"
    } else {
        "the loop's end"
    };
    Remark::new(format!(
        "{subject}{place} depends on {}",
        source.describe(rejection.root)
    ))
    .mend(mend)
}

/// Moving the branch into the loop is no mend: at -O3, LLVM moves it out again, and drops its line.
pub fn loop_under_condition(source: Source, rejection: &Rejection, at: ValueId) -> Remark {
    let is_unswitched =
        source.host.location(source.function, at).is_none() && source.line(at).is_some();
    let subject = match is_unswitched {
        true => "a test that LLVM has moved out of an inner loop picks between copies of it".into(),
        false => format!("the branch{} skips a loop", source.place(Some(at))),
    };
    Remark::new(format!(
        "{subject}, and depends on {}",
        source.describe(rejection.root)
    ))
    .mend(mend_for_test(source, rejection.root))
}

pub fn run_time_step(source: Source, rejection: &Rejection) -> Remark {
    let step = match rejection.root {
        Some(RootCause::RunTimeStep { step, .. }) => source.variable(step),
        _ => None,
    };
    let (place, step) = (source.place(rejection.at), step.unwrap_or("a value".into()));
    let mend = match source.language() {
        Language::Rust => "loop over a range of indices, or make the step a constant",
        _ => "make the step a constant",
    };
    Remark::new(format!(
        "the loop{place} steps by {step}, which is only known at run time"
    ))
    .mend(mend)
}

pub fn error_exit(source: Source, rejection: &Rejection) -> Remark {
    let symbol = rejection
        .related
        .map(|call| source.host.callee(source.function, call).symbol);
    let (check, mend) = match (symbol.unwrap_or_default(), source.language()) {
        (symbol, Language::Rust) if callees::reports_bad_subscript(&symbol) => (
            "bounds check",
            "check the indices before the nest, and use get_unchecked",
        ),
        (symbol, _) if callees::reports_bad_subscript(&symbol) => (
            "bounds check",
            "check the indices before the nest, and use [] in place of at()",
        ),
        (symbol, _) if callees::reports_overflow(&symbol) => (
            "overflow check",
            "use wrapping arithmetic, or compile with -Coverflow-checks=off",
        ),
        _ => ("check", "make it before or after the nest"),
    };
    let (place, cause) = (source.place(rejection.at), source.describe(rejection.root));
    Remark::new(format!(
        "the {check}{place} can stop the nest, and depends on {cause}"
    ))
    .mend(mend_for(source, rejection.root).unwrap_or(mend))
}

/// Both exit tests are affine. The second is named only if it has a line of its own, since LLVM may have split one test.
pub fn several_exits(source: Source, rejection: &Rejection) -> Remark {
    let place = source.place(rejection.at);
    let line = |exit: Option<ValueId>| source.line(exit?);
    match line(rejection.related).filter(|&second| Some(second) != line(rejection.at)) {
        Some(second) => Remark::new(format!(
            "the loop{place} is also left at line {second}, towards other code than at its end"
        ))
        .mend("make that test a part of the loop's bound"),
        None => Remark::new(format!(
            "the loop{place} has several ends, which lead to different code"
        )),
    }
}

/// `at` is a loop's branch, or an access whose subscript has no bound.
pub fn unbounded_loop(source: Source, at: ValueId) -> Remark {
    let place = source.place(Some(at));
    match source.function[at].opcode {
        Opcode::Call(_) => Remark::new(format!(
            "the length of the fill or copy{place} has no affine bound"
        )),
        Opcode::Load { .. } | Opcode::Store { .. } => Remark::new(format!(
            "the subscript of {} has no affine bound",
            source.access(at)
        )),
        _ => Remark::new(format!(
            "the loop{place} has no affine bound, so it may never end"
        ))
        .mend("end it by comparing its counter with a limit that the counter moves towards"),
    }
}

pub fn infeasible(source: Source, at: Option<ValueId>, assumption: AssumptionReason) -> Remark {
    let mend = match assumption {
        AssumptionReason::InBounds => {
            Some("look for a subscript that runs past the end of its row")
        }
        AssumptionReason::NoWrap => {
            Some("look for a counter or subscript whose type is too narrow")
        }
        AssumptionReason::NoErrorExit => Some("look for a check that always fails"),
        AssumptionReason::UserContext => Some("change -lory-context"),
        _ => None,
    };
    let (place, assumed) = (source.place(at), assumption.describe());
    Remark::new(format!(
        "there are no sizes for which Lory can show that {assumed}{place}"
    ))
    .mend(mend)
}
