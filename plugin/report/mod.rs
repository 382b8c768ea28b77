//! The verdicts in full, for `-lory-report`.

mod checks;
mod picture;
mod source_names;

use std::fs::File;
use std::io::Write;
use std::path::Path;

use llvm::{Host, NaturalLoopId, RemarkKind, ValueId};
use lory_report::{Location, Nest};
use lory_scop::LoopId;

use self::checks::assumptions;
use self::picture::picture;
use self::source_names::renamed;
use crate::options::Options;
use crate::remarks::Verdict;
use crate::stages::{Asts, phase};
use crate::target::codegen_target;

/// Appends in one write, since several compilers or threads may share the file.
pub fn append(host: &Host, path: &Path, nests: &[Nest]) {
    let file = File::options().create(true).append(true).open(path);
    if let Err(error) =
        file.and_then(|mut file| file.write_all(lory_report::to_lines(nests).as_bytes()))
    {
        host.error(&format!("lory: cannot write {}: {error}", path.display()));
    }
}

pub fn describe(host: &Host, asts: &Asts, verdict: &Verdict, options: &Options) -> Nest {
    let function = &*asts.detection().function;
    let located = |llvm::Location { file, line, column }| Location { file, line, column };
    let mut nest = Nest {
        function: host.demangle(&function.name),
        location: host.loop_location(function, verdict.at).map(located),
        verdict: match verdict.kind {
            RemarkKind::Passed => lory_report::Verdict::Optimized,
            RemarkKind::Missed => lory_report::Verdict::Missed,
            RemarkKind::Analysis => lory_report::Verdict::SingleLoop,
        },
        name: verdict.name.into(),
        message: verdict.message.clone(),
        blocker: verdict
            .blocker
            .and_then(|at| host.location(function, at))
            .map(located),
        region: None,
        rewrites: Vec::new(),
        new_loops: None,
        assumptions: Vec::new(),
        picture: None,
    };
    let Some((index, outermost)) = modelled_loop(asts, verdict.at) else {
        return nest;
    };
    let Ok((model, dependences)) = &asts.deps.regions[index] else {
        return nest;
    };
    let planned = asts.regions[index]
        .as_ref()
        .ok()
        .filter(|_| verdict.kind == RemarkKind::Passed);
    let scop = &renamed(
        host,
        function,
        &asts.detection().regions[index],
        &model.scop,
    );
    let budget = options.isl_budget.unwrap_or(crate::budget::MOST);
    nest.region = Some(scop.name.clone());
    if let Some(planned) = planned {
        nest.rewrites = model.rewrites.iter().map(|&name| name.into()).collect();
        nest.assumptions = assumptions(scop, &planned.ast.assumptions);
    }
    // Without debug information there is no source to illustrate.
    if nest.location.is_none() {
        return nest;
    }
    // An illustration that takes too long is left out.
    let draw = || Ok(picture(scop, dependences, outermost, planned)?);
    nest.picture = phase("Lory report", host, scop, budget, draw)
        .ok()
        .flatten();
    if let Some(planned) = planned {
        let (target, input) = (codegen_target(host), |value: lory_scop::IrValue| {
            host.shown_value(function, ValueId(value.0))
        });
        let write = || {
            Ok(lory_codegen::outline(
                scop,
                dependences,
                &planned.plan,
                target,
                &input,
            )?)
        };
        nest.new_loops = phase("Lory report", host, scop, budget, write).ok();
    }
    nest
}

/// The region that has `nest`, and its number for that loop.
fn modelled_loop(asts: &Asts, nest: NaturalLoopId) -> Option<(usize, LoopId)> {
    let mut regions = asts.detection().regions.iter().enumerate();
    regions.find_map(|(index, region)| Some((index, region.shape.loop_id(nest)?)))
}
