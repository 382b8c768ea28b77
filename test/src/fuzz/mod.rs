//! Compares random loop nests built with and without the plugin.

mod report;
mod shrink;
mod statistics;
mod trial;

use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use rayon::prelude::*;

pub use self::statistics::Statistics;
use self::trial::Trial;
use crate::project;
use crate::score::Score;
use crate::toolchain::{LorySettings, Toolchain};

const QUICK_PROGRAMS: u64 = 24;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Options {
    /// The seed of the first program; each further one takes the next [default: from the clock]
    #[arg(long)]
    seed: Option<u64>,
    /// How many programs to try, of six kernels each
    #[arg(long, default_value_t = 100)]
    count: u64,
    /// Run this long, rather than for a count
    #[arg(long, conflicts_with = "count")]
    minutes: Option<f64>,
    /// Keep every program in this folder, and failures too [default: only failures, in target/fuzz]
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Stop after this many failures
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..))]
    max_failures: u64,
    /// Spend at most this long on shrinking each failure
    #[arg(long, default_value_t = 120)]
    shrink_seconds: u64,
    #[command(flatten)]
    lory: LorySettings,
}

/// A short run on fixed seeds. It also fails if it exercised too little to prove anything.
pub fn run_quick(toolchain: &Toolchain, lory: &LorySettings) -> Result<Score> {
    let options = Options {
        seed: Some(1),
        count: QUICK_PROGRAMS,
        minutes: None,
        keep: None,
        max_failures: 2,
        shrink_seconds: 20,
        lory: lory.clone(),
    };
    let statistics = run(toolchain, &options)?;
    let enough = statistics.transformed_share() >= 0.5;
    if !enough {
        println!("FAIL  under half of the kernels ran transformed code");
    }
    let mut score = statistics.score();
    score += Score::of_one(enough);
    Ok(score)
}

pub fn run(toolchain: &Toolchain, options: &Options) -> Result<Statistics> {
    let first_seed = match options.seed {
        Some(seed) => seed,
        None => SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as u64,
    };
    let duration = options.minutes.map(|minutes| Duration::try_from_secs_f64(60.0 * minutes));
    let duration = duration.transpose().context("--minutes")?;
    let folder =
        std::path::absolute(options.keep.clone().unwrap_or_else(|| project::target_dir().join("fuzz")))?;
    fs::create_dir_all(&folder).with_context(|| format!("creating {}", folder.display()))?;
    println!("Starting from --seed {first_seed}");

    let start = Instant::now();
    let progress = Mutex::new((Statistics::default(), start));
    let lock = || progress.lock().expect("no worker panics while it counts");
    let goes_on = |&done: &u64| {
        let has_time = duration.map_or(done < options.count, |duration| start.elapsed() < duration);
        has_time && (lock().0.score().failed as u64) < options.max_failures
    };
    (0..).take_while(goes_on).par_bridge().try_for_each(|number| -> Result<()> {
        let trial = Trial::generate(toolchain, &options.lory, first_seed.wrapping_add(number));
        if options.keep.is_some() {
            trial.save(&trial.kernels, &folder.join(format!("{}.c", trial.seed)), "")?;
        }
        let outcome = trial.run(&trial.kernels)?;
        {
            let (statistics, last_shown) = &mut *lock();
            statistics.record(&trial.kernels, &outcome);
            if last_shown.elapsed() >= PROGRESS_INTERVAL {
                *last_shown = Instant::now();
                println!("{:>5} s  {}", start.elapsed().as_secs(), statistics.headline());
            }
        }
        if let Err(fault) = outcome {
            report::failure(&trial, fault, &folder, Duration::from_secs(options.shrink_seconds))?;
        }
        Ok(())
    })?;
    let statistics = std::mem::take(&mut lock().0);
    println!("{statistics}");
    Ok(statistics)
}
