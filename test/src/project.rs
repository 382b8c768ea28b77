//! Where the project keeps its programs and its build products.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use crate::toolchain::Language;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("this crate is a folder of the workspace")
}

pub fn target_dir() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// A source file with a `main`, whose standard output holds only hashes of its results.
pub struct Program {
    /// The folder and the file, as in `textbook/lu.c`.
    pub name: String,
    pub path: PathBuf,
}

impl Program {
    pub fn untimed_suite(folder: &str) -> Result<Vec<Self>> {
        Self::all_in(&root().join("test/programs"), folder)
    }

    pub fn timed_suite(folder: &str) -> Result<Vec<Self>> {
        Self::all_in(&timed_programs(), folder)
    }

    pub fn timed(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            path: timed_programs().join(name),
        }
    }

    fn all_in(parent: &Path, folder: &str) -> Result<Vec<Self>> {
        let directory = parent.join(folder);
        let mut programs = Vec::new();
        for entry in
            fs::read_dir(&directory).with_context(|| format!("reading {}", directory.display()))?
        {
            let entry = entry?;
            if Language::of(&entry.path()).is_some() {
                let name = format!("{folder}/{}", entry.file_name().display());
                programs.push(Self {
                    name,
                    path: entry.path(),
                });
            }
        }
        programs.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(programs)
    }
}

fn timed_programs() -> PathBuf {
    root().join("bench/programs")
}
