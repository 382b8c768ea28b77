//! What is said of a nest's run, in the terminal and on the page alike.

use itertools::Itertools;
use lory_report::Verdict;
use lory_report::probes::RefusedLoop;

use crate::view::wording::{counted, tests};
use lory_report::profile::{Entry, Profile, SeenLoop, Trips};

/// Samples come every few milliseconds, so below this the shares are rough.
const SHORT_RUN_SECONDS: f64 = 0.1;

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

pub fn seconds(seconds: f64) -> String {
    format!("{seconds:.3} s")
}

pub fn totals(profile: &Profile, shown: usize) -> String {
    let sum = |part: fn(&Entry) -> f64| profile.nests.iter().map(part).fold(0.0, |a, b| a + b);
    let in_new_loops =
        sum(|entry| entry.new_loops_seconds) / profile.seconds.max(f64::MIN_POSITIVE);
    let mut text = format!(
        "Of {} of processor time, {} went to {}, and {} to Lory's new loops.",
        seconds(profile.seconds),
        percent(sum(|entry| entry.share)),
        counted(profile.nests.len(), "loop nest"),
        percent(in_new_loops),
    );
    if let hidden @ 1.. = profile.nests.len() - shown {
        text += &format!(" --all shows {hidden} more.");
    }
    if profile.seconds < SHORT_RUN_SECONDS {
        text += " The run was too short for these shares to mean much; give it more work.";
    }
    if profile
        .nests
        .iter()
        .any(|entry| entry.nest.location.is_none())
    {
        text += " Some nests have no line; build them with -g.";
    }
    text
}

/// What the run showed, each with its label.
pub fn findings(entry: &Entry) -> Vec<(&'static str, String)> {
    let mut findings = Vec::new();
    if !entry.together_with.is_empty() {
        let lines = entry
            .together_with
            .iter()
            .map(|other| other.line)
            .join(", ");
        let nests = if entry.together_with.len() == 1 {
            "nest at line"
        } else {
            "nests at lines"
        };
        findings.push((
            "includes",
            format!("the {nests} {lines}, optimized with it"),
        ));
    }
    if let Some(RefusedLoop { location, message }) = &entry.within {
        let place = location.as_ref().map(|at| format!(" at line {}", at.line));
        findings.push((
            "within",
            format!("the loop{}, {message}", place.unwrap_or_default()),
        ));
    }
    findings.push(("trips", sizes(&entry.loops)));
    if entry.nest.verdict == Verdict::Optimized {
        findings.push(("new loops", fate_of_new_loops(entry)));
    }
    findings.extend(failures(entry).map(|failure| ("failed", failure)));
    findings
}

pub fn fate_of_new_loops(entry: &Entry) -> String {
    match (entry.new_loops_ran, entry.failed_assumptions.is_empty()) {
        (true, true) => "ran".into(),
        (false, _) => "did not run".into(),
        (true, false) if entry.seconds == 0.0 => "ran on some entries".into(),
        (true, false) => format!(
            "ran on some entries, for {} of its time",
            percent(entry.new_loops_seconds / entry.seconds)
        ),
    }
}

pub fn failures(entry: &Entry) -> impl Iterator<Item = String> {
    entry
        .failed_assumptions
        .iter()
        .map(|assumption| match tests(assumption) {
            tests if tests.is_empty() => format!("the assumption that {}", assumption.reason),
            tests => format!("the assumption that {}: {tests}", assumption.reason),
        })
}

/// As in `100 × (3 to 5)` where each loop holds the next, and else with each loop's line.
fn sizes(loops: &[SeenLoop]) -> String {
    let is_chain = loops
        .iter()
        .zip(1..)
        .all(|(seen, depth)| seen.place.depth == depth);
    let trips = |seen: &SeenLoop| match seen.trips {
        None => "unknown".into(),
        Some(Trips { least, most }) if least == most => most.to_string(),
        Some(Trips { least: 0, most }) => format!("up to {most}"),
        Some(Trips { least, most }) => format!("{least} to {most}"),
    };
    if is_chain {
        let factor = |seen| match trips(seen) {
            text if text.contains(' ') && loops.len() > 1 => format!("({text})"),
            text => text,
        };
        return loops.iter().map(factor).join(" × ");
    }
    let placed = |seen: &SeenLoop| match &seen.place.location {
        Some(location) => format!("{} at line {}", trips(seen), location.line),
        None => format!("{} at depth {}", trips(seen), seen.place.depth),
    };
    loops.iter().map(placed).unique().join(", ")
}
