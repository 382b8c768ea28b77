//! The remark for each rejection: what blocks the nest, where, and how to mend it.
//!
//! A remark shows no symbol and no name of the IR, and gives advice only where following it helps.

mod calls;
mod control;
mod memory;
mod source;

use llvm::{Function, Host, ValueId};

use crate::callees::instrumenting_flag;
use crate::rejection::{Reason, Rejection, Rounding};
use source::{Remark, Source};

impl Rejection {
    pub fn explain(&self, host: &Host, function: &Function) -> String {
        remark(Source { host, function }, self).to_string()
    }
}

fn is_in_done_loop(function: &Function, at: ValueId) -> bool {
    let innermost = function[function.block_of(at)].innermost_loop;
    innermost.is_some_and(|id| {
        function[id]
            .properties
            .iter()
            .any(|name| name == crate::DONE_PROPERTY)
    })
}

fn remark(source: Source, rejection: &Rejection) -> Remark {
    let place = source.place(rejection.at);
    let at = || {
        rejection
            .at
            .expect("this reason is given for an instruction")
    };
    let related = || {
        rejection
            .related
            .expect("this reason is given for two instructions")
    };
    match &rejection.reason {
        Reason::SingleLoop => {
            Remark::new("a single loop has no other order, and is left to LLVM's vectorizer")
        }
        Reason::Cold => Remark::new("it takes next to none of the time in the profile"),
        Reason::TooSmall => Remark::new("it is too small to repay a run-time check"),
        Reason::Halo => Remark::new(
            "it only copies cells across the border of an array, which is taken to be thin",
        ),
        Reason::FunctionAttribute(what) => {
            Remark::new(format!("the function is compiled with {what}"))
        }
        Reason::LoopHint
            if rejection
                .at
                .is_some_and(|at| is_in_done_loop(source.function, at)) =>
        {
            Remark::new(format!("the loop{place} has been optimized by itself"))
        }
        Reason::LoopHint => Remark::new(format!("the loop{place} has its own optimization hint"))
            .mend("remove that pragma or directive to let Lory reorder the nest"),
        Reason::HandVectorized => Remark::new(format!(
            "it belongs to code that computes with vectors{place}, so it is taken to be tuned by hand"
        )),
        Reason::IrreducibleControl => {
            Remark::new(format!("a jump{place} enters a loop in its middle"))
                .mend("replace the goto or case label, if there is one")
        }
        Reason::SeveralEntries => {
            Remark::new(format!("the loop{place} is entered from several places"))
        }
        Reason::SeveralExits => control::several_exits(source, rejection),
        Reason::EndlessLoop => {
            Remark::new(format!("the loop{place} never ends, except by an error"))
        }
        Reason::UnsupportedInstruction => unsupported_instruction(source, at()),
        Reason::VolatileOrAtomic => Remark::new(format!(
            "the volatile or atomic access{place} must stay in order"
        ))
        .mend("work on a plain copy, if nothing else uses that memory meanwhile"),
        Reason::UnknownCall => calls::unknown_call(source, at()),
        Reason::Instrumented => {
            let flag =
                instrumenting_flag(source.function[at()].callee()).unwrap_or("instrumentation");
            Remark::new(format!(
                "the code that {flag} adds{place} must stay in order"
            ))
            .mend("compile without that")
        }
        Reason::DataDependentExit => control::data_dependent_exit(source, rejection, at()),
        Reason::DataDependentErrorExit => control::error_exit(source, rejection),
        Reason::LoopUnderDataCondition => control::loop_under_condition(source, rejection, at()),
        Reason::UnboundedLoop => control::unbounded_loop(source, at()),
        Reason::RunTimeStep => control::run_time_step(source, rejection),
        Reason::NonAffineSubscript => memory::non_affine_subscript(source, rejection, at()),
        Reason::UnknownBase => memory::unknown_base(source, rejection),
        Reason::UncheckableAlias => memory::uncheckable_alias(source, rejection, at(), related()),
        Reason::ErrnoAlias => memory::errno_alias(source, at(), related()),
        Reason::OverlappingCopy => Remark::new(format!("the copy{place} may overlap itself"))
            .mend("copy through a second array"),
        Reason::Rounding(why) => unstable_rounding(*why, &place),
        Reason::Infeasible(assumption) => control::infeasible(source, rejection.at, *assumption),
        Reason::TooLarge { what, limit } => Remark::new(format!("it has more than {limit} {what}"))
            .mend(control::mend_for(source, rejection.root).map_or(
                "split the nest",
                |_| "copy sizes and pointers to local variables before the nest",
            )),
        Reason::BadContext(problem) => Remark::new(format!("-lory-context {problem}")),
        Reason::Budget => {
            Remark::new("analysing it takes more than the budget that -lory-isl-budget sets")
        }
        Reason::Internal(message) => Remark::new(format!("internal error: {message}")),
    }
}

fn unsupported_instruction(source: Source, at: ValueId) -> Remark {
    let place = source.place(Some(at));
    let subject = match source.function[at].mnemonic.split(' ').next() {
        Some("alloca") => return calls::stack_allocation(source, at),
        Some(
            "landingpad" | "resume" | "catchswitch" | "catchpad" | "catchret" | "cleanuppad"
            | "cleanupret",
        ) => "the exception handling",
        Some("indirectbr") => "the computed goto",
        Some("callbr") => "the asm goto",
        Some("va_arg") => "the va_arg",
        _ => {
            return Remark::new(format!(
                "Lory cannot move the operation{place}, or a value of its type"
            ));
        }
    };
    Remark::new(format!("{subject}{place} cannot be moved")).mend("put it outside the nest")
}

fn unstable_rounding(why: Rounding, place: &str) -> Remark {
    let depends_on = |cause: &str| {
        Remark::new(format!(
            "whether the product{place} is rounded before it is added depends on {cause}"
        ))
        .mend("compile with -ffp-contract=off")
    };
    match why {
        Rounding::ExcessPrecision => Remark::new(format!(
            "the target keeps the value{place} in a wider register, so other loops would round it elsewhere"
        ))
        .mend("compute in a type that the target has instructions for, which on x86 takes -msse2"),
        Rounding::FlushedInVectors => Remark::new(format!(
            "the target's vectors would flush the denormals of the arithmetic{place} to zero"
        ))
        .mend("-ffast-math allows that"),
        Rounding::ConstantFactors => depends_on("whether unrolling makes its factors constant"),
        Rounding::VectorizedSum => depends_on("whether LLVM vectorizes the sum"),
        Rounding::UnknownFusion => depends_on("LLVM's later passes"),
    }
}
