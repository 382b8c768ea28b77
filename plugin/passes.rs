//! What the registered passes do.

use llvm::{Ending, Host, timed};
use lory_analysis::{DONE_PROPERTY, Reason};
use lory_codegen::Site;

use crate::dot::{self, Detail};
use crate::entry::cached;
use crate::options::{self, Options};
use crate::planning::Planned;
use crate::remarks::Verdict;
use crate::stages::{Asts, Deps, Detected, Obstacle, Outcome, Scops, Stage};
use crate::target::codegen_target;
use crate::{bisection, failure, remarks, report};

/// What the whole pass does with a function. `register.cpp` has the same values.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    /// Most functions have no nest, and should cost next to nothing.
    Skip,
    /// It is read only for the verdicts, and asking for those must not change the object file.
    Explain,
    Optimize,
}

fn wants_verdicts(host: &Host, options: &Options) -> bool {
    host.remarks_wanted() || options.report.is_some()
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
    } else if wants_verdicts(host, options) && host.loop_depth() > 0 {
        Treatment::Explain
    } else {
        Treatment::Skip
    }
}

pub fn printed<S: Stage>(host: &Host) -> Option<String> {
    Some(cached::<S>(host)?.print(host, options::get(host)?))
}

/// What the options ask to see of the analyses.
fn show(host: &Host, options: &Options) {
    let texts = [
        options.print_detect.then(|| printed::<Detected>(host)),
        options.print_scops.then(|| printed::<Scops>(host)),
        options.print_deps.then(|| printed::<Deps>(host)),
        options.print_ast.then(|| printed::<Asts>(host)),
    ];
    texts
        .into_iter()
        .flatten()
        .flatten()
        .for_each(|text| eprint!("{text}"));
    let details = [
        options.dot.then_some(Detail::Instructions),
        options.dot_only.then_some(Detail::Names),
    ];
    for detail in details.into_iter().flatten() {
        cached::<Detected>(host).inspect(|detected| dot::write(host, &detected.0, detail));
    }
}

/// The count runs on from function to function, so it cannot be part of an analysis.
fn within_limit<'a>(host: &Host, asts: &'a Asts, options: &Options) -> Vec<Outcome<&'a Planned>> {
    let detection = asts.detection();
    let admits = |shape| {
        options
            .region_limit
            .is_none_or(|limit| bisection::admits(host, &detection.function, shape, limit))
    };
    let regions = detection.regions.iter().zip(&asts.regions);
    let each = regions.map(|(region, outcome)| match outcome {
        Ok(planned) if admits(&region.shape) => Ok(planned),
        Ok(_) => Err(Obstacle::PastLimit),
        Err(obstacle) => Err(obstacle.clone()),
    });
    each.collect()
}

/// What is to be said of a function. It is put into words while the IR is still the source's.
#[derive(Default)]
struct Account {
    remarks: Vec<Verdict>,
    nests: Vec<lory_report::Nest>,
}

impl Account {
    fn new(host: &Host, asts: &Asts, outcomes: &[Outcome<&Planned>], options: &Options) -> Account {
        if !wants_verdicts(host, options) {
            return Account::default();
        }
        let verdicts = remarks::verdicts(host, asts.detection(), outcomes);
        let reported = verdicts.iter().filter(|_| options.report.is_some());
        let nests = reported
            .map(|verdict| report::describe(host, asts, verdict, options))
            .collect();
        Account {
            remarks: remarks::with_notes(host, asts, outcomes, verdicts),
            nests,
        }
    }

    fn publish(self, host: &Host, function: &llvm::Function, options: &Options) {
        options
            .report
            .as_ref()
            .inspect(|path| report::append(host, path, &self.nests));
        for Verdict {
            at,
            kind,
            name,
            message,
            ..
        } in self.remarks
        {
            host.remark(function, at, kind, name, &message);
        }
    }
}

/// Gives the verdicts on a function whose planned regions all stay as they are, because of `obstacle`.
fn explain_kept(
    host: &Host,
    asts: &Asts,
    outcomes: Vec<Outcome<&Planned>>,
    obstacle: Obstacle,
    options: &Options,
) {
    let outcomes: Vec<_> = outcomes
        .into_iter()
        .map(|outcome| outcome.and(Err(obstacle.clone())))
        .collect();
    Account::new(host, asts, &outcomes, options).publish(host, &asts.detection().function, options);
}

/// For `Treatment::Explain`.
pub fn explain(host: &Host) -> Option<()> {
    let (options, asts) = (options::get(host)?, cached::<Asts>(host)?);
    let outcomes = asts
        .regions
        .iter()
        .map(|outcome| outcome.as_ref().map_err(Obstacle::clone))
        .collect();
    explain_kept(host, &asts, outcomes, Reason::SingleLoop.into(), options);
    Some(())
}

/// Nothing if the function is unchanged.
pub fn generate_code(host: &Host) -> Option<()> {
    let options = options::get(host)?;
    show(host, options);
    let asts = cached::<Asts>(host)?;
    let (detection, outcomes) = (asts.detection(), within_limit(host, &asts, options));
    if outcomes.iter().all(Result::is_err)
        || outcomes
            .iter()
            .any(|outcome| matches!(outcome, Err(Obstacle::BadFile)))
    {
        explain_kept(host, &asts, outcomes, Obstacle::BadFile, options);
        return None;
    }
    let regions = detection.regions.iter().zip(&outcomes);
    let planned =
        regions.filter_map(|(region, outcome)| Some((&region.shape, *outcome.as_ref().ok()?)));
    let sites: Vec<Site> = planned
        .map(|(shape, planned)| Site {
            scop: &planned.model.scop,
            code: &planned.lowered,
            entering: shape.entering,
            blocks: &shape.blocks,
            exiting: shape.exiting(),
            exit: shape.exit,
            loops: &shape.loops,
        })
        .collect();
    let account = Account::new(host, &asts, &outcomes, options);
    match timed("Lory emission", || {
        emit(host, &detection.function, &sites, options)
    }) {
        Emission::Done => account.publish(host, &detection.function, options),
        Emission::Withdrawn(why) => {
            explain_kept(host, &asts, outcomes, Reason::Internal(why).into(), options)
        }
        // A function that is half rewired must not become a program.
        Emission::Broken(why) => host.error(&format!(
            "lory: cannot finish '{}', since it {why}",
            host.name()
        )),
    }
    Some(())
}

enum Emission {
    Done,
    Withdrawn(String),
    Broken(String),
}

fn emit(host: &Host, function: &llvm::Function, sites: &[Site], options: &Options) -> Emission {
    let (target, codegen, mut panic) = (codegen_target(host), options.codegen(), None);
    let ending = host.edit(function, options.verify, |ir| {
        let build = || lory_codegen::emit(ir, function, sites, target, &codegen, DONE_PROPERTY);
        let (ending, result) = match failure::catch_and_warn(host, build) {
            Ok(new) => (
                Ending::Broken,
                failure::catch(|| new.attach(ir, function, sites, &codegen, DONE_PROPERTY)),
            ),
            Err(message) => (Ending::Withdrawn, Err(message)),
        };
        panic = result.err();
        if panic.is_some() {
            ending
        } else {
            Ending::Complete
        }
    });
    let why = panic.unwrap_or("is not valid IR".into());
    match ending {
        Ending::Complete => Emission::Done,
        Ending::Withdrawn => Emission::Withdrawn(why),
        Ending::Broken => Emission::Broken(why),
    }
}
