//! The four analyses. Each result is immutable, and has one outcome for each detected region.

use std::fmt::Write;
use std::rc::Rc;

use llvm::{Host, timed};
use lory_analysis::{Detection, Reason, Region, Rejection};
use lory_optimizer::{Decline, Machine};
use lory_scop::Scop;
use lory_scop::dependences::{self, Dependences};

use crate::entry::{StageId, cached};
use crate::options::Options;
use crate::planning::{Planned, plan};
use crate::steering::{self, Model, Note};
use crate::target::codegen_target;
use crate::{failure, machine};

pub trait Stage: Sized + 'static {
    const ID: StageId;

    /// Nothing if an earlier stage has nothing.
    fn compute(host: &Host, options: &Options) -> Option<Self>;

    fn print(&self, host: &Host, options: &Options) -> String;
}

/// Why a region keeps its original loops.
#[derive(Clone, Debug)]
pub enum Obstacle {
    Rejected(Rejection),
    Declined(Decline),
    NeedsHeap,
    /// The target has no call that could reach the new loops.
    CannotOutline,
    /// An error has said what is wrong with its JSCoP file.
    BadFile,
    /// `-lory-region-limit` holds it back.
    PastLimit,
}

pub type Outcome<T> = Result<T, Obstacle>;

impl<T: Into<Rejection>> From<T> for Obstacle {
    fn from(rejection: T) -> Obstacle {
        Obstacle::Rejected(rejection.into())
    }
}

pub struct Detected(pub Detection);

pub struct Scops {
    pub detected: Rc<Detected>,
    pub models: Vec<Outcome<Model>>,
    pub notes: Vec<Vec<Note>>,
}

pub struct Deps {
    pub scops: Rc<Scops>,
    pub regions: Vec<Outcome<(Model, Dependences)>>,
}

/// Its regions are the earlier stages' own, unless one was too large and had to be split.
pub struct Asts {
    pub deps: Rc<Deps>,
    pub regions: Vec<Outcome<Planned>>,
}

/// Runs one phase on one region, with a fresh budget. A panic stops this region alone.
pub fn phase<T>(
    name: &str,
    host: &Host,
    scop: &Scop,
    budget: u64,
    work: impl FnOnce() -> Outcome<T>,
) -> Outcome<T> {
    let ctx = scop.spaces.ctx();
    ctx.set_budget(budget);
    let outcome = timed(name, || failure::catch_and_warn(host, work)).map_err(Reason::Internal)?;
    let spent = ctx.operations();
    log::debug!(
        "{} {}: {name} took {spent} isl operations of {budget}",
        scop.function,
        scop.name
    );
    outcome
}

impl Detected {
    fn print_each<T>(
        &self,
        title: &str,
        host: &Host,
        outcomes: &[Outcome<T>],
        print: impl Fn(&T) -> String,
    ) -> String {
        let Detection {
            function, regions, ..
        } = &self.0;
        let mut text = String::new();
        for (region, outcome) in regions.iter().zip(outcomes) {
            let body = outcome.as_ref().map_or_else(
                |obstacle| format!("  none: {}\n", obstacle.explain(host, function)),
                &print,
            );
            let _ = write!(
                text,
                "{title} of region {} in '{}':\n{body}",
                region.shape.name(function),
                function.name
            );
        }
        text
    }
}

impl Stage for Detected {
    const ID: StageId = StageId::Detect;

    fn compute(host: &Host, options: &Options) -> Option<Self> {
        if let Some(option) = options.exclusion(&host.name()) {
            let function = Rc::new(host.read());
            let nests = function
                .loop_ids()
                .filter(|&id| function[id].parent.is_none());
            let rejections = nests
                .map(|id| (id, Reason::FunctionAttribute(option).into()))
                .collect();
            return Some(Detected(Detection {
                function,
                regions: Vec::new(),
                rejections,
            }));
        }
        Some(Detected(timed("Lory detection", || {
            lory_analysis::detect(host, &options.analysis(), options.allow_sanitized)
        })))
    }

    fn print(&self, host: &Host, _: &Options) -> String {
        let Detection {
            function,
            regions,
            rejections,
        } = &self.0;
        let regions = regions
            .iter()
            .map(|region| format!("  Region {}\n", region.shape.name(function)));
        let rejections = rejections.iter().map(|(id, why)| {
            format!(
                "  Rejected {} [{}]: {}\n",
                function[function[*id].header].name,
                why.reason.name(),
                why.explain(host, function)
            )
        });
        std::iter::once(format!("Regions of '{}':\n", function.name))
            .chain(regions)
            .chain(rejections)
            .collect()
    }
}

impl Scops {
    fn of(host: &Host, detected: Rc<Detected>, options: &Options) -> Scops {
        let built = timed("Lory models", || {
            lory_analysis::build_scops(host, &detected.0, &options.analysis())
        });
        let (models, notes) = steering::steer(host, &detected.0, built, options);
        Scops {
            detected,
            models,
            notes,
        }
    }
}

impl Stage for Scops {
    const ID: StageId = StageId::Scops;

    fn compute(host: &Host, options: &Options) -> Option<Self> {
        Some(Scops::of(host, cached(host)?, options))
    }

    fn print(&self, host: &Host, _: &Options) -> String {
        self.detected
            .print_each("Model", host, &self.models, |model| model.scop.to_string())
    }
}

impl Deps {
    fn of(host: &Host, scops: Rc<Scops>, options: &Options) -> Deps {
        let compute = |model: &Outcome<Model>| {
            let model @ Model { scop, imported, .. } = model.as_ref().map_err(Clone::clone)?;
            phase(
                "Lory dependences",
                host,
                scop,
                options.budget(scop, options.dependences_budget),
                || {
                    let found = imported.as_ref().map_or_else(
                        || dependences::compute(scop),
                        |(_, order)| order.dependences(scop),
                    );
                    Ok((model.clone(), found?))
                },
            )
        };
        Deps {
            regions: scops.models.iter().map(compute).collect(),
            scops,
        }
    }
}

impl Stage for Deps {
    const ID: StageId = StageId::Deps;

    fn compute(host: &Host, options: &Options) -> Option<Self> {
        Some(Deps::of(host, cached(host)?, options))
    }

    fn print(&self, host: &Host, _: &Options) -> String {
        self.scops
            .detected
            .print_each("Dependences", host, &self.regions, |(_, dependences)| {
                dependences.to_string()
            })
    }
}

impl Asts {
    fn of(host: &Host, deps: Rc<Deps>, options: &Options) -> Asts {
        let (detection, target) = (&deps.scops.detected.0, codegen_target(host));
        let each =
            |(region, outcome, alternatives): (&Region, &Outcome<(Model, Dependences)>, usize)| {
                let (model, dependences) = outcome.as_ref().map_err(Clone::clone)?;
                let machine = machine::describe(
                    host,
                    &detection.function,
                    &region.shape,
                    &model.scop,
                    options,
                );
                let machine = Machine {
                    has_heap: target.has_heap,
                    ..machine
                };
                plan(
                    host,
                    model,
                    dependences,
                    &machine,
                    target,
                    options.search(model, alternatives),
                    options,
                )
            };
        let regions = itertools::izip!(&detection.regions, &deps.regions, detection.alternatives());
        Asts {
            regions: regions.map(each).collect(),
            deps,
        }
    }

    pub fn detection(&self) -> &Detection {
        &self.deps.scops.detected.0
    }

    /// Nothing if no region is too large, or none of those has a part to try.
    fn split(&self, host: &Host, options: &Options) -> Option<Detection> {
        let size_obstacle = |outcome: &Outcome<Planned>| match outcome {
            Err(Obstacle::Rejected(rejection)) if rejection.reason.is_about_size() => {
                Some(rejection.clone())
            }
            _ => None,
        };
        let obstacles: Vec<_> = self.regions.iter().map(size_obstacle).collect();
        // A JSCoP file belongs to a whole region.
        if options.import || options.export || obstacles.iter().all(Option::is_none) {
            return None;
        }
        timed("Lory detection", || {
            self.detection()
                .split(host, &obstacles, &options.analysis())
        })
    }
}

impl Stage for Asts {
    const ID: StageId = StageId::Ast;

    fn compute(host: &Host, options: &Options) -> Option<Self> {
        // Each round plans the function's other regions again.
        const MAX_SPLITS: usize = 3;
        let mut asts = Asts::of(host, cached(host)?, options);
        for _ in 0..MAX_SPLITS {
            let Some(detection) = asts.split(host, options) else {
                break;
            };
            let scops = Scops::of(host, Rc::new(Detected(detection)), options);
            asts = Asts::of(
                host,
                Rc::new(Deps::of(host, Rc::new(scops), options)),
                options,
            );
        }
        Some(asts)
    }

    fn print(&self, host: &Host, options: &Options) -> String {
        self.deps
            .scops
            .detected
            .print_each("AST", host, &self.regions, |planned| {
                planned
                    .ast
                    .to_c(&planned.model.scop, options.print_accesses)
            })
    }
}
