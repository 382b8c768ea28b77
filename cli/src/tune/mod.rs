//! `lory tune`: finds faster scripts for a program's hot nests, by timing them. docs/tuning.md describes the method.

mod bench;
mod regions;
mod search;
mod significance;
mod watchdog;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use lory_schedule::disk;

use self::bench::Bench;
use self::search::{Confirmation, Search};
use self::watchdog::Watchdog;
use crate::program::Program;
use crate::text::printable;
use crate::view::wording::counted;

/// As a shell reports Ctrl-C.
const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
pub struct Request {
    /// The file of schedules to write; the search starts from what it has
    #[arg(long, short = 'o', value_name = "SCHEDULES")]
    schedules: PathBuf,
    /// About how long to search
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// Another seed tries other scripts
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u32,
    #[command(flatten)]
    program: Program,
}

pub fn run(request: &Request) -> Result<ExitCode> {
    let deadline = Instant::now() + Duration::from_secs(request.seconds.into());
    let path = &request.schedules;
    let before = read_earlier(path)?;
    // A folder that cannot be written should cost no build.
    let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    tempfile::tempfile_in(target.with_file_name(""))
        .with_context(|| format!("cannot write {}", path.display()))?;
    let watchdog = Watchdog::new()?;
    let bench = Bench::new(&request.program, &watchdog)?;
    let mut search = match Search::start(&bench, &before, request.seed) {
        Err(_) if watchdog.is_interrupted() => return Ok(INTERRUPTED.into()),
        started => started?,
    };
    store(path, &search.tuned_file(&before)?)?;
    let tuning = search.run(deadline, |search| store(path, &search.tuned_file(&before)?));
    let confirmation = tuning.and_then(|()| search.confirm(&before));
    let mut out = io::stdout().lock();
    if watchdog.is_interrupted() {
        search.write_gains(&mut out)?;
        writeln!(out, "Interrupted; {} has the best so far", shown(path))?;
        return Ok(INTERRUPTED.into());
    }
    let tried = counted(search.candidates(), "candidate");
    match confirmation? {
        Confirmation::NothingGained => writeln!(out, "None of {tried} is faster beyond the noise")?,
        Confirmation::Holds { speedup } => {
            search.write_gains(&mut out)?;
            writeln!(out, "After {tried}, the whole run is {speedup:.2}x as fast")?;
        }
        Confirmation::Fails(how) => {
            store(path, &before)?;
            writeln!(
                out,
                "Built without probes, the best of {tried} {how}, so it is dropped"
            )?;
        }
    }
    writeln!(
        out,
        "Wrote {0}; build with -mllvm -lory-schedules={0}",
        shown(path)
    )?;
    Ok(ExitCode::SUCCESS)
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// A file without entries, if there is none.
fn read_earlier(path: &Path) -> Result<String> {
    let text = match path.exists() {
        true => disk::read(path).with_context(|| format!("cannot read {}", path.display()))?,
        false => String::new(),
    };
    lory_schedule::file::parse(&text)
        .map_err(|damage| anyhow::anyhow!("{}:{damage}", path.display()))?;
    Ok(if text.trim().is_empty() {
        lory_schedule::file::heading() + "\n"
    } else {
        text
    })
}

fn store(path: &Path, text: &str) -> Result<()> {
    disk::update(path, |old| Ok((old != text).then(|| text.into())))
        .with_context(|| format!("cannot write {}", path.display()))
}
