//! The four analyses. Each result is immutable, and has one outcome for each detected region.

use std::fmt::Write;
use std::rc::Rc;

use llvm::{Host, timed};
use lory_analysis::{Detection, Reason, Rejection};
use lory_codegen::{Architecture, Ast, Lowered};
use lory_optimizer::Decline;
use lory_scop::Scop;
use lory_scop::checker::{self, CheckedPlan, Violation};
use lory_scop::dependences::{self, Dependences};

use crate::entry::{StageId, cached};
use crate::failure;
use crate::options::Options;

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
    pub models: Vec<Outcome<Rc<Scop>>>,
}

pub struct Deps {
    pub detected: Rc<Detected>,
    pub regions: Vec<Outcome<(Rc<Scop>, Dependences)>>,
}

pub struct Asts {
    pub detected: Rc<Detected>,
    pub regions: Vec<Outcome<Planned>>,
}

pub struct Planned {
    pub scop: Rc<Scop>,
    pub plan: CheckedPlan,
    pub ast: Ast,
    pub lowered: Lowered,
}

/// Runs one phase on one region, with a fresh budget. A panic stops this region alone.
fn phase<T>(
    name: &str,
    host: &Host,
    scop: &Scop,
    budget: u64,
    work: impl FnOnce() -> Outcome<T>,
) -> Outcome<T> {
    let ctx = scop.spaces.ctx();
    ctx.set_budget(budget);
    let outcome = timed(name, || failure::catch_and_warn(host, work)).map_err(Reason::Internal)?;
    log::debug!("{} {}: {name} took {} isl operations", scop.function, scop.name, ctx.operations());
    outcome
}

pub fn codegen_target(target: &llvm::Target) -> lory_codegen::Target {
    let names = |part: &str| target.triple.contains(part);
    lory_codegen::Target {
        architecture: match target.triple.split('-').next() {
            Some("x86_64") => Architecture::X86_64,
            Some("aarch64" | "arm64") => Architecture::AArch64,
            _ => Architecture::Other,
        },
        errno_function: match () {
            _ if names("apple") || names("freebsd") => "__error",
            _ if names("android") || names("netbsd") || names("openbsd") => "__errno",
            _ if names("windows") => "_errno",
            _ => "__errno_location",
        },
        pointer_bytes: target.pointer_bytes,
        masked_words: target.masked_words,
        masked_bytes: target.masked_bytes,
    }
}

impl Detected {
    fn print_each<T>(
        &self,
        title: &str,
        host: &Host,
        outcomes: &[Outcome<T>],
        print: impl Fn(&T) -> String,
    ) -> String {
        let Detection { function, regions, .. } = &self.0;
        let mut text = String::new();
        for (region, outcome) in regions.iter().zip(outcomes) {
            let body = outcome
                .as_ref()
                .map_or_else(|obstacle| format!("  none: {}\n", obstacle.explain(host, function)), &print);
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
            let nests = function.loop_ids().filter(|&id| function[id].parent.is_none());
            let rejections = nests.map(|id| (id, Reason::FunctionAttribute(option).into())).collect();
            return Some(Detected(Detection { function, regions: Vec::new(), rejections }));
        }
        Some(Detected(timed("Lory detection", || {
            lory_analysis::detect(host, &options.analysis(), options.allow_sanitized)
        })))
    }

    fn print(&self, host: &Host, _: &Options) -> String {
        let Detection { function, regions, rejections } = &self.0;
        let regions = regions.iter().map(|region| format!("  Region {}\n", region.shape.name(function)));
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

impl Stage for Scops {
    const ID: StageId = StageId::Scops;

    fn compute(host: &Host, options: &Options) -> Option<Self> {
        let detected = cached::<Detected>(host)?;
        let built =
            timed("Lory models", || lory_analysis::build_scops(host, &detected.0, &options.analysis()));
        let rewrite = |built: Result<Scop, Rejection>| {
            let scop = built?;
            let rewritten = phase("Lory rewriting", host, &scop, options.isl_budget, || {
                Ok(lory_optimizer::rewrite(&scop)?)
            })?
            .unwrap_or(scop);
            match lory_scop::verify(&rewritten).into_iter().next() {
                Some(error) => Err(Reason::Internal(error).into()),
                None => Ok(Rc::new(rewritten)),
            }
        };
        Some(Scops { models: built.into_iter().map(rewrite).collect(), detected })
    }

    fn print(&self, host: &Host, _: &Options) -> String {
        self.detected.print_each("Model", host, &self.models, |scop| scop.to_string())
    }
}

impl Stage for Deps {
    const ID: StageId = StageId::Deps;

    fn compute(host: &Host, options: &Options) -> Option<Self> {
        let scops = cached::<Scops>(host)?;
        let compute = |model: &Outcome<Rc<Scop>>| {
            let scop = model.clone()?;
            phase("Lory dependences", host, &scop, options.budget(options.dependences_budget), || {
                Ok((scop.clone(), dependences::compute(&scop)?))
            })
        };
        Some(Deps { detected: scops.detected.clone(), regions: scops.models.iter().map(compute).collect() })
    }

    fn print(&self, host: &Host, _: &Options) -> String {
        self.detected
            .print_each("Dependences", host, &self.regions, |(_, dependences)| dependences.to_string())
    }
}

impl Stage for Asts {
    const ID: StageId = StageId::Ast;

    fn compute(host: &Host, options: &Options) -> Option<Self> {
        let (deps, target) = (cached::<Deps>(host)?, host.target());
        let each = |region: &Outcome<(Rc<Scop>, Dependences)>| {
            region
                .as_ref()
                .map_err(Clone::clone)
                .and_then(|(scop, dependences)| plan(host, scop, dependences, &target, options))
        };
        Some(Asts { detected: deps.detected.clone(), regions: deps.regions.iter().map(each).collect() })
    }

    fn print(&self, host: &Host, options: &Options) -> String {
        self.detected.print_each("AST", host, &self.regions, |planned| {
            planned.ast.to_c(&planned.scop, options.print_accesses)
        })
    }
}

/// From a model to code that is ready to be emitted.
fn plan(
    host: &Host,
    scop: &Rc<Scop>,
    dependences: &Dependences,
    target: &llvm::Target,
    options: &Options,
) -> Outcome<Planned> {
    let (machine, target) = (options.machine(target), codegen_target(target));
    let plan = phase("Lory scheduling", host, scop, options.budget(options.schedule_budget), || {
        lory_optimizer::optimize(scop, dependences, &machine, &options.optimizer())?
            .map_err(Obstacle::Declined)
    })?;
    let plan = phase("Lory checking", host, scop, options.isl_budget, || {
        checker::check(scop, dependences, plan).map_err(|violation| match violation {
            Violation::Isl(error) => error.into(),
            other => Reason::Internal(format!("the checker refused the new order: {other}")).into(),
        })
    })?;
    let ast = phase("Lory AST", host, scop, options.isl_budget, || {
        Ok(lory_codegen::build_ast(scop, dependences, &plan, target, &options.codegen())?)
    })?;
    let lowered = phase("Lory lowering", host, scop, options.isl_budget, || {
        Ok(lory_codegen::lower(scop, &ast, target)?)
    })?;
    Ok(Planned { scop: scop.clone(), plan, ast, lowered })
}
