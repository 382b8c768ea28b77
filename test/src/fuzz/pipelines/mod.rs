//! Tries random programs for the optimizations across nests, and counts those in which each of them ran.

mod chains;
mod flat;
mod program;
mod stages;

use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use self::program::Program;
use super::setup::Setup;
use super::shrink::shrink;
use super::statistics::{Coverage, Statistics};
use super::trial::{Agreement, Outcome, Trial};
use super::{Campaign, Finding};
use crate::diagnostics;
use crate::fault::Fault;

const MECHANISM_HEADING: &str = "Mechanisms that ran";
/// As the remarks name them.
const MECHANISMS: [&str; 4] = [
    "temporaries shrunk",
    "calls inlined",
    "uncollapsed",
    "fused",
];
/// Differing lines of output that a fault quotes.
const QUOTED_LINES: usize = 4;

pub fn try_seed(campaign: &Campaign, seed: u64) -> Result<Finding> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let trial = Trial {
        toolchain: campaign.toolchain,
        seed,
        kernel: Program::random(&mut rng),
        setup: Setup::for_pipelines(&mut rng, &campaign.options.lory, &campaign.machine),
    };
    let path = campaign.folder.join(format!("pipelines-{seed}.c"));
    if campaign.options.keep.is_some() {
        trial.save_source(&trial.kernel.source(), &path, "")?;
    }
    let mut fault = match run(&trial, &trial.kernel)? {
        Ok(agreement) => return Ok(Finding::Passed(coverage(&trial, &agreement))),
        Err(fault) => fault,
    };

    let kind = fault.kind;
    let fails_alike = |program: &Program| -> Result<bool> {
        let is_alike = |found: &Fault| found.kind == kind;
        let found = run(&trial, program)?.err().filter(is_alike);
        Ok(found.map(|found| fault = found).is_some())
    };
    let deadline = Instant::now() + Duration::from_secs(campaign.options.shrink_seconds);
    let small = shrink(trial.kernel.clone(), deadline, fails_alike)?;
    let note = format!("seed {seed}: {fault}");
    let commands = trial.save_source(&small.source(), &path, &note)?;
    println!("FAIL  {note}\n{commands}\n");
    Ok(Finding::Failed(kind))
}

/// What the short run has not reached.
pub fn shortfalls(statistics: &Statistics) -> Vec<String> {
    MECHANISMS
        .into_iter()
        .filter(|name| statistics.count(MECHANISM_HEADING, name) == 0)
        .map(|name| format!("no nest with \"{name}\" ran"))
        .collect()
}

/// The program has no reference copy of its kernels, so the plain build always runs too.
fn run(trial: &Trial<Program>, program: &Program) -> Result<Outcome> {
    let differences = |output: &str, plain_output: &str| {
        let pairs = output.lines().zip_longest(plain_output.lines());
        pairs
            .map(|pair| pair.or("nothing", "nothing"))
            .filter(|(line, plain_line)| line != plain_line)
            .take(QUOTED_LINES)
            .map(|(line, plain_line)| format!("{line}; plain: {plain_line}"))
            .join("\n")
    };
    trial.run_source(&program.source(), |_| false, differences)
}

/// A mechanism counts only if its region's check passed.
fn coverage(trial: &Trial<Program>, agreement: &Agreement) -> Coverage {
    let checks = diagnostics::passed_checks(&agreement.program_stderr).collect_vec();
    let mut coverage = Coverage {
        transformed: !checks.is_empty(),
        ..Coverage::default()
    };
    let mut note = |heading, feature: &str| _ = coverage.features.insert((heading, feature.into()));
    for nest in &agreement.nests {
        // The report names an outlined function, such as `k0.omp_outlined`, after its origin.
        let Some(check) = checks.iter().find(|check| {
            check.function.split('.').next() == nest.function.split('.').next()
                && nest.region.as_deref() == Some(check.region)
        }) else {
            continue;
        };
        let message = (nest.versions.get(check.version - 1)).map_or("", |version| &version.message);
        for name in MECHANISMS {
            if nest.message.contains(name) || message.contains(name) {
                note(MECHANISM_HEADING, name);
            }
        }
        let kernels = trial.kernel.kernels.iter();
        for kernel in kernels.filter(|kernel| nest.function.starts_with(&kernel.name)) {
            for feature in &kernel.features {
                note("In kernels whose new loops ran", feature);
            }
        }
        note("Targets", trial.setup.target);
    }
    if checks.iter().any(|check| check.parallel) {
        note("Threads", "Lory's");
    }
    if (checks.iter()).any(|check| check.function.contains("omp_outlined")) {
        note("Threads", "the program's");
    }
    coverage
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::process;
    use crate::toolchain::{Build, Llvm, Optimizer, TIME_LIMIT, Toolchain};

    /// A finding means something only if the generated programs are well defined.
    #[test]
    fn generated_programs_have_no_undefined_behaviour() {
        let toolchain = Toolchain::find(Llvm::Version22, "unused".into()).unwrap();
        let scratch = tempfile::tempdir().unwrap();
        let (source, executable) = (scratch.path().join("p.c"), scratch.path().join("p"));
        let build = Build {
            level: 0,
            ..Build::native(Optimizer::Plain)
        }
        .with_flags(&["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]);
        for seed in 0..12 {
            let program = Program::random(&mut ChaCha8Rng::seed_from_u64(seed));
            std::fs::write(&source, program.source()).unwrap();
            toolchain.build(&source, &build, &executable).unwrap();
            // A read of fresh memory shows as a difference. An error exit leaks.
            let output = |fill: u8| {
                let options = format!(
                    "detect_leaks=0:max_malloc_fill_size=100000000:malloc_fill_byte={fill}"
                );
                let mut command = Command::new(&executable);
                let run = process::run(command.env("ASAN_OPTIONS", options), TIME_LIMIT);
                run.unwrap().stdout
            };
            assert_eq!(output(0), output(65), "seed {seed}");
        }
    }
}
