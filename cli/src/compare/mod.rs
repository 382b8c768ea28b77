//! `lory compare`: a program or a project, built with and without Lory.

mod copying;
mod folder_names;
mod nests;
mod outputs;
mod project;
mod race;
mod verdict;

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result};
use lory_report::Verdict;

use self::project::{Project, Variant};
use self::race::{Race, Run, Side};
use crate::compiler::Compiler;
use crate::options::Options;
use crate::program::{self, Invocation};
use crate::unit::Unit;

/// These let the compiler round differently once loops move.
const ROUNDING_FLAGS: [&str; 5] = [
    "-Ofast",
    "-ffast-math",
    "-fassociative-math",
    "-funsafe-math",
    "-ffp-contract=fast",
];

#[derive(clap::Args)]
pub struct Request {
    /// A C, C++, Fortran or Rust file with a main program
    #[arg(required_unless_present_any = ["build", "run"], conflicts_with_all = ["build", "run"])]
    file: Option<PathBuf>,
    /// In place of a file: the shell command that builds the project in this folder, from nothing
    #[arg(long, value_name = "COMMAND", requires = "run")]
    build: Option<OsString>,
    /// The shell command that runs what --build has made
    #[arg(long, value_name = "COMMAND", requires = "build")]
    run: Option<OsString>,
    /// Also compare this file, which the run writes within the project
    #[arg(long, value_name = "FILE", requires = "build")]
    output: Vec<PathBuf>,
    /// Do not build the project twice more, to tell which nests gained or lost
    #[arg(long, requires = "build")]
    no_nests: bool,
    #[command(flatten)]
    invocation: Invocation,
    /// How often to run each build; the fastest run counts
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Do not compare the lines of output that contain this text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    ignore: Vec<String>,
    /// The compiler's flags for a file; without a level, -O3 -march=native is added
    #[arg(last = true, requires = "file")]
    flags: Vec<OsString>,
}

pub fn run(request: &Request) -> Result<ExitCode> {
    let agrees = match (&request.file, &request.build, &request.run) {
        (Some(source), ..) => compare_file(source, request)?,
        (None, Some(build), Some(run)) => {
            compare_project(&Project::new(build, run, &request.output)?, request)?
        }
        _ => unreachable!("clap requires a file or both commands"),
    };
    Ok(ExitCode::from(u8::from(!agrees)))
}

fn compare_file(source: &Path, request: &Request) -> Result<bool> {
    let unit = Unit::of_file(source, &request.flags)?;
    let scratch = tempfile::tempdir()?;
    let [plain, optimized, report] =
        ["plain", "lory", "report"].map(|name| scratch.path().join(name));
    let compiler = Compiler::find(unit.language)?;
    let options = Options::inherited()?.with_report(&report);
    let flags = |executable| program::output_flags(&unit, executable);
    program::build(unit.without_lory(&compiler, &flags(&plain))?)
        .with_context(|| format!("{} does not build", source.display()))?;
    program::build(unit.with_lory(&compiler, &flags(&optimized), options)?)
        .with_context(|| format!("{} builds only without Lory", source.display()))?;

    let race = Race::hold(request.runs, "does it need --args or --input?", |side| {
        let executable = if side == Side::Plain {
            &plain
        } else {
            &optimized
        };
        let command = request.invocation.command(executable, source)?;
        Run::of(&mut with_input(command, request)?, &request.ignore)
    })?;
    let notes = Notes {
        has_new_loops: has_optimized_nest(&report)?,
        allows_other_rounding: ROUNDING_FLAGS.iter().any(|flag| unit.has_flag(flag)),
        advice: "`lory explain` says why",
    };
    write_outcome(&race, &[], notes)
}

fn compare_project(project: &Project, request: &Request) -> Result<bool> {
    project
        .build(Variant::Plain)
        .context("the project does not build")?;
    let flags = project
        .build(Variant::Lory)
        .context("the project builds only without Lory")?;
    let race = Race::hold(request.runs, "is --run right?", |side| {
        let variant = if side == Side::Plain {
            Variant::Plain
        } else {
            Variant::Lory
        };
        let (run, files) = project.run(variant, |command| {
            Run::of(&mut with_input(command, request)?, &request.ignore)
        })?;
        Ok(run.with_files(files, &request.ignore))
    })?;
    let is_given = |flag: &&str| flags.lines().any(|line| line.starts_with(flag));
    let notes = Notes {
        has_new_loops: has_optimized_nest(&project.report())?,
        allows_other_rounding: ROUNDING_FLAGS.iter().any(is_given),
        advice: "it runs only at -O2 and -O3, and `lory profile` says why it left a nest alone",
    };
    let wants_nests = !request.no_nests && notes.has_new_loops && race.speedup().is_ok();
    let agrees = write_outcome(&race, &request.output, notes)?;
    if wants_nests {
        nests::compare(project, request.runs, race.plain[0].status, |command| {
            with_input(command, request)
        })?;
    }
    Ok(agrees)
}

fn with_input(mut command: Command, request: &Request) -> Result<Command> {
    command.stdin(
        request
            .invocation
            .input()?
            .map_or(Stdio::null(), Stdio::from),
    );
    Ok(command)
}

/// What is known of the builds.
struct Notes {
    has_new_loops: bool,
    allows_other_rounding: bool,
    /// For when there are no new loops.
    advice: &'static str,
}

/// Returns whether the builds behave alike.
fn write_outcome(race: &Race, files: &[PathBuf], notes: Notes) -> Result<bool> {
    let (agrees, verdict) = verdict::judge(race, files)?;
    let mut out = io::stdout().lock();
    writeln!(
        out,
        "without Lory  {:.3} s",
        race.best(Side::Plain).as_secs_f64()
    )?;
    writeln!(
        out,
        "with Lory     {:.3} s",
        race.best(Side::Lory).as_secs_f64()
    )?;
    match race.speedup() {
        Ok(speedup) => writeln!(out, "speedup       {speedup:.2}x")?,
        Err(why) => writeln!(out, "speedup       unknown: {why}")?,
    }
    writeln!(out, "outputs       {verdict}")?;
    if !notes.has_new_loops {
        writeln!(out, "note: Lory changed no loop nest; {}", notes.advice)?;
    }
    if !agrees && notes.allows_other_rounding {
        writeln!(
            out,
            "note: these flags let the compiler round differently once loops move"
        )?;
    }
    Ok(agrees)
}

fn has_optimized_nest(report: &Path) -> Result<bool> {
    // The plugin writes nothing for code without loops.
    if !report.exists() {
        return Ok(false);
    }
    let nests = lory_report::from_lines(&fs::read_to_string(report)?)?;
    Ok(nests.iter().any(|nest| nest.verdict == Verdict::Optimized))
}
