//! Compiles source files for their reports, and gathers these.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail};
use bstr::ByteSlice;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;
use lory_report::{Location, Nest, Verdict};
use rayon::prelude::*;
use serde::Serialize;

use super::database::{self, BadEntry};
use crate::compiler::Compiler;
use crate::options::Options;
use crate::unit::{Language, Unit};

/// The document that `--json` prints. Its paths are relative to the current folder if they lie within it.
#[derive(Serialize)]
pub struct Survey {
    /// One for each place in the source, in order.
    pub nests: Vec<Nest>,
    pub failures: Vec<Failure>,
    /// The files that are compiled at a level where Lory does not run.
    pub unoptimized_files: Vec<String>,
}

#[derive(Serialize)]
pub struct Failure {
    pub file: String,
    /// The compiler's errors.
    pub message: String,
}

/// The nests, or the compiler's errors.
type Compiled = Result<Vec<Nest>, String>;

impl Survey {
    pub fn of_file(unit: &Unit) -> Result<Survey> {
        match compile(&Compiler::find(unit.language)?, unit, &Options::inherited()?)? {
            Ok(nests) => Ok(Survey::new(nests, Vec::new(), [unit])),
            Err(errors) => {
                eprintln!("{errors}");
                bail!("{} does not compile", shown(&unit.source))
            }
        }
    }

    /// A file that fails does not stop the others.
    pub fn of_project(entries: Vec<Result<Unit, BadEntry>>) -> Result<Survey> {
        let (units, bad): (Vec<Unit>, Vec<BadEntry>) = entries.into_iter().partition_result();
        let languages = units.iter().map(|unit| unit.language).unique();
        let compilers: HashMap<_, _> = languages.map(|own| (own, Compiler::find(own))).collect();
        if let (None, Some(Err(error))) = (compilers.values().flatten().next(), compilers.values().next()) {
            bail!("{error:#}");
        }
        let options = Options::inherited()?;
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")?;
        let progress =
            ProgressBar::new(units.len() as u64).with_style(style).with_finish(ProgressFinish::AndClear);
        let each = |unit: &Unit| {
            progress.set_message(shown(&unit.source));
            let compiler = compilers[&unit.language].as_ref().map_err(|error| anyhow!("{error:#}"));
            let compiled = compiler.and_then(|compiler| compile_leniently(compiler, unit.clone(), &options));
            progress.inc(1);
            let compiled = compiled.unwrap_or_else(|error| Err(format!("{error:#}")));
            compiled.map_err(|message| Failure { file: shown(&unit.source), message })
        };
        let outcomes: Vec<_> = units.par_iter().map(each).collect();
        let (nests, mut failures): (Vec<_>, Vec<_>) = outcomes.into_iter().partition_result();
        failures.extend(
            bad.iter().map(|entry| Failure { file: shown(&entry.source), message: entry.problem.into() }),
        );
        Ok(Survey::new(nests.concat(), failures, &units))
    }

    fn new<'a>(
        nests: Vec<Nest>,
        failures: Vec<Failure>,
        units: impl IntoIterator<Item = &'a Unit>,
    ) -> Survey {
        // Inlining, templates and headers make copies of a nest, and the best outcome is the one that counts.
        let place =
            |nest: &Nest| nest.location.clone().ok_or_else(|| (nest.function.clone(), nest.message.clone()));
        let nests =
            nests.into_iter().sorted_by_key(|nest| (place(nest), nest.verdict)).unique_by(place).collect();
        let unoptimized = units.into_iter().filter(|unit| !unit.is_optimized_for_speed());
        Survey {
            nests,
            failures,
            unoptimized_files: unoptimized.map(|unit| shown(&unit.source)).unique().collect(),
        }
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.nests.iter().filter(|nest| nest.verdict == verdict).count()
    }
}

/// The flags may be gcc's, and the source may rely on what gcc only warns of.
fn compile_leniently(compiler: &Compiler, mut unit: Unit, options: &Options) -> Result<Compiled> {
    unit.flags.extend((unit.language != Language::Fortran).then_some("-Wno-everything".into()));
    loop {
        let compiled = compile(compiler, &unit, options)?;
        match compiled.as_ref().err().and_then(|errors| database::without_refused(&unit.flags, errors)) {
            Some(fewer) => unit.flags = fewer,
            None => return Ok(compiled),
        }
    }
}

fn compile(compiler: &Compiler, unit: &Unit, options: &Options) -> Result<Compiled> {
    let scratch = tempfile::tempdir()?;
    let report = scratch.path().join("report");
    // The plugin writes nothing for a file without loops.
    fs::write(&report, "")?;
    let flags = reporting_flags(unit, scratch.path())?;
    let mut command = unit.with_lory(compiler, &flags, options.clone().with_report(&report))?;
    let output = command.stdin(Stdio::null()).output();
    let output = output
        .with_context(|| format!("cannot run {} in {}", compiler.program.display(), unit.folder.display()))?;
    if !output.status.success() {
        return Ok(Err(String::from_utf8_lossy(&output.stderr).trim_end().into()));
    }
    let mut nests =
        lory_report::from_lines(&fs::read_to_string(report)?).context("the plugin's report is damaged")?;
    nests.retain(|nest| {
        nest.verdict == Verdict::Optimized || !nest.location.as_ref().is_some_and(is_in_library)
    });
    for location in nests.iter_mut().flat_map(|nest| nest.location.iter_mut().chain(&mut nest.blocker)) {
        location.file = shown(&locate(unit, &location.file));
    }
    Ok(Ok(nests))
}

/// For places and names, and to stop before the back end.
fn reporting_flags(unit: &Unit, scratch: &Path) -> Result<Vec<OsString>> {
    let mut flags = match unit.language {
        // clang cuts from a path what it shares with the compilation's folder, and `.` shares nothing.
        Language::C | Language::Cxx => {
            vec![
                "-g",
                "-c",
                "-emit-llvm",
                "-fno-lto",
                "-fno-discard-value-names",
                "-fdebug-compilation-dir=.",
            ]
        }
        Language::Fortran => vec!["-g", "-c", "-emit-llvm"],
        // A library leaves its small functions for its users to compile.
        Language::Rust => {
            vec![
                "-Cdebuginfo=2",
                "--emit=llvm-bc",
                "-Ccodegen-units=1",
                "-Zcross-crate-inline-threshold=never",
            ]
        }
    };
    if unit.language == Language::Rust
        && !unit.has_flag("--crate-type")
        && !fs::read(&unit.source)?.contains_str("fn main(")
    {
        flags.push("--crate-type=lib");
    }
    let output = ["-o".into(), scratch.join("unit.bc").into()];
    Ok(flags.into_iter().map(OsString::from).chain(output).chain(unit.module_flag(scratch)).collect())
}

/// Where the user cannot mend a nest.
fn is_in_library(location: &Location) -> bool {
    const FOLDERS: [&str; 5] = ["/usr/include/", "/usr/lib/", "/rustc/", "library/alloc/", "library/core/"];
    FOLDERS.iter().any(|folder| location.file.starts_with(folder)) || location.file.contains("/include/c++/")
}

/// flang records only a file's own name, without its folder.
fn locate(unit: &Unit, file: &str) -> PathBuf {
    match unit.language {
        Language::Fortran => unit.folder.join(&unit.source).with_file_name("").join(file),
        _ => unit.folder.join(file),
    }
}

/// One spelling for each file.
fn shown(path: &Path) -> String {
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    let here = env::current_dir().unwrap_or_default();
    real.strip_prefix(here).unwrap_or(&real).display().to_string()
}
