//! What the registered passes do.

use llvm::Host;
use lory_analysis::{Detection, Reason};

use crate::analyses::{Analyses, Analysis, Deps, Scops};
use crate::dot::{self, Detail};
use crate::driver::{self, Change};
use crate::options::{self, Options};
use crate::outcome::FunctionPlan;
use crate::remarks;

/// What the whole pass does with a function. `register.cpp` has the same values.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    /// Most functions have no nest, and should cost next to nothing.
    Skip,
    /// It is read only for the verdicts or for a profile. Verdicts must not change the object file.
    Explain,
    Optimize,
}

pub fn treatment(host: &Host) -> Treatment {
    let Some(options) = options::get(host).filter(|options| options.enabled) else {
        return Treatment::Skip;
    };
    let least_depth = if options.is_forced() { 1 } else { 2 };
    if host.has_attribute("optsize") || host.has_attribute("minsize") {
        Treatment::Skip
    } else if options.exclusion(&host.name()).is_none() && host.loop_depth() >= least_depth {
        Treatment::Optimize
    } else if (remarks::are_wanted(host, options) || options.profile) && host.loop_depth() > 0 {
        Treatment::Explain
    } else {
        Treatment::Skip
    }
}

/// To standard error.
pub fn print<A: Analysis>(analyses: Analyses) {
    let host = analyses.host;
    if let Some((result, options)) = analyses.get::<A>().zip(options::get(host)) {
        eprint!("{}", result.print(host, options));
    }
}

/// What the options ask to see of the analyses.
fn show(analyses: Analyses, options: &Options) {
    if options.print_detect {
        print::<Detection>(analyses);
    }
    if options.print_scops {
        print::<Scops>(analyses);
    }
    if options.print_deps {
        print::<Deps>(analyses);
    }
    if options.print_ast {
        print::<FunctionPlan>(analyses);
    }
    let details = [
        options.dot.then_some(Detail::Instructions),
        options.dot_only.then_some(Detail::Names),
    ];
    for detail in details.into_iter().flatten() {
        if let Some(detection) = analyses.get::<Detection>() {
            dot::write(analyses.host, &detection, detail);
        }
    }
}

/// For `Treatment::Explain`.
pub fn explain(analyses: Analyses) -> Change {
    let host = analyses.host;
    let planned = options::get(host).zip(analyses.get::<FunctionPlan>());
    planned.map_or(Change::None, |(options, plan)| {
        driver::keep_loops(host, &plan, Reason::SingleLoop.into(), options)
    })
}

pub fn generate_code(analyses: Analyses) -> Change {
    let Some(options) = options::get(analyses.host) else {
        return Change::None;
    };
    show(analyses, options);
    let plan = analyses.get::<FunctionPlan>();
    plan.map_or(Change::None, |plan| {
        driver::generate_code(analyses.host, &plan, options)
    })
}
