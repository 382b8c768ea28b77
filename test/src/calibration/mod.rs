//! `cargo xtask calibrate`: fits the cost model's weights to this machine. docs/cost-model.md describes the method.

mod fit;
mod samples;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;

use self::fit::{Accuracy, Weights};
use self::samples::{Nest, Observed, Sampler};
use crate::project;
use crate::toolchain::Toolchain;

/// The model is linear only near its weights, so the events are counted again after each fit.
const ROUNDS: usize = 2;
/// One nest in so many is not fitted to, and shows whether the weights carry over.
const HELD_OUT: u64 = 4;
/// Most seeds give a kernel that has no single region.
const MOST_SEEDS_FOR_A_NEST: u64 = 20;

#[derive(clap::Args)]
pub struct Options {
    /// Where to write the weights, for -lory-weights or cost/weights
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// How many generated nests to time
    #[arg(long, default_value_t = 160, value_parser = clap::value_parser!(u64).range(HELD_OUT * 2..=100_000))]
    nests: u64,
    /// How many scripts to draw for each
    #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u64).range(1..=1000))]
    scripts: u64,
    /// The target of the timed nests
    #[arg(long, default_value = "native")]
    cpu: String,
    /// Keep the timings of the last run, as after a change to the cost model alone
    #[arg(long)]
    resume: bool,
}

pub fn run(toolchain: &Toolchain, options: &Options) -> Result<()> {
    let folder = project::target_dir().join("calibration");
    if folder.exists() && !options.resume {
        fs::remove_dir_all(&folder)?;
    }
    let sampler = Sampler {
        toolchain,
        cpu: &options.cpu,
        folder: &folder,
        scripts: options.scripts,
    };
    let nests = time_nests(&sampler, options.nests)?;
    let prior_file = project::root().join("cost/weights/default.json");
    let count = |file: &PathBuf| -> Result<(Vec<Observed>, Vec<Observed>)> {
        let all: Vec<_> = nests
            .par_iter()
            .map(|nest| sampler.count(nest, file))
            .collect::<Result<_>>()?;
        let (held_out, fitted): (Vec<_>, Vec<_>) = (0..)
            .zip(all)
            .partition(|(number, _)| number % HELD_OUT == 0);
        let [held_out, fitted] =
            [held_out, fitted].map(|part| part.into_iter().map(|(_, nest)| nest).collect_vec());
        println!(
            "  fitted to:  {}\n  held out:   {}",
            Accuracy::of(&fitted),
            Accuracy::of(&held_out)
        );
        Ok((fitted, held_out))
    };
    println!("With the default weights");
    let prior: Weights = serde_json::from_str(&fs::read_to_string(&prior_file)?)?;
    let (mut weights, mut observed) = (prior.clone(), count(&prior_file)?.0);
    for round in 1..=ROUNDS {
        weights = fit::improved(&weights, &prior, &observed);
        (fs::write(
            &options.output,
            serde_json::to_string_pretty(&weights)? + "\n",
        ))
        .with_context(|| format!("writing {}", options.output.display()))?;
        println!("After fit {round}");
        observed = count(&options.output)?.0;
    }
    println!("Wrote {}", options.output.display());
    Ok(())
}

/// Nests are built in batches on all cores, and then timed one by one while nothing else runs.
fn time_nests(sampler: &Sampler, wanted: u64) -> Result<Vec<Nest>> {
    const BATCH: usize = 64;
    let mut nests = Vec::new();
    for seeds in &(0..wanted * MOST_SEEDS_FOR_A_NEST).chunks(BATCH) {
        let missing = wanted as usize - nests.len();
        let seeds = seeds.take(4 * missing).collect_vec();
        let built: Vec<_> = (seeds.par_iter().with_max_len(1))
            .map(|&seed| sampler.build(seed))
            .collect::<Result<_>>()?;
        for nest in built.into_iter().flatten().take(missing) {
            nests.extend(sampler.time(nest)?);
        }
        println!("Timed {} of {wanted} nests", nests.len());
        if nests.len() as u64 == wanted {
            break;
        }
    }
    ensure!(
        nests.len() as u64 == wanted,
        "too few of the generated nests can be timed"
    );
    Ok(nests)
}
