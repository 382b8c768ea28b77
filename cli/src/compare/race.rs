//! Runs the two builds in turns, so that a change in the machine's load falls on both.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Output};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::outputs;

/// Below this, starting a process and the noise of the machine decide the ratio.
pub const SHORTEST_TIMED: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Plain,
    Lory,
}

/// One run of a build. Its outputs lack the lines that `--ignore` names.
#[derive(Clone)]
pub struct Run {
    pub status: ExitStatus,
    pub printed: Vec<u8>,
    pub errors: Vec<u8>,
    /// One for each named output; nothing if the run did not write it.
    pub files: Vec<Option<Vec<u8>>>,
    pub time: Duration,
}

/// Each side has at least one run.
pub struct Race {
    pub plain: Vec<Run>,
    pub lory: Vec<Run>,
}

impl Run {
    pub fn of(command: &mut Command, ignored: &[String]) -> Result<Run> {
        let start = Instant::now();
        let output = command.output().context("cannot run the program")?;
        let time = start.elapsed();
        if !output.status.success() {
            io::stderr().write_all(&output.stderr)?;
        }
        Ok(Run::new(&output, time, ignored))
    }

    pub fn new(output: &Output, time: Duration, ignored: &[String]) -> Run {
        Run {
            status: output.status,
            printed: outputs::without_lines(&output.stdout, ignored),
            errors: outputs::without_lines(&outputs::without_traces(&output.stderr), ignored),
            files: Vec::new(),
            time,
        }
    }

    pub fn with_files(self, files: Vec<Option<Vec<u8>>>, ignored: &[String]) -> Run {
        let compared = |bytes: Vec<u8>| match outputs::is_binary(&bytes) {
            true => bytes,
            false => outputs::without_lines(&bytes, ignored),
        };
        Run {
            files: files.into_iter().map(|file| file.map(compared)).collect(),
            ..self
        }
    }

    fn has_output_of(&self, other: &Run) -> bool {
        (&self.printed, &self.errors, &self.files) == (&other.printed, &other.errors, &other.files)
    }
}

impl Race {
    /// Runs each side `runs` times. If the plain build fails and prints nothing, the error ends with the hint `question`.
    pub fn hold(runs: u32, question: &str, run: impl Fn(Side) -> Result<Run>) -> Result<Race> {
        let (mut plain, mut lory) = (Vec::new(), Vec::new());
        for _ in 0..runs {
            let first = run(Side::Plain)?;
            let status = first.status;
            ensure!(
                status.signal().is_none(),
                "the program crashes even without Lory, with {status}"
            );
            ensure!(
                status.success() || !first.printed.is_empty(),
                "even without Lory, the program prints nothing and ends with {status}; {question}"
            );
            plain.push(first);
            lory.push(run(Side::Lory)?);
        }
        // It takes two runs to tell noise from a result.
        if runs == 1 && !plain[0].has_output_of(&lory[0]) {
            plain.push(run(Side::Plain)?);
        }
        Ok(Race { plain, lory })
    }

    pub fn best(&self, side: Side) -> Duration {
        let runs = if side == Side::Plain {
            &self.plain
        } else {
            &self.lory
        };
        runs.iter().map(|run| run.time).min().unwrap_or_default()
    }

    /// The plain build's best time over Lory's, or why that ratio would mean nothing.
    pub fn speedup(&self) -> Result<f64, &'static str> {
        let (plain, lory) = (self.best(Side::Plain), self.best(Side::Lory));
        if self
            .lory
            .iter()
            .any(|run| run.status != self.plain[0].status)
        {
            Err("the runs end differently")
        } else if plain.max(lory) < SHORTEST_TIMED {
            Err("the program ends too soon to be timed; give it more work")
        } else {
            Ok(plain.div_duration_f64(lory))
        }
    }
}
