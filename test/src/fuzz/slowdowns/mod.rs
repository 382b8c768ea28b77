//! Hunts for nests that Lory, with its default options, makes slower.
//!
//! Seeds are built in batches on all cores, and then timed one by one while nothing else runs.

mod race;
mod tally;
mod verdict;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;

use self::race::{Compiler, Race, Untimed};
use self::tally::Tally;
use self::verdict::{TENTH_LOST, Times, keeps_loss, measure};
use super::shrink::shrink;
use super::{Campaign, PROGRESS_INTERVAL};
use crate::nest::ValidKernel;
use crate::nest::generate::timed_kernel;
use crate::score::Score;

/// Enough that the cores seldom wait for a batch's last build.
const SEEDS_PER_CORE: u64 = 24;
/// A plugin that leaves this many nests in a row alone will never reach the count.
const MOST_UNTIMED_IN_A_ROW: u64 = 500;

#[derive(clap::Args, Default)]
#[group(id = "timing")]
pub struct Options {
    /// Time the nests that Lory changes by default against the plain build
    #[arg(long, conflicts_with_all = ["generator", "threads", "options"])]
    pub slowdowns: bool,
    /// The target of the timed nests [default: by seed, native, x86-64-v3 or x86-64]
    #[arg(long, requires = "slowdowns")]
    cpu: Option<String>,
    /// Shrink this many of the worst slowdowns
    #[arg(long, default_value_t = 3, requires = "slowdowns")]
    shrink_worst: usize,
}

/// What a seed gives.
struct Candidate<'a> {
    seed: u64,
    compiler: Compiler<'a>,
    kernel: ValidKernel,
}

struct Timed {
    times: Times,
    remark: String,
}

struct Loss<'a> {
    candidate: Candidate<'a>,
    timed: Timed,
}

pub fn run(campaign: &Campaign) -> Result<Score> {
    println!("Slowdowns, from --seed {}", campaign.first_seed);
    let (tally, mut losses) = hunt(campaign)?;
    losses.sort_by(|a, b| a.timed.times.speed().total_cmp(&b.timed.times.speed()));
    for Loss { candidate, timed } in &losses {
        println!("LOSS  {}", candidate.describe(timed));
    }
    println!("{tally}");
    if !losses.is_empty() {
        println!(
            "Each loss is saved as {}",
            campaign.folder.join("slow-SEED.c").display()
        );
    }
    for loss in losses
        .into_iter()
        .take(campaign.options.timing.shrink_worst)
    {
        save_shrunk(campaign, loss)?;
    }
    let mut score = Score::of_one(tally.meets_target());
    score.failed += tally.faults;
    Ok(score)
}

fn hunt<'a>(campaign: &'a Campaign) -> Result<(Tally, Vec<Loss<'a>>)> {
    let (mut tally, mut losses) = (Tally::default(), Vec::new());
    let (mut tried, mut untimed_in_a_row, mut last_shown) = (0, 0, campaign.start);
    let goes_on = |tally: &Tally| campaign.goes_on(tally.timed.len() as u64, tally.faults);
    while goes_on(&tally) {
        let missing = campaign
            .options
            .count
            .saturating_sub(tally.timed.len() as u64);
        let whole_batch = SEEDS_PER_CORE * rayon::current_num_threads() as u64;
        let batch = if campaign.duration.is_some() {
            whole_batch
        } else {
            whole_batch.min(missing)
        };
        let seeds = (tried..tried + batch)
            .map(|number| campaign.first_seed.wrapping_add(number))
            .collect_vec();
        tried += batch;
        let candidates = seeds
            .into_iter()
            .filter_map(|seed| Candidate::generate(campaign, seed))
            .collect_vec();
        tally.too_short += batch as usize - candidates.len();
        let build = |candidate: &Candidate<'a>| candidate.compiler.build(&candidate.kernel);
        let races: Vec<_> = candidates.par_iter().with_max_len(1).map(build).collect();

        for (candidate, race) in candidates.into_iter().zip(races) {
            untimed_in_a_row += 1;
            match race.and_then(time) {
                Ok(timed) => {
                    untimed_in_a_row = 0;
                    tally.timed.push(timed.times);
                    let is_loss = timed.times.speed() < TENTH_LOST;
                    if is_loss || campaign.options.keep.is_some() {
                        candidate.save(
                            campaign,
                            if is_loss { "slow" } else { "timed" },
                            &candidate.describe(&timed),
                        )?;
                    }
                    losses.extend(is_loss.then_some(Loss { candidate, timed }));
                }
                Err(Untimed::LeftAlone) => tally.left_alone += 1,
                Err(Untimed::TooShort) => tally.too_short += 1,
                Err(Untimed::UnusualValues) => tally.unusual_values += 1,
                Err(Untimed::Failed(fault)) => {
                    tally.faults += 1;
                    let path = candidate.save(campaign, "failed", &fault.to_string())?;
                    println!(
                        "FAIL  seed {}: {fault}\n      in {}",
                        candidate.seed,
                        path.display()
                    );
                }
                Err(Untimed::Error(error)) => return Err(error),
            }
        }
        ensure!(
            untimed_in_a_row < MOST_UNTIMED_IN_A_ROW,
            "none of the last {untimed_in_a_row} nests could be timed"
        );
        if last_shown.elapsed() >= PROGRESS_INTERVAL {
            last_shown = Instant::now();
            println!(
                "{:>5} s  {}",
                campaign.start.elapsed().as_secs(),
                tally.headline()
            );
        }
    }
    Ok((tally, losses))
}

fn time(race: Race) -> Result<Timed, Untimed> {
    Ok(Timed {
        times: measure(|effort| race.time(effort))?,
        remark: race.remark,
    })
}

fn save_shrunk(campaign: &Campaign, Loss { candidate, timed }: Loss) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(campaign.options.shrink_seconds);
    let build_and_time = |kernel: &ValidKernel| candidate.compiler.build(kernel).and_then(time);
    let (kernel, timed) = shrink_loss(candidate.kernel.clone(), timed, deadline, build_and_time)?;
    let small = Candidate {
        kernel,
        ..candidate
    };
    let note = small.describe(&timed);
    println!(
        "Shrunk  {note}\n        in {}",
        small.save(campaign, "small-slow", &note)?.display()
    );
    Ok(())
}

fn shrink_loss(
    kernel: ValidKernel,
    mut timed: Timed,
    deadline: Instant,
    time: impl Fn(&ValidKernel) -> Result<Timed, Untimed>,
) -> Result<(ValidKernel, Timed)> {
    let original = timed.times;
    let small = shrink(kernel, deadline, |simpler| match time(simpler) {
        Ok(found) if keeps_loss(original, found.times) => {
            timed = found;
            Ok(true)
        }
        Err(Untimed::Error(error)) => Err(error),
        _ => Ok(false),
    })?;
    Ok((small, timed))
}

impl<'a> Candidate<'a> {
    fn generate(campaign: &'a Campaign, seed: u64) -> Option<Self> {
        let cpus = campaign.machine.cpus();
        let cpu = campaign
            .options
            .timing
            .cpu
            .as_deref()
            .unwrap_or(cpus[(seed % cpus.len() as u64) as usize]);
        Some(Self {
            seed,
            compiler: Compiler {
                toolchain: campaign.toolchain,
                cpu,
            },
            kernel: timed_kernel(seed)?,
        })
    }

    fn describe(&self, Timed { times, remark }: &Timed) -> String {
        let Self {
            seed,
            compiler: Compiler { cpu, .. },
            kernel,
        } = self;
        let (family, sizes, kibibytes) = (
            kernel.family(),
            kernel.describe_sizes(),
            kernel.bytes() / 1024,
        );
        let fallback = if times.ran_new_loops {
            ""
        } else {
            "the check failed; "
        };
        let (speed, plain) = (times.speed(), times.plain);
        format!(
            "{speed:.2}x  seed {seed}, {cpu}, {family}, {sizes}, {kibibytes} KiB, plain {plain:.1?}: {fallback}{remark}"
        )
    }

    fn save(&self, campaign: &Campaign, prefix: &str, note: &str) -> Result<PathBuf> {
        let path = campaign.folder.join(format!("{prefix}-{}.c", self.seed));
        self.compiler.save(&self.kernel, &path, note)?;
        Ok(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nest::print::timed_program;

    /// The fake clock makes square roots slow, and everything else a little slow.
    #[test]
    fn shrinking_keeps_the_cause_and_the_sizes() {
        let has_root = |kernel: &ValidKernel| timed_program(kernel).contains("sqrt");
        let timed = |lory| Timed {
            times: Times::fake(lory),
            remark: String::new(),
        };
        let mut kernels = (0..).filter_map(timed_kernel);
        let large = kernels
            .find(|kernel| kernel.family() == "cholesky" && has_root(kernel))
            .unwrap();

        let deadline = Instant::now() + Duration::from_secs(600);
        let clock = |kernel: &ValidKernel| Ok(timed(if has_root(kernel) { 300 } else { 120 }));
        let (small, found) = shrink_loss(large.clone(), timed(400), deadline, clock).unwrap();
        let text = timed_program(&small);
        let body = text
            .split_once("KERNEL COPY(")
            .unwrap()
            .1
            .split_once("\n}")
            .unwrap()
            .0;
        assert!(
            body.matches(';').count() == 1 && body.contains("sqrt"),
            "{body}"
        );
        assert_eq!(small.describe_sizes(), large.describe_sizes());
        assert_eq!(found.times.lory, Duration::from_micros(300));
    }
}
