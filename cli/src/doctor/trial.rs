//! Builds and runs a small nest with one compiler, in one way.

use std::fs;
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};

use crate::compiler::Compiler;
use crate::language::Language;
use crate::options::Options;
use crate::program;
use crate::unit::Unit;

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Serial,
    LinkTime,
    GnuThreads,
    LlvmThreads,
}

impl Way {
    fn flags(self) -> &'static [&'static str] {
        match self {
            Way::LinkTime => &["-flto=thin"],
            _ => &[],
        }
    }

    fn options(self) -> &'static [&'static str] {
        match self {
            Way::Serial | Way::LinkTime => &[],
            Way::GnuThreads => &["-lory-parallel", "-lory-parallel-force"],
            Way::LlvmThreads => &[
                "-lory-parallel",
                "-lory-parallel-force",
                "-lory-omp-backend=LLVM",
            ],
        }
    }

    /// Text that the trace of the run-time check has only if the new loops ran in this way.
    fn sign_of_success(self) -> &'static str {
        match self {
            Way::Serial | Way::LinkTime => "check passed",
            Way::GnuThreads | Way::LlvmThreads => ", parallel",
        }
    }
}

/// What each of the programs prints.
fn expected_sum() -> usize {
    const N: usize = 200;
    let element = |i, j| {
        (0..N)
            .map(|k| (i * N + k) % 7 * ((k * N + j) % 11))
            .sum::<usize>()
    };
    (0..N * N)
        .map(|at| element(at / N, at % N) * (at % 5))
        .sum()
}

/// Succeeds if the new loops run and give the right result.
pub fn run(compiler: &Compiler, way: Way) -> Result<()> {
    let (name, text, own_flags): (_, _, &[&str]) = match compiler.language {
        Language::C => ("nest.c", include_str!("nest.c"), &["-O2"]),
        Language::Cxx => ("nest.cpp", include_str!("nest.c"), &["-O2"]),
        Language::Fortran => (
            "nest.f90",
            include_str!("nest.f90"),
            &["-O2", "-ffp-contract=off"],
        ),
        Language::Rust => ("nest.rs", include_str!("nest.rs.in"), &["-Copt-level=3"]),
    };
    let scratch = tempfile::tempdir()?;
    let (source, executable) = (scratch.path().join(name), scratch.path().join("nest"));
    fs::write(&source, text)?;
    let flags: Vec<_> = own_flags
        .iter()
        .chain(way.flags())
        .map(Into::into)
        .collect();
    let unit = Unit::of_file(&source, &flags)?;
    // The user's own options could turn Lory off.
    let tracing = Options::default().with("-lory-codegen-emit-rtc-print");
    let options = (way.options().iter()).fold(tracing, |options, option| options.with(option));
    let mut compilation = unit.with_lory(
        compiler,
        &program::output_flags(&unit, &executable),
        options,
    )?;
    succeed(&mut compilation.command).context("the build fails")?;
    let run = succeed(Command::new(executable).env("OMP_NUM_THREADS", "2"))
        .context("the program fails")?;
    ensure!(
        String::from_utf8_lossy(&run.stdout).trim() == expected_sum().to_string(),
        "the result is wrong"
    );
    ensure!(
        String::from_utf8_lossy(&run.stderr).contains(way.sign_of_success()),
        "the new loops do not run"
    );
    Ok(())
}

/// If the command fails, the error is the first line of its standard error, or else its exit status.
fn succeed(command: &mut Command) -> Result<Output> {
    let output = command.output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    let first_line = errors
        .lines()
        .next()
        .map_or(output.status.to_string(), String::from);
    ensure!(output.status.success(), "{first_line}");
    Ok(output)
}
