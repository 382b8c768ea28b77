//! The regions of a written file of schedules, and their time in a profile.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use lory_report::profile::Profile;
use lory_schedule::Script;
use lory_schedule::file::{self, Key};

/// A file's name and a line. Compilers and profiles name the file's folder in different ways.
type Place = (OsString, u32);

/// The entries that have one model, as the copies of an inlined nest do.
#[derive(Clone)]
pub struct Region {
    keys: Vec<(Key, Vec<String>)>,
    /// Nothing if it keeps its loops.
    script: Option<Script>,
    /// Of its nests, which the plugin names in comments.
    places: BTreeSet<Place>,
}

fn place(file: &str, line: u32) -> Option<Place> {
    Some((Path::new(file).file_name()?.into(), line))
}

/// By the hashes of their models.
pub fn parse(text: &str) -> Result<BTreeMap<u64, Region>> {
    let lines = text.lines().collect_vec();
    let mut regions = BTreeMap::new();
    for entry in file::parse(text)? {
        let comments = lines[entry.line..]
            .iter()
            .map_while(|line| line.trim_start().strip_prefix("# "));
        let places = comments.clone().filter_map(|comment| {
            let (file, line) = comment.rsplit_once(':')?;
            place(file, line.parse().ok()?)
        });
        let region = regions.entry(entry.key.model).or_insert(Region {
            keys: Vec::new(),
            script: entry.script,
            places: BTreeSet::new(),
        });
        region.places.extend(places);
        region
            .keys
            .push((entry.key, comments.map(String::from).collect()));
    }
    Ok(regions)
}

impl Region {
    pub fn name(&self) -> String {
        let name = |(file, line): &Place| format!("{}:{line}", file.display());
        crate::text::printable(&self.places.first().map(name).unwrap_or_default())
    }

    pub fn steps(&self) -> Option<String> {
        self.script.as_ref().map(Script::to_string)
    }

    /// True for two versions of one nest, whose times a profile cannot tell apart.
    pub fn shares_nest_with(&self, other: &Region) -> bool {
        !self.places.is_disjoint(&other.places)
    }

    pub fn seconds(&self, profile: &Profile) -> f64 {
        let is_own = |at: &lory_report::Location| {
            place(&at.file, at.line).is_some_and(|place| self.places.contains(&place))
        };
        let own = (profile.nests.iter()).filter(|entry| {
            entry
                .nest
                .location
                .iter()
                .chain(&entry.together_with)
                .any(is_own)
        });
        own.fold(0.0, |sum, entry| sum + entry.seconds)
    }

    /// `text`, with this region's entries in place of any that it has.
    pub fn written_into(&self, text: String) -> Result<String> {
        self.keys.iter().try_fold(text, |text, (key, comments)| {
            Ok(file::with_entry(&text, key, comments, self.script.as_ref())?.unwrap_or(text))
        })
    }
}
