//! One verdict for each source nest.

use itertools::Itertools;
use llvm::{Function, Host, NaturalLoopId, RemarkKind};
use lory_analysis::Reason;
use lory_optimizer::Decline;
use lory_scop::LoopId;

use crate::stages::{Asts, Obstacle, Planned};
use crate::steering::Note;

struct Verdict {
    at: NaturalLoopId,
    kind: RemarkKind,
    name: &'static str,
    message: String,
}

impl Obstacle {
    pub fn explain(&self, host: &Host, function: &Function) -> String {
        match self {
            Obstacle::Rejected(rejection) => rejection.explain(host, function),
            Obstacle::Declined(Decline::NoGain(_)) => {
                "no legal order is predicted to be clearly faster than this one".into()
            }
            Obstacle::BadFile => "its JSCoP file was refused".into(),
            Obstacle::Declined(Decline::TooSmall) => "it is too small to repay a run-time check".into(),
            Obstacle::Declined(Decline::NeedsHeap) => {
                "it would need malloc, which this code may not call".into()
            }
        }
    }

    fn verdict(&self, host: &Host, function: &Function, at: NaturalLoopId) -> Verdict {
        let (kind, name) = match self {
            Obstacle::Rejected(rejection) if rejection.reason == Reason::SingleLoop => {
                (RemarkKind::Analysis, rejection.reason.name())
            }
            Obstacle::Rejected(rejection) => (RemarkKind::Missed, rejection.reason.name()),
            Obstacle::Declined(Decline::NoGain(_)) => (RemarkKind::Missed, "NoGain"),
            Obstacle::BadFile => (RemarkKind::Missed, "BadJScopFile"),
            Obstacle::Declined(Decline::TooSmall) => (RemarkKind::Missed, "TooSmall"),
            Obstacle::Declined(Decline::NeedsHeap) => (RemarkKind::Missed, "NeedsHeap"),
        };
        Verdict { at, kind, name, message: format!("not optimized: {}", self.explain(host, function)) }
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

/// `missed` has the notes of each region.
pub fn report(host: &Host, asts: &Asts, missed: &[Vec<Note>]) {
    let (detection, function) = (&asts.detected.0, &*asts.detected.0.function);
    let (mut verdicts, mut notes) = (Vec::new(), Vec::new());
    for (region, outcome, missed) in itertools::izip!(&detection.regions, &asts.regions, missed) {
        for &at in &region.shape.nests {
            let nest = LoopId(
                region.shape.loops.iter().position(|&own| own == at).expect("a nest is one of the loops"),
            );
            verdicts.push(match outcome {
                Ok(planned) => Verdict {
                    at,
                    kind: RemarkKind::Passed,
                    name: "Optimized",
                    message: achieved(planned, nest),
                },
                Err(obstacle) => obstacle.verdict(host, function, at),
            });
        }
        let note = |message| Verdict {
            at: region.shape.nests[0],
            kind: RemarkKind::Analysis,
            name: "RunTimeCheck",
            message,
        };
        notes.extend(missed.iter().map(|Note { name, message }| Verdict {
            kind: RemarkKind::Missed,
            name,
            ..note(message.clone())
        }));
        notes.extend(outcome.as_ref().ok().and_then(assumed).map(note));
    }
    // The outermost loop speaks for a rejected nest, and only a success within it is news.
    let is_outermost = |verdict: &Verdict| function[verdict.at].parent.is_none();
    verdicts.extend(
        detection
            .rejections
            .iter()
            .map(|(at, rejection)| Obstacle::Rejected(rejection.clone()).verdict(host, function, *at)),
    );
    verdicts.retain(|verdict| {
        is_outermost(verdict)
            || verdict.kind == RemarkKind::Passed
            || !matches!(verdict.name, "SingleLoop")
                && detection.regions.iter().any(|region| region.shape.nests.contains(&verdict.at))
    });
    // Unswitching leaves several copies of one source nest, and the best outcome is the one that counts.
    let place = |verdict: &Verdict| host.loop_location(function, verdict.at).ok_or(verdict.at);
    let ranked = verdicts.into_iter().sorted_by_key(|verdict| {
        (verdict.kind != RemarkKind::Passed, std::cmp::Reverse(function.nest_depth(verdict.at)))
    });
    for verdict in ranked.unique_by(place).chain(notes).sorted_by_key(place) {
        host.remark(function, verdict.at, verdict.kind, verdict.name, &verdict.message);
    }
}
