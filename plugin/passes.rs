//! What the registered passes do.

use llvm::{Editor, Host, timed};
use lory_analysis::DONE_PROPERTY;
use lory_codegen::Site;

use crate::dot::{self, Detail};
use crate::entry::cached;
use crate::options::{self, Options};
use crate::remarks;
use crate::stages::{Asts, Deps, Detected, Obstacle, Scops, Stage, codegen_target};

/// Most functions have no nest, and should cost next to nothing.
pub fn is_promising(host: &Host) -> bool {
    let Some(options) = options::get(host) else { return false };
    if !options.enabled || (options.exclusion(&host.name()).is_some() && !host.remarks_wanted()) {
        return false;
    }
    let least_depth = if options.is_forced() || host.remarks_wanted() { 1 } else { 2 };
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

/// Nothing if the function is unchanged.
pub fn generate_code(host: &Host) -> Option<()> {
    let options = options::get(host)?;
    show(host, options);
    let asts = cached::<Asts>(host)?;
    let detection = &asts.detected.0;
    // Remarks ask LLVM's analyses, which the first edit makes stale.
    if host.remarks_wanted() {
        remarks::report(host, &asts, &cached::<Scops>(host)?.notes);
    }
    let planned = detection
        .regions
        .iter()
        .zip(&asts.regions)
        .filter_map(|(region, outcome)| Some((&region.shape, outcome.as_ref().ok()?)));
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
    let (target, function) = (codegen_target(&host.target()), &*detection.function);
    timed("Lory emission", || {
        lory_codegen::emit(
            &Editor::new(host, function),
            function,
            &sites,
            target,
            &options.codegen(),
            DONE_PROPERTY,
        )
    });
    if options.verify && !host.is_valid() {
        host.error(&format!("lory: the new code of '{}' is not valid IR", function.name));
    }
    Some(())
}
