//! The pipeline, from top to bottom. docs/architecture.md describes each phase.
//!
//! ```text
//! detect -> model -> find_dependences -> plan_version -> generate_code
//! ```
//!
//! The first four are the pass manager's analyses, and change no IR. `planning` takes each version of a region, and each
//! part of one that proves too large, through them again.

use std::rc::Rc;

use llvm::{Function, Host, NaturalLoopId, timed};
use lory_analysis::{Detection, Reason, Region};
use lory_optimizer::{Decline, ShortCase, Treatment};
use lory_scop::Scop;
use lory_scop::dependences::{self, Dependences};

use crate::budget::Phases;
use crate::emission::{self, Emission};
use crate::options::Options;
use crate::outcome::{FunctionPlan, Model, Obstacle, Outcome, Planned};
use crate::profiling::Subjects;
use crate::remarks::Account;
use crate::scheduling::{self, Planner, Subject};
use crate::target::{can_outline, codegen_target};
use crate::triage::Triage;
use crate::usage::{Heat, Usage};
use crate::{bisection, bodies, exchange, model_options, versions};

/// ScopDetection.
pub fn detect(host: &Host, options: &Options) -> Detection {
    if let Some(option) = options.exclusion(&host.name()) {
        return Detection::excluded(host, option);
    }
    let outermost = |function: &Function| function.outermost_loops().collect();
    timed("Lory detection", || detect_among(host, options, outermost))
}

/// The regions that start at the sibling loops that `nests` picks, or within them.
pub fn detect_among(
    host: &Host,
    options: &Options,
    nests: impl Fn(&Function) -> Vec<NaturalLoopId>,
) -> Detection {
    let function = Rc::new(host.read());
    let triage = Triage::new(host, &function, options);
    lory_analysis::detect(
        host,
        function.clone(),
        &nests(&function),
        &options.analysis(),
        options.allow_sanitized,
        &|id| triage.dismissal(id),
    )
}

/// ScopInfo. Import comes last, so that a file describes the model that the same options export.
pub fn model(
    host: &Host,
    detection: &Detection,
    region: &Region,
    options: &Options,
) -> Outcome<Rc<Model>> {
    let scop = timed("Lory models", || {
        lory_analysis::build_scop(host, detection, region, &options.analysis())
    })?;
    let is_open = || options.wants_every_model() || is_hot(host, detection, region, options);
    if lory_optimizer::only_fills_halos(&scop) && !is_open() {
        return Err(Reason::Halo.into());
    }
    rewrite(host, detection, region, scop, options)
}

pub fn is_hot(host: &Host, detection: &Detection, region: &Region, options: &Options) -> bool {
    let usage = Usage::of(host, &detection.function, options);
    region
        .cfg
        .nests
        .iter()
        .any(|&id| usage.heat(id) == Heat::Hot)
}

pub fn rewrite(
    host: &Host,
    detection: &Detection,
    region: &Region,
    scop: Scop,
    options: &Options,
) -> Outcome<Rc<Model>> {
    let is_hot = is_hot(host, detection, region, options);
    let phases = Phases::new(host, options).for_hot(is_hot);
    let live = model_options::eliminate_dead_iterations(
        phases,
        Model {
            is_hot,
            ..Model::of(scop)
        },
    )?;
    let (plain, is_expanded) = model_options::expand(phases, live)?;
    // The rewrites save storage, which is the opposite of expansion.
    let rewritten = if is_expanded {
        None
    } else {
        phases.run("Lory rewriting", &plain.scop, || {
            match lory_optimizer::rewrite(&plain.scop) {
                // They only add to the legal orders.
                Err(isl::Error::Budget) => Ok(None),
                other => Ok(Some(other?)),
            }
        })?
    };
    let unrewritten = plain.scop.clone();
    let model = match rewritten {
        Some((scop, rewrites)) => Model {
            scop,
            rewrites,
            ..plain
        },
        None => plain,
    };
    let (function, cfg) = (&*detection.function, &region.cfg);
    let model = exchange::import(phases, function, cfg, model, &unrewritten)?;
    if let Some(error) = lory_scop::verify(&model.scop).into_iter().next() {
        return Err(Reason::Internal(error).into());
    }
    exchange::export(phases, function, cfg, &model)?;
    Ok(Rc::new(model))
}

pub fn find_dependences(
    host: &Host,
    model: &Outcome<Rc<Model>>,
    options: &Options,
) -> Outcome<Rc<Dependences>> {
    let Model {
        scop,
        imported,
        is_hot,
        ..
    } = &*model.clone()?;
    let phases = Phases::new(host, options)
        .for_hot(*is_hot)
        .with_budget(options.dependences_budget);
    phases.run("Lory dependences", scop, || {
        Ok(Rc::new(match imported {
            Some(imported) => imported.order.dependences(scop)?,
            None => dependences::compute(scop)?,
        }))
    })
}

/// From a model to loop IR: a script, the checker, IslAst and lowering.
pub fn plan_version(
    planner: Planner,
    region: &Region,
    model: Rc<Model>,
    shared_dependences: Rc<Dependences>,
    short: Option<Rc<ShortCase>>,
) -> Outcome<Planned> {
    let Planner { host, options, .. } = planner;
    if !can_outline(&host.target()) {
        return Err(Obstacle::CannotOutline);
    }
    let (scop, phases) = (
        &model.scop,
        Phases::new(host, options).for_hot(model.is_hot),
    );
    let (dependences, target) = (&*shared_dependences, codegen_target(host));
    let subject = Subject {
        region,
        model: &model,
        dependences,
        short: short.as_deref(),
    };
    let (plan, origin) = scheduling::schedule(planner, subject)?;
    scheduling::write_counts(planner, subject, &plan, &origin)?;
    timed("Lory rehearsal", || {
        lory_analysis::rehearse_rounding(host, &planner.detection.function, region)
    })?;
    let ast = phases.run("Lory AST", scop, || {
        Ok(lory_codegen::build_ast(
            scop,
            dependences,
            &plan,
            target,
            &options.codegen(),
        )?)
    })?;
    if !target.has_heap && ast.needs_heap() {
        return Err(Obstacle::NeedsHeap);
    }
    let program = phases.run("Lory lowering", scop, || {
        if !versions::is_satisfiable(scop, &ast.assumptions)? {
            return Err(Obstacle::Declined(Decline::TooSmall));
        }
        let mut program = lory_codegen::lower(scop, &ast, target)?;
        if let Some(Treatment::Unrolled(param, values)) = short.as_ref().map(|case| &case.treatment)
        {
            program = lory_codegen::unroll_cases(program, *param, values.clone());
        }
        lory_codegen::verify(program, scop).map_err(|errors| {
            Reason::Internal(format!("the loop IR is malformed: {}", errors.join("; "))).into()
        })
    })?;
    Ok(Planned {
        region: region.clone(),
        short,
        model,
        dependences: shared_dependences,
        origin,
        plan,
        ast,
        program,
    })
}

/// What has happened to a function. `register.cpp` has the same values.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum Change {
    None,
    /// It needs no cleaning up.
    Edited,
    NewLoops,
}

/// The body vectorizer, CodeGeneration, the probes of a profile, and the verdicts.
pub fn generate_code(host: &Host, plan: &FunctionPlan, options: &Options) -> Change {
    if options.use_profile.is_some()
        && let Some(mismatch) = Usage::of(host, &plan.detection.function, options).mismatch
    {
        host.warn(&format!(
            "lory: the profile is not used for '{}': {mismatch}",
            host.demangle(&host.name())
        ));
    }
    let mut obstacles = (plan.plans.iter()).filter_map(|plan| plan.planned.as_ref().err());
    let plan = match obstacles.find(|obstacle| obstacle.is_error()) {
        Some(bad_file) => plan.holding_back(|_| Some(bad_file.clone())),
        None => bodies::with_vector_loops(host, plan, options),
    };
    let plan = bisection::within_limit(host, &plan, options);
    // The verdicts are put into words while the IR is still the source's.
    let account = Account::of(host, &plan, options);
    let subjects = Subjects::of(host, &plan, options);
    let has_new_loops = plan.planned().next().is_some() || !plan.vectorized.is_empty();
    let change = match (has_new_loops, &subjects) {
        (true, _) => Change::NewLoops,
        (false, Some(_)) => Change::Edited,
        (false, None) => Change::None,
    };
    let emit = || emission::emit(host, &plan, subjects.as_ref(), options);
    match timed("Lory emission", emit) {
        Emission::Done => account.publish(host, &plan.detection.function, options),
        Emission::Withdrawn(why) => {
            let kept = plan.holding_back(|_| Some(Reason::Internal(why.clone()).into()));
            let kept = FunctionPlan::new(kept.detection, kept.plans);
            Account::of(host, &kept, options).publish(host, &kept.detection.function, options);
        }
        Emission::Failed => {}
    }
    change
}
