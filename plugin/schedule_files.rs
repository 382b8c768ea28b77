//! `-lory-schedules` and `-lory-write-schedules`: the scripts that users keep.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;
use llvm::Host;
use lory_schedule::file::{self, Entry, Key};
use lory_schedule::{Script, disk};
use lory_scop::{Assumption, Scop, Test};
use once_cell::sync::OnceCell;

use crate::options::Options;
use crate::outcome::{Obstacle, Outcome};

type EntriesByFunction = HashMap<String, Vec<Entry>>;

/// What the file has for one function on this target, and which of that has been asked for.
pub struct ScheduleFiles<'a> {
    host: &'a Host,
    options: &'a Options,
    entries: Outcome<Vec<&'static Entry>>,
    used_models: RefCell<HashSet<u64>>,
    has_missed: Cell<bool>,
}

/// An error is what follows the file's name in a message.
fn load(path: &Path) -> Result<EntriesByFunction, String> {
    let text = disk::read(path).map_err(|error| format!(" {error}"))?;
    let entries = file::parse(&text).map_err(|damage| damage.to_string())?;
    Ok(entries
        .into_iter()
        .into_group_map_by(|entry| entry.key.function.clone()))
}

/// The file is read once for a process. If it is bad, the first function reports that and fails the compilation.
fn loaded(host: &Host, path: &Path) -> Outcome<&'static EntriesByFunction> {
    static LOADED: OnceCell<Result<EntriesByFunction, String>> = OnceCell::new();
    static REPORTED: AtomicBool = AtomicBool::new(false);
    LOADED.get_or_init(|| load(path)).as_ref().map_err(|cause| {
        if !REPORTED.swap(true, Ordering::Relaxed) {
            host.error(&format!("lory: {}:{cause}", path.display()));
        }
        Obstacle::BadSchedule
    })
}

fn target(host: &Host) -> String {
    let target = host.target();
    let processor = target.triple.split('-').next().unwrap_or_default();
    format!("{processor} {} {}", target.cpu, target.vector_bits)
}

impl<'a> ScheduleFiles<'a> {
    pub fn new(host: &'a Host, options: &'a Options) -> Self {
        let of_function = |path| {
            let (all, target) = (loaded(host, path)?.get(&host.name()), target(host));
            Ok((all.into_iter().flatten())
                .filter(|entry| entry.key.target == target)
                .collect())
        };
        ScheduleFiles {
            host,
            options,
            entries: options
                .schedules
                .as_deref()
                .map_or(Ok(Vec::new()), of_function),
            used_models: RefCell::default(),
            has_missed: Cell::new(false),
        }
    }

    /// Nothing unless a file is read or written, or a variant wanted. `case` is what the version of `scop` assumes besides.
    pub fn key(&self, scop: &Scop, case: &[Assumption]) -> isl::Result<Option<Key>> {
        if self.options.schedules.is_none()
            && self.options.write_schedules.is_none()
            && self.options.variant.is_none()
        {
            return Ok(None);
        }
        let conditions = case.iter().filter_map(|assumption| match &assumption.test {
            Test::Holds(condition) => Some(condition),
            _ => None,
        });
        Ok(Some(Key {
            function: self.host.name(),
            target: target(self.host),
            model: lory_schedule::fingerprint(scop, &conditions.collect_vec())?,
        }))
    }

    pub fn find(&self, key: &Key) -> Outcome<Option<&'static Entry>> {
        let entries = self.entries.as_ref().map_err(Obstacle::clone)?;
        let found = entries.iter().find(|entry| entry.key == *key).copied();
        self.used_models.borrow_mut().insert(key.model);
        self.has_missed
            .set(self.has_missed.get() || found.is_none());
        Ok(found)
    }

    /// Fails the compilation.
    pub fn refuse(&self, entry: &Entry, step: usize, cause: &str) -> Obstacle {
        let line = entry.step_lines.get(step).unwrap_or(&entry.line);
        (self.host).error(&format!("lory: {}: {cause}", self.place(*line)));
        Obstacle::BadSchedule
    }

    /// A region without a script keeps its loops. `comments` is called only if the file is written.
    pub fn write(
        &self,
        key: &Key,
        script: Option<&Script>,
        comments: impl FnOnce() -> Vec<String>,
    ) {
        let Some(path) = &self.options.write_schedules else {
            return;
        };
        let change = |text: &str| {
            let changed = file::with_entry(text, key, &comments(), script);
            changed.map_err(|damage| io::Error::other(format!("line {damage}")))
        };
        if let Err(error) = disk::update(path, change) {
            (self.host).error(&format!("lory: cannot write {}: {error}", path.display()));
        }
    }

    /// Call it once the function is planned. An entry that no region has asked for is stale only if some region has found
    /// none, since another file may have a function of the same name.
    pub fn warn_of_stale_entries(&self) {
        let used = self.used_models.borrow();
        let unused =
            (self.entries.iter().flatten()).filter(|entry| !used.contains(&entry.key.model));
        for entry in unused.filter(|_| self.has_missed.get()) {
            self.host.warn(&format!(
                "lory: {}: the loops of '{}' have changed since this schedule was written, so they get the default one",
                self.place(entry.line),
                self.host.demangle(&entry.key.function)
            ));
        }
    }

    fn place(&self, line: usize) -> String {
        let path = self
            .options
            .schedules
            .as_ref()
            .expect("an entry comes from a file");
        format!("{}:{line}", path.display())
    }
}
