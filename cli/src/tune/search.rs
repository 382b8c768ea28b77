//! Hill climbing. Each candidate is one build with another script for each of several hot regions, and a profile says
//! which of them have gained.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;

use super::bench::{Bench, Sample, Slot};
use super::regions::{self, Region};
use super::significance::{Judgement, Pairs};
use crate::compare::race::Run;
use crate::view::wording::counted;

const PROBES: &str = "-lory-profile";
/// The runs of the first build. Numbers that vary among their outputs are timings, and are not compared later.
const REFERENCE_RUNS: usize = 3;
const LEAST_HOT_SHARE: f64 = 0.02;
/// About one tick of the sampler.
const LEAST_SECONDS: f64 = 0.002;
/// A region that takes so many times as long in its first run gets no second.
const HOPELESS: f64 = 1.12;
/// A time within this factor of the best counts as unchanged. The script may be for a version that never runs.
const UNMOVED: f64 = 1.05;
/// Runs go on only for an attempt that seems to save this share of the whole run. Others are judged meanwhile.
const LEAST_SAVING: f64 = 0.01;
const CONFIRMING_PAIRS: u32 = 7;

/// A hot region, with the best script so far.
struct Climber {
    model: u64,
    region: Region,
    /// Of its latest run.
    seconds: f64,
    /// Over the script that it started with.
    speedup: f64,
    tried: BTreeSet<Option<String>>,
    /// Counts the candidates that left its time unchanged, and is halved by one that changes it. See `choose`.
    unmoved: u32,
}

/// One candidate's script for `climbers[climber]`, with its timings.
struct Attempt {
    climber: usize,
    region: Region,
    pairs: Pairs,
    judgement: Judgement,
}

pub enum Confirmation {
    NothingGained,
    Holds { speedup: f64 },
    Fails(&'static str),
}

pub struct Search<'a> {
    bench: &'a Bench<'a>,
    /// The text of all regions' schedules, and the build that has them.
    best: String,
    best_slot: Slot,
    references: Vec<Run>,
    climbers: Vec<Climber>,
    rng: Rng,
    candidates: usize,
    progress: ProgressBar,
}

impl<'a> Search<'a> {
    /// Builds the program with the schedules `before`, and finds its hot regions.
    pub fn start(bench: &'a Bench<'a>, before: &str, seed: u32) -> Result<Self> {
        let best = (bench.build(Slot::First, before, &[PROBES.into()]))
            .context("the program does not build")?;
        let mut samples = Vec::new();
        for _ in 0..REFERENCE_RUNS {
            let sample = bench.run(Slot::First)?;
            if !sample.run.status.success() {
                io::stderr().write_all(&sample.run.errors)?;
            }
            ensure!(
                sample.run.status.success(),
                "the program ends with {}, so it cannot be tuned",
                sample.run.status
            );
            samples.push(sample);
        }
        let references = samples
            .iter()
            .map(|sample| sample.run.clone())
            .collect_vec();
        (bench.check_output(&references, &references[0]))
            .context("a candidate's output could not be checked")?;
        let mean = |seconds: &dyn Fn(&Sample) -> f64| {
            samples.iter().map(seconds).sum::<f64>() / samples.len() as f64
        };
        let least = (LEAST_HOT_SHARE * mean(&|sample| sample.profile.seconds)).max(LEAST_SECONDS);
        let climber = |(model, region): (u64, Region)| Climber {
            model,
            seconds: mean(&|sample| region.seconds(&sample.profile)),
            speedup: 1.0,
            tried: BTreeSet::from([region.steps()]),
            unmoved: 0,
            region,
        };
        let climbers = regions::parse(&best)?
            .into_iter()
            .map(climber)
            .filter(|one| one.seconds >= least)
            .collect_vec();
        ensure!(
            !climbers.is_empty(),
            "no nest that Lory can schedule takes {}% of the run and {} ms; `lory profile` shows where the time goes",
            100.0 * LEAST_HOT_SHARE,
            1000.0 * LEAST_SECONDS
        );
        Ok(Search {
            bench,
            best,
            best_slot: Slot::First,
            references,
            climbers,
            rng: Rng::with_seed(seed.into()),
            candidates: 0,
            progress: ProgressBar::hidden(),
        })
    }

    pub fn candidates(&self) -> usize {
        self.candidates
    }

    fn gainers(&self) -> impl Iterator<Item = &Climber> {
        self.climbers.iter().filter(|climber| climber.speedup > 1.0)
    }

    /// `before`, with the entries of the regions that have gained.
    pub fn tuned_file(&self, before: &str) -> Result<String> {
        self.gainers().try_fold(before.into(), |text, climber| {
            climber.region.written_into(text)
        })
    }

    pub fn write_gains(&self, out: &mut impl Write) -> io::Result<()> {
        self.gainers().try_for_each(|climber| {
            writeln!(out, "{:.2}x  {}", climber.speedup, climber.region.name())
        })
    }

    /// A line that shows in a log too, where there is no bar.
    fn say(&self, line: &str) {
        self.progress.suspend(|| eprintln!("{line}"));
    }

    /// Calls `improved` whenever a region has gained. It tries one candidate even if the time is up.
    pub fn run(&mut self, deadline: Instant, improved: impl Fn(&Self) -> Result<()>) -> Result<()> {
        let (start, left) = (
            Instant::now(),
            deadline.saturating_duration_since(Instant::now()),
        );
        let time = left - self.bench.time_for(2, 2 * CONFIRMING_PAIRS).min(left / 3);
        let style =
            ProgressStyle::with_template("{wide_bar} {msg}").expect("the template is valid");
        self.progress = ProgressBar::new(time.as_secs()).with_style(style);
        let names = self
            .climbers
            .iter()
            .map(|climber| climber.region.name())
            .unique()
            .join(", ");
        self.say(&format!("Tuning {names}"));
        let mut outcome = Ok(());
        while outcome.is_ok()
            && !self.bench.is_interrupted()
            && (self.candidates == 0 || start.elapsed() < time)
        {
            self.progress.set_position(start.elapsed().as_secs());
            self.progress.set_message(format!(
                "{}, {} s left",
                counted(self.candidates, "candidate"),
                time.saturating_sub(start.elapsed()).as_secs()
            ));
            outcome = self.step(&improved);
        }
        self.progress.finish_and_clear();
        outcome
    }

    /// Climbers that share no nest. Those whose scripts seem not to matter come up less often.
    fn choose(&mut self) -> Vec<usize> {
        let rng = &mut self.rng;
        let turn = |climber: &Climber| rng.f64() * f64::from(climber.unmoved + 1).powi(2);
        let turns = self.climbers.iter().map(turn).collect_vec();
        let mut chosen: Vec<usize> = Vec::new();
        for index in (0..turns.len()).sorted_by(|&a, &b| turns[a].total_cmp(&turns[b])) {
            let region = |index: usize| &self.climbers[index].region;
            if !chosen
                .iter()
                .any(|&other| region(other).shares_nest_with(region(index)))
            {
                chosen.push(index);
            }
        }
        chosen
    }

    fn step(&mut self, improved: &impl Fn(&Self) -> Result<()>) -> Result<()> {
        self.candidates += 1;
        let attempts = match self.try_candidate() {
            Ok(attempts) => attempts,
            Err(_) if self.bench.is_interrupted() => return Ok(()),
            Err(error) => {
                let cause =
                    crate::text::printable(format!("{error:#}").lines().next().unwrap_or_default());
                self.say(&format!(
                    "candidate {} is dropped: {cause}",
                    self.candidates
                ));
                return Ok(());
            }
        };
        let best_before = self.best.clone();
        for Attempt {
            climber,
            region,
            pairs,
            ..
        } in attempts
            .iter()
            .filter(|one| one.judgement == Judgement::Faster)
        {
            self.best = region.written_into(self.best.clone())?;
            let climber = &mut self.climbers[*climber];
            (climber.region, climber.speedup) = (region.clone(), climber.speedup * pairs.speedup());
            climber.seconds /= pairs.speedup();
            let line = format!(
                "candidate {}: {} is now {:.2}x as fast",
                self.candidates,
                region.name(),
                climber.speedup
            );
            improved(self)?;
            self.say(&line);
        }
        if self.best != best_before {
            self.best_slot = self.best_slot.other();
            if attempts.len() > 1 {
                self.bench
                    .build(self.best_slot, &self.best, &[PROBES.into()])?;
            }
        }
        Ok(())
    }

    /// One attempt for each region whose script differs from the best.
    fn try_candidate(&mut self) -> Result<Vec<Attempt>> {
        let (chosen, slot) = (self.choose(), self.best_slot.other());
        let models = chosen
            .iter()
            .map(|&index| format!("{:x}", self.climbers[index].model))
            .join(",");
        let options = [
            PROBES.into(),
            format!("-lory-variant={}", self.rng.u64(..)),
            format!("-lory-variant-of={models}"),
        ];
        let mut taken = regions::parse(&self.bench.build(slot, &self.best, &options)?)?;
        let mut attempts = Vec::new();
        for index in chosen {
            let climber = &mut self.climbers[index];
            match taken
                .remove(&climber.model)
                .filter(|region| region.steps() != climber.region.steps())
            {
                Some(region) => {
                    let is_new = climber.tried.insert(region.steps());
                    let judgement = if is_new {
                        Judgement::Open
                    } else {
                        Judgement::NotFaster
                    };
                    attempts.push(Attempt {
                        climber: index,
                        region,
                        pairs: Pairs::default(),
                        judgement,
                    });
                }
                None => climber.unmoved += 1,
            }
        }
        self.race(&mut attempts, slot)?;
        Ok(attempts)
    }

    fn checked_run(&self, slot: Slot) -> Result<Sample> {
        let sample = self.bench.run(slot)?;
        ensure!(
            sample.run.status.success(),
            "it ends with {}",
            sample.run.status
        );
        (self.bench.check_output(&self.references, &sample.run))
            .context("its output is not the same")?;
        Ok(sample)
    }

    /// Runs the candidate in `slot` and the best build in turns, until each attempt is judged.
    fn race(&mut self, attempts: &mut [Attempt], slot: Slot) -> Result<()> {
        let is_open = |attempt: &Attempt| attempt.judgement == Judgement::Open;
        let seconds =
            |region: &Region, sample: &Sample| region.seconds(&sample.profile).max(LEAST_SECONDS);
        if !attempts.iter().any(is_open) {
            return Ok(());
        }
        // This run only weeds out hopeless attempts. Counting its times would favour those that were lucky in it.
        let glance = self.checked_run(slot)?;
        for attempt in attempts.iter_mut().filter(|one| is_open(one)) {
            let climber = &mut self.climbers[attempt.climber];
            let slowdown = seconds(&climber.region, &glance) / climber.seconds;
            let has_moved = slowdown.max(slowdown.recip()) > UNMOVED;
            climber.unmoved = if has_moved {
                climber.unmoved / 2
            } else {
                climber.unmoved + 1
            };
            if slowdown > HOPELESS {
                attempt.judgement = Judgement::NotFaster;
            }
        }
        let least_saving = LEAST_SAVING * glance.profile.seconds;
        while (attempts.iter().filter(|one| is_open(one))).any(|attempt| {
            (attempt.pairs).may_save(least_saving / self.climbers[attempt.climber].seconds)
        }) {
            let (best, candidate) = (self.bench.run(self.best_slot)?, self.checked_run(slot)?);
            for attempt in attempts.iter_mut().filter(|one| is_open(one)) {
                let climber = &mut self.climbers[attempt.climber];
                let before = seconds(&climber.region, &best);
                climber.seconds = climber.seconds.midpoint(before);
                attempt
                    .pairs
                    .add(before, seconds(&climber.region, &candidate));
                attempt.judgement = attempt.pairs.judgement();
            }
        }
        Ok(())
    }

    /// Times whole runs of the builds that the user would make, with the schedules `before` and with the tuned ones.
    pub fn confirm(&self, before: &str) -> Result<Confirmation> {
        if self.gainers().next().is_none() || self.bench.is_interrupted() {
            return Ok(Confirmation::NothingGained);
        }
        self.say("Confirming without probes");
        self.bench.build(Slot::First, before, &[])?;
        let mut pairs = Pairs::default();
        let mut time_tuned = || -> Result<()> {
            self.bench
                .build(Slot::Second, &self.tuned_file(before)?, &[])?;
            for _ in 0..CONFIRMING_PAIRS {
                let seconds = |sample: Sample| Duration::as_secs_f64(&sample.run.time);
                pairs.add(
                    seconds(self.bench.run(Slot::First)?),
                    seconds(self.checked_run(Slot::Second)?),
                );
            }
            Ok(())
        };
        Ok(match time_tuned() {
            Err(_) => Confirmation::Fails("fails or prints something else"),
            Ok(()) if pairs.shows_loss() => Confirmation::Fails("is slower"),
            Ok(()) => Confirmation::Holds {
                speedup: pairs.speedup(),
            },
        })
    }
}
