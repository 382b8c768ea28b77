//! The one edit of a function's IR, and what becomes of it when it fails halfway.

use llvm::{Ending, Host};
use lory_analysis::{DONE_PROPERTY, Region};
use lory_codegen::Site;

use crate::failure;
use crate::options::Options;
use crate::outcome::{FunctionPlan, Planned};
use crate::target::codegen_target;

/// A failure comes with words that follow "since it".
pub enum Emission {
    Done,
    /// The function is as it was.
    Withdrawn(String),
    Broken(String),
}

pub fn emit(host: &Host, plan: &FunctionPlan, options: &Options) -> Emission {
    let function = &*plan.detection.function;
    let sites: Vec<Site> = plan.planned().map(site).collect();
    let (target, codegen, mut panic) = (codegen_target(host), options.codegen(), None);
    let ending = host.edit(function, options.verify, |ir| {
        let build = || lory_codegen::emit(ir, function, &sites, target, &codegen, DONE_PROPERTY);
        let (ending, result) = match failure::catch_and_warn(host, build) {
            Ok(new) => (
                Ending::Broken,
                failure::catch(|| _ = new.attach(ir, function, &sites, &codegen, DONE_PROPERTY)),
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

fn site<'a>((Region { cfg, .. }, planned): (&'a Region, &'a Planned)) -> Site<'a> {
    Site {
        scop: &planned.model.scop,
        code: &planned.lowered,
        entering: cfg.entering,
        blocks: &cfg.blocks,
        exiting: cfg.exiting(),
        exit: cfg.exit,
        loops: &cfg.loops,
    }
}
