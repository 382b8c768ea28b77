//! Compiles one source file for the plugin's report on it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use lory_report::{Location, Nest, Verdict};

use super::database;
use crate::compiler::Compiler;
use crate::language::Language;
use crate::options::Options;
use crate::text::shown_path;
use crate::unit::Unit;

/// The nests, or the compiler's errors.
type Compiled = Result<Vec<Nest>, String>;

/// The flags may be gcc's, and the source may rely on what gcc only warns of.
pub fn compile_leniently(
    compiler: &Compiler,
    mut unit: Unit,
    options: &Options,
) -> Result<Compiled> {
    unit.flags
        .extend((unit.language != Language::Fortran).then_some("-Wno-everything".into()));
    loop {
        let compiled = compile(compiler, &unit, options)?;
        match compiled
            .as_ref()
            .err()
            .and_then(|errors| database::without_refused(&unit.flags, errors))
        {
            Some(fewer) => unit.flags = fewer,
            None => return Ok(compiled),
        }
    }
}

pub fn compile(compiler: &Compiler, unit: &Unit, options: &Options) -> Result<Compiled> {
    let scratch = tempfile::tempdir()?;
    let report = scratch.path().join("report");
    // The plugin writes nothing for a file without loops.
    fs::write(&report, "")?;
    let flags = reporting_flags(unit, scratch.path())?;
    let mut compilation = unit.with_lory(compiler, &flags, options.clone().with_report(&report))?;
    let output = compilation.command.stdin(Stdio::null()).output();
    let output = output.with_context(|| {
        format!(
            "cannot run {} in {}",
            compiler.program.display(),
            unit.folder.display()
        )
    })?;
    if !output.status.success() {
        return Ok(Err(String::from_utf8_lossy(&output.stderr)
            .trim_end()
            .into()));
    }
    let mut nests = lory_report::from_lines(&fs::read_to_string(report)?)
        .context("the plugin's report is damaged")?;
    nests.retain(|nest| {
        nest.verdict == Verdict::Optimized
            || !nest
                .location
                .as_ref()
                .is_some_and(|at| is_in_library(unit, at))
    });
    for location in nests
        .iter_mut()
        .flat_map(|nest| nest.location.iter_mut().chain(&mut nest.blocker))
    {
        location.file = shown_path(&locate(unit, &location.file));
    }
    Ok(Ok(nests))
}

/// Flags that give the report source locations and variable names, and stop the compiler before its back end.
fn reporting_flags(unit: &Unit, scratch: &Path) -> Result<Vec<OsString>> {
    let mut flags = match unit.language {
        // clang cuts from a path what it shares with the compilation's folder, and `.` shares nothing.
        Language::C | Language::Cxx => {
            vec![
                "-g",
                "-c",
                "-emit-llvm",
                "-fno-lto",
                "-Qunused-arguments",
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
        && !fs::read(&unit.source)?
            .lines()
            .any(|line| line.contains_str("fn main(") && !line.trim_ascii().starts_with(b"//"))
    {
        flags.push("--crate-type=lib");
    }
    let output = ["-o".into(), scratch.join("unit.bc").into()];
    Ok(flags
        .into_iter()
        .map(OsString::from)
        .chain(output)
        .chain(unit.module_flag(scratch))
        .collect())
}

/// Whether `location` is in a system header or a standard library, where the user cannot change a nest.
fn is_in_library(unit: &Unit, location: &Location) -> bool {
    let folders: &[&str] = match unit.language {
        Language::Rust => &["/rustc/", "library/alloc/src/", "library/core/src/"],
        _ => &["/usr/include/", "/usr/lib/"],
    };
    folders
        .iter()
        .any(|folder| location.file.starts_with(folder))
        || location.file.contains("/include/c++/")
}

/// flang records only a file's own name, without its folder.
fn locate(unit: &Unit, file: &str) -> PathBuf {
    match unit.language {
        // The report cannot hold a name that is not UTF-8.
        _ if unit.source.to_string_lossy() == file => unit.folder.join(&unit.source),
        Language::Fortran => unit.folder.join(&unit.source).with_file_name("").join(file),
        _ => unit.folder.join(file),
    }
}
