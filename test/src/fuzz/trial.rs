//! One random program under a random setup. It holds its kernel twice, and LLVM optimizes only one copy.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use lory_report::Nest;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::setup::{Abilities, Setup};
use crate::fault::{Fault, FaultKind};
use crate::nest::{ValidKernel, generate, print};
use crate::process::{self, Finished};
use crate::toolchain::{Build, LorySettings, Optimizer, TIME_LIMIT, Toolchain};

/// What the plugin did to a program that still printed the right hashes.
pub struct Agreement {
    pub nests: Vec<Nest>,
    pub program_stderr: String,
    /// The copies disagree, as they do without the plugin.
    pub is_changed_by_llvm: bool,
}

pub type Outcome = Result<Agreement, Fault>;

pub struct Trial<'a, K = ValidKernel> {
    pub toolchain: &'a Toolchain,
    pub seed: u64,
    pub kernel: K,
    pub setup: Setup,
}

impl<'a> Trial<'a> {
    pub fn generate(
        toolchain: &'a Toolchain,
        lory: &LorySettings,
        machine: &Abilities,
        seed: u64,
    ) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let kernel = generate::kernel(rng.random(), rng.random_bool(0.25));
        Self {
            toolchain,
            seed,
            kernel,
            setup: Setup::random(&mut rng, lory, machine),
        }
    }

    /// Tries any kernel under this trial's setup. An error is one of the machine's, not a finding.
    pub fn run(&self, kernel: &ValidKernel) -> Result<Outcome> {
        self.run_source(
            &print::program(kernel),
            print::copies_agree,
            |output, plain_output| {
                if output == plain_output {
                    String::new()
                } else {
                    output.into()
                }
            },
        )
    }

    pub fn save(&self, kernel: &ValidKernel, path: &Path, note: &str) -> Result<String> {
        self.save_source(&print::program(kernel), path, note)
    }
}

impl<K> Trial<'_, K> {
    /// If the program's copies disagree, `unexcused` gives the part of its output that the plain build's does not explain.
    pub fn run_source(
        &self,
        source: &str,
        copies_agree: fn(&str) -> bool,
        unexcused: fn(&str, &str) -> String,
    ) -> Result<Outcome> {
        let scratch = tempfile::tempdir()?;
        let report = scratch.path().join("report");
        fs::write(&report, "")?;
        let build = self
            .setup
            .build
            .clone()
            .with_option(format!("-lory-report={}", report.display()));
        let plain = || self.build_and_run(source, &self.plain_build());

        let run = match self.build_and_run(source, &build)? {
            Ok(run) => run,
            Err(fault) => return Ok(Err(plain()?.err().map_or(fault, Fault::of_plain_build))),
        };
        let is_changed_by_llvm = !copies_agree(&run.stdout);
        if is_changed_by_llvm {
            match plain()?.map(|plain| unexcused(&run.stdout, &plain.stdout)) {
                Ok(details) if details.is_empty() => {}
                Ok(details) => {
                    return Ok(Err(Fault {
                        kind: FaultKind::WrongOutput,
                        details,
                    }));
                }
                Err(fault) => return Ok(Err(fault.of_plain_build())),
            }
        }
        let nests = lory_report::from_lines(&fs::read_to_string(report)?)?;
        if let Some(nest) = nests.iter().find(|nest| nest.name == "InternalError") {
            return Ok(Err(Fault {
                kind: FaultKind::InternalError,
                details: nest.message.clone(),
            }));
        }
        Ok(Ok(Agreement {
            nests,
            program_stderr: run.stderr,
            is_changed_by_llvm,
        }))
    }

    /// Writes the program under a comment that holds `note` and the commands that repeat the trial.
    pub fn save_source(&self, source: &str, path: &Path, note: &str) -> Result<String> {
        let write = |text: &str| {
            fs::write(path, text).with_context(|| format!("writing {}", path.display()))
        };
        // A command can be made only for a source that exists.
        write(source)?;
        let command = |build: &Build, suffix| -> Result<String> {
            let executable = path.with_extension(suffix);
            let compile = self.toolchain.build_command(path, build, &executable)?;
            let run = self.setup.run_command(&executable);
            Ok(format!(
                "{} && {}",
                process::shell_line(&compile),
                process::shell_line(&run)
            ))
        };
        let commands = [
            command(&self.setup.build, "lory")?,
            command(&self.plain_build(), "plain")?,
        ]
        .join("\n");
        let comment = note
            .lines()
            .chain(commands.lines())
            .map(|line| format!("// {line}\n"))
            .join("");
        write(&(comment + source))?;
        Ok(commands)
    }

    fn plain_build(&self) -> Build {
        Build {
            optimizer: Optimizer::Plain,
            ..self.setup.build.clone()
        }
    }

    fn build_and_run(&self, source: &str, build: &Build) -> Result<Result<Finished, Fault>> {
        let scratch = tempfile::tempdir()?;
        let (path, executable) = (scratch.path().join("nest.c"), scratch.path().join("nest"));
        fs::write(&path, source)?;
        let compile = self.toolchain.build_command(&path, build, &executable)?;
        if let Err(fault) = Fault::of_compiler(process::run(&compile, TIME_LIMIT))? {
            return Ok(Err(fault));
        }
        // A program takes well under a second, but forced threads can meet at a million barriers.
        let limit = if self.setup.lory.threads > 1 {
            TIME_LIMIT
        } else {
            TIME_LIMIT / 8
        };
        Fault::of_program(process::run(&self.setup.run_command(&executable), limit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A finding means something only if the generated programs are well defined.
    #[test]
    fn generated_and_shrunk_kernels_have_no_undefined_behaviour() {
        let toolchain =
            Toolchain::find(crate::toolchain::Llvm::Version22, "unused".into()).unwrap();
        let (lory, machine) = (
            LorySettings::default(),
            Abilities::probe(&toolchain).unwrap(),
        );
        let trials = |seeds: std::ops::Range<u64>| {
            seeds.map(|seed| Trial::generate(&toolchain, &lory, &machine, seed))
        };
        // Later seeds are taken only for a type, with or without views, that none of them has had.
        let mut seen = std::collections::BTreeSet::new();
        let has_news = |trial: &Trial| {
            let print::DataTypes {
                elements,
                has_views,
            } = print::data_types(&trial.kernel);
            let before = seen.len();
            seen.extend(
                elements
                    .into_iter()
                    .map(|element| (element, has_views && element.is_dense())),
            );
            seen.len() > before
        };
        for trial in trials(0..12).chain(trials(12..150).filter(has_news)) {
            let seed = trial.seed;
            let build = Build {
                level: 0,
                ..Build::native(Optimizer::Plain)
            }
            .with_flags(&["-fsanitize=undefined", "-fno-sanitize-recover=all"]);
            let shrunk = trial.kernel.simpler(10 + seed as usize).flatten().next();
            for kernel in shrunk.iter().chain([&trial.kernel]) {
                match trial
                    .build_and_run(&print::program(kernel), &build)
                    .unwrap()
                {
                    Ok(run) => assert!(
                        print::copies_agree(&run.stdout),
                        "seed {seed}: {}",
                        run.stdout
                    ),
                    Err(fault) => panic!("seed {seed}: {fault}"),
                }
            }
        }
    }
}
