//! What the registered passes do.

use llvm::{Editor, Host, timed};
use lory_analysis::DONE_PROPERTY;
use lory_codegen::Site;

use crate::entry::cached;
use crate::stages::{Asts, Deps, Detected, Scops, Stage, codegen_target};
use crate::{options, remarks};

/// Most functions have no nest, and should cost next to nothing.
pub fn is_promising(host: &Host) -> bool {
    let Some(options) = options::get(host) else { return false };
    let least_depth = if options.is_forced() || host.remarks_wanted() { 1 } else { 2 };
    !host.has_attribute("optsize") && !host.has_attribute("minsize") && host.loop_depth() >= least_depth
}

pub fn printed<S: Stage>(host: &Host) -> Option<String> {
    Some(cached::<S>(host)?.print(host, options::get(host)?))
}

/// Nothing if the function is unchanged.
pub fn generate_code(host: &Host) -> Option<()> {
    let options = options::get(host)?;
    let wanted: [(bool, fn(&Host) -> Option<String>); 4] = [
        (options.print_detect, printed::<Detected>),
        (options.print_scops, printed::<Scops>),
        (options.print_deps, printed::<Deps>),
        (options.print_ast, printed::<Asts>),
    ];
    wanted
        .iter()
        .filter(|(is_wanted, _)| *is_wanted)
        .filter_map(|(_, print)| print(host))
        .for_each(|text| eprint!("{text}"));

    let asts = cached::<Asts>(host)?;
    let detection = &asts.detected.0;
    // Remarks ask LLVM's analyses, which the first edit makes stale.
    if host.remarks_wanted() {
        remarks::report(host, &asts);
    }
    let planned = detection
        .regions
        .iter()
        .zip(&asts.regions)
        .filter_map(|(region, outcome)| Some((&region.shape, outcome.as_ref().ok()?)));
    let sites: Vec<Site> = planned
        .map(|(shape, planned)| Site {
            scop: &planned.scop,
            code: &planned.lowered,
            entering: shape.entering,
            blocks: &shape.blocks,
            exiting: shape.exiting(),
            exit: shape.exit,
            loops: &shape.loops,
        })
        .collect();
    if sites.is_empty() {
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
