//! What the registered passes do.

use std::rc::Rc;

use llvm::Host;
use lory_analysis::{Detection, Reason};

use crate::analyses::{Analyses, Analysis, Deps, Scops};
use crate::dot::{self, Detail};
use crate::driver::{self, Change};
use crate::options::{self, Options};
use crate::outcome::FunctionPlan;
use crate::{exposure, link_time, remarks};

/// What the whole pass does with a function. `register.cpp` has the same values.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    /// Most functions have no loop, and should cost next to nothing.
    Skip,
    /// No region of it gets new loops, so it is modelled only for the verdicts or for a profile. Those must not change
    /// the object file.
    Bodies,
    Optimize,
}

pub fn treatment(host: &Host) -> Treatment {
    let Some(options) = options::get(host).filter(|options| options.enabled) else {
        return Treatment::Skip;
    };
    let least_depth = if options.is_forced() { 1 } else { 2 };
    let is_included = options.exclusion(&host.name()).is_none();
    let has_bodies = is_included && options.vectorizes_bodies();
    let has_sweeps =
        || options.analysis().pipelines && host.loop_depth() > 0 && lory_analysis::has_sweeps(host);
    if is_for_size(host) {
        Treatment::Skip
    } else if is_included && (host.loop_depth() >= least_depth || has_sweeps()) {
        Treatment::Optimize
    } else if (has_bodies || needs_verdicts(host, options)) && host.loop_depth() > 0 {
        Treatment::Bodies
    } else {
        Treatment::Skip
    }
}

/// Returns whether it has changed the function.
pub fn expose(host: &Host) -> bool {
    let options = options::get(host).filter(|options| options.enabled && !is_for_size(host));
    options.is_some_and(|options| exposure::expose(host, options))
}

/// Returns whether it has changed the function.
pub fn hold(host: &Host) -> bool {
    let options = options::get(host)
        .filter(|options| options.enabled && options.wait_for_link && !is_for_size(host));
    options
        .is_some_and(|options| options.exclusion(&host.name()).is_none() && link_time::hold(host))
}

fn is_for_size(host: &Host) -> bool {
    host.has_attribute("optsize") || host.has_attribute("minsize")
}

fn needs_verdicts(host: &Host, options: &Options) -> bool {
    remarks::are_wanted(host, options) || options.profile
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

/// For `Treatment::Bodies`.
pub fn vectorize_bodies(analyses: Analyses) -> Change {
    let host = analyses.host;
    let Some(options) = options::get(host) else {
        return Change::None;
    };
    let planned = needs_verdicts(host, options).then(|| analyses.get::<FunctionPlan>());
    let plan = match planned.flatten() {
        Some(plan) => plan.holding_back(|_| Some(Reason::SingleLoop.into())),
        None => FunctionPlan::new(Rc::new(Detection::without_regions(host)), Vec::new()),
    };
    driver::generate_code(host, &plan, options)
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
