//! Builds a file or a project with given schedules, and runs it.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lory_report::profile::Profile;
use tempfile::TempDir;

use super::watchdog::Watchdog;
use crate::compare::project::{Project, Variant};
use crate::compare::race::{Race, Run};
use crate::compare::verdict;
use crate::compiler::Compiler;
use crate::options::Options;
use crate::profile::recording;
use crate::program::{self, Form, Program};
use crate::unit::Unit;

/// A build or a run counts as hung after this many times the sum of `PATIENCE` and the time of the first one.
const BUILDS_TO_WAIT: u32 = 5;
const RUNS_TO_WAIT: u32 = 2;
const PATIENCE: Duration = Duration::from_secs(1);

/// One of the two builds that exist at a time.
#[derive(Clone, Copy)]
pub enum Slot {
    First,
    Second,
}

impl Slot {
    pub fn other(self) -> Slot {
        match self {
            Slot::First => Slot::Second,
            Slot::Second => Slot::First,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Slot::First => "first",
            Slot::Second => "second",
        }
    }
}

enum Subject<'a> {
    File(Unit, Compiler),
    Project(Project<'a>),
}

pub struct Bench<'a> {
    program: &'a Program,
    subject: Subject<'a>,
    watchdog: &'a Watchdog,
    scratch: TempDir,
    /// How long the first of each has taken.
    build_time: Cell<Option<Duration>>,
    run_time: Cell<Option<Duration>>,
}

pub struct Sample {
    pub run: Run,
    /// It has no nests unless the build has probes.
    pub profile: Profile,
}

impl<'a> Bench<'a> {
    pub fn new(program: &'a Program, watchdog: &'a Watchdog) -> Result<Self> {
        let subject = match program.form() {
            Form::File(source) => {
                let unit = Unit::of_file(source, &program.flags)?;
                ensure!(
                    unit.is_optimized_for_speed(),
                    "Lory runs only at -O2 and -O3, so a build at this level has nothing to tune"
                );
                let compiler = Compiler::find(unit.language)?;
                Subject::File(unit, compiler)
            }
            Form::Project { build, run } => {
                Subject::Project(Project::new(build, run, &program.output)?)
            }
        };
        Ok(Bench {
            program,
            subject,
            watchdog,
            scratch: tempfile::tempdir_in(std::env::temp_dir().canonicalize()?)?,
            build_time: Cell::new(None),
            run_time: Cell::new(None),
        })
    }

    pub fn is_interrupted(&self) -> bool {
        self.watchdog.is_interrupted()
    }

    /// About how long so many builds and runs take.
    pub fn time_for(&self, builds: u32, runs: u32) -> Duration {
        self.build_time.get().unwrap_or_default() * builds
            + self.run_time.get().unwrap_or_default() * runs
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    fn limit(first: &Cell<Option<Duration>>, times: u32) -> Duration {
        first
            .get()
            .map_or(Duration::MAX, |first| (first + PATIENCE) * times)
    }

    /// Builds into `slot` with the text `schedules` as its file of schedules, and with the plugin's options `extra`.
    /// Returns the schedules that the plugin used, in the same format.
    pub fn build(&self, slot: Slot, schedules: &str, extra: &[String]) -> Result<String> {
        let [given, taken] = ["given.schedules", "taken.schedules"].map(|name| self.path(name));
        fs::write(&given, schedules)?;
        fs::write(&taken, "")?;
        let options = (extra.iter()).fold(Options::inherited()?, |options, option| {
            options.with(option)
        });
        let options = options
            .with_path("-lory-schedules", &given)
            .with_path("-lory-write-schedules", &taken);
        let (start, limit) = (
            Instant::now(),
            Self::limit(&self.build_time, BUILDS_TO_WAIT),
        );
        let wait = |command: &mut Command| Ok(self.watchdog.run(command, limit)?.status);
        match &self.subject {
            Subject::File(unit, compiler) => {
                let flags = program::output_flags(unit, &self.path(slot.name()));
                let mut compilation = unit.with_lory(compiler, &flags, options)?;
                let log = self.path("log");
                let status = wait(
                    compilation
                        .command
                        .stdin(Stdio::null())
                        .stderr(File::create(&log)?),
                )?;
                if !status.success() {
                    io::stderr().write_all(&fs::read(log)?)?;
                }
                ensure!(status.success(), "the compiler ended with {status}");
            }
            Subject::Project(project) => {
                _ = project.build_by(&Variant::new(slot.name(), options), wait)?
            }
        }
        self.build_time
            .set(self.build_time.get().or(Some(start.elapsed())));
        Ok(lory_schedule::disk::read(&taken)?)
    }

    pub fn run(&self, slot: Slot) -> Result<Sample> {
        match &self.subject {
            Subject::File(unit, _) => self
                .sample((self.program.invocation).command(&self.path(slot.name()), &unit.source)?),
            Subject::Project(project) => {
                let variant = Variant::new(slot.name(), Options::inherited()?);
                let (sample, files) = project.run(&variant, |command| self.sample(command))?;
                Ok(Sample {
                    run: sample.run.with_files(files, &self.program.ignore),
                    ..sample
                })
            }
        }
    }

    fn sample(&self, command: Command) -> Result<Sample> {
        let [printed, errors] = ["stdout", "stderr"].map(|name| self.path(name));
        let mut command = self.program.with_input(command)?;
        command
            .stdout(File::create(&printed)?)
            .stderr(File::create(&errors)?);
        let (limit, mut time) = (Self::limit(&self.run_time, RUNS_TO_WAIT), Duration::ZERO);
        let recording = recording::record_by(&mut command, String::new(), |command| {
            let start = Instant::now();
            let ended = self.watchdog.run(command, limit);
            time = start.elapsed();
            ended
        })?;
        self.run_time.set(self.run_time.get().or(Some(time)));
        let read = |path: &Path| fs::read(path).context("cannot read the program's output");
        let output = Output {
            status: recording.status,
            stdout: read(&printed)?,
            stderr: read(&errors)?,
        };
        Ok(Sample {
            run: Run::new(&output, time, &self.program.ignore),
            profile: recording.profile,
        })
    }

    /// An error says how `run` differs. Numbers that vary among `references` are timings, and do not count.
    pub fn check_output(&self, references: &[Run], run: &Run) -> Result<()> {
        let race = Race {
            plain: references.to_vec(),
            lory: vec![run.clone()],
        };
        let (agrees, verdict) = verdict::judge(&race, &self.program.output)?;
        ensure!(agrees, "{verdict}");
        Ok(())
    }
}
