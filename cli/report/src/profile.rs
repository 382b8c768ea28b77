//! A profile, as `lory profile --save` stores it and `-lory-use-profile` reads it.
//!
//! Users keep these files. A release may add a field with a default; any other change needs a new
//! `VERSION`, and a migration from the old one.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::probes::{Loop, RefusedLoop};
use crate::{Assumption, Location, Nest};

const FORMAT: &str = "lory-profile";
const VERSION: u64 = 1;
const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub struct Profile {
    format: String,
    version: u64,
    /// The source file, or the command line.
    pub program: String,
    /// The processor time of all threads and processes.
    pub seconds: f64,
    /// Those that ran, the longest first.
    pub nests: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub nest: Nest,
    /// The other nests that share its new loops. Their time and their loops count as its own.
    pub together_with: Vec<Location>,
    pub within: Option<RefusedLoop>,
    /// With what it calls, but without the other entries that run within it.
    pub seconds: f64,
    /// Of the whole run, from 0 to 1.
    pub share: f64,
    pub loops: Vec<SeenLoop>,
    pub new_loops_ran: bool,
    /// The part of `seconds` that the run-time check and the new loops took.
    pub new_loops_seconds: f64,
    /// The assumptions at which the run-time check failed. A failing check names only the first that does not hold.
    pub failed_assumptions: Vec<Assumption>,
}

#[derive(Serialize, Deserialize)]
pub struct SeenLoop {
    #[serde(flatten)]
    pub place: Loop,
    /// Nothing if its trip count cannot be told before the nest starts.
    pub trips: Option<Trips>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Trips {
    pub least: u64,
    pub most: u64,
}

impl Profile {
    pub fn new(program: String, seconds: f64, nests: Vec<Entry>) -> Profile {
        Profile {
            format: FORMAT.into(),
            version: VERSION,
            program,
            seconds,
            nests,
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("its maps have strings as keys") + "\n"
    }

    pub fn load(path: &Path) -> Result<Profile> {
        Profile::load_or(
            path,
            |_| "is not a profile that `lory profile --save` has written",
        )
    }

    /// As `load`. If the file is not a profile, `describe` gets its bytes and gives the words after its name in the error.
    pub fn load_or(path: &Path, describe: impl Fn(&[u8]) -> &'static str) -> Result<Profile> {
        let name = path.display();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {name}"))?;
        ensure!(
            !bytes.starts_with(b"\x7fELF"),
            "{name} {}",
            describe(&bytes)
        );
        ensure!(
            bytes.len() as u64 <= MAX_FILE_BYTES,
            "{name} is larger than the limit of {} MiB for a profile",
            MAX_FILE_BYTES >> 20
        );
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        ensure!(text.contains(FORMAT), "{name} {}", describe(&bytes));
        Profile::parse(&text).with_context(|| format!("the profile {name} cannot be read"))
    }

    fn parse(text: &str) -> Result<Profile> {
        #[derive(Deserialize)]
        struct Heading {
            format: String,
            version: u64,
        }
        const DAMAGED: &str = "it is damaged";
        let Heading { format, version } = serde_json::from_str(text).context(DAMAGED)?;
        ensure!(format == FORMAT, "its format is '{format}', not '{FORMAT}'");
        ensure!(
            version == VERSION,
            "its format has version {version}, and this Lory reads version {VERSION}"
        );
        let profile: Profile = serde_json::from_str(text).context(DAMAGED)?;
        let is_sound = |entry: &Entry| {
            (0.0..=1.0).contains(&entry.share)
                && (0.0..=profile.seconds).contains(&entry.seconds)
                && (0.0..=entry.seconds).contains(&entry.new_loops_seconds)
                && (entry.loops.iter().flat_map(|seen| seen.trips))
                    .all(|trips| trips.least <= trips.most)
        };
        ensure!(profile.seconds >= 0.0, "{DAMAGED}: its time is negative");
        if let Some(index) = profile.nests.iter().position(|entry| !is_sound(entry)) {
            bail!(
                "{DAMAGED}: nest {} has an impossible time or size",
                index + 1
            );
        }
        Ok(profile)
    }
}
