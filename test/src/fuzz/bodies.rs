//! Tries random loop bodies, and counts the kernels whose vector loops ran.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueEnum;
use itertools::Itertools;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::setup::Setup;
use super::shrink::shrink;
use super::statistics::{Coverage, Statistics};
use super::trial::{Agreement, Outcome, Trial};
use super::{Campaign, Finding};
use crate::bodies::{self, Idiom, Program, print};
use crate::diagnostics;
use crate::fault::Fault;

const IDIOM_HEADING: &str = "Idioms in kernels that ran a vector loop";
const MECHANISM_HEADING: &str = "Remarks on those kernels";
/// Of the kernels of the short run, for each idiom.
const LEAST_KERNELS: usize = 2;

pub fn try_seed(campaign: &Campaign, seed: u64) -> Result<Finding> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let trial = Trial {
        toolchain: campaign.toolchain,
        seed,
        kernel: bodies::program(&mut rng),
        setup: Setup::for_bodies(&mut rng, &campaign.options.lory, &campaign.machine),
    };
    if campaign.options.keep.is_some() {
        let path = campaign.folder.join(format!("bodies-{seed}.c"));
        trial.save_source(&print::program(&trial.kernel), &path, "")?;
    }
    Ok(match run(&trial, &trial.kernel)? {
        Ok(agreement) => Finding::Passed(coverage(&trial, &agreement)),
        Err(fault) => {
            let kind = fault.kind;
            report(campaign, &trial, fault)?;
            Finding::Failed(kind)
        }
    })
}

/// What the short run has reached too seldom.
pub fn shortfalls(statistics: &Statistics) -> Vec<String> {
    // A scratch array that carries a value should keep its loop scalar.
    let names = Idiom::value_variants()
        .iter()
        .filter(|&&idiom| idiom != Idiom::CarriedScratch)
        .map(|idiom| format!("{idiom:?}"));
    names
        .filter(|name| statistics.count(IDIOM_HEADING, name) < LEAST_KERNELS)
        .map(|name| format!("under {LEAST_KERNELS} kernels with {name} ran a vector loop"))
        .collect()
}

/// A difference from the reference copy counts unless the plain build has the same.
fn run(trial: &Trial<Program>, program: &Program) -> Result<Outcome> {
    let source = print::program(program);
    trial.run_source(&source, str::is_empty, |output, plain_output| {
        let excused: BTreeSet<_> = plain_output.lines().collect();
        output
            .lines()
            .filter(|line| !excused.contains(line))
            .unique()
            .join("\n")
    })
}

fn coverage(trial: &Trial<Program>, agreement: &Agreement) -> Coverage {
    let vectorized: BTreeSet<_> =
        diagnostics::vectorized_functions(&agreement.program_stderr).collect();
    let mut coverage = Coverage {
        transformed: !vectorized.is_empty(),
        ..Coverage::default()
    };
    let mut count = |heading, feature: &str| coverage.occurrences.push((heading, feature.into()));
    if agreement.is_changed_by_llvm {
        count("Programs", "with a difference that plain LLVM has too");
    }
    for kernel in &trial.kernel.kernels {
        let name = kernel.name();
        if !vectorized.contains(name.as_str()) {
            count("Kernels", "without a vector loop");
            continue;
        }
        count("Kernels", "that ran a vector loop");
        count("Targets of those kernels", trial.setup.target);
        for idiom in kernel.idioms() {
            count(IDIOM_HEADING, &format!("{idiom:?}"));
        }
        let remarks = agreement.nests.iter().filter(|nest| nest.function == name);
        for mechanism in remarks
            .flat_map(|nest| diagnostics::body_mechanisms(&nest.message))
            .unique()
        {
            count(MECHANISM_HEADING, mechanism);
        }
    }
    coverage
}

fn report(campaign: &Campaign, trial: &Trial<Program>, mut fault: Fault) -> Result<()> {
    let (seed, kind) = (trial.seed, fault.kind);
    let whole = campaign.folder.join(format!("bodies-{seed}.c"));
    trial.save_source(&print::program(&trial.kernel), &whole, &fault.to_string())?;
    println!(
        "FAIL  seed {seed}: {kind:?} in {}; shrinking it",
        whole.display()
    );

    let fails_alike = |program: &Program| -> Result<bool> {
        let found = run(trial, program)?
            .err()
            .filter(|found| found.kind == kind);
        Ok(found.map(|found| fault = found).is_some())
    };
    let deadline = Instant::now() + Duration::from_secs(campaign.options.shrink_seconds);
    let small = shrink(trial.kernel.clone(), deadline, fails_alike)?;
    let (note, path) = (
        format!("seed {seed}: {fault}"),
        campaign.folder.join(format!("bodies-{seed}-small.c")),
    );
    let commands = trial.save_source(&print::program(&small), &path, &note)?;
    println!("FAIL  {note}\n{commands}\n");
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::process;
    use crate::toolchain::{Build, Llvm, Optimizer, TIME_LIMIT, Toolchain};

    /// A finding means something only if the generated programs are well defined.
    #[test]
    fn generated_and_shrunk_programs_have_no_undefined_behaviour() {
        let toolchain = Toolchain::find(Llvm::Version22, "unused".into()).unwrap();
        let scratch = tempfile::tempdir().unwrap();
        let (source, executable) = (
            scratch.path().join("bodies.c"),
            scratch.path().join("bodies"),
        );
        let build = Build {
            level: 0,
            ..Build::native(Optimizer::Plain)
        }
        .with_flags(&["-fsanitize=undefined", "-fno-sanitize-recover=all"]);
        for seed in 0..12 {
            let mut program = bodies::program(&mut ChaCha8Rng::seed_from_u64(seed));
            let shrunk = program.simplifications()[0]
                .simplifications()
                .pop()
                .unwrap();
            program.kernels.splice(..1, shrunk.kernels);
            std::fs::write(&source, print::program(&program)).unwrap();
            toolchain.build(&source, &build, &executable).unwrap();
            let run = process::run(&Command::new(&executable), TIME_LIMIT);
            assert_eq!(run.unwrap().stdout, "", "seed {seed}");
        }
    }
}
