//! Which nests of a project gained or lost, from profiles with and without the new loops.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use lory_report::{Location, Verdict};

use super::project::{Project, Variant};
use super::race::SHORTEST_TIMED;
use crate::options::Options;
use crate::profile::recording;
use crate::profile::wording::{failures, fate_of_new_loops, seconds};
use crate::text::printable;
use crate::view::wording::{counted, function_of};
use lory_report::profile::{Entry, Profile};

/// Within this factor, two sampled times count as the same.
const NOISE: f64 = 1.1;

struct Change<'a> {
    location: &'a Location,
    /// Of a run with Lory.
    entry: &'a Entry,
    plain_seconds: f64,
    lory_seconds: f64,
}

/// `status` is how a run without probes ends. `prepare` gives a command its input.
pub fn compare(
    project: &Project,
    runs: u32,
    status: ExitStatus,
    prepare: impl Fn(Command) -> Result<Command>,
) -> Result<()> {
    let probed = Options::inherited()?.with("-lory-profile");
    let variants = [
        Variant::new("probed-plain", probed.clone().with("-lory-region-limit=0")),
        Variant::new("probed-lory", probed),
    ];
    for variant in &variants {
        project
            .build(variant)
            .context("the project does not build with -lory-profile")?;
    }
    let mut profiles = [Vec::new(), Vec::new()];
    for _ in 0..runs {
        for (variant, profiles) in variants.iter().zip(&mut profiles) {
            let (recording, _) = project.run(variant, |command| {
                let mut command = prepare(command)?;
                command.stdout(Stdio::null()).stderr(Stdio::null());
                recording::record(&mut command, String::new())
            })?;
            ensure!(
                recording.status == status,
                "with -lory-profile, the run ends with {}; --no-nests does without that build",
                recording.status
            );
            profiles.push(recording.profile);
        }
    }
    let [plain, lory] = &profiles;
    Ok(write(
        &mut io::stdout().lock(),
        changes(plain, lory),
        project.workplace(),
    )?)
}

/// One for each optimized nest that ran, the greatest first. The fastest run of each counts.
fn changes<'a>(plain: &[Profile], lory: &'a [Profile]) -> Vec<Change<'a>> {
    let least_time = |profiles: &[Profile], location: &Location| {
        let time = |profile: &Profile| {
            let here = (profile.nests.iter())
                .filter(|entry| entry.nest.location.as_ref() == Some(location));
            here.fold(0.0, |sum, entry| sum + entry.seconds)
        };
        profiles.iter().map(time).fold(f64::INFINITY, f64::min)
    };
    // A nest may have copies with other verdicts, and the longest comes first.
    let optimized: BTreeMap<&Location, &Entry> = (lory[0].nests.iter().rev())
        .filter(|entry| entry.nest.verdict == Verdict::Optimized)
        .filter_map(|entry| Some((entry.nest.location.as_ref()?, entry)))
        .collect();
    let change = |(location, entry)| Change {
        location,
        entry,
        plain_seconds: least_time(plain, location),
        lory_seconds: least_time(lory, location),
    };
    let size = |change: &Change| (change.plain_seconds - change.lory_seconds).abs();
    (optimized.into_iter().map(change))
        .sorted_by(|a, b| size(b).total_cmp(&size(a)))
        .collect()
}

fn write(out: &mut impl Write, changes: Vec<Change>, root: &Path) -> io::Result<()> {
    let is_timed = |change: &Change| {
        change.plain_seconds.max(change.lory_seconds) >= SHORTEST_TIMED.as_secs_f64()
    };
    let (timed, brief): (Vec<_>, Vec<_>) = changes.into_iter().partition(is_timed);
    if timed.is_empty() {
        return writeln!(
            out,
            "note: no optimized nest ran long enough to be timed; `lory profile` shows where the time goes"
        );
    }
    writeln!(
        out,
        "\nProcessor time of the optimized nests, without and with Lory:"
    )?;
    for change in &timed {
        let (entry, Location { file, line, .. }) = (change.entry, change.location);
        let file = Path::new(file).strip_prefix(root).unwrap_or(file.as_ref());
        let name = format!("{}:{line} in {}", file.display(), function_of(&entry.nest));
        let [plain, lory] = [change.plain_seconds, change.lory_seconds].map(seconds);
        writeln!(
            out,
            "{plain:>10} {lory:>10}  {:<13} {}",
            effect(change),
            printable(&name)
        )?;
        for failure in failures(entry) {
            let note = format!(
                "the new loops {}; failed: {failure}",
                fate_of_new_loops(entry)
            );
            writeln!(out, "{:37}{}", "", printable(&note))?;
        }
    }
    if !brief.is_empty() {
        writeln!(
            out,
            "{} ran too briefly to be timed.",
            counted(brief.len(), "other")
        )?;
    }
    Ok(())
}

fn effect(change: &Change) -> String {
    match change.plain_seconds / change.lory_seconds {
        ratio if ratio.is_infinite() => "gained".into(),
        0.0 => "lost".into(),
        ratio if ratio >= NOISE => format!("gained {ratio:.2}x"),
        ratio if ratio <= 1.0 / NOISE => format!("lost {ratio:.2}x"),
        _ => "no change".into(),
    }
}
