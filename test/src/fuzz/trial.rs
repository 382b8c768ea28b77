//! One random program under random flags, built with and without the plugin.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use itertools::Itertools;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::diagnostics;
use crate::nest::{ValidKernel, generate, print};
use crate::process::{self, Failure, Finished};
use crate::toolchain::{Build, LorySettings, Optimizer, Pressure, Product, TRACE_OPTION, Toolchain};

/// Several share a program, and with it the cost of starting the compiler and the linker.
const KERNELS_PER_PROGRAM: usize = 6;
const COMPILE_LIMIT: Duration = Duration::from_secs(60);
/// A program takes well under a second, but forced threads can meet at a million barriers.
const RUN_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    WrongOutput,
    ProgramCrash,
    ProgramHang,
    CompilerCrash,
    CompilerHang,
    PluginWarning,
    /// Not the plugin's fault, but the generator's or LLVM's.
    PlainBuildFails,
}

pub struct Fault {
    pub kind: FaultKind,
    pub details: String,
}

/// What the plugin did to a program that still printed the right hashes.
pub struct Agreement {
    pub compiler_stderr: String,
    pub program_stderr: String,
}

pub type Outcome = Result<Agreement, Fault>;

pub struct Trial<'a> {
    toolchain: &'a Toolchain,
    lory: &'a LorySettings,
    pub seed: u64,
    pub kernels: Vec<ValidKernel>,
    build: Build,
}

impl<'a> Trial<'a> {
    pub fn generate(toolchain: &'a Toolchain, lory: &'a LorySettings, seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let restrict = rng.random_bool(0.25);
        let kernel = |number| generate::kernel(format!("kernel{number}"), rng.random(), restrict);
        let kernels = (0..KERNELS_PER_PROGRAM).map(kernel).collect();
        Self { toolchain, lory, seed, kernels, build: random_build(&mut rng, lory) }
    }

    /// Tries any kernels under this trial's flags. An error is one of the machine's, not a finding.
    pub fn run(&self, kernels: &[ValidKernel]) -> Result<Outcome> {
        let source = print::program(kernels);
        let expected = match self.build_and_run(&source, &self.plain_build())? {
            Ok((_, plain)) => plain.stdout,
            Err(fault) => return Ok(Err(Fault { kind: FaultKind::PlainBuildFails, ..fault })),
        };
        let (compilation, run) = match self.build_and_run(&source, &self.build)? {
            Ok(tested) => tested,
            Err(fault) => return Ok(Err(fault)),
        };
        if let Some(warning) = diagnostics::plugin_warning(&compilation.stderr) {
            return Ok(Err(Fault { kind: FaultKind::PluginWarning, details: warning.to_owned() }));
        }
        if run.stdout != expected {
            let unoptimized = self.build_and_run(&source, &Build { level: 0, ..self.plain_build() })?;
            let unoptimized = unoptimized.map(|(_, run)| run.stdout).unwrap_or_default();
            if unoptimized != run.stdout {
                let details = describe_difference(&run.stdout, &expected, &unoptimized);
                return Ok(Err(Fault { kind: FaultKind::WrongOutput, details }));
            }
            println!(
                "note: seed {}: the plugin's build agrees with -O0, but the plain one does not",
                self.seed
            );
        }
        Ok(Ok(Agreement { compiler_stderr: compilation.stderr, program_stderr: run.stderr }))
    }

    /// Writes the program under a comment that holds `note` and the commands that repeat the trial.
    pub fn save(&self, kernels: &[ValidKernel], path: &Path, note: &str) -> Result<String> {
        let command = |build: &Build, suffix| -> Result<String> {
            let executable = path.with_extension(suffix);
            let compile = self.toolchain.build_command(path, build, &executable)?;
            let run = self.lory.test_run_command(&executable);
            Ok(format!("{} && {}", process::shell_line(&compile), process::shell_line(&run)))
        };
        let commands = [command(&self.build, "lory")?, command(&self.plain_build(), "plain")?].join("\n");
        let comment = note.lines().chain(commands.lines()).map(|line| format!("// {line}\n")).join("");
        fs::write(path, comment + &print::program(kernels))
            .with_context(|| format!("writing {}", path.display()))?;
        Ok(commands)
    }

    fn plain_build(&self) -> Build {
        Build { optimizer: Optimizer::Plain, ..self.build.clone() }
    }

    /// Returns the compilation and the run.
    fn build_and_run(&self, source: &str, build: &Build) -> Result<Result<(Finished, Finished), Fault>> {
        let scratch = tempfile::tempdir()?;
        let (path, executable) = (scratch.path().join("nests.c"), scratch.path().join("nests"));
        fs::write(&path, source)?;
        let compilation =
            match process::run(&self.toolchain.build_command(&path, build, &executable)?, COMPILE_LIMIT) {
                Ok(compilation) => compilation,
                Err(failure) => {
                    return classify(failure, FaultKind::CompilerCrash, FaultKind::CompilerHang).map(Err);
                }
            };
        let limit = if self.lory.threads > 1 { 12 * RUN_LIMIT } else { RUN_LIMIT };
        match process::run(&self.lory.test_run_command(&executable), limit) {
            Ok(run) => Ok(Ok((compilation, run))),
            Err(failure) => classify(failure, FaultKind::ProgramCrash, FaultKind::ProgramHang).map(Err),
        }
    }
}

fn describe_difference(tested: &str, plain: &str, unoptimized: &str) -> String {
    let differing = plain.lines().filter(|&line| !tested.lines().contains(line));
    let names = differing.filter_map(|line| line.split(' ').next()).join(", ");
    let blame = if unoptimized == plain {
        "-O0 agrees with the plain build, so the plugin is to blame"
    } else {
        "-O0 agrees with neither build, so suspect LLVM and the generator too"
    };
    format!("the hash of {names} differs; {blame}")
}

fn classify(failure: Failure, crash: FaultKind, hang: FaultKind) -> Result<Fault> {
    match failure {
        Failure::Crash { status, stderr, .. } => {
            Ok(Fault { kind: crash, details: format!("{status}\n{stderr}") })
        }
        Failure::Hang { limit, .. } => {
            Ok(Fault { kind: hang, details: format!("ran past {} s", limit.as_secs()) })
        }
        Failure::System(_) => Err(failure.into()),
    }
}

fn random_build(rng: &mut ChaCha8Rng, lory: &LorySettings) -> Build {
    let pressures = [(1, Pressure::Default), (2, Pressure::Forced), (2, Pressure::Stressed)];
    let pressure = pressures.choose_weighted(rng, |choice| choice.0).expect("the weights are positive").1;
    let options = lory.test_options(pressure).into_iter().chain([TRACE_OPTION.to_owned()]).unique().collect();
    let level = rng.random_range(2..=3);
    let cpu = *cpus().choose(rng).expect("there are targets");
    let mut flags =
        vec!["-Rpass=lory", "-fno-caret-diagnostics", "-fno-crash-diagnostics", "-fverify-intermediate-code"];
    flags.push(if rng.random_bool(0.7) { "-ffp-contract=on" } else { "-ffp-contract=off" });
    for (chance, flag) in [(0.25, "-g"), (0.3, "-fno-math-errno"), (0.15, "-fno-strict-aliasing")] {
        flags.extend(rng.random_bool(chance).then_some(flag));
    }
    Build {
        optimizer: Optimizer::Lory(options),
        level,
        cpu: cpu.into(),
        flags: Vec::new(),
        product: Product::Executable,
    }
    .with_flags(&flags)
}

/// Targets whose code this machine runs. There are always four, so that a seed means the same anywhere.
fn cpus() -> [&'static str; 4] {
    #[cfg(target_arch = "x86_64")]
    return [
        "native",
        "native",
        if is_x86_feature_detected!("avx2") { "x86-64-v3" } else { "native" },
        "x86-64",
    ];
    #[cfg(not(target_arch = "x86_64"))]
    return ["native", "native", "generic", "generic"];
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A finding means something only if the generated programs are well defined.
    #[test]
    fn generated_and_shrunk_kernels_have_no_undefined_behaviour() {
        let toolchain = Toolchain::find("unused".into()).unwrap();
        let lory = LorySettings { threads: 1, options: String::new() };
        for seed in 0..8 {
            let trial = Trial::generate(&toolchain, &lory, seed);
            let build = Build { level: 0, ..trial.plain_build() }
                .with_flags(&["-fsanitize=undefined", "-fno-sanitize-recover=all"]);
            let shrunk = trial
                .kernels
                .iter()
                .filter_map(|kernel| kernel.simpler(10 + 3 * seed as usize).flatten().next());
            for kernels in [trial.kernels.clone(), shrunk.collect()] {
                if let Err(fault) = trial.build_and_run(&print::program(&kernels), &build).unwrap() {
                    panic!("seed {seed}: {:?}: {}", fault.kind, fault.details);
                }
            }
        }
    }
}
