//! What the registered passes do.

use llvm::{Editor, Host, timed};
use lory_analysis::DONE_PROPERTY;
use lory_codegen::Site;

use crate::dot::{self, Detail};
use crate::entry::cached;
use crate::options::{self, Options};
use crate::planning::Planned;
use crate::stages::{Asts, Deps, Detected, Obstacle, Outcome, Scops, Stage};
use crate::target::codegen_target;
use crate::{bisection, failure, remarks, report};

/// Most functions have no nest, and should cost next to nothing.
pub fn is_promising(host: &Host) -> bool {
    let Some(options) = options::get(host) else { return false };
    let wants_verdicts = host.remarks_wanted() || options.report.is_some();
    if !options.enabled || (options.exclusion(&host.name()).is_some() && !wants_verdicts) {
        return false;
    }
    let least_depth = if options.is_forced() || wants_verdicts { 1 } else { 2 };
    !host.has_attribute("optsize") && !host.has_attribute("minsize") && host.loop_depth() >= least_depth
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
    texts.into_iter().flatten().flatten().for_each(|text| eprint!("{text}"));
    let details = [options.dot.then_some(Detail::Instructions), options.dot_only.then_some(Detail::Names)];
    for detail in details.into_iter().flatten() {
        cached::<Detected>(host).inspect(|detected| dot::write(host, &detected.0, detail));
    }
}

/// The count runs on from function to function, so it cannot be part of an analysis.
fn within_limit<'a>(host: &Host, asts: &'a Asts, options: &Options) -> Vec<Outcome<&'a Planned>> {
    let detection = asts.detection();
    let admits = |shape| {
        options.region_limit.is_none_or(|limit| bisection::admits(host, &detection.function, shape, limit))
    };
    let regions = detection.regions.iter().zip(&asts.regions);
    let each = regions.map(|(region, outcome)| match outcome {
        Ok(planned) if admits(&region.shape) => Ok(planned),
        Ok(_) => Err(Obstacle::PastLimit),
        Err(obstacle) => Err(obstacle.clone()),
    });
    each.collect()
}

/// Nothing if the function is unchanged.
pub fn generate_code(host: &Host) -> Option<()> {
    let options = options::get(host)?;
    show(host, options);
    let asts = cached::<Asts>(host)?;
    let (detection, outcomes) = (asts.detection(), within_limit(host, &asts, options));
    // Verdicts ask LLVM's analyses, which the first edit makes stale.
    if host.remarks_wanted() || options.report.is_some() {
        let verdicts = remarks::verdicts(host, detection, &outcomes);
        options.report.as_ref().inspect(|path| report::append(host, path, &asts, &verdicts, options));
        remarks::emit(host, &asts, &outcomes, verdicts);
    }
    let regions = detection.regions.iter().zip(&outcomes);
    let planned = regions.filter_map(|(region, outcome)| Some((&region.shape, *outcome.as_ref().ok()?)));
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
    if sites.is_empty() || asts.regions.iter().any(|outcome| matches!(outcome, Err(Obstacle::BadFile))) {
        return None;
    }
    timed("Lory emission", || emit(host, &detection.function, &sites, options));
    Some(())
}

fn emit(host: &Host, function: &llvm::Function, sites: &[Site], options: &Options) {
    let (ir, target, codegen) =
        (Editor::new(host, function), codegen_target(&host.target()), options.codegen());
    let new = lory_codegen::emit(&ir, function, sites, target, &codegen, DONE_PROPERTY);
    // A function that is half rewired must not become a program.
    if let Err(message) = failure::catch(|| new.attach(&ir, function, sites, &codegen, DONE_PROPERTY)) {
        host.error(&format!("lory: cannot finish '{}', since it {message}", function.name));
    } else if options.verify && !host.is_valid() {
        host.error(&format!("lory: the new code of '{}' is not valid IR", function.name));
    }
}
