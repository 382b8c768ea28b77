//! The ways in which a compiler with the plugin, or a program that it built, goes wrong.

use std::fmt;

use anyhow::Result;

use crate::diagnostics;
use crate::process::{Failure, Finished};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    WrongOutput,
    ProgramCrash,
    ProgramHang,
    CompilerCrash,
    CompilerHang,
    PluginWarning,
    /// One of the plugin's own checks kept the original loops.
    InternalError,
    /// Not the plugin's fault, but the generator's or LLVM's.
    PlainBuildFails,
}

pub struct Fault {
    pub kind: FaultKind,
    pub details: String,
}

/// In the nested results, the outer error means that a process could not be run. Only the inner `Fault` is a finding.
impl Fault {
    pub fn of_compiler(outcome: Result<Finished, Failure>) -> Result<Result<Finished, Fault>> {
        let compiled = classify(outcome, FaultKind::CompilerCrash, FaultKind::CompilerHang)?;
        Ok(compiled.and_then(
            |finished| match diagnostics::plugin_warning(&finished.stderr) {
                Some(warning) => Err(Fault {
                    kind: FaultKind::PluginWarning,
                    details: warning.into(),
                }),
                None => match finished
                    .stderr
                    .lines()
                    .find(|line| line.contains("not optimized: internal error"))
                {
                    Some(remark) => Err(Fault {
                        kind: FaultKind::InternalError,
                        details: remark.into(),
                    }),
                    None => Ok(finished),
                },
            },
        ))
    }

    pub fn of_program(outcome: Result<Finished, Failure>) -> Result<Result<Finished, Fault>> {
        classify(outcome, FaultKind::ProgramCrash, FaultKind::ProgramHang)
    }

    pub fn of_plain_build(self) -> Fault {
        Fault {
            kind: FaultKind::PlainBuildFails,
            ..self
        }
    }
}

fn classify(
    outcome: Result<Finished, Failure>,
    crash: FaultKind,
    hang: FaultKind,
) -> Result<Result<Finished, Fault>> {
    Ok(match outcome {
        Ok(finished) => Ok(finished),
        Err(Failure::Crash { status, stderr, .. }) => Err(Fault {
            kind: crash,
            details: format!("{status}\n{stderr}"),
        }),
        Err(Failure::Hang { limit, .. }) => Err(Fault {
            kind: hang,
            details: format!("ran past {} s", limit.as_secs()),
        }),
        Err(failure @ Failure::System(_)) => return Err(failure.into()),
    })
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:?}: {}", self.kind, self.details.trim_end())
    }
}
