//! A program of one source file, as `lory compare` and `lory profile` build and run it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::driver::Compilation;
use crate::language::Language;
use crate::unit::Unit;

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
