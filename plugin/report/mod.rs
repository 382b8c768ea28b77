//! The verdicts in full, for `-lory-report`.

mod checks;
mod legend;
mod picture;
mod source_names;

use std::fs::File;
use std::io::Write;
use std::path::Path;

use llvm::{Function, Host, RemarkKind, ValueId};
use lory_report::{Location, Nest, Version};
use lory_scop::{IrValue, Scop};

pub use self::checks::assumptions;
pub use self::legend::legend;
use self::picture::picture;
pub use self::source_names::renamed;
use crate::budget::Phases;
use crate::options::{MAX_BUDGET, Options};
use crate::outcome::{FunctionPlan, Planned};
use crate::target::codegen_target;
use crate::verdicts::{Verdict, changes, version_condition};

/// Appends in one write, since several compilers or threads may share the file.
pub fn append(host: &Host, path: &Path, values: &[impl serde::Serialize]) {
    let file = File::options().create(true).append(true).open(path);
    if let Err(error) =
        file.and_then(|mut file| file.write_all(lory_report::to_lines(values).as_bytes()))
    {
        host.error(&format!("lory: cannot write {}: {error}", path.display()));
    }
}

pub fn describe(host: &Host, plan: &FunctionPlan, verdict: &Verdict, options: &Options) -> Nest {
    let function = &*plan.detection.function;
    let mut nest = without_model(host, function, verdict);
    let modelled = plan.regions().find_map(|(region, plan)| {
        let outermost = region.cfg.loop_id(verdict.at)?;
        let versions = plan.planned.as_deref().unwrap_or_default();
        let (region, model, dependences) = match versions.first() {
            Some(first) => (&first.region, &first.model, &first.dependences),
            None => (
                region,
                plan.model.as_ref().ok()?,
                plan.dependences.as_ref().ok()?,
            ),
        };
        Some((region, model, dependences, versions, outermost))
    });
    let Some((region, model, dependences, versions, outermost)) = modelled else {
        return nest;
    };
    let scop = &renamed(host, function, region, &model.scop).scop;
    nest.region = Some(scop.name.clone());
    // An illustration that takes too long is left out.
    let phases = Phases::new(host, options).with_budget(options.isl_budget.or(Some(MAX_BUDGET)));
    // Without debug information there is no source to illustrate.
    let has_source = nest.location.is_some();
    if has_source {
        let draw = || Ok(picture(scop, dependences, outermost, versions.first())?);
        nest.picture = phases.run("Lory report", scop, draw).ok().flatten();
    }
    let describe_version = |planned: &Planned| {
        let names = renamed(host, function, &planned.region, &planned.model.scop);
        Version {
            condition: version_condition(host, function, versions, planned).unwrap_or_default(),
            message: changes(planned, verdict.at),
            new_loops: (has_source.then(|| new_loops(phases, function, &names.scop, planned)))
                .flatten(),
            script: planned.origin.script().map(|script| {
                let comments = legend(host, function, &names.scop).into_iter();
                let lines = comments
                    .map(|comment| format!("# {comment}"))
                    .chain(script.lines());
                lines.map(|line| line + "\n").collect()
            }),
            assumptions: assumptions(&names, &planned.ast.assumptions),
        }
    };
    let described: Vec<_> = versions.iter().map(describe_version).collect();
    if let Some(first) = described.first() {
        nest.rewrites = model.rewrites.iter().map(|&name| name.into()).collect();
        nest.new_loops.clone_from(&first.new_loops);
        nest.script.clone_from(&first.script);
        nest.assumptions.clone_from(&first.assumptions);
    }
    if versions.iter().any(|planned| !planned.is_general()) {
        nest.versions = described;
    }
    nest
}

/// As C. `scop` is the model of `planned`, with the source's names.
fn new_loops(
    phases: Phases,
    function: &Function,
    scop: &Scop,
    planned: &Planned,
) -> Option<String> {
    let Planned {
        dependences, plan, ..
    } = planned;
    let target = codegen_target(phases.host);
    let input = |value: IrValue| phases.host.shown_value(function, ValueId(value.0));
    let write = || {
        Ok(lory_codegen::outline(
            scop,
            dependences,
            plan,
            target,
            &input,
        )?)
    };
    phases.run("Lory report", scop, write).ok()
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
        script: None,
        assumptions: Vec::new(),
        picture: None,
        versions: Vec::new(),
    }
}
