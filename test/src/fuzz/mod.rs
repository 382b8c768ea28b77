//! Feeds the plugin random inputs, one for each seed.

mod bodies;
mod foreign;
mod nests;
mod pipelines;
mod setup;
mod shrink;
mod slowdowns;
mod statistics;
mod texts;
mod trial;

use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use clap::ValueEnum;
use rayon::prelude::*;

use self::setup::Abilities;
use self::statistics::{Coverage, Statistics};
use crate::fault::FaultKind;
use crate::project;
use crate::score::Score;
use crate::toolchain::{LorySettings, Toolchain};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Options {
    /// What to generate
    #[arg(default_value = "nests")]
    pub generator: Generator,
    /// The seed of the first input; each further one takes the next [default: from the clock]
    #[arg(long)]
    seed: Option<u64>,
    /// How many inputs to try; with --slowdowns, how many changed nests to time
    #[arg(long, default_value_t = 500)]
    count: u64,
    /// Run this long, rather than for a count
    #[arg(long, conflicts_with = "count")]
    minutes: Option<f64>,
    /// Keep every nest in this folder, and failures too [default: only failures, in target/fuzz]
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Stop after this many failures
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..))]
    max_failures: u64,
    /// Spend at most this long on shrinking each failing nest
    #[arg(long, default_value_t = 60)]
    shrink_seconds: u64,
    #[command(flatten)]
    lory: LorySettings,
    #[command(flatten)]
    timing: slowdowns::Options,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Generator {
    /// Loop nests, which are run
    Nests,
    /// Loop bodies for the body vectorizer, which are run
    Bodies,
    /// Chains of stages, calls and collapsed loops, which are run
    Pipelines,
    /// csmith's programs, which are run
    Csmith,
    /// llvm-stress's modules, which are compiled and verified
    LlvmStress,
    /// Damaged JSCoP files
    Jscop,
    /// Damaged files of schedules
    Schedules,
    /// Damaged options
    Options,
}

enum Finding {
    Passed(Coverage),
    /// The input is of no use even without the plugin.
    Skipped,
    Failed(FaultKind),
}

struct Campaign<'a> {
    toolchain: &'a Toolchain,
    options: &'a Options,
    machine: Abilities,
    /// Where failures are kept.
    folder: PathBuf,
    first_seed: u64,
    /// With one, the count is ignored.
    duration: Option<Duration>,
    start: Instant,
}

/// A short run of each generator on fixed seeds. One that exercises too little to prove anything fails.
pub fn run_quick(toolchain: &Toolchain, lory: &LorySettings) -> Result<Score> {
    let mut score = Score::default();
    for (generator, count, least_share) in [
        (Generator::Nests, 200, 0.5),
        (Generator::Bodies, 24, 0.5),
        (Generator::Pipelines, 12, 0.5),
        (Generator::Csmith, 12, 0.2),
        (Generator::LlvmStress, 60, 0.1),
        (Generator::Jscop, 100, 0.05),
        (Generator::Schedules, 100, 0.05),
        (Generator::Options, 100, 0.05),
    ] {
        let (seed, lory) = (Some(1), lory.clone());
        let options = Options {
            generator,
            seed,
            count,
            minutes: None,
            keep: None,
            max_failures: 1,
            shrink_seconds: 10,
            lory,
            timing: slowdowns::Options::default(),
        };
        let statistics = Campaign::new(toolchain, &options)?.find_faults()?;
        let enough = statistics.transformed_share() >= least_share;
        if !enough {
            println!(
                "FAIL  {generator:?}: under {:.0}% of the inputs were transformed",
                100.0 * least_share
            );
        }
        let shortfalls = match generator {
            Generator::Nests => nests::shortfalls(&statistics),
            Generator::Bodies => bodies::shortfalls(&statistics),
            Generator::Pipelines => pipelines::shortfalls(&statistics),
            _ => Vec::new(),
        };
        for shortfall in &shortfalls {
            println!("FAIL  {generator:?}: {shortfall}");
        }
        score += Score::of_one(enough && shortfalls.is_empty() && statistics.score().failed == 0);
    }
    Ok(score)
}

pub fn run(toolchain: &Toolchain, options: &Options) -> Result<Score> {
    let campaign = Campaign::new(toolchain, options)?;
    if options.timing.slowdowns {
        slowdowns::run(&campaign)
    } else {
        Ok(campaign.find_faults()?.score())
    }
}

impl<'a> Campaign<'a> {
    fn new(toolchain: &'a Toolchain, options: &'a Options) -> Result<Self> {
        let first_seed = match options.seed {
            Some(seed) => seed,
            None => SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as u64,
        };
        let duration = options
            .minutes
            .map(|minutes| Duration::try_from_secs_f64(60.0 * minutes));
        let duration = duration.transpose().context("--minutes")?;
        let folder = std::path::absolute(
            options
                .keep
                .clone()
                .unwrap_or_else(|| project::target_dir().join("fuzz")),
        )?;
        fs::create_dir_all(&folder).with_context(|| format!("creating {}", folder.display()))?;
        let machine = Abilities::probe(toolchain)?;
        Ok(Self {
            toolchain,
            options,
            machine,
            folder,
            first_seed,
            duration,
            start: Instant::now(),
        })
    }

    fn goes_on(&self, done: u64, failures: usize) -> bool {
        let has_time = self.duration.map_or(done < self.options.count, |duration| {
            self.start.elapsed() < duration
        });
        has_time && (failures as u64) < self.options.max_failures
    }

    fn find_faults(&self) -> Result<Statistics> {
        let try_seed = match self.options.generator {
            Generator::Nests => nests::try_seed,
            Generator::Bodies => bodies::try_seed,
            Generator::Pipelines => pipelines::try_seed,
            Generator::Csmith => foreign::try_csmith,
            Generator::LlvmStress => foreign::try_llvm_stress,
            Generator::Jscop => texts::try_jscop,
            Generator::Schedules => texts::try_schedules,
            Generator::Options => texts::try_options,
        };
        println!(
            "{:?}, from --seed {}",
            self.options.generator, self.first_seed
        );

        let progress = Mutex::new((Statistics::default(), self.start));
        let lock = || progress.lock().expect("no worker panics while it counts");
        let goes_on = |&done: &u64| self.goes_on(done, lock().0.score().failed);
        (0..)
            .take_while(goes_on)
            .par_bridge()
            .try_for_each(|number| -> Result<()> {
                let finding = try_seed(self, self.first_seed.wrapping_add(number))?;
                let (statistics, last_shown) = &mut *lock();
                statistics.record(finding);
                if last_shown.elapsed() >= PROGRESS_INTERVAL {
                    *last_shown = Instant::now();
                    println!(
                        "{:>5} s  {}",
                        self.start.elapsed().as_secs(),
                        statistics.headline()
                    );
                }
                Ok(())
            })?;
        let statistics = std::mem::take(&mut lock().0);
        println!("{statistics}");
        Ok(statistics)
    }
}
