//! Takes each region of a function, and each of its versions, through the driver's phases.

use std::rc::Rc;

use itertools::{Itertools, izip};
use llvm::{Host, timed};
use lory_analysis::{Case, Detection, Reason, Region, Rejection};
use lory_optimizer::{Decline, ShortCase, Treatment};
use lory_scop::dependences::Dependences;

use crate::budget::Phases;
use crate::driver::{self, find_dependences, plan_version};
use crate::options::Options;
use crate::outcome::{FunctionPlan, Model, Obstacle, Outcome, Planned, RegionPlan};
use crate::schedule_files::ScheduleFiles;
use crate::scheduling::Planner;
use crate::target::codegen_target;
use crate::{machine, speculation, versions};

/// How often a region's parts may be split again.
const MAX_SPLITS: usize = 3;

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
    let files = ScheduleFiles::new(host, options);
    loop {
        let planner = Planner {
            host,
            detection: &detection,
            options,
            files: &files,
            weighs_bodies: false,
        };
        let plans = izip!(&detection.regions, worklist)
            .map(|(region, work)| finish(planner, region, work))
            .collect_vec();
        let too_large = plans.iter().map(size_obstacle).collect_vec();
        let split = (splits_left > 0 && too_large.iter().any(Option::is_some)).then(|| {
            timed("Lory detection", || {
                detection.split(host, &too_large, &options.analysis())
            })
        });
        let Some(parts) = split.flatten() else {
            files.warn_of_stale_entries();
            return FunctionPlan::new(detection, plans);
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

fn finish(planner: Planner, region: &Region, work: Work) -> RegionPlan {
    let Planner {
        host,
        detection,
        options,
        ..
    } = planner;
    let (model, dependences) = match work {
        Work::Finished(plan) => return plan,
        Work::Unplanned(model, dependences) => (model, dependences),
        Work::Unmodelled => {
            let model = driver::model(host, detection, region, options);
            let dependences = find_dependences(host, &model, options);
            (model, dependences)
        }
    };
    let likely = timed("Lory detection", || {
        detection.likely_cases(host, region, &options.analysis())
    });
    let plan_detected = |weighs_bodies| {
        let planner = Planner {
            weighs_bodies,
            ..planner
        };
        (model.clone())
            .and_then(|model| plan_version(planner, region, model, dependences.clone()?, None))
    };
    // No body is vectorized in a region that has any version, so then the general one is wanted too.
    let mut detected = plan_detected(likely.cases.is_empty());
    let leaves_to_bodies = matches!(detected, Err(Obstacle::Declined(Decline::BodiesGainMore)));
    let short = match (&model, &dependences, &detected) {
        (Ok(model), Ok(dependences), Ok(_) | Err(Obstacle::Declined(_))) => {
            let has_plan = detected.is_ok() || leaves_to_bodies;
            plan_short(planner, region, model, dependences, has_plan).transpose()
        }
        _ => None,
    };
    if leaves_to_bodies && matches!(short, Some(Ok(_))) {
        detected = plan_detected(false);
    }
    let declined = match &detected {
        Err(Obstacle::Declined(decline)) => Some(decline.clone()),
        _ => None,
    };
    let likeliest = likely.cases.first().cloned();
    let plan_case = |case| plan_case(planner, region, case);
    let guarded = versions::choose(detected, &region.case, short, likely, plan_case);
    let plan_speculatively = |first: Option<&Planned>| {
        let model = first.map(|first| &first.model).or(model.as_ref().ok())?;
        if !options.analysis().versions || !lory_optimizer::may_skip_work(&model.scop) {
            return None;
        }
        let specialize = |case| detection.specialize(host, region, case, &options.analysis());
        let region = match first {
            Some(first) => first.region.clone(),
            None => (likeliest.and_then(specialize)).unwrap_or_else(|| region.clone()),
        };
        plan_without_tests(planner, &region)
    };
    // Single loops form a region only in order to be fused. If that is declined, they are reported as single loops.
    let function = &detection.function;
    let are_single = !options.is_forced()
        && region
            .cfg
            .loops
            .iter()
            .all(|&id| function[id].children.is_empty());
    let planned = match speculation::with_version(guarded, options, plan_speculatively) {
        Err(Obstacle::Declined(
            Decline::NoGain(_) | Decline::TooSmall | Decline::Unlikely { .. },
        )) if are_single => Err(Reason::SingleLoop.into()),
        planned => planned,
    };
    RegionPlan {
        planned,
        model,
        dependences,
        declined,
    }
}

/// A version for short extents, if their role makes those likely. Rows are collapsed only where no other plan gains.
fn plan_short(
    planner: Planner,
    region: &Region,
    model: &Rc<Model>,
    dependences: &Rc<Dependences>,
    has_plan: bool,
) -> Outcome<Option<Planned>> {
    let Planner {
        host,
        detection,
        options,
        ..
    } = planner;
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
    plan_version(planner, region, model, dependences, short).map(Some)
}

/// All phases again, for one case of the parameters. Nothing if that does not translate.
fn plan_case(planner: Planner, region: &Region, case: Case) -> Option<Outcome<Planned>> {
    let Planner {
        host,
        detection,
        options,
        ..
    } = planner;
    let region = timed("Lory detection", || {
        detection.specialize(host, region, case, &options.analysis())
    })?;
    let model = driver::model(host, detection, &region, options);
    Some(plan_model(planner, &region, model))
}

/// All phases again, for data on which no test skips work. Nothing if there is no such test.
fn plan_without_tests(planner: Planner, region: &Region) -> Option<Outcome<Planned>> {
    let Planner {
        host,
        detection,
        options,
        ..
    } = planner;
    let scop = lory_analysis::build_scop(host, detection, region, &options.analysis()).ok()?;
    let speculate = || Ok(lory_optimizer::speculate(&scop)?);
    let speculated = Phases::new(host, options).run("Lory speculation", &scop, speculate);
    let model = (speculated.transpose()?)
        .and_then(|scop| driver::rewrite(host, detection, region, scop, options));
    Some(plan_model(planner, region, model))
}

fn plan_model(planner: Planner, region: &Region, model: Outcome<Rc<Model>>) -> Outcome<Planned> {
    let dependences = find_dependences(planner.host, &model, planner.options)?;
    plan_version(planner, region, model?, dependences, None)
}

fn size_obstacle(plan: &RegionPlan) -> Option<Rejection> {
    match &plan.planned {
        Err(Obstacle::Rejected(rejection)) if rejection.reason.is_about_size() => {
            Some(rejection.clone())
        }
        _ => None,
    }
}
