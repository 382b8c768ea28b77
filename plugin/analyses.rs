//! The four analyses that the pass manager caches. Each result is immutable, and asks the driver
//! for one phase on each region.

use std::any::Any;
use std::fmt::Write;
use std::rc::Rc;

use llvm::Host;
use lory_analysis::Detection;
use lory_scop::dependences::Dependences;

use crate::driver;
use crate::options::Options;
use crate::outcome::{FunctionPlan, Model, Outcome, Planned};
use crate::{planning, verdicts};

/// `register.cpp` has the same values.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum AnalysisId {
    Detect,
    Scops,
    Deps,
    Ast,
}

/// What the pass manager holds: a result, or nothing if computing it panicked.
pub type Cached = Option<Rc<dyn Any>>;

/// The pass manager's results for one function.
#[derive(Clone, Copy)]
pub struct Analyses<'a> {
    pub host: &'a Host,
    /// Computes a result unless it is cached.
    pub look_up: fn(&Host, AnalysisId) -> Cached,
}

impl Analyses<'_> {
    pub fn get<A: Analysis>(self) -> Option<Rc<A>> {
        (self.look_up)(self.host, A::ID)?.downcast().ok()
    }
}

pub trait Analysis: Sized + 'static {
    const ID: AnalysisId;

    /// Nothing if an earlier analysis has nothing.
    fn compute(analyses: Analyses, options: &Options) -> Option<Self>;

    fn print(&self, host: &Host, options: &Options) -> String;
}

/// ScopInfo: a model for each region.
pub struct Scops {
    detection: Rc<Detection>,
    models: Vec<Outcome<Rc<Model>>>,
}

pub struct Deps {
    scops: Rc<Scops>,
    dependences: Vec<Outcome<Rc<Dependences>>>,
}

impl Analysis for Detection {
    const ID: AnalysisId = AnalysisId::Detect;

    fn compute(analyses: Analyses, options: &Options) -> Option<Self> {
        Some(driver::detect(analyses.host, options))
    }

    fn print(&self, host: &Host, _: &Options) -> String {
        let function = &*self.function;
        let mut text = format!("Regions of '{}':\n", function.name);
        for region in &self.regions {
            _ = writeln!(text, "  Region {}", region.cfg.name(function));
        }
        for (id, rejection) in &self.rejections {
            let (header, name) = (
                &function[function[*id].header].name,
                rejection.reason.name(),
            );
            let why = rejection.explain(host, function);
            _ = writeln!(text, "  Rejected {header} [{name}]: {why}");
        }
        text
    }
}

impl Analysis for Scops {
    const ID: AnalysisId = AnalysisId::Scops;

    fn compute(analyses: Analyses, options: &Options) -> Option<Self> {
        let detection: Rc<Detection> = analyses.get()?;
        let models = (detection.regions.iter())
            .map(|region| driver::model(analyses.host, &detection, region, options))
            .collect();
        Some(Scops { detection, models })
    }

    fn print(&self, host: &Host, _: &Options) -> String {
        print_regions("Model", host, &self.detection, &self.models, |model| {
            model.scop.to_string()
        })
    }
}

impl Analysis for Deps {
    const ID: AnalysisId = AnalysisId::Deps;

    fn compute(analyses: Analyses, options: &Options) -> Option<Self> {
        let scops: Rc<Scops> = analyses.get()?;
        let dependences = (scops.models.iter())
            .map(|model| driver::find_dependences(analyses.host, model, options))
            .collect();
        Some(Deps { scops, dependences })
    }

    fn print(&self, host: &Host, _: &Options) -> String {
        let detection = &self.scops.detection;
        print_regions(
            "Dependences",
            host,
            detection,
            &self.dependences,
            Rc::to_string,
        )
    }
}

impl Analysis for FunctionPlan {
    const ID: AnalysisId = AnalysisId::Ast;

    fn compute(analyses: Analyses, options: &Options) -> Option<Self> {
        let Deps { scops, dependences } = &*analyses.get::<Deps>()?;
        let detection = scops.detection.clone();
        Some(planning::plan(
            analyses.host,
            detection,
            &scops.models,
            dependences,
            options,
        ))
    }

    fn print(&self, host: &Host, options: &Options) -> String {
        let outcomes = self.plans.iter().map(|plan| &plan.planned);
        print_regions("AST", host, &self.detection, outcomes, |versions| {
            let print = |planned: &Planned| {
                let condition =
                    verdicts::version_condition(host, &self.detection.function, versions, planned);
                let heading = condition.map_or(String::new(), |when| format!("// {when}\n"));
                heading
                    + &planned
                        .ast
                        .to_c(&planned.model.scop, options.print_accesses)
            };
            versions.iter().map(print).collect()
        })
    }
}

fn print_regions<'a, T: 'a>(
    title: &str,
    host: &Host,
    detection: &Detection,
    outcomes: impl IntoIterator<Item = &'a Outcome<T>>,
    print: impl Fn(&T) -> String,
) -> String {
    let function = &*detection.function;
    let mut text = String::new();
    for (region, outcome) in detection.regions.iter().zip(outcomes) {
        let name = region.cfg.name(function);
        _ = writeln!(text, "{title} of region {name} in '{}':", function.name);
        text += &match outcome {
            Ok(value) => print(value),
            Err(obstacle) => format!("  none: {}\n", verdicts::explain(host, function, obstacle)),
        };
    }
    text
}
