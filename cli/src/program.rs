//! The user's program, as `lory compare`, `profile` and `tune` build and run it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::driver::Compilation;
use crate::language::Language;
use crate::unit::Unit;

/// One file, or a project.
#[derive(clap::Args)]
pub struct Program {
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
    pub output: Vec<PathBuf>,
    #[command(flatten)]
    pub invocation: Invocation,
    /// Do not compare the lines of output that contain this text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub ignore: Vec<String>,
    /// The compiler's flags for a file; without a level, -O3 -march=native is added
    #[arg(last = true, requires = "file")]
    pub flags: Vec<OsString>,
}

pub enum Form<'a> {
    File(&'a Path),
    Project { build: &'a OsStr, run: &'a OsStr },
}

impl Program {
    pub fn form(&self) -> Form<'_> {
        match (&self.file, &self.build, &self.run) {
            (Some(source), ..) => Form::File(source),
            (None, Some(build), Some(run)) => Form::Project { build, run },
            _ => unreachable!("clap requires a file or both commands"),
        }
    }

    pub fn with_input(&self, mut command: Command) -> Result<Command> {
        command.stdin(self.invocation.input()?.map_or(Stdio::null(), Stdio::from));
        Ok(command)
    }
}

#[derive(clap::Args)]
pub struct Invocation {
    /// The program's arguments, split into words as a shell does
    #[arg(
        long,
        value_name = "WORDS",
        allow_hyphen_values = true,
        requires = "file"
    )]
    args: Option<String>,
    /// The program's standard input
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
}

impl Invocation {
    /// Every build of `source` gets the same name, in case it prints that.
    pub fn command(&self, executable: &Path, source: &Path) -> Result<Command> {
        let arguments = shlex::split(self.args.as_deref().unwrap_or_default());
        let mut command = Command::new(executable);
        command.arg0(source.file_stem().unwrap_or_default());
        command.args(arguments.context("--args: a quotation is not closed")?);
        Ok(command)
    }

    /// Nothing without `--input`.
    pub fn input(&self) -> Result<Option<File>> {
        let open = |path: &PathBuf| {
            File::open(path).with_context(|| format!("cannot read {}", path.display()))
        };
        self.input.as_ref().map(open).transpose()
    }
}

pub fn output_flags(unit: &Unit, executable: &Path) -> Vec<OsString> {
    let mut flags = vec!["-o".into(), executable.into()];
    flags.extend((unit.language == Language::C).then_some("-lm".into()));
    flags.extend((executable.parent()).and_then(|scratch| unit.module_flag(scratch)));
    flags
}

/// Shows the compiler's errors, but not its warnings.
pub fn build(mut compilation: Compilation) -> Result<()> {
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
