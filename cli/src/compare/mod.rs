//! `lory compare`: a program or a project, built with and without Lory.

mod copying;
mod folder_names;
mod nests;
mod outputs;
pub mod project;
pub mod race;
pub mod verdict;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use lory_report::Verdict;

use self::project::{Project, Variant};
use self::race::{Race, Run, Side};
use crate::compiler::Compiler;
use crate::options::Options;
use crate::program::{self, Form, Program};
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
    /// Do not build the project twice more, to tell which nests gained or lost
    #[arg(long, requires = "build")]
    no_nests: bool,
    /// How often to run each build; the fastest run counts
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    #[command(flatten)]
    program: Program,
}

pub fn run(request: &Request) -> Result<ExitCode> {
    let agrees = match request.program.form() {
        Form::File(source) => compare_file(source, request)?,
        Form::Project { build, run } => {
            compare_project(&Project::new(build, run, &request.program.output)?, request)?
        }
    };
    Ok(ExitCode::from(u8::from(!agrees)))
}

fn compare_file(source: &Path, request: &Request) -> Result<bool> {
    let unit = Unit::of_file(source, &request.program.flags)?;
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
        let command = request.program.invocation.command(executable, source)?;
        Run::of(
            &mut request.program.with_input(command)?,
            &request.program.ignore,
        )
    })?;
    let notes = Notes {
        has_new_loops: has_optimized_nest(&report)?,
        allows_other_rounding: ROUNDING_FLAGS.iter().any(|flag| unit.has_flag(flag)),
        advice: "`lory explain` says why",
    };
    write_outcome(&race, &[], notes)
}

fn compare_project(project: &Project, request: &Request) -> Result<bool> {
    let plain = Variant::new("plain", Options::inherited()?.with("-lory=false"));
    let lory = Variant::new("lory", Options::inherited()?.with_report(&project.report()));
    project
        .build(&plain)
        .context("the project does not build")?;
    let flags = project
        .build(&lory)
        .context("the project builds only without Lory")?;
    let race = Race::hold(request.runs, "is --run right?", |side| {
        let variant = if side == Side::Plain { &plain } else { &lory };
        let (run, files) = project.run(variant, |command| {
            Run::of(
                &mut request.program.with_input(command)?,
                &request.program.ignore,
            )
        })?;
        Ok(run.with_files(files, &request.program.ignore))
    })?;
    let is_given = |flag: &&str| flags.lines().any(|line| line.starts_with(flag));
    let notes = Notes {
        has_new_loops: has_optimized_nest(&project.report())?,
        allows_other_rounding: ROUNDING_FLAGS.iter().any(is_given),
        advice: "it runs only at -O2 and -O3, and `lory profile` says why it left a nest alone",
    };
    let wants_nests = !request.no_nests && notes.has_new_loops && race.speedup().is_ok();
    let agrees = write_outcome(&race, &request.program.output, notes)?;
    if wants_nests {
        nests::compare(project, request.runs, race.plain[0].status, |command| {
            request.program.with_input(command)
        })?;
    }
    Ok(agrees)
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
