//! Times several builds against each other, in turns, so that noise hits them alike.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use lory_test::project::Program;
use lory_test::toolchain::{Build, TIME_LIMIT};
use lory_test::{diagnostics, process};
use tempfile::TempDir;

use crate::Bench;

/// A built program.
pub struct Contestant<'a> {
    bench: &'a Bench<'a>,
    folder: TempDir,
}

impl<'a> Contestant<'a> {
    pub fn build(bench: &'a Bench, program: &Program, build: &Build) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let build = Build {
            cpu: bench.options.cpu.clone(),
            ..build.clone()
        };
        bench
            .toolchain
            .build(&program.path, &build, &folder.path().join("program"))?;
        Ok(Self { bench, folder })
    }

    pub fn command(&self, arguments: &[String]) -> Command {
        let mut command = self
            .bench
            .options
            .lory
            .run_command(&self.folder.path().join("program"));
        command.args(arguments);
        command
    }
}

pub struct Timing {
    pub seconds: f64,
    pub output: String,
}

fn time(command: &Command) -> Result<Timing> {
    let run = process::run(command, TIME_LIMIT)?;
    let seconds = diagnostics::kernel_seconds(&run.stderr).context("it printed no time")?;
    Ok(Timing {
        seconds,
        output: run.stdout,
    })
}

/// The best time of each command. One that fails, or changes its output, drops out alone.
pub fn race(commands: &[Command], runs: u32) -> Vec<Result<Timing>> {
    let mut best: Vec<_> = commands.iter().map(time).collect();
    for round in 1..runs as usize {
        // Each round starts with another contestant, so that none always follows the same one.
        for index in (0..commands.len()).map(|turn| (turn + round) % commands.len()) {
            if let Ok(earlier) = &best[index] {
                best[index] = time(&commands[index]).and_then(|timing| {
                    ensure!(
                        timing.output == earlier.output,
                        "its output changes from run to run"
                    );
                    Ok(Timing {
                        seconds: timing.seconds.min(earlier.seconds),
                        ..timing
                    })
                });
            }
        }
    }
    best
}

/// The time of a contestant that must print what the plain build does.
pub fn checked_seconds(timing: Result<Timing>, plain: &Timing) -> Result<f64> {
    let timing = timing?;
    ensure!(
        timing.output == plain.output,
        "its output differs from the plain build's"
    );
    Ok(timing.seconds)
}
