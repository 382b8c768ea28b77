//! The one edit of a function's IR, and what becomes of it when it fails halfway.

use llvm::{Ending, Host};
use lory_analysis::{DONE_PROPERTY, Region};
use lory_codegen::{Site, Version};

use crate::failure;
use crate::options::Options;
use crate::outcome::{FunctionPlan, Planned};
use crate::profiling::{self, Subjects};
use crate::target::codegen_target;

pub enum Emission {
    Done,
    /// The function is as it was. The words follow "since it".
    Withdrawn(String),
    /// An error has failed the compilation.
    Failed,
}

/// Builds and links in the new code of the planned regions, and then the probes of `subjects`.
pub fn emit(
    host: &Host,
    plan: &FunctionPlan,
    subjects: Option<&Subjects>,
    options: &Options,
) -> Emission {
    let function = &*plan.detection.function;
    let sites: Vec<Site> = plan.planned().map(site).collect();
    let (target, codegen) = (codegen_target(host), options.codegen());
    let mut why = "is not valid IR".to_owned();
    let ending = host.edit(function, options.verify, |ir| {
        let build = || lory_codegen::emit(ir, function, &sites, target, &codegen, DONE_PROPERTY);
        let new_code = match failure::catch_and_warn(host, build) {
            Ok(new_code) => new_code,
            Err(panic) => {
                why = panic;
                return Ending::Withdrawn;
            }
        };
        let link = || {
            let landmarks = new_code.attach(ir, function, &sites, &codegen, DONE_PROPERTY);
            if let Some(subjects) = subjects {
                profiling::instrument(host, ir, function, subjects, &landmarks);
            }
        };
        match failure::catch(link) {
            Ok(()) => Ending::Complete,
            Err(panic) => {
                why = panic;
                Ending::Broken
            }
        }
    });
    match ending {
        Ending::Complete => Emission::Done,
        Ending::Withdrawn => Emission::Withdrawn(why),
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

fn site<'a>((Region { cfg, .. }, versions): (&'a Region, &'a [Planned])) -> Site<'a> {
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
    }
}
