//! How much each loop of a function runs, by Lory's profile or else by LLVM's.

use std::path::Path;

use itertools::Itertools;
use llvm::{Function, Host, NaturalLoopId};
use lory_report::profile::{Entry, Profile};

use crate::options::Options;

/// A nest with less of the run is cold.
const LEAST_WARM_SHARE: f64 = 0.001;
const LEAST_HOT_SHARE: f64 = 0.02;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Heat {
    Cold,
    /// Also what no profile has seen.
    Warm,
    Hot,
}

#[derive(Clone, Copy)]
struct Seen {
    heat: Heat,
    trips: Option<u64>,
}

#[derive(Default)]
pub struct Usage {
    /// For each loop; empty without a profile.
    loops: Vec<Seen>,
    /// Why Lory's profile does not apply to this function.
    pub mismatch: Option<&'static str>,
}

impl Usage {
    pub fn of(host: &Host, function: &Function, options: &Options) -> Usage {
        let seen = match options.used_profile() {
            Some(profile) => by_lory(host, function, profile),
            None => Ok(by_llvm(host, function).unwrap_or_default()),
        };
        let mut loops = match seen {
            Ok(loops) => loops,
            Err(mismatch) => {
                return Usage {
                    loops: Vec::new(),
                    mismatch: Some(mismatch),
                };
            }
        };
        for (id, Seen { heat, .. }) in function.loop_ids().zip(loops.clone()) {
            for around in function.loops_around(function[id].header) {
                loops[around.0].heat = heat.max(loops[around.0].heat);
            }
        }
        Usage {
            loops,
            mismatch: None,
        }
    }

    /// That of the hottest loop in it.
    pub fn heat(&self, id: NaturalLoopId) -> Heat {
        self.loops.get(id.0).map_or(Heat::Warm, |seen| seen.heat)
    }

    pub fn trips(&self, id: NaturalLoopId) -> Option<u64> {
        self.loops.get(id.0)?.trips.filter(|&trips| trips > 0)
    }
}

fn by_llvm(host: &Host, function: &Function) -> Option<Vec<Seen>> {
    let seen = |id| {
        let counts = host.loop_counts(function, id)?;
        Some(Seen {
            heat: match (counts.is_hot, counts.is_cold) {
                (true, _) => Heat::Hot,
                (_, true) => Heat::Cold,
                _ => Heat::Warm,
            },
            trips: (counts.iterations + counts.entries / 2).checked_div(counts.entries),
        })
    };
    function.loop_ids().map(seen).collect()
}

/// A profile may have been made in another folder.
fn file_name(path: &str) -> &std::ffi::OsStr {
    Path::new(path).file_name().unwrap_or_default()
}

/// Loops are known by their file's name and their line. One that the profile lacks has not run, unless it is a part of the
/// loop around it.
fn by_lory(host: &Host, function: &Function, profile: &Profile) -> Result<Vec<Seen>, &'static str> {
    let places = function
        .loop_ids()
        .map(|id| host.loop_location(function, id))
        .collect_vec();
    if places.iter().all(Option::is_none) {
        return Err("its loops have no lines; compile it with -g");
    }
    let is_at = |place: &Option<llvm::Location>, listed: &Option<lory_report::Location>| {
        (place.as_ref().zip(listed.as_ref()))
            .is_some_and(|(a, b)| a.line == b.line && file_name(&a.file) == file_name(&b.file))
    };
    let name = host.demangle(&function.name);
    let has_moved = |entry: &Entry| {
        let is_in_file = |listed: &lory_report::Location| {
            places
                .iter()
                .flatten()
                .any(|place| file_name(&place.file) == file_name(&listed.file))
        };
        entry.nest.function == name
            && entry.share >= LEAST_WARM_SHARE
            && entry.nest.location.as_ref().is_some_and(is_in_file)
            && !places
                .iter()
                .any(|place| is_at(place, &entry.nest.location))
    };
    if profile.nests.iter().any(has_moved) {
        return Err("its loops have moved since; make the profile again");
    }
    let listed = |place: &Option<llvm::Location>| {
        let loops = |entry: &'_ Entry| {
            entry
                .loops
                .iter()
                .filter(|seen| is_at(place, &seen.place.location))
                .map(|seen| (seen.place.location.as_ref().map(|at| at.column), seen.trips))
                .collect_vec()
        };
        let entries = profile
            .nests
            .iter()
            .filter(|entry| !loops(entry).is_empty())
            .collect_vec();
        // Loops that share a line, as in a macro, differ in their columns if at all.
        let of_longest = loops(entries.first()?);
        let trips = of_longest
            .iter()
            .filter(|(column, _)| *column == place.as_ref().map(|at| at.column));
        let trips = trips
            .map(|(_, trips)| trips.map(|trips| trips.most))
            .all_equal_value()
            .ok()
            .flatten();
        Some((entries.iter().map(|entry| entry.share).sum::<f64>(), trips))
    };
    let listed = places.iter().map(listed).collect_vec();
    let seen = |id: NaturalLoopId| {
        let mut around = function.loops_around(function[id].header);
        let heat = match around
            .find_map(|id| listed[id.0])
            .map_or(0.0, |(share, _)| share)
        {
            LEAST_HOT_SHARE.. => Heat::Hot,
            LEAST_WARM_SHARE.. => Heat::Warm,
            _ if places[id.0].is_none() => Heat::Warm,
            _ => Heat::Cold,
        };
        Seen {
            heat,
            trips: listed[id.0].and_then(|(_, trips)| trips),
        }
    };
    Ok(function.loop_ids().map(seen).collect())
}
