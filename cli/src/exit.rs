//! How the command ends.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

/// The exit status for an error. As with `cmp`, it is 2, since `lory compare` ends with 1 if the outputs differ.
pub const TROUBLE: u8 = 2;

/// Replaces this process, so that signals, output and the exit status are the program's own.
pub fn hand_over(command: &mut Command) -> Result<ExitCode> {
    Err(command.exec()).with_context(|| format!("cannot run {}", command.get_program().display()))
}
