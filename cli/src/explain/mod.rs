//! `lory explain`: compiles with `-lory-report`, and shows the report in the source.

mod database;
mod html;
mod reporting;
mod summary;
mod survey;
mod terminal;

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use lory_report::{Nest, Verdict};

use self::survey::Survey;
use crate::arguments::{self, Argument};
use crate::language::Language;
use crate::text::printable;
use crate::unit::Unit;
use crate::view::source::Sources;
use crate::view::wording;

#[derive(clap::Args)]
pub struct Request {
    /// A C, C++, Fortran or Rust file; a compile_commands.json; or a folder that holds one
    file: PathBuf,
    /// Print one JSON document, for tools
    #[arg(long, conflicts_with = "html")]
    json: bool,
    /// Write a self-contained page, with a picture of each nest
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
    /// Also show the single loops, which have nothing to reorder
    #[arg(long)]
    all: bool,
    /// The compiler's flags; without a level, -O3 -march=native is added
    #[arg(last = true)]
    flags: Vec<OsString>,
}

pub fn run(request: &Request) -> Result<ExitCode> {
    let survey = match database_at(&request.file) {
        Some(path) => Survey::of_project(database::read(&path, &request.flags)?)?,
        None => {
            let unit = Unit::of_file(&request.file, &request.flags)?;
            Survey::of_file(&Unit {
                flags: without_sources(&unit.flags),
                ..unit
            })?
        }
    };
    for failure in &survey.failures {
        let (message, file) = (printable(&failure.message), printable(&failure.file));
        eprintln!("{message}\nlory: error: {file} does not compile");
    }
    let is_shown = |nest: &&Nest| request.all || nest.verdict != Verdict::SingleLoop;
    let shown: Vec<_> = survey.nests.iter().filter(is_shown).collect();
    let mut out = anstream::stdout().lock();
    if request.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&survey)?)?;
    } else if request.html {
        let path = &request.output;
        let page = html::page(&request.file, &survey, &shown, &Sources::of(&shown));
        fs::write(path, page.into_string())
            .with_context(|| format!("cannot write {}", path.display()))?;
        terminal::write_summary(&mut out, &survey)?;
        writeln!(out, "Wrote {}", printable(&path.to_string_lossy()))?;
    } else {
        write_all(&mut out, &survey, &shown)?;
    }
    Ok(if survey.failures.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::from(crate::exit::TROUBLE)
    })
}

fn write_all(out: &mut impl Write, survey: &Survey, shown: &[&Nest]) -> io::Result<()> {
    let sources = Sources::of(shown);
    for account in wording::accounts(shown) {
        writeln!(out, "{}\n", terminal::diagnostic(&account, &sources))?;
    }
    terminal::write_summary(out, survey)
}

/// The flags may be those of the whole program, as `lory compare` takes them.
fn without_sources(flags: &[OsString]) -> Vec<OsString> {
    let is_source = |argument: &Argument| matches!(argument, Argument::Input(file) if Language::of(file.as_ref()).is_some());
    let others = arguments::parse(flags.iter().cloned())
        .into_iter()
        .filter(|argument| !is_source(argument));
    others.flat_map(Argument::into_words).collect()
}

fn database_at(path: &Path) -> Option<PathBuf> {
    if path.is_dir() {
        return Some(path.join("compile_commands.json"));
    }
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
        .then(|| path.into())
}
