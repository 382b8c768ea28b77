//! `lory profile`: where a program's time goes, nest by nest.

mod html;
pub mod recording;
mod terminal;
pub mod wording;

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use lory_report::profile::{Entry, Profile};

use self::recording::Recording;
use crate::compiler::Compiler;
use crate::language::Language;
use crate::options::Options;
use crate::program::{self, Invocation};
use crate::text::printable;
use crate::unit::Unit;

/// Without `--all`, this many nests are shown, and any others that take `NOTABLE_SHARE`.
const USUALLY_SHOWN: usize = 10;
const NOTABLE_SHARE: f64 = 0.02;

#[derive(clap::Args)]
pub struct Request {
    /// A C, C++, Fortran or Rust file with a main program, or a profile that --save wrote
    #[arg(required_unless_present = "words")]
    file: Option<PathBuf>,
    #[command(flatten)]
    invocation: Invocation,
    /// Print one JSON document, for tools; the program's own output goes to standard error
    #[arg(long, conflicts_with = "html")]
    json: bool,
    /// Write a self-contained page
    #[arg(long)]
    html: bool,
    /// Where to write the page
    #[arg(
        long,
        short,
        value_name = "PAGE",
        default_value = "lory.html",
        requires = "html"
    )]
    output: PathBuf,
    /// Also keep the profile in this file
    #[arg(long, value_name = "PROFILE")]
    save: Option<PathBuf>,
    /// Show every nest that ran, however briefly
    #[arg(long)]
    all: bool,
    /// With a file, the compiler's flags; without one, the command to run
    #[arg(last = true, value_name = "FLAGS|COMMAND")]
    words: Vec<OsString>,
}

pub fn run(request: &Request) -> Result<ExitCode> {
    let (profile, has_failed) = match &request.file {
        Some(file) if Language::of(file).is_none() => {
            ensure!(
                request.words.is_empty(),
                "{} is not a source file, so it takes no flags",
                file.display()
            );
            let describe = |bytes: &[u8]| match bytes.starts_with(b"\x7fELF") {
                true => "is a program; to run it, put it after `--`",
                false => "is neither a profile nor a C, C++, Fortran or Rust source file",
            };
            (Profile::load_or(file, describe)?, false)
        }
        source => {
            let Recording { profile, status } = match source {
                Some(source) => record_file(source, request)?,
                None => record_command(request)?,
            };
            if !status.success() {
                eprintln!("lory: warning: the program ended with {status}");
            }
            (profile, !status.success())
        }
    };
    // The run may have been long, so a file that cannot be written must not hide its profile.
    let saved = (request.save.as_ref()).map(|path| write(path, &profile.to_json()));
    show(&profile, request)?;
    saved.transpose()?;
    Ok(ExitCode::from(u8::from(has_failed)))
}

fn record_file(source: &Path, request: &Request) -> Result<Recording> {
    let unit = Unit::of_file(source, &request.words)?;
    ensure!(
        unit.is_optimized_for_speed(),
        "Lory runs only at -O2 and -O3, so a build at this level has no probes"
    );
    let scratch = tempfile::tempdir()?;
    let executable = scratch.path().join("program");
    let (compiler, flags) = (
        Compiler::find(unit.language)?,
        program::output_flags(&unit, &executable),
    );
    program::build(unit.with_lory(
        &compiler,
        &flags,
        Options::inherited()?.with("-lory-profile"),
    )?)
    .with_context(|| format!("{} does not build", source.display()))?;
    let command = request.invocation.command(&executable, source)?;
    record(command, source.display().to_string(), request)
}

fn record_command(request: &Request) -> Result<Recording> {
    let mut command = Command::new(&request.words[0]);
    command.args(&request.words[1..]);
    let words = request
        .words
        .iter()
        .map(|word| word.to_string_lossy())
        .collect_vec();
    let line = shlex::try_join(words.iter().map(AsRef::as_ref))?;
    let recording = record(command, line, request)?;
    if recording.profile.nests.is_empty() {
        ensure!(
            recording.status.success(),
            "the command ended with {} before any nest ran",
            recording.status
        );
        bail!(
            "no nest with probes ran; build the program with LORY_OPTIONS=-lory-profile, at -O2 or \
             -O3, and link it dynamically"
        );
    }
    Ok(recording)
}

fn record(mut command: Command, name: String, request: &Request) -> Result<Recording> {
    if let Some(input) = request.invocation.input()? {
        command.stdin(input);
    }
    if request.json {
        command.stdout(io::stderr().as_fd().try_clone_to_owned()?);
    }
    recording::outlive_interrupt(|| recording::record(&mut command, name))
}

fn show(profile: &Profile, request: &Request) -> Result<()> {
    let is_shown = |&(rank, entry): &(usize, &Entry)| {
        request.all || rank < USUALLY_SHOWN || entry.share >= NOTABLE_SHARE
    };
    let ranked = profile.nests.iter().enumerate();
    let shown = ranked
        .take_while(is_shown)
        .map(|(_, entry)| entry)
        .collect_vec();
    let mut out = anstream::stdout().lock();
    if request.json {
        write!(out, "{}", profile.to_json())?;
    } else if request.html {
        write(&request.output, &html::page(profile, &shown).into_string())?;
        writeln!(out, "{}", wording::totals(profile, shown.len()))?;
        writeln!(
            out,
            "Wrote {}",
            printable(&request.output.to_string_lossy())
        )?;
    } else {
        terminal::write(&mut out, profile, &shown)?;
    }
    Ok(())
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}
