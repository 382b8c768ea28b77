//! The edits of a function's IR, and what becomes of one that fails halfway.

use std::cell::Cell;

use llvm::{Editor, Ending, Function, Host};
use lory_analysis::{DONE_PROPERTY, Region};
use lory_codegen::{DeferredFill, Site, VectorSite, Version};

use crate::failure;
use crate::options::Options;
use crate::outcome::{FunctionPlan, Planned};
use crate::profiling::{self, Subjects};
use crate::target::codegen_target;

pub enum Emission {
    Done,
    /// The function is as it was. The text is the cause, worded to follow "since it" in a message.
    Withdrawn(String),
    /// An error has failed the compilation.
    Failed,
}

/// Builds and links in the new code of the planned regions, then the probes of `subjects`, and then the vector loops.
/// So a probe encloses all that runs in place of its nest.
pub fn emit(
    host: &Host,
    plan: &FunctionPlan,
    subjects: Option<&Subjects>,
    options: &Options,
) -> Emission {
    let function = &*plan.detection.function;
    let sites: Vec<Site> = plan
        .planned()
        .map(|planned| site(host, plan, planned))
        .collect();
    let (target, codegen) = (codegen_target(host), options.codegen());
    let mut emission = Emission::Done;
    let has_edited = !sites.is_empty() || subjects.is_some();
    if has_edited {
        emission = edit(host, function, options, &|ir, link| {
            let new_code =
                lory_codegen::emit(ir, function, &sites, target, &codegen, DONE_PROPERTY);
            link();
            let landmarks = new_code.attach(ir, function, &sites, &codegen, DONE_PROPERTY);
            if let Some(subjects) = subjects {
                profiling::instrument(host, ir, function, subjects, &landmarks);
            }
        });
    }
    if matches!(emission, Emission::Done) && !plan.vectorized.is_empty() {
        let second = edit(host, function, options, &|ir, link| {
            let sites = plan.vectorized.iter().map(|body| VectorSite {
                at: body.at,
                name: body.name(function),
                program: &body.plan.program,
                on_milestone: match subjects.and_then(|all| all.around(function, body.at)) {
                    Some(subject) => Box::new(profiling::vector_loop_probes(ir, subject)),
                    None => Box::new(|_| {}),
                },
            });
            let sites: Vec<VectorSite> = sites.collect();
            let loops = lory_codegen::emit_vector_loops(
                ir,
                function,
                &sites,
                target,
                &codegen,
                DONE_PROPERTY,
            );
            link();
            loops.attach(ir, function, DONE_PROPERTY);
        });
        // The first edit stands, whatever the warning says of the second.
        let is_partly_done = matches!(second, Emission::Withdrawn(_)) && has_edited;
        emission = if is_partly_done {
            Emission::Done
        } else {
            second
        };
    }
    emission
}

/// `work` calls its second argument before it first changes an old block. Until then, a panic takes its code back.
fn edit(
    host: &Host,
    function: &Function,
    options: &Options,
    work: &dyn Fn(&Editor, &dyn Fn()),
) -> Emission {
    let mut why = "is not valid IR".to_owned();
    let ending = host.edit(function, options.verify, |ir| {
        let is_linking = Cell::new(false);
        let Err(panic) = failure::catch(|| work(ir, &|| is_linking.set(true))) else {
            return Ending::Complete;
        };
        why = panic;
        match is_linking.get() {
            true => Ending::Broken,
            false => Ending::Withdrawn,
        }
    });
    match ending {
        Ending::Complete => Emission::Done,
        Ending::Withdrawn => {
            failure::warn(host, &why);
            Emission::Withdrawn(why)
        }
        // A function that is half rewired must not become a program.
        Ending::Broken => {
            host.error(&format!(
                "lory: cannot finish '{}', since it {why}",
                host.name()
            ));
            Emission::Failed
        }
    }
}

fn site<'a>(
    host: &Host,
    plan: &FunctionPlan,
    (region, versions): (&'a Region, &'a [Planned]),
) -> Site<'a> {
    let (function, cfg) = (&*plan.detection.function, &region.cfg);
    // An instruction in another planned region does not run when that region takes its new loops, so a deferred fill
    // cannot rely on it.
    let is_bypassed = |&at: &llvm::ValueId| {
        let mut others = plan
            .planned()
            .filter(|(other, _)| other.cfg.blocks != cfg.blocks);
        others.any(|(other, _)| other.cfg.contains(function.block_of(at)))
    };
    let models: Vec<_> = versions
        .iter()
        .map(|version| (&version.region, &version.model.scop))
        .collect();
    let version = |planned: &'a Planned| Version {
        scop: &planned.model.scop,
        program: &planned.program,
        depth: planned.model.scop.depth() + usize::from(planned.is_collapsed()),
    };
    Site {
        versions: versions.iter().map(version).collect(),
        entering: cfg.entering,
        blocks: &cfg.blocks,
        exiting: cfg.exiting(),
        exit: cfg.exit,
        loops: &cfg.loops,
        fills: (lory_analysis::deferred_fills(host, function, &models).into_iter())
            .filter(|fill| {
                !fill
                    .needed_at
                    .iter()
                    .chain(&fill.frees)
                    .chain([&fill.call])
                    .any(is_bypassed)
            })
            .map(|fill| DeferredFill {
                call: fill.call,
                needed_at: fill.needed_at,
                frees: fill.frees,
            })
            .collect(),
    }
}
