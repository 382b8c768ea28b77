//! Gathers the reports on a file or a project.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;
use lory_report::{Nest, Verdict};
use rayon::prelude::*;
use serde::Serialize;

use super::database::BadEntry;
use super::reporting::{compile, compile_leniently};
use crate::compiler::Compiler;
use crate::options::Options;
use crate::text::{printable, shown_path};
use crate::unit::Unit;

/// The document that `--json` prints. Its paths are relative to the current folder if they lie within it.
#[derive(Serialize)]
pub struct Survey {
    /// One for each place in the source, in order.
    pub nests: Vec<Nest>,
    pub failures: Vec<Failure>,
    /// The files that are compiled at a level where Lory does not run.
    pub unoptimized_files: Vec<String>,
    /// The files of a project that its own build compiles without a level. They are shown at `-O3`.
    pub files_without_level: Vec<String>,
}

#[derive(Serialize)]
pub struct Failure {
    pub file: String,
    /// The compiler's errors.
    pub message: String,
}

impl Survey {
    pub fn of_file(unit: &Unit) -> Result<Survey> {
        match compile(
            &Compiler::find(unit.language)?,
            unit,
            &Options::inherited()?,
        )? {
            Ok(nests) => Ok(Survey::new(nests, Vec::new(), [unit])),
            Err(errors) => {
                eprintln!("{}", printable(&errors));
                bail!("{} does not compile", shown_path(&unit.source))
            }
        }
    }

    /// A file that fails does not stop the others.
    pub fn of_project(entries: Vec<Result<Unit, BadEntry>>) -> Result<Survey> {
        let (units, bad): (Vec<Unit>, Vec<BadEntry>) = entries.into_iter().partition_result();
        let languages = units.iter().map(|unit| unit.language).unique();
        let compilers: HashMap<_, _> = languages
            .map(|language| (language, Compiler::find(language)))
            .collect();
        if let (None, Some(Err(error))) = (
            compilers.values().flatten().next(),
            compilers.values().next(),
        ) {
            bail!("{error:#}");
        }
        let options = Options::inherited()?;
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")?;
        let progress = ProgressBar::new(units.len() as u64)
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        let each = |unit: &Unit| {
            progress.set_message(printable(&shown_path(&unit.source)));
            let compiler = compilers[&unit.language]
                .as_ref()
                .map_err(|error| anyhow!("{error:#}"));
            let compiled =
                compiler.and_then(|compiler| compile_leniently(compiler, unit.clone(), &options));
            progress.inc(1);
            let compiled = compiled.unwrap_or_else(|error| Err(format!("{error:#}")));
            compiled.map_err(|message| Failure {
                file: shown_path(&unit.source),
                message,
            })
        };
        let outcomes: Vec<_> = units.par_iter().map(each).collect();
        let (nests, mut failures): (Vec<_>, Vec<_>) = outcomes.into_iter().partition_result();
        failures.extend(bad.iter().map(|entry| Failure {
            file: shown_path(&entry.source),
            message: entry.problem.into(),
        }));
        let files_without_level = units
            .iter()
            .filter(|unit| unit.lacks_level())
            .map(|unit| shown_path(&unit.source));
        Ok(Survey {
            files_without_level: files_without_level.unique().collect(),
            ..Survey::new(nests.concat(), failures, &units)
        })
    }

    fn new<'a>(
        nests: Vec<Nest>,
        failures: Vec<Failure>,
        units: impl IntoIterator<Item = &'a Unit>,
    ) -> Survey {
        // Inlining, templates and headers make copies of a nest, and the best outcome is the one that counts.
        let place = |nest: &Nest| {
            nest.location
                .clone()
                .ok_or_else(|| (nest.function.clone(), nest.message.clone()))
        };
        let nests = nests
            .into_iter()
            .sorted_by_key(|nest| (place(nest), nest.verdict))
            .unique_by(place)
            .collect();
        let unoptimized = units
            .into_iter()
            .filter(|unit| !unit.is_optimized_for_speed());
        Survey {
            nests,
            failures,
            unoptimized_files: unoptimized
                .map(|unit| shown_path(&unit.source))
                .unique()
                .collect(),
            files_without_level: Vec::new(),
        }
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.nests
            .iter()
            .filter(|nest| nest.verdict == verdict)
            .count()
    }
}
