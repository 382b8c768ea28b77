//! Tells build caches what they cannot see: which plugin runs, and with which options.

use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use bstr::ByteSlice;
use itertools::Itertools;

use crate::options::Options;
use crate::plugin::{self, Plugin};

/// Changes with the plugin, its options, and the files that they read.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Stamp(u64);

impl Stamp {
    pub fn of(plugin: &Plugin, options: &Options) -> Result<Stamp> {
        let file = fs::metadata(&plugin.path)?;
        let imported = options.parsed().filter(|parsed| parsed.import);
        let imported = imported.map(|parsed| jscop_files(&parsed.jscop_dir));
        let inputs = options
            .input_files()
            .map(|(_, path)| fs::read(path).ok())
            .collect_vec();
        Ok(Stamp::hashing((
            file.len(),
            file.modified()?,
            options,
            imported,
            inputs,
        )))
    }

    /// A cache restores the object alone, so a compilation that is to write other files must never hit.
    pub fn of_compilation(plugin: &Plugin, options: &Options) -> Result<Stamp> {
        let writes_files = options.parsed().is_some_and(|parsed| {
            parsed.export
                || parsed.dot
                || parsed.dot_only
                || parsed.report.is_some()
                || parsed.write_schedules.is_some()
                || parsed.write_counts.is_some()
        });
        let moment = writes_files.then(|| (SystemTime::now(), std::process::id()));
        Ok(Stamp::hashing((Stamp::of(plugin, options)?.0, moment)))
    }

    fn hashing(value: impl Hash) -> Stamp {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        Stamp(hasher.finish())
    }

    /// The stamp as an LLVM option, since those are part of the key for ccache, sccache, ThinLTO and rustc's incremental
    /// builds. Every host knows `-rng-seed` before it loads a plugin, and it changes no code, as no pass of the standard
    /// pipelines draws random numbers.
    /// A macro would not do: ccache looks only at what it expands to.
    pub fn llvm_option(self) -> String {
        format!("-rng-seed={}", self.0)
    }

    /// For `ccache lory cc`, where the cache sees only the user's arguments and what `-E` prints. These flags include a
    /// header that puts the stamp into that output. The header mentions `__TIME__`, which turns off the cache's direct
    /// mode, in which it would skip preprocessing.
    pub fn preprocessor_flags(self) -> Result<[OsString; 2]> {
        let text = format!("/* __TIME__ */\n#ident \"lory {}\"\n", self.0);
        let header = plugin::cached(
            &Path::new("stamps").join(format!("{}.h", self.0)),
            text.as_bytes(),
        )?;
        Ok(["-include".into(), header.into()])
    }
}

pub fn is_run_by_cache() -> bool {
    let parent = fs::read_link(format!("/proc/{}/exe", parent_id()));
    parent.is_ok_and(|program| program.ends_with("ccache") || program.ends_with("sccache"))
}

/// Their names and contents, with any postfix.
fn jscop_files(folder: &Path) -> Vec<(PathBuf, Option<Vec<u8>>)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries.filter(|entry| entry.file_name().as_encoded_bytes().contains_str(".jscop"));
    files
        .map(|entry| (entry.path(), fs::read(entry.path()).ok()))
        .sorted()
        .collect()
}
