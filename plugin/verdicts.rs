//! Which loops of a function count as nests, and the verdict on each.

use std::rc::Rc;

use itertools::Itertools;
use llvm::{Function, Host, NaturalLoopId, RemarkKind, ValueId};
use lory_analysis::{Detection, FixedParam, ParamRole, Reason, Rejection};
use lory_optimizer::{Decline, Treatment};
use lory_scop::{Expr, Names};

use crate::exposure::{INLINED_PROPERTY, UNCOLLAPSED_PROPERTY};
use crate::outcome::{FunctionPlan, Obstacle, Origin, Planned, Vectorized};
use crate::report;

const NOT_OPTIMIZED: &str = "not optimized";

#[derive(Clone)]
pub struct Verdict {
    pub at: NaturalLoopId,
    pub kind: RemarkKind,
    pub name: &'static str,
    pub message: String,
    pub blocker: Option<ValueId>,
}

/// One for each nest in the IR, which may have several copies of a source nest.
pub fn of_function(host: &Host, plan: &FunctionPlan) -> Vec<Verdict> {
    let detection = &*plan.detection;
    let function = &*detection.function;
    let mut verdicts = Vec::new();
    for (region, plan) in plan.regions() {
        let declined = |decline: &Decline, at| {
            let nest = (region.cfg.loop_id(at)).expect("a nest is one of the loops");
            let decline = match decline {
                Decline::NoGain(forecast) => Decline::NoGain(forecast.for_nest(nest)),
                other => other.clone(),
            };
            kept(host, function, &Obstacle::Declined(decline), at)
        };
        verdicts.extend(region.cfg.nests.iter().map(|&at| match &plan.planned {
            Ok(versions) => {
                let mut verdict = optimized(host, function, versions, at);
                if let Some(decline) = &plan.declined {
                    verdict.message += &format!("; otherwise {}", declined(decline, at).message);
                }
                verdict
            }
            Err(Obstacle::Declined(decline)) => declined(decline, at),
            Err(obstacle) => kept(host, function, obstacle, at),
        }));
    }
    verdicts.retain(|verdict| {
        verdict.kind != RemarkKind::Analysis || function[verdict.at].parent.is_none()
    });
    let rejected = (detection.rejections.iter())
        .filter(|(at, rejection)| is_nest(host, detection, *at, rejection));
    verdicts.extend(
        rejected.map(|(at, rejection)| kept(host, function, &rejection.clone().into(), *at)),
    );
    let verdicts = with_vector_loops(host, plan, verdicts).into_iter();
    verdicts
        .map(|verdict| with_exposure(function, verdict))
        .collect()
}

/// Adds what an earlier pass has done to the nest. One that is no longer collapsed has gained by that alone.
fn with_exposure(function: &Function, verdict: Verdict) -> Verdict {
    let has = |property: &str| {
        function[verdict.at]
            .properties
            .iter()
            .any(|name| name == property)
    };
    let message = match verdict.kind == RemarkKind::Passed {
        true if has(UNCOLLAPSED_PROPERTY) => format!("uncollapsed, {}", verdict.message),
        true if has(INLINED_PROPERTY) => format!("calls inlined, {}", verdict.message),
        false if has(UNCOLLAPSED_PROPERTY) => format!(
            "uncollapsed; {}",
            verdict.message.replacen(NOT_OPTIMIZED, "not reordered", 1)
        ),
        _ => return verdict,
    };
    Verdict {
        kind: RemarkKind::Passed,
        name: "Optimized",
        message,
        blocker: None,
        ..verdict
    }
}

/// A nest with a vectorized body counts as optimized, and still says why it keeps its order.
fn with_vector_loops(host: &Host, plan: &FunctionPlan, mut verdicts: Vec<Verdict>) -> Vec<Verdict> {
    let function = &*plan.detection.function;
    let nest_of = |body: &&Rc<Vectorized>| {
        let mut around = function.loops_around(function[body.at].header);
        around
            .find(|&id| verdicts.iter().any(|verdict| verdict.at == id))
            .unwrap_or(body.at)
    };
    let nests = plan.vectorized.iter().into_group_map_by(nest_of);
    for (at, bodies) in nests.into_iter().sorted_by_key(|&(at, _)| at) {
        let describe = |body: &&Rc<Vectorized>| {
            let place = host
                .loop_location(function, body.at)
                .filter(|_| body.at != at);
            let place = place.map_or(String::new(), |place| format!(" at line {}", place.line));
            let width = format!("body vectorized {} wide{place}", body.plan.lanes);
            [width.as_str()].iter().chain(&body.plan.phrases).join(", ")
        };
        let is_replaced = |verdict: &mut Verdict| {
            let is_within = |body: &&Rc<Vectorized>| {
                function.loop_contains(body.at, function[verdict.at].header)
            };
            verdict.at == at || bodies.iter().any(is_within)
        };
        let replaced = verdicts.extract_if(.., is_replaced).collect_vec();
        let is_of_nest = |old: &&Verdict| old.at == at && !function[at].children.is_empty();
        let why = replaced
            .iter()
            .find(is_of_nest)
            .map(|old| old.message.replacen(NOT_OPTIMIZED, "not reordered", 1));
        verdicts.push(Verdict {
            at,
            kind: RemarkKind::Passed,
            name: "Optimized",
            message: bodies.iter().map(describe).unique().chain(why).join("; "),
            blocker: None,
        });
    }
    verdicts
}

/// Whether a rejected loop needs a verdict of its own. The loop around it speaks for it if they
/// were rejected alike, or if it is merely that loop's innermost part.
fn is_nest(host: &Host, detection: &Detection, at: NaturalLoopId, rejection: &Rejection) -> bool {
    let function = &*detection.function;
    let Some(parent) = function[at].parent else {
        return true;
    };
    let outer = detection.rejections.iter().find(|(id, _)| *id == parent);
    let shares_cause = outer.is_some_and(|(_, outer)| match outer.at {
        Some(blocker) => {
            (function[blocker].block).is_some_and(|block| function.loop_contains(at, block))
        }
        None => outer.reason == rejection.reason,
    });
    // Before inlining, it was the outermost loop of a function.
    let is_inlined = host.inlined_from(function, at) != host.inlined_from(function, parent);
    let has_siblings = function[parent].children.len() > 1;
    if shares_cause {
        is_inlined && has_siblings && !function[at].children.is_empty()
    } else {
        is_inlined || !function[at].children.is_empty()
    }
}

fn optimized(host: &Host, function: &Function, versions: &[Planned], at: NaturalLoopId) -> Verdict {
    let describe = |planned: &Planned| {
        let changes = changes(planned, at);
        match version_condition(host, function, versions, planned) {
            Some(condition) => format!("{condition}: {changes}"),
            None => changes,
        }
    };
    Verdict {
        at,
        kind: RemarkKind::Passed,
        name: "Optimized",
        message: versions.iter().map(describe).join("; "),
        blocker: None,
    }
}

/// When `planned`, one of `versions`, is tried: `where stride = dilation = 1`, or `otherwise`. Nothing if it is
/// the only one, and for any case.
pub fn version_condition(
    host: &Host,
    function: &Function,
    versions: &[Planned],
    planned: &Planned,
) -> Option<String> {
    if planned.is_general() {
        return (versions.len() > 1).then(|| "otherwise".into());
    }
    let name = |param: &FixedParam| {
        (host.variable_name(function, param.value)).unwrap_or(param.role.noun().into())
    };
    let params = planned.region.case.params();
    let constants = params
        .iter()
        .map(|param| param.constant)
        .sorted()
        .rev()
        .dedup();
    let fixed = constants.map(|constant| {
        let alike = params.iter().filter(|param| param.constant == constant);
        format!("{} = {constant}", alike.map(name).unique().join(" = "))
    });
    let short = planned.short.iter().map(|short| {
        let renamed = report::renamed(host, function, &planned.region, &planned.model.scop);
        let named = |expr: &Expr| {
            let is_named = !expr.mentions(&|var| renamed.unnamed.contains(&var));
            is_named.then(|| renamed.scop.expr(expr))
        };
        let words = match &short.treatment {
            Treatment::Unrolled(id, values) => named(&(*id).into())
                .map(|name| format!("{} <= {name} <= {}", values.start(), values.end())),
            _ => (short.extents.iter().map(named).collect::<Option<Vec<_>>>())
                .map(|names| format!("{} <= {}", names.join(", "), short.most)),
        };
        words.unwrap_or(format!("the inner loops run at most {} times", short.most))
    });
    let of_data = (planned.is_speculative()).then(|| "no test of data skips work".into());
    let conditions = fixed.chain(short).chain(of_data);
    Some(format!("where {}", conditions.format(" and ")))
}

/// What one version does to the nest `at`.
pub fn changes(planned: &Planned, at: NaturalLoopId) -> String {
    let Planned {
        region,
        model,
        plan,
        ..
    } = planned;
    let nest = (region.cfg.loop_id(at)).expect("a nest is one of the loops");
    let with_refinements = |first: &str| {
        [
            vec![first.into()],
            lory_optimizer::describe_refinements(&plan.tree),
        ]
        .concat()
    };
    let phrases = match &model.imported {
        Some(imported) => with_refinements(&format!("imported from {}", imported.path.display())),
        None => match planned.short.as_ref().map(|short| &short.treatment) {
            Some(Treatment::Unrolled(..)) => with_refinements("unrolled for each size"),
            Some(Treatment::Collapsed(_)) => with_refinements("collapsed"),
            None if region.case.has(ParamRole::GroupSize)
                && lory_optimizer::keeps_order(&model.scop, &plan.tree, nest) =>
            {
                with_refinements("compiled for that size")
            }
            _ => vec![lory_optimizer::describe(&model.scop, &plan.tree, nest)],
        },
    };
    let by_file =
        matches!(planned.origin, Origin::File(_)).then(|| "scheduled by its script".into());
    let rings = plan
        .rings()
        .map(|ring| ring.rows)
        .max()
        .map(|rows| match rows {
            1 => "temporaries shrunk to one row".to_owned(),
            _ => format!("temporaries shrunk to {rows} rows"),
        });
    (model
        .changes
        .iter()
        .chain(&by_file)
        .chain(&phrases)
        .chain(&rings))
    .join(", ")
}

fn kept(host: &Host, function: &Function, obstacle: &Obstacle, at: NaturalLoopId) -> Verdict {
    let (kind, blocker) = match obstacle {
        Obstacle::Rejected(rejection) if rejection.reason == Reason::SingleLoop => {
            (RemarkKind::Analysis, rejection.at)
        }
        Obstacle::Rejected(rejection) => (RemarkKind::Missed, rejection.at),
        _ => (RemarkKind::Missed, None),
    };
    Verdict {
        at,
        kind,
        name: remark_name(obstacle),
        message: format!("{NOT_OPTIMIZED}: {}", explain(host, function, obstacle)),
        blocker,
    }
}

fn remark_name(obstacle: &Obstacle) -> &'static str {
    match obstacle {
        Obstacle::Rejected(rejection) => rejection.reason.name(),
        Obstacle::Declined(Decline::NoGain(_) | Decline::BodiesGainMore) => "NoGain",
        Obstacle::Declined(Decline::Unlikely { .. }) => "OneOfMany",
        Obstacle::Declined(Decline::TooSmall) => "TooSmall",
        Obstacle::Declined(Decline::Kept) => "KeptBySchedule",
        Obstacle::BadSchedule => "BadSchedule",
        Obstacle::PastLimit => "RegionLimit",
        Obstacle::BadFile => "BadJScopFile",
        Obstacle::NeedsHeap => "NeedsHeap",
        Obstacle::CannotOutline => "UnsupportedTarget",
    }
}

pub fn explain(host: &Host, function: &Function, obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::Rejected(rejection) => rejection.explain(host, function),
        Obstacle::Declined(Decline::NoGain(forecast)) => forecast.to_string(),
        Obstacle::Declined(Decline::Unlikely { alternatives }) => format!(
            "it is one of {} alternatives, and gains too little to repay their compile time; \
             name the function in -lory-only-func to have it optimized",
            alternatives + 1
        ),
        Obstacle::Declined(Decline::TooSmall) => "it is too small to repay a run-time check".into(),
        Obstacle::Declined(Decline::Kept) => "its schedule says to keep the loops".into(),
        Obstacle::BadSchedule => "its schedule was refused".into(),
        Obstacle::PastLimit => "it lies past -lory-region-limit".into(),
        Obstacle::Declined(Decline::BodiesGainMore) => {
            "no other order gains as much as vectors do in this one".into()
        }
        Obstacle::BadFile => "its JSCoP file was refused".into(),
        Obstacle::NeedsHeap => "it would need malloc, which this code may not call".into(),
        Obstacle::CannotOutline => {
            "the new loops would be a function, which this target cannot call".into()
        }
    }
}
