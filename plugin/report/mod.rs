//! The verdicts in full, for `-lory-report`.

mod checks;
mod picture;
mod source_names;

use std::fs::File;
use std::io::Write;
use std::path::Path;

use llvm::{Function, Host, RemarkKind, ValueId};
use lory_report::{Location, Nest};
use lory_scop::IrValue;

pub use self::checks::assumptions;
use self::picture::picture;
pub use self::source_names::renamed;
use crate::budget::Phases;
use crate::options::{MAX_BUDGET, Options};
use crate::outcome::{FunctionPlan, Planned};
use crate::target::codegen_target;
use crate::verdicts::Verdict;

/// Appends in one write, since several compilers or threads may share the file.
pub fn append(host: &Host, path: &Path, nests: &[Nest]) {
    let file = File::options().create(true).append(true).open(path);
    if let Err(error) =
        file.and_then(|mut file| file.write_all(lory_report::to_lines(nests).as_bytes()))
    {
        host.error(&format!("lory: cannot write {}: {error}", path.display()));
    }
}

pub fn describe(host: &Host, plan: &FunctionPlan, verdict: &Verdict, options: &Options) -> Nest {
    let function = &*plan.detection.function;
    let mut nest = without_model(host, function, verdict);
    let modelled = plan.regions().find_map(|(region, plan)| {
        let (model, dependences) = (plan.model.as_ref().ok()?, plan.dependences.as_ref().ok()?);
        let outermost = region.cfg.loop_id(verdict.at)?;
        Some((
            region,
            model,
            dependences,
            plan.planned.as_deref().ok(),
            outermost,
        ))
    });
    let Some((region, model, dependences, planned, outermost)) = modelled else {
        return nest;
    };
    let names = renamed(host, function, region, &model.scop);
    let scop = &names.scop;
    nest.region = Some(scop.name.clone());
    if let Some(planned) = planned {
        nest.rewrites = model.rewrites.iter().map(|&name| name.into()).collect();
        nest.assumptions = assumptions(&names, &planned.ast.assumptions);
    }
    // Without debug information there is no source to illustrate.
    if nest.location.is_none() {
        return nest;
    }
    // An illustration that takes too long is left out.
    let phases = Phases::new(host, options).with_budget(options.isl_budget.or(Some(MAX_BUDGET)));
    let draw = || Ok(picture(scop, dependences, outermost, planned)?);
    nest.picture = phases.run("Lory report", scop, draw).ok().flatten();
    if let Some(Planned { plan, .. }) = planned {
        let target = codegen_target(host);
        let input = |value: IrValue| host.shown_value(function, ValueId(value.0));
        let write = || {
            Ok(lory_codegen::outline(
                scop,
                dependences,
                plan,
                target,
                &input,
            )?)
        };
        nest.new_loops = phases.run("Lory report", scop, write).ok();
    }
    nest
}

/// What can be said of a nest without its model.
fn without_model(host: &Host, function: &Function, verdict: &Verdict) -> Nest {
    let located = |llvm::Location {
                       file, line, column, ..
                   }| Location { file, line, column };
    Nest {
        function: host.demangle(&function.name),
        inlined_from: (host.inlined_from(function, verdict.at)).map(|name| host.demangle(&name)),
        location: host.loop_location(function, verdict.at).map(located),
        verdict: match verdict.kind {
            RemarkKind::Passed => lory_report::Verdict::Optimized,
            RemarkKind::Missed => lory_report::Verdict::Missed,
            RemarkKind::Analysis => lory_report::Verdict::SingleLoop,
        },
        name: verdict.name.into(),
        message: verdict.message.clone(),
        blocker: (verdict.blocker.and_then(|at| host.location(function, at))).map(located),
        region: None,
        rewrites: Vec::new(),
        new_loops: None,
        assumptions: Vec::new(),
        picture: None,
    }
}
