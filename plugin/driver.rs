//! The pipeline, from top to bottom. docs/architecture.md describes each phase.
//!
//! ```text
//! detect -> model -> find_dependences -> plan -> generate_code
//!             ^                            |
//!             +---- parts of a region -----+
//!                   that is too large
//! ```
//!
//! `plan` takes each likely case of a region's parameters through the same phases, for a version of its own.
//! It does the same for the model without the tests of data that skip work.
//! The first four are the pass manager's analyses, and change no IR.

use std::rc::Rc;

use itertools::{Itertools, izip};
use llvm::{Host, timed};
use lory_analysis::{Case, Detection, ParamRole, Reason, Region, Rejection};
use lory_optimizer::{Decline, Machine, ShortCase, Treatment};
use lory_scop::Scop;
use lory_scop::checker::{self, Violation};
use lory_scop::dependences::{self, Dependences};
use lory_scop::plan::Plan;

use crate::budget::Phases;
use crate::culprits;
use crate::emission::{self, Emission};
use crate::options::Options;
use crate::outcome::{FunctionPlan, Model, Obstacle, Outcome, Planned, RegionPlan};
use crate::profiling::Subjects;
use crate::remarks::Account;
use crate::target::{can_outline, codegen_target};
use crate::{bisection, exchange, machine, model_options, speculation, versions};

/// How often a region's parts may be split again.
const MAX_SPLITS: usize = 3;

/// ScopDetection.
pub fn detect(host: &Host, options: &Options) -> Detection {
    if let Some(option) = options.exclusion(&host.name()) {
        return Detection::excluded(host, option);
    }
    timed("Lory detection", || {
        lory_analysis::detect(host, &options.analysis(), options.allow_sanitized)
    })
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
    rewrite(host, detection, region, scop, options)
}

fn rewrite(
    host: &Host,
    detection: &Detection,
    region: &Region,
    scop: Scop,
    options: &Options,
) -> Outcome<Rc<Model>> {
    let phases = Phases::new(host, options);
    let live = model_options::eliminate_dead_iterations(phases, Model::of(scop))?;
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
    let Model { scop, imported, .. } = &*model.clone()?;
    let phases = Phases::new(host, options).with_budget(options.dependences_budget);
    phases.run("Lory dependences", scop, || {
        Ok(Rc::new(match imported {
            Some(imported) => imported.order.dependences(scop)?,
            None => dependences::compute(scop)?,
        }))
    })
}

/// From a model to loop IR: the search, the checker, IslAst and lowering.
fn plan_region(
    host: &Host,
    detection: &Detection,
    region: &Region,
    model: Rc<Model>,
    shared_dependences: Rc<Dependences>,
    short: Option<Rc<ShortCase>>,
    options: &Options,
) -> Outcome<Planned> {
    if !can_outline(&host.target()) {
        return Err(Obstacle::CannotOutline);
    }
    let (scop, phases) = (&model.scop, Phases::new(host, options));
    let (dependences, target) = (&*shared_dependences, codegen_target(host));
    let machine = Machine {
        has_heap: target.has_heap,
        ..machine::describe(host, &detection.function, &region.cfg, scop, options)
    };

    let scheduling = phases.with_budget(options.schedule_budget);
    let plan = if let Some(imported) = &model.imported {
        exchange::check_order(phases, scop, dependences, imported)?;
        let (order, allowed) = (imported.order.tree(), options.refinement(target));
        scheduling.run("Lory scheduling", scop, || {
            Ok(lory_optimizer::refine(
                scop,
                dependences,
                order,
                &machine,
                &allowed,
            )?)
        })?
    } else {
        let allowed = options.search(&model, detection.alternatives(region), target);
        scheduling.run("Lory scheduling", scop, || {
            if let Some(short) = &short {
                let plan = short.plan(scop, dependences, &machine, &allowed)?;
                return plan.ok_or(Obstacle::Declined(Decline::TooSmall));
            }
            search(region, scop, dependences, &machine, allowed)?
                .map_err(|decline| {
                    culprits::named(host, &detection.function, region, scop, decline)
                })
                .map_err(Obstacle::Declined)
        })?
    };
    let plan = phases.run("Lory checking", scop, || {
        checker::check(scop, dependences, plan).map_err(|violation| match violation {
            Violation::Isl(error) => error.into(),
            other => Reason::Internal(format!("the checker refused the new order: {other}")).into(),
        })
    })?;
    timed("Lory rehearsal", || {
        lory_analysis::rehearse_rounding(host, &detection.function, region)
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
        plan,
        ast,
        program,
    })
}

/// Tiles and unroll-and-jam must beat the vector loops that LLVM would make for contiguous data. Where it cannot
/// make those, they are themselves the plan.
fn search(
    region: &Region,
    scop: &Scop,
    dependences: &Dependences,
    machine: &Machine,
    mut allowed: lory_optimizer::Options,
) -> isl::Result<Result<Plan, Decline>> {
    let outcome = lory_optimizer::optimize(scop, dependences, machine, &allowed)?;
    // The cost model gives the source the group's size too, but only the new loops can be vectorized to fit it.
    if region.case.has(ParamRole::GroupSize) && outcome.is_err() {
        let plan = lory_optimizer::in_source_order(scop, dependences, machine, &allowed)?;
        return Ok(plan.ok_or(Decline::TooSmall));
    }
    match machine::without_byte_strided_vectors(machine, region) {
        Some(machine) if outcome.is_err() => {
            (allowed.tiling, allowed.register_tiling) = (false, false);
            lory_optimizer::optimize(scop, dependences, &machine, &allowed)
        }
        _ => Ok(outcome),
    }
}

/// A region's place on the worklist.
enum Work {
    Unmodelled,
    Unplanned(Outcome<Rc<Model>>, Outcome<Rc<Dependences>>),
    Finished(RegionPlan),
}

/// Plans each region, given its model and dependences. One that proves too large returns to the
/// worklist in parts.
pub fn plan(
    host: &Host,
    mut detection: Rc<Detection>,
    models: &[Outcome<Rc<Model>>],
    dependences: &[Outcome<Rc<Dependences>>],
    options: &Options,
) -> FunctionPlan {
    let mut worklist = izip!(models, dependences)
        .map(|(model, dependences)| Work::Unplanned(model.clone(), dependences.clone()))
        .collect_vec();
    // A JSCoP file belongs to a whole region.
    let may_split = !options.import && !options.export;
    let mut splits_left = if may_split { MAX_SPLITS } else { 0 };
    loop {
        let plans = izip!(&detection.regions, worklist)
            .map(|(region, work)| finish(host, &detection, region, work, options))
            .collect_vec();
        let too_large = plans.iter().map(size_obstacle).collect_vec();
        let split = (splits_left > 0 && too_large.iter().any(Option::is_some)).then(|| {
            timed("Lory detection", || {
                detection.split(host, &too_large, &options.analysis())
            })
        });
        let Some(parts) = split.flatten() else {
            return FunctionPlan { detection, plans };
        };
        worklist = (parts.regions.iter())
            .map(
                |region| match detection.position_unchanged(&parts, region) {
                    Some(index) => Work::Finished(plans[index].clone()),
                    None => Work::Unmodelled,
                },
            )
            .collect();
        (detection, splits_left) = (Rc::new(parts), splits_left - 1);
    }
}

fn finish(
    host: &Host,
    detection: &Detection,
    region: &Region,
    work: Work,
    options: &Options,
) -> RegionPlan {
    let (model, dependences) = match work {
        Work::Finished(plan) => return plan,
        Work::Unplanned(model, dependences) => (model, dependences),
        Work::Unmodelled => {
            let model = model(host, detection, region, options);
            let dependences = find_dependences(host, &model, options);
            (model, dependences)
        }
    };
    let detected = model.clone().and_then(|model| {
        plan_region(
            host,
            detection,
            region,
            model,
            dependences.clone()?,
            None,
            options,
        )
    });
    let declined = match &detected {
        Err(Obstacle::Declined(decline)) => Some(decline.clone()),
        _ => None,
    };
    let short = match (&model, &dependences) {
        (Ok(model), Ok(dependences)) if detected.is_ok() || declined.is_some() => {
            let has_plan = detected.is_ok();
            plan_short(
                host,
                detection,
                region,
                model,
                dependences,
                has_plan,
                options,
            )
            .transpose()
        }
        _ => None,
    };
    let likely = timed("Lory detection", || {
        detection.likely_cases(host, region, &options.analysis())
    });
    let plan_case = |case| plan_case(host, detection, region, case, options);
    let likeliest = likely.cases.first().cloned();
    let guarded = versions::choose(detected, &region.case, short, likely, plan_case);
    let plan_speculatively = |first: Option<&Planned>| {
        let scop = &first
            .map(|first| &first.model)
            .or(model.as_ref().ok())?
            .scop;
        if !options.analysis().versions || !lory_optimizer::may_skip_work(scop) {
            return None;
        }
        let specialize = |case| detection.specialize(host, region, case, &options.analysis());
        let region = match first {
            Some(first) => first.region.clone(),
            None => (likeliest.and_then(specialize)).unwrap_or_else(|| region.clone()),
        };
        plan_without_tests(host, detection, &region, options)
    };
    RegionPlan {
        planned: speculation::with_version(guarded, options, plan_speculatively),
        model,
        dependences,
        declined,
    }
}

/// A version for short extents, if their role makes those likely. Rows are collapsed only where no other plan gains.
fn plan_short(
    host: &Host,
    detection: &Detection,
    region: &Region,
    model: &Rc<Model>,
    dependences: &Rc<Dependences>,
    has_plan: bool,
    options: &Options,
) -> Outcome<Option<Planned>> {
    let allowed = options.search(model, detection.alternatives(region), codegen_target(host));
    if !options.analysis().versions || !model.changes.is_empty() || !allowed.allows_short_versions()
    {
        return Ok(None);
    }
    let scop = &model.scop;
    let found = Phases::new(host, options).run("Lory rewriting", scop, || {
        Ok(match ShortCase::of_members(scop)? {
            // An alternative is most often the copy that LLVM has made of a nest for an empty inner loop.
            None if !has_plan && detection.alternatives(region) == 0 => {
                ShortCase::of_rows(scop, &|id| {
                    machine::may_vectorize(host, &detection.function, &region.cfg, id)
                })?
            }
            members => members,
        })
    })?;
    let Some(short) = found else { return Ok(None) };
    let (model, dependences) = match &short.treatment {
        Treatment::Collapsed(collapsed) => {
            let model = Rc::new(Model {
                rewrites: [&model.rewrites[..], &["loops collapsed"]].concat(),
                ..Model::of((**collapsed).clone())
            });
            (model.clone(), find_dependences(host, &Ok(model), options)?)
        }
        _ => (model.clone(), dependences.clone()),
    };
    let short = Some(Rc::new(short));
    plan_region(host, detection, region, model, dependences, short, options).map(Some)
}

/// All phases again, for one case of the parameters. Nothing if that does not translate.
fn plan_case(
    host: &Host,
    detection: &Detection,
    region: &Region,
    case: Case,
    options: &Options,
) -> Option<Outcome<Planned>> {
    let region = timed("Lory detection", || {
        detection.specialize(host, region, case, &options.analysis())
    })?;
    let model = model(host, detection, &region, options);
    let planned = find_dependences(host, &model, options).and_then(|dependences| {
        plan_region(host, detection, &region, model?, dependences, None, options)
    });
    Some(planned)
}

/// All phases again, for data on which no test skips work. Nothing if there is no such test.
fn plan_without_tests(
    host: &Host,
    detection: &Detection,
    region: &Region,
    options: &Options,
) -> Option<Outcome<Planned>> {
    let scop = lory_analysis::build_scop(host, detection, region, &options.analysis()).ok()?;
    let speculate = || Ok(lory_optimizer::speculate(&scop)?);
    let speculated = Phases::new(host, options).run("Lory speculation", &scop, speculate);
    let model =
        (speculated.transpose()?).and_then(|scop| rewrite(host, detection, region, scop, options));
    let planned = find_dependences(host, &model, options).and_then(|dependences| {
        plan_region(host, detection, region, model?, dependences, None, options)
    });
    Some(planned)
}

fn size_obstacle(plan: &RegionPlan) -> Option<Rejection> {
    match &plan.planned {
        Err(Obstacle::Rejected(rejection)) if rejection.reason.is_about_size() => {
            Some(rejection.clone())
        }
        _ => None,
    }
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

/// CodeGeneration, the probes of a profile, and the verdicts.
pub fn generate_code(host: &Host, plan: &FunctionPlan, options: &Options) -> Change {
    let plan = bisection::within_limit(host, plan, options);
    let has_bad_file =
        (plan.plans.iter()).any(|plan| matches!(plan.planned, Err(Obstacle::BadFile)));
    if has_bad_file || plan.planned().next().is_none() {
        return keep_loops(host, &plan, Obstacle::BadFile, options);
    }
    // The verdicts are put into words while the IR is still the source's.
    let account = Account::of(host, &plan, options);
    let subjects = Subjects::of(host, &plan, options);
    let emit = || emission::emit(host, &plan, subjects.as_ref(), options);
    match timed("Lory emission", emit) {
        Emission::Done => account.publish(host, &plan.detection.function, options),
        Emission::Withdrawn(why) => {
            keep_loops(host, &plan, Reason::Internal(why).into(), options);
        }
        Emission::Failed => {}
    }
    Change::NewLoops
}

/// For a function whose planned regions all stay as they are, because of `obstacle`.
pub fn keep_loops(
    host: &Host,
    plan: &FunctionPlan,
    obstacle: Obstacle,
    options: &Options,
) -> Change {
    let kept = plan.holding_back(|_| Some(obstacle.clone()));
    Account::of(host, &kept, options).publish(host, &kept.detection.function, options);
    let Some(subjects) = Subjects::of(host, &kept, options) else {
        return Change::None;
    };
    emission::emit(host, &kept, Some(&subjects), options);
    Change::Edited
}
