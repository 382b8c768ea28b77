//! From a model to a checked plan. The order comes from a JSCoP file, from a file of schedules, or else from the search.

use std::cell::LazyCell;

use itertools::Itertools;
use llvm::Host;
use lory_analysis::{Detection, ParamRole, Reason, Region};
use lory_optimizer::{Decline, Machine, Proposal, ShortCase};
use lory_report::counts::{Counted, Prediction};
use lory_schedule::checker::{self, CheckedPlan, Violation};
use lory_schedule::file::Key;
use lory_schedule::{Fault, Schedule, Script};
use lory_scop::Assumption;
use lory_scop::dependences::Dependences;

use crate::budget::Phases;
use crate::options::Options;
use crate::outcome::{ImportedOrder, Model, Obstacle, Origin, Outcome};
use crate::schedule_files::ScheduleFiles;
use crate::target::codegen_target;
use crate::{bodies, culprits, exchange, machine, report};

/// What all regions of a function are planned with.
#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub host: &'a Host,
    pub detection: &'a Detection,
    pub options: &'a Options,
    pub files: &'a ScheduleFiles<'a>,
    /// A plan must also beat the source's order with its bodies vectorized.
    pub weighs_bodies: bool,
}

/// One version of a region.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub region: &'a Region,
    pub model: &'a Model,
    pub dependences: &'a Dependences,
    pub short: Option<&'a ShortCase>,
}

pub fn schedule(planner: Planner, subject: Subject) -> Outcome<(CheckedPlan, Origin)> {
    let (phases, scop) = (
        Phases::new(planner.host, planner.options).for_hot(subject.model.is_hot),
        &subject.model.scop,
    );
    if let Some(imported) = &subject.model.imported {
        return Ok((refine_imported(planner, subject, imported)?, Origin::JScop));
    }
    let case = subject.short.map_or(Vec::new(), ShortCase::assumptions);
    let key = phases.run("Lory schedule files", scop, || {
        Ok(planner.files.key(scop, &case)?)
    })?;
    let record = |script: Option<&Script>| {
        if let Some(key) = &key {
            (planner.files).write(key, script, || legend(planner, subject));
        }
    };
    let options = planner.options;
    let is_varied = |key: &Key| {
        subject.short.is_none()
            && (options.variant_of.is_empty() || options.variant_of.contains(&key.model))
    };
    let variant = options
        .variant
        .filter(|_| key.as_ref().is_some_and(is_varied));
    let stored = key
        .as_ref()
        .and_then(|key| stored(planner, subject, key, &case).transpose());
    let current = match (stored, variant) {
        (Some(stored), None) => {
            match &stored {
                Ok((_, origin)) => record(origin.script()),
                Err(Obstacle::Declined(_)) => record(None),
                Err(_) => {}
            }
            return stored;
        }
        (Some(Ok((_, origin))), _) => origin.script().cloned(),
        (Some(Err(Obstacle::Declined(_))) | None, _) => None,
        (Some(Err(obstacle)), _) => return Err(obstacle),
    };
    let scheduling = phases.with_budget(options.schedule_budget);
    let script = scheduling.run("Lory scheduling", scop, || {
        let proposal = match variant {
            Some(seed) => {
                let allowed = options.search(subject.model, 0, codegen_target(planner.host));
                lory_optimizer::vary(
                    scop,
                    subject.dependences,
                    &describe_machine(planner, subject),
                    &allowed,
                    current.as_ref(),
                    seed,
                )
            }
            None => search(planner, subject),
        };
        proposal.map_err(Obstacle::of_refusal)
    })?;
    record(script.as_ref().ok());
    let script = script.map_err(|decline| {
        let function = &planner.detection.function;
        Obstacle::Declined(culprits::named(
            planner.host,
            function,
            subject.region,
            scop,
            decline,
        ))
    })?;
    let plan = phases.run("Lory checking", scop, || {
        (script.check(scop, subject.dependences, &case)).map_err(|fault| match fault {
            Fault::Isl(error) => error.into(),
            Fault::Illegal { step, cause } => {
                let step = script.lines().nth(step).unwrap_or_default();
                Reason::Internal(format!("the checker refused the step '{step}': {cause}")).into()
            }
        })
    })?;
    Ok((plan, Origin::Search(script)))
}

/// Nothing if the file has no entry for `key`.
fn stored(
    planner: Planner,
    subject: Subject,
    key: &Key,
    case: &[Assumption],
) -> Outcome<Option<(CheckedPlan, Origin)>> {
    let Planner {
        host,
        options,
        files,
        ..
    } = planner;
    let Some(entry) = files.find(key)? else {
        return Ok(None);
    };
    let script = (entry.script.clone()).ok_or(Obstacle::Declined(Decline::Kept))?;
    let has_threads = options.parallel && codegen_target(host).has_threads;
    let runnable = if has_threads {
        script.clone()
    } else {
        script.serial()
    };
    // An error speaks of arrays by their names in the source.
    let scop = report::renamed(
        host,
        &planner.detection.function,
        subject.region,
        &subject.model.scop,
    )
    .scop;
    let plan = Phases::new(host, options)
        .for_hot(subject.model.is_hot)
        .run("Lory checking", &scop, || {
            (runnable.check(&scop, subject.dependences, case)).map_err(|fault| match fault {
                Fault::Isl(error) => error.into(),
                Fault::Illegal { step, cause } => files.refuse(entry, step, &cause),
            })
        })?;
    Ok(Some((plan, Origin::File(script))))
}

/// For `-lory-write-counts`.
pub fn write_counts(
    planner: Planner,
    subject: Subject,
    plan: &CheckedPlan,
    origin: &Origin,
) -> Outcome<()> {
    let (Some(path), Some(script)) = (&planner.options.write_counts, origin.script()) else {
        return Ok(());
    };
    let (scop, machine) = (&subject.model.scop, describe_machine(planner, subject));
    let predict = |tree| {
        Phases::new(planner.host, planner.options).run("Lory counting", scop, || {
            let lory_optimizer::Prediction { cycles, counts } =
                lory_optimizer::predict(scop, subject.dependences, &machine, tree)?;
            Ok(Prediction { cycles, counts })
        })
    };
    let counted = Counted {
        script: script.to_string(),
        source: predict(None)?,
        plan: predict(Some(&plan.tree))?,
    };
    report::append(planner.host, path, &[counted]);
    Ok(())
}

fn describe_machine(planner: Planner, subject: Subject) -> Machine {
    let Planner {
        host,
        detection,
        options,
        ..
    } = planner;
    Machine {
        has_heap: codegen_target(host).has_heap,
        ..machine::describe(
            host,
            &detection.function,
            &subject.region.cfg,
            &subject.model.scop,
            options,
        )
    }
}

fn search(planner: Planner, subject: Subject) -> Proposal {
    let Subject {
        region,
        model,
        dependences,
        short,
    } = subject;
    let (scop, machine) = (&model.scop, &describe_machine(planner, subject));
    let alternatives = planner.detection.alternatives(region);
    let mut allowed = (planner.options).search(model, alternatives, codegen_target(planner.host));
    if planner.options.bodies_first {
        return Ok(Err(Decline::BodiesGainMore));
    }
    let gain_of_bodies = LazyCell::new(|| match planner.weighs_bodies {
        true => bodies::gain(
            planner.host,
            &planner.detection.function,
            &region.cfg,
            planner.options,
        ),
        false => 1.0,
    });
    let optimize = |machine: &Machine, allowed: &lory_optimizer::Options| {
        lory_optimizer::optimize_against(scop, dependences, machine, allowed, &|| *gain_of_bodies)
    };
    if let Some(short) = short {
        return short.optimize(scop, dependences, machine, &allowed);
    }
    let decline = match optimize(machine, &allowed)? {
        Err(decline) => decline,
        script => return Ok(script),
    };
    // The cost model gives the source the group's size too, but only the new loops can be vectorized to fit it.
    if region.case.has(ParamRole::GroupSize) {
        return lory_optimizer::in_source_order(scop, dependences, machine, &allowed);
    }
    // Tiles and unroll-and-jam must beat the vector loops that LLVM would make for contiguous data. Where it cannot make
    // those, they are themselves the plan.
    let Some(machine) = machine::without_byte_strided_vectors(machine, region) else {
        return Ok(Err(decline));
    };
    (allowed.tiling, allowed.register_tiling) = (false, false);
    optimize(&machine, &allowed)
}

fn refine_imported(
    planner: Planner,
    subject: Subject,
    imported: &ImportedOrder,
) -> Outcome<CheckedPlan> {
    let (Planner { host, options, .. }, dependences) = (planner, subject.dependences);
    let (phases, scop) = (Phases::new(host, options), &subject.model.scop);
    exchange::check_order(phases, scop, dependences, imported)?;
    let (machine, allowed) = (
        describe_machine(planner, subject),
        options.refinement(codegen_target(host)),
    );
    let plan =
        (phases.with_budget(options.schedule_budget)).run("Lory scheduling", scop, || {
            let refined = lory_optimizer::refine(
                scop,
                dependences,
                Schedule::of_import(scop, &imported.order).tree,
                &machine,
                &allowed,
            );
            (refined.and_then(|schedule| schedule.plan(scop))).map_err(Obstacle::of_refusal)
        })?;
    phases.run("Lory checking", scop, || {
        checker::check(scop, dependences, plan).map_err(|violation| match violation {
            Violation::Isl(error) => error.into(),
            other => Reason::Internal(format!("the checker refused the new order: {other}")).into(),
        })
    })
}

/// Where the region's nests are, and what a script's names stand for.
fn legend(planner: Planner, subject: Subject) -> Vec<String> {
    let (host, function) = (planner.host, &*planner.detection.function);
    let scop = report::renamed(host, function, subject.region, &subject.model.scop).scop;
    let places =
        (subject.region.cfg.nests.iter()).filter_map(|&nest| host.loop_location(function, nest));
    let places = places.map(|at| format!("{}:{}", at.file, at.line));
    let fixed = subject.region.case.params().iter().map(|param| {
        let name = host.variable_name(function, param.value);
        format!(
            "where {} = {}",
            name.unwrap_or(param.role.noun().into()),
            param.constant
        )
    });
    let short = subject
        .short
        .map(|short| format!("where the inner loops run at most {} times", short.most));
    let statements = report::legend(host, function, &scop);
    (places
        .unique()
        .chain(fixed.unique())
        .chain(short)
        .chain(statements))
    .collect()
}
