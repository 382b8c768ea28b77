//! Runs a command under the sampler, and makes a profile of its samples.

use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use itertools::Itertools;
use lory_report::probes::{Probe, Role, Subject};
use lory_sampler::Samples;
use signal_hook::consts::SIGINT;
use wait4::{ResUse, Wait4};

use crate::plugin;
use crate::text::shown_path;
use lory_report::profile::{Entry, Profile, SeenLoop, Trips};

pub struct Recording {
    pub profile: Profile,
    pub status: ExitStatus,
}

/// A probe that ran: the sampler's record of it, and the two JSON descriptions in that record, parsed.
struct Sighting {
    subject: Subject,
    probe: Probe,
    site: lory_sampler::Site,
}

/// While `work` runs, Ctrl-C ends only the program that it waits for, whose profile is still wanted.
pub fn outlive_interrupt<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let is_over = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register_conditional_default(SIGINT, is_over.clone())?;
    let result = work();
    is_over.store(true, Ordering::SeqCst);
    result
}

/// `name` is what the profile calls the program.
pub fn record(command: &mut Command, name: String) -> Result<Recording> {
    record_by(command, name, |command| command.spawn()?.wait4())
}

/// `wait` runs the command.
pub fn record_by(
    command: &mut Command,
    name: String,
    wait: impl FnOnce(&mut Command) -> io::Result<ResUse>,
) -> Result<Recording> {
    let scratch = tempfile::tempdir()?;
    let table = std::path::absolute(scratch.path().join("samples"))?;
    lory_sampler::create_table(&table).context("cannot make the table of samples")?;
    let mut hasher = DefaultHasher::new();
    hasher.write(lory_sampler::LIBRARY);
    let library = format!("sampler-{:016x}.so", hasher.finish());
    let library = plugin::cached(Path::new(&library), lory_sampler::LIBRARY)?;
    command.env(lory_sampler::LIBRARY_VARIABLE, library);
    command.env(lory_sampler::TABLE_VARIABLE, &table);

    let ended =
        wait(command).with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let samples = lory_sampler::read_table(&table).context("cannot read the table of samples")?;
    if samples.has_overflowed {
        eprintln!("lory: warning: more nests ran than a profile holds, and some are left out");
    }
    Ok(Recording {
        profile: gather(samples, ended.rusage.utime + ended.rusage.stime, name)?,
        status: ended.status,
    })
}

/// `spent` is the processor time of the command and of the processes that it waited for.
fn gather(samples: Samples, spent: Duration, name: String) -> Result<Profile> {
    let in_sites: Duration = samples.sites.iter().map(|site| site.time).sum();
    let total = spent.max(in_sites + samples.outside).as_secs_f64();
    let read = |site: lory_sampler::Site| -> serde_json::Result<Sighting> {
        Ok(Sighting {
            subject: serde_json::from_str(&site.subject)?,
            probe: serde_json::from_str(&site.probe)?,
            site,
        })
    };
    let sightings: Vec<Sighting> = (samples.sites.into_iter().map(read).try_collect())
        .context("the program's probes are damaged, or from another release of Lory")?;
    let mut entries = (sightings.into_iter())
        .map(with_shown_paths)
        .into_group_map_by(|sighting| {
            // Inlining and templates make copies of a nest. Those with one verdict count as one.
            let nest = &sighting.subject.nest;
            let place = (nest.location.clone()).ok_or_else(|| nest.function.clone());
            (place, nest.message.clone())
        })
        .into_iter()
        .sorted_by(|(a, _), (b, _)| a.cmp(b))
        .map(|(_, alike)| entry(alike, total))
        .collect_vec();
    entries.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    Ok(Profile::new(name, total, entries))
}

fn with_shown_paths(mut sighting: Sighting) -> Sighting {
    let Subject {
        nest,
        together_with,
        within,
    } = &mut sighting.subject;
    let of_loops = (sighting.probe.loops.iter_mut()).flat_map(|seen| &mut seen.location);
    let of_nests = (nest.location.iter_mut().chain(&mut nest.blocker)).chain(together_with);
    let around = within.iter_mut().flat_map(|around| &mut around.location);
    for location in of_nests.chain(of_loops).chain(around) {
        location.file = shown_path(location.file.as_ref());
    }
    sighting
}

fn entry(mut sightings: Vec<Sighting>, total: f64) -> Entry {
    // The copy that took longest speaks for all.
    sightings.sort_by(|a, b| (b.site.time, &b.site.probe).cmp(&(a.site.time, &a.site.probe)));
    let time_of = |counts: fn(&Role) -> bool| {
        let counted = sightings
            .iter()
            .filter(|sighting| counts(&sighting.probe.role));
        counted
            .map(|sighting| sighting.site.time)
            .sum::<Duration>()
            .as_secs_f64()
    };
    let roles = || sightings.iter().map(|sighting| &sighting.probe.role);
    let failure = |role: &Role| match role {
        Role::CheckFailed(assumption) => Some(assumption.clone()),
        _ => None,
    };
    let (seconds, subject) = (time_of(|_| true), sightings[0].subject.clone());
    Entry {
        nest: subject.nest,
        together_with: subject.together_with,
        within: subject.within,
        seconds,
        share: if total > 0.0 { seconds / total } else { 0.0 },
        loops: seen_loops(&sightings),
        new_loops_ran: roles().any(|role| matches!(role, Role::CheckPassed)),
        new_loops_seconds: time_of(|role| matches!(role, Role::NewCode)),
        failed_assumptions: roles().filter_map(failure).unique().collect(),
    }
}

/// In the source's order, with the trip counts of all the sites that record them.
fn seen_loops(sightings: &[Sighting]) -> Vec<SeenLoop> {
    let first_line = |sighting: &&Sighting| {
        let first = sighting.probe.loops.first();
        let line = first.and_then(|first| Some(first.location.as_ref()?.line));
        (line, std::cmp::Reverse(sighting.probe.loops.len()))
    };
    let mut seen: Vec<SeenLoop> = Vec::new();
    for Sighting { probe, site, .. } in sightings.iter().sorted_by_key(first_line) {
        for (index, (place, range)) in probe.loops.iter().zip(&site.trips).enumerate() {
            // Without debug information, only their order tells loops of one depth apart.
            let twins = probe.loops[..index]
                .iter()
                .filter(|twin| *twin == place)
                .count();
            let trips = range.as_ref().map(|range| Trips {
                least: *range.start(),
                most: *range.end(),
            });
            match seen
                .iter_mut()
                .filter(|known| known.place == *place)
                .nth(twins)
            {
                Some(known) => known.trips = known.trips.into_iter().chain(trips).reduce(hull),
                None => seen.push(SeenLoop {
                    place: place.clone(),
                    trips,
                }),
            }
        }
    }
    seen
}

fn hull(a: Trips, b: Trips) -> Trips {
    Trips {
        least: a.least.min(b.least),
        most: a.most.max(b.most),
    }
}
