//! The remarks and the report on a function: one verdict for each source nest, and notes.

use std::cmp::Reverse;

use itertools::Itertools;
use llvm::{Function, Host, NaturalLoopId, RemarkKind};

use crate::options::Options;
use crate::outcome::{FunctionPlan, Note, Planned};
use crate::report;
use crate::verdicts::{self, Verdict};

pub fn are_wanted(host: &Host, options: &Options) -> bool {
    host.remarks_wanted() || options.report.is_some()
}

/// What is to be said of a function.
#[derive(Default)]
pub struct Account {
    remarks: Vec<Verdict>,
    report: Vec<lory_report::Nest>,
}

impl Account {
    pub fn of(host: &Host, plan: &FunctionPlan, options: &Options) -> Account {
        if !are_wanted(host, options) {
            return Account::default();
        }
        let function = &*plan.detection.function;
        let place = |verdict: &Verdict| place(host, function, verdict.at);
        // Unswitching leaves several copies of a source nest, and the best outcome counts.
        let verdicts = (verdicts::of_function(host, plan).into_iter())
            .sorted_by_key(|verdict| {
                let depth = function.nest_depth(verdict.at);
                (verdict.kind != RemarkKind::Passed, Reverse(depth))
            })
            .unique_by(place)
            .collect_vec();
        let reported = verdicts.iter().filter(|_| options.report.is_some());
        Account {
            report: reported
                .map(|verdict| report::describe(host, plan, verdict, options))
                .collect(),
            remarks: (verdicts.into_iter().chain(notes(plan)))
                .sorted_by_key(place)
                .collect(),
        }
    }

    pub fn publish(self, host: &Host, function: &Function, options: &Options) {
        if let Some(path) = &options.report {
            report::append(host, path, &self.report);
        }
        for remark in self.remarks {
            host.remark(
                function,
                remark.at,
                remark.kind,
                remark.name,
                &remark.message,
            );
        }
    }
}

/// Without debug information, each loop is a place of its own.
fn place(
    host: &Host,
    function: &Function,
    at: NaturalLoopId,
) -> Result<llvm::Location, NaturalLoopId> {
    host.loop_location(function, at).ok_or(at)
}

/// For each region, what options asked for in vain, and what its run-time check tests.
fn notes(plan: &FunctionPlan) -> Vec<Verdict> {
    let mut notes = Vec::new();
    for (region, plan) in plan.regions() {
        let note = |kind, name, message| Verdict {
            at: region.cfg.nests[0],
            kind,
            name,
            message,
            blocker: None,
        };
        for Note { name, message } in plan.model.iter().flat_map(|model| &model.notes) {
            notes.push(note(RemarkKind::Missed, name, message.clone()));
        }
        let check = plan.planned.as_deref().ok().and_then(assumed);
        notes.extend(check.map(|message| note(RemarkKind::Analysis, "RunTimeCheck", message)));
    }
    notes.extend(plan.vectorized.iter().map(|body| Verdict {
        at: body.at,
        kind: RemarkKind::Analysis,
        name: "RunTimeCheck",
        message: format!(
            "the vector loop runs where: {}",
            body.plan.assumptions.join("; ")
        ),
        blocker: None,
    }));
    notes
}

fn assumed(versions: &[Planned]) -> Option<String> {
    let reasons = (versions.iter())
        .flat_map(|planned| &planned.ast.assumptions)
        .map(|assumption| assumption.reason)
        .sorted()
        .map(|reason| reason.describe())
        .dedup()
        .join("; ");
    (!reasons.is_empty()).then(|| format!("the new loops run where: {reasons}"))
}
