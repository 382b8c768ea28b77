//! How the command ends.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

/// As with `cmp`, since 1 is how `lory compare` says that the outputs differ.
pub const TROUBLE: u8 = 2;

/// Replaces this process, so that signals, output and the exit status are the program's own.
pub fn hand_over(command: &mut Command) -> Result<ExitCode> {
    Err(command.exec()).with_context(|| format!("cannot run {}", command.get_program().display()))
}
