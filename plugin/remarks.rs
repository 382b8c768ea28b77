//! One verdict for each source nest.

use itertools::Itertools;
use llvm::{Function, Host, NaturalLoopId, RemarkKind, ValueId};
use lory_analysis::{Detection, Reason};
use lory_optimizer::Decline;
use lory_scop::LoopId;

use crate::planning::Planned;
use crate::stages::{Asts, Obstacle, Outcome};
use crate::steering::Note;

pub struct Verdict {
    pub at: NaturalLoopId,
    pub kind: RemarkKind,
    pub name: &'static str,
    pub message: String,
    pub blocker: Option<ValueId>,
}

impl Obstacle {
    pub fn explain(&self, host: &Host, function: &Function) -> String {
        match self {
            Obstacle::Rejected(rejection) => rejection.explain(host, function),
            Obstacle::Declined(Decline::NoGain) => {
                "no legal order is predicted to be clearly faster than this one".into()
            }
            Obstacle::Declined(Decline::Unlikely { alternatives }) => format!(
                "it is one of {} alternatives, and gains too little to repay their compile time; \
                 name the function in -lory-only-func to have it optimized",
                alternatives + 1
            ),
            Obstacle::PastLimit => "it lies past -lory-region-limit".into(),
            Obstacle::BadFile => "its JSCoP file was refused".into(),
            Obstacle::Declined(Decline::TooSmall) => {
                "it is too small to repay a run-time check".into()
            }
            Obstacle::NeedsHeap => "it would need malloc, which this code may not call".into(),
            Obstacle::CannotOutline => {
                "the new loops would be a function, which this target cannot call".into()
            }
        }
    }

    fn verdict(&self, host: &Host, function: &Function, at: NaturalLoopId) -> Verdict {
        let (kind, name) = match self {
            Obstacle::Rejected(rejection) if rejection.reason == Reason::SingleLoop => {
                (RemarkKind::Analysis, rejection.reason.name())
            }
            Obstacle::Rejected(rejection) => (RemarkKind::Missed, rejection.reason.name()),
            Obstacle::Declined(Decline::NoGain) => (RemarkKind::Missed, "NoGain"),
            Obstacle::Declined(Decline::Unlikely { .. }) => (RemarkKind::Missed, "OneOfMany"),
            Obstacle::PastLimit => (RemarkKind::Missed, "RegionLimit"),
            Obstacle::BadFile => (RemarkKind::Missed, "BadJScopFile"),
            Obstacle::Declined(Decline::TooSmall) => (RemarkKind::Missed, "TooSmall"),
            Obstacle::NeedsHeap => (RemarkKind::Missed, "NeedsHeap"),
            Obstacle::CannotOutline => (RemarkKind::Missed, "UnsupportedTarget"),
        };
        let blocker = if let Obstacle::Rejected(rejection) = self {
            rejection.at
        } else {
            None
        };
        Verdict {
            at,
            kind,
            name,
            blocker,
            message: format!("not optimized: {}", self.explain(host, function)),
        }
    }
}

fn achieved(Planned { model, plan, .. }: &Planned, nest: LoopId) -> String {
    let phrases = match &model.imported {
        Some((path, _)) => [
            vec![format!("imported from {}", path.display())],
            lory_optimizer::describe_refinements(&plan.tree),
        ]
        .concat(),
        None => vec![lory_optimizer::describe(&model.scop, &plan.tree, nest)],
    };
    model.changes.iter().chain(&phrases).join(", ")
}

fn assumed(planned: &Planned) -> Option<String> {
    let reasons = planned
        .ast
        .assumptions
        .iter()
        .map(|assumption| assumption.reason)
        .sorted()
        .dedup()
        .map(|reason| reason.describe())
        .join("; ");
    (!reasons.is_empty()).then(|| format!("the new loops run where: {reasons}"))
}

/// `outcomes` has an entry for each region.
pub fn verdicts(
    host: &Host,
    detection: &Detection,
    outcomes: &[Outcome<&Planned>],
) -> Vec<Verdict> {
    let function = &*detection.function;
    let mut verdicts = Vec::new();
    for (region, outcome) in detection.regions.iter().zip(outcomes) {
        verdicts.extend(region.shape.nests.iter().map(|&at| match outcome {
            Ok(planned) => {
                let message = achieved(
                    planned,
                    region
                        .shape
                        .loop_id(at)
                        .expect("a nest is one of the loops"),
                );
                Verdict {
                    at,
                    kind: RemarkKind::Passed,
                    name: "Optimized",
                    message,
                    blocker: None,
                }
            }
            Err(obstacle) => obstacle.verdict(host, function, at),
        }));
    }
    // The outermost loop speaks for a rejected nest. Only the regions within it are news.
    let is_outermost = |verdict: &Verdict| function[verdict.at].parent.is_none();
    verdicts.extend(
        detection.rejections.iter().map(|(at, rejection)| {
            Obstacle::Rejected(rejection.clone()).verdict(host, function, *at)
        }),
    );
    verdicts.retain(|verdict| {
        is_outermost(verdict)
            || verdict.kind == RemarkKind::Passed
            || verdict.kind != RemarkKind::Analysis
                && detection
                    .regions
                    .iter()
                    .any(|region| region.shape.nests.contains(&verdict.at))
    });
    // Unswitching leaves several copies of one source nest, and the best outcome is the one that counts.
    let ranked = verdicts.into_iter().sorted_by_key(|verdict| {
        (
            verdict.kind != RemarkKind::Passed,
            std::cmp::Reverse(function.nest_depth(verdict.at)),
        )
    });
    ranked
        .unique_by(|verdict| place(host, function, verdict))
        .collect()
}

fn place(
    host: &Host,
    function: &Function,
    verdict: &Verdict,
) -> Result<llvm::Location, NaturalLoopId> {
    host.loop_location(function, verdict.at).ok_or(verdict.at)
}

/// The verdicts in the order of the source, each region's notes after them.
pub fn with_notes(
    host: &Host,
    asts: &Asts,
    outcomes: &[Outcome<&Planned>],
    mut verdicts: Vec<Verdict>,
) -> Vec<Verdict> {
    let Detection {
        function, regions, ..
    } = asts.detection();
    for (region, outcome, missed) in itertools::izip!(regions, outcomes, &asts.deps.scops.notes) {
        let note = |kind, name, message| Verdict {
            at: region.shape.nests[0],
            kind,
            name,
            message,
            blocker: None,
        };
        verdicts.extend(
            missed
                .iter()
                .map(|Note { name, message }| note(RemarkKind::Missed, name, message.clone())),
        );
        let check = outcome.as_ref().ok().copied().and_then(assumed);
        verdicts.extend(check.map(|message| note(RemarkKind::Analysis, "RunTimeCheck", message)));
    }
    verdicts
        .into_iter()
        .sorted_by_key(|verdict| place(host, function, verdict))
        .collect()
}
