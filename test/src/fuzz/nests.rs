//! Tries random loop nests. A failing one is shrunk, and saved with the commands that show the failure.

use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;
use lory_report::Version;

use super::shrink::shrink;
use super::statistics::{Coverage, Statistics};
use super::trial::{Agreement, Trial};
use super::{Campaign, Finding};
use crate::diagnostics::{self, PassedCheck};
use crate::fault::Fault;
use crate::nest::{ValidKernel, print};

/// The heading of the kinds of data that a compiler is apt to confuse.
const DATA_HEADING: &str = "Data in nests that ran";
const DATA_KINDS: [&str; 4] = [
    "mixed widths",
    "unusual types",
    "views",
    "views in register tiles",
];

const VERSION_HEADING: &str = "Versions that ran";

pub fn try_seed(campaign: &Campaign, seed: u64) -> Result<Finding> {
    let trial = Trial::generate(
        campaign.toolchain,
        &campaign.options.lory,
        &campaign.machine,
        seed,
    );
    if campaign.options.keep.is_some() {
        trial.save(
            &trial.kernel,
            &campaign.folder.join(format!("{seed}.c")),
            "",
        )?;
    }
    Ok(match trial.run(&trial.kernel)? {
        Ok(agreement) => {
            if agreement.is_changed_by_llvm {
                println!("note: seed {seed}: LLVM changes the result without the plugin too");
            }
            Finding::Passed(coverage(&trial, &agreement))
        }
        Err(fault) => {
            let kind = fault.kind;
            report(campaign, &trial, fault)?;
            Finding::Failed(kind)
        }
    })
}

/// What the short run has not reached.
pub fn shortfalls(statistics: &Statistics) -> Vec<String> {
    let is_missing = |kind: &&str| statistics.count(DATA_HEADING, kind) == 0;
    DATA_KINDS
        .into_iter()
        .filter(is_missing)
        .map(|kind| format!("no nest with {kind} ran"))
        .collect()
}

/// A transformation counts only if its region's check passed.
fn coverage(
    trial: &Trial,
    Agreement {
        nests,
        program_stderr,
        ..
    }: &Agreement,
) -> Coverage {
    let checks = diagnostics::passed_checks(program_stderr).collect_vec();
    let mut coverage = Coverage {
        transformed: !checks.is_empty(),
        ..Coverage::default()
    };
    let mut note = |heading, feature: &str| coverage.features.insert((heading, feature.into()));
    let print::DataTypes {
        elements,
        has_views,
    } = print::data_types(&trial.kernel);
    let is_mixed = !elements.iter().map(|element| element.bytes()).all_equal();
    let is_unusual = elements.iter().any(|element| !element.is_usual());
    for nest in nests {
        if !checks
            .iter()
            .any(|check| nest.region.as_deref() == Some(check.region))
        {
            note("Not run", &nest.name);
            continue;
        }
        note("Families that ran", trial.kernel.family());
        let of_region = |check: &&PassedCheck| nest.region.as_deref() == Some(check.region);
        for check in checks.iter().filter(of_region) {
            if let Some(version) = nest.versions.get(check.version - 1) {
                note(VERSION_HEADING, version_kind(version));
            }
        }
        let kinds = [
            is_mixed,
            is_unusual,
            has_views,
            has_views && nest.message.contains("register"),
        ];
        DATA_KINDS
            .iter()
            .zip(kinds)
            .filter(|(_, has)| *has)
            .for_each(|(kind, _)| _ = note(DATA_HEADING, kind));
        elements
            .iter()
            .for_each(|element| _ = note("Types in nests that ran", &element.name()));
        note("Targets", trial.setup.target);
        let words = diagnostics::transformations(&nest.message);
        words.for_each(|word| _ = note("Transformations that ran", word));
        nest.rewrites
            .iter()
            .for_each(|name| _ = note("Rewrites that ran", name));
        nest.assumptions
            .iter()
            .for_each(|assumption| _ = note("Checks that passed", &assumption.reason));
    }
    if checks.iter().any(|check| check.parallel) {
        note("Threads", &format!("{} threads", trial.setup.lory.threads));
    }
    if program_stderr.contains("check failed") {
        note("Not run", "in some call, as the check failed");
    }
    coverage
}

fn version_kind(
    Version {
        condition, message, ..
    }: &Version,
) -> &'static str {
    match () {
        _ if message.starts_with("unrolled for each") => "unrolled members",
        _ if message.starts_with("collapsed") => "collapsed rows",
        _ if condition.contains("<=") || condition.contains("at most") => "short members",
        _ if condition.contains(" = 2") => "strides of 2",
        _ if condition.ends_with(" = 1") => "parameters of 1",
        _ if condition.contains(" = ") => "group sizes",
        _ => "general",
    }
}

fn report(campaign: &Campaign, trial: &Trial, mut fault: Fault) -> Result<()> {
    let (seed, kind) = (trial.seed, fault.kind);
    let whole = campaign.folder.join(format!("{seed}.c"));
    trial.save(&trial.kernel, &whole, &fault.to_string())?;
    println!(
        "FAIL  seed {seed}: {kind:?} in {}; shrinking it",
        whole.display()
    );

    let fails_alike = |kernel: &ValidKernel| -> Result<bool> {
        let found = trial.run(kernel)?.err().filter(|found| found.kind == kind);
        Ok(found.map(|found| fault = found).is_some())
    };
    let deadline = Instant::now() + Duration::from_secs(campaign.options.shrink_seconds);
    let small = shrink(trial.kernel.clone(), deadline, fails_alike)?;
    let note = format!("seed {seed} ({}): {fault}", small.family());
    let commands = trial.save(
        &small,
        &campaign.folder.join(format!("{seed}-small.c")),
        &note,
    )?;
    println!("FAIL  {note}\n{commands}\n");
    Ok(())
}
