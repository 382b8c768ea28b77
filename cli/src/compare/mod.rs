//! `lory compare`: one program, built with and without Lory.

mod outputs;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lory_report::Verdict;

use self::outputs::Agreement;
use crate::compiler::Compiler;
use crate::driver::Compilation;
use crate::options::Options;
use crate::unit::{Language, Unit};

/// Below this, starting a process and the noise of the machine decide the ratio.
const SHORTEST_TIMED: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
pub struct Request {
    /// A C, C++, Fortran or Rust file with a main program
    file: PathBuf,
    /// The program's arguments, split into words as a shell does
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    args: Option<String>,
    /// The program's standard input
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// How often to run each build; the fastest run counts
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Do not compare the lines of output that contain this text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    ignore: Vec<String>,
    /// The compiler's flags; without a level, -O3 -march=native is added
    #[arg(last = true)]
    flags: Vec<OsString>,
}

struct Run {
    status: ExitStatus,
    /// Standard output, without the ignored lines.
    printed: Vec<u8>,
    /// The same of standard error.
    errors: Vec<u8>,
    time: Duration,
}

pub fn run(request: &Request) -> Result<ExitCode> {
    let unit = Unit::of_file(&request.file, &request.flags)?;
    let scratch = tempfile::tempdir()?;
    let [plain, optimized, report] =
        ["plain", "lory", "report"].map(|name| scratch.path().join(name));
    let compiler = Compiler::find(unit.language)?;
    let options = Options::inherited()?.with_report(&report);
    build(unit.without_lory(&compiler, &output_flags(&unit, &plain))?)
        .with_context(|| format!("{} does not build", request.file.display()))?;
    build(unit.with_lory(&compiler, &output_flags(&unit, &optimized), options)?)
        .with_context(|| format!("{} builds only without Lory", request.file.display()))?;

    // In turns, so that a change in the machine's load falls on both.
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for _ in 0..request.runs {
        let run = execute(&plain, request)?;
        ensure!(
            run.status.signal().is_none(),
            "the program crashes even without Lory, with {}",
            run.status
        );
        ensure!(
            run.status.success() || !run.printed.is_empty(),
            "even without Lory, the program prints nothing and ends with {}; does it need --args or --input?",
            run.status
        );
        before.push(run);
        after.push(execute(&optimized, request)?);
    }
    // It takes two runs to tell noise from a result.
    if request.runs == 1
        && (before[0].printed != after[0].printed || before[0].errors != after[0].errors)
    {
        before.push(execute(&plain, request)?);
    }

    let (agrees, verdict) = judge(&before, &after);
    let mut out = io::stdout().lock();
    write_times(&mut out, &before, &after)?;
    writeln!(out, "{verdict}")?;
    if !has_optimized_nest(&report)? {
        writeln!(
            out,
            "note: Lory changed no loop nest; `lory explain` says why"
        )?;
    }
    if !agrees && allows_other_rounding(&unit) {
        writeln!(
            out,
            "note: these flags let the compiler round differently once loops move"
        )?;
    }
    Ok(if agrees {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn allows_other_rounding(unit: &Unit) -> bool {
    let flags = [
        "-Ofast",
        "-ffast-math",
        "-fassociative-math",
        "-funsafe-math",
        "-ffp-contract=fast",
    ];
    flags.iter().any(|flag| unit.has_flag(flag))
}

fn output_flags(unit: &Unit, executable: &Path) -> Vec<OsString> {
    let mut flags = vec!["-o".into(), executable.into()];
    flags.extend((unit.language == Language::C).then_some("-lm".into()));
    flags.extend(
        executable
            .parent()
            .and_then(|scratch| unit.module_flag(scratch)),
    );
    flags
}

/// Warnings are not shown: they would come twice.
fn build(mut compilation: Compilation) -> Result<()> {
    let output = compilation.command.output()?;
    if !output.status.success() {
        io::stderr().write_all(&output.stderr)?;
    }
    ensure!(
        output.status.success(),
        "the compiler ended with {}",
        output.status
    );
    Ok(())
}

fn execute(executable: &Path, request: &Request) -> Result<Run> {
    let arguments = shlex::split(request.args.as_deref().unwrap_or_default());
    let input = match &request.input {
        Some(path) => File::open(path)
            .with_context(|| format!("cannot read {}", path.display()))?
            .into(),
        None => Stdio::null(),
    };
    let mut command = Command::new(executable);
    // Both builds get one name, in case they print it.
    command.arg0(request.file.file_stem().unwrap_or_default());
    command
        .args(arguments.context("--args: a quotation is not closed")?)
        .stdin(input);
    let start = Instant::now();
    let output = command.output().context("cannot run the program")?;
    let time = start.elapsed();
    if !output.status.success() {
        io::stderr().write_all(&output.stderr)?;
    }
    let printed = outputs::without_lines(&output.stdout, &request.ignore);
    let errors = outputs::without_lines(&outputs::without_traces(&output.stderr), &request.ignore);
    Ok(Run {
        status: output.status,
        printed,
        errors,
        time,
    })
}

fn write_times(out: &mut impl Write, before: &[Run], after: &[Run]) -> io::Result<()> {
    let best = |runs: &[Run]| runs.iter().map(|run| run.time).min().unwrap_or_default();
    let (plain, optimized) = (best(before), best(after));
    writeln!(out, "without Lory  {:.3} s", plain.as_secs_f64())?;
    writeln!(out, "with Lory     {:.3} s", optimized.as_secs_f64())?;
    if after.iter().any(|run| run.status != before[0].status) {
        writeln!(out, "speedup       unknown: the runs end differently")
    } else if plain.max(optimized) < SHORTEST_TIMED {
        writeln!(
            out,
            "speedup       unknown: the program ends too soon to be timed; give it more work"
        )
    } else {
        writeln!(
            out,
            "speedup       {:.2}x",
            plain.div_duration_f64(optimized)
        )
    }
}

/// Whether the builds behave alike, and the words for it.
fn judge(before: &[Run], after: &[Run]) -> (bool, String) {
    let status = before[0].status;
    if let Some(run) = after.iter().find(|run| run.status != status) {
        return (
            false,
            format!(
                "outputs       DIFFER: it ends with {} with Lory, and {status} without",
                run.status
            ),
        );
    }
    let compare = |stream: fn(&Run) -> &[u8]| {
        let [before, after] =
            [before, after].map(|runs| runs.iter().map(stream).collect::<Vec<_>>());
        outputs::compare(&before, &after)
    };
    let streams = [
        ("", compare(|run| &run.printed)),
        (" of standard error", compare(|run| &run.errors)),
    ];
    let is_silent = before[0].printed.is_empty() && before[0].errors.is_empty();
    let (agrees, verdict) = verdict_on(&streams, is_silent);
    let failure = if status.success() {
        String::new()
    } else {
        format!("\nnote: both builds end with {status}")
    };
    (agrees, format!("outputs       {verdict}{failure}"))
}

/// Each stream comes with the words that follow a line's number.
fn verdict_on(streams: &[(&str, Agreement)], is_silent: bool) -> (bool, String) {
    const ADVICE: &str = "--ignore=TEXT leaves out the lines that contain TEXT";
    const MAX_SHOWN_LINES: usize = 5;
    let (mut noisy_lines, mut has_steady_number, mut unrepeatable) = (Vec::new(), false, None);
    for (stream, agreement) in streams {
        match agreement {
            Agreement::Differ {
                line,
                plain,
                optimized,
            } => {
                let verdict = format!(
                    "DIFFER on line {line}{stream}\n  without Lory: {plain}\n  with Lory:    {optimized}\n\
                     note: if that is a timing, {ADVICE}"
                );
                return (false, verdict);
            }
            Agreement::Unrepeatable { line } => {
                unrepeatable = unrepeatable.or(Some((line, stream)))
            }
            Agreement::Alike {
                noisy,
                has_steady_number: has_number,
            } => {
                has_steady_number |= has_number;
                noisy_lines.extend(
                    noisy
                        .iter()
                        .map(|line| format!("\n  line {}{stream}: {}", line.number, line.masked)),
                );
            }
        }
    }
    let more = noisy_lines.len().saturating_sub(MAX_SHOWN_LINES);
    let more = if more == 0 {
        String::new()
    } else {
        format!("\n  and {more} more")
    };
    let shown = noisy_lines
        .iter()
        .take(MAX_SHOWN_LINES)
        .cloned()
        .chain([more])
        .collect::<String>();
    match unrepeatable {
        Some((line, stream)) => (
            false,
            format!(
                "inconclusive: the text of line {line}{stream} varies even without Lory\nnote: {ADVICE}"
            ),
        ),
        None if is_silent => (true, "none: only the exit status was compared".into()),
        None if noisy_lines.is_empty() => (true, "match".into()),
        None if has_steady_number => (
            true,
            format!(
                "match, apart from numbers that also vary without Lory and were not compared{shown}"
            ),
        ),
        None => (
            false,
            format!("inconclusive: every number varies even without Lory{shown}\nnote: {ADVICE}"),
        ),
    }
}

fn has_optimized_nest(report: &Path) -> Result<bool> {
    let text = if report.exists() {
        fs::read_to_string(report)?
    } else {
        String::new()
    };
    Ok(lory_report::from_lines(&text)?
        .iter()
        .any(|nest| nest.verdict == Verdict::Optimized))
}
