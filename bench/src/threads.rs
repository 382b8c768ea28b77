//! What threads gain on this machine, and how much parallel work there is for a larger one.

use std::process::Command;
use std::thread::available_parallelism;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use lory_test::process;
use lory_test::project::Program;
use lory_test::toolchain::{Build, LorySettings, Optimizer, TIME_LIMIT};

use crate::Bench;
use crate::race::{Contestant, checked_seconds, race};
use crate::table::{Column, Row, Table, Unit};

/// Compute-bound kernels, each with the hand schedule that has its shape.
const PEERS: [(&str, &str); 6] = [
    ("matmul", "matmul"),
    ("matmul_rowwise", "matmul"),
    ("gram", "gram"),
    ("rank2k", "gram"),
    ("lu", "lu"),
    ("cholesky", "lu"),
];

/// The functions that `count_barriers.c` stands in front of.
const WRAPPED: [&str; 5] = [
    "GOMP_parallel",
    "GOMP_loop_dynamic_start",
    "GOMP_loop_nonmonotonic_dynamic_start",
    "GOMP_loop_end",
    "GOMP_barrier",
];

/// What `--threads` says, or else every core.
fn threads(bench: &Bench) -> u32 {
    match bench.options.lory.threads {
        1 => available_parallelism().map_or(2, |cores| cores.get().max(2) as u32),
        given => given,
    }
}

fn lory(bench: &Bench, threads: u32, more_options: &str) -> Build {
    let options = format!("{} {more_options}", bench.options.lory.options);
    Build::native(Optimizer::Lory(
        LorySettings { threads, options }.user_options(),
    ))
}

fn command(bench: &Bench, contestant: &Contestant) -> Command {
    let mut command = contestant.command(&[]);
    command.env("OMP_NUM_THREADS", threads(bench).to_string());
    command
}

pub fn scaling(bench: &Bench) -> Table {
    const COLUMNS: &[Column] = &[
        Column("One thread", Unit::Seconds),
        Column("All threads", Unit::Seconds),
        Column("Lory gain", Unit::Speedup),
        Column("OpenMP gain", Unit::Speedup),
        Column("Lory's share", Unit::Share),
    ];
    let mut table = bench.table(&format!("Gain from {} threads", threads(bench)), COLUMNS);
    for (naive, hand) in PEERS {
        let (naive, hand) = (format!("textbook/{naive}.c"), format!("by_hand/{hand}.c"));
        table.add(&naive, || {
            race_gains(bench, &Program::timed(&naive), &Program::timed(&hand))
        });
    }
    table.with_note(Some(
        "The OpenMP gain is that of the closest hand schedule, from its own pragmas.".into(),
    ))
}

fn race_gains(bench: &Bench, naive: &Program, hand: &Program) -> Result<Row> {
    let contestants = [
        Contestant::build(bench, naive, &lory(bench, 1, ""))?,
        Contestant::build(bench, naive, &lory(bench, threads(bench), ""))?,
        Contestant::build(bench, hand, &Build::native(Optimizer::Plain))?,
        Contestant::build(
            bench,
            hand,
            &Build::native(Optimizer::Plain).with_flags(&["-fopenmp"]),
        )?,
    ];
    let commands = contestants
        .each_ref()
        .map(|contestant| command(bench, contestant));
    let timings = race(&commands, bench.options.runs);
    let (alone, together, hand_alone, hand_together) =
        timings.into_iter().collect_tuple().expect("four took part");
    let (alone, hand_alone) = (
        alone.context("Lory's build")?,
        hand_alone.context("the hand schedule")?,
    );
    let together = checked_seconds(together, &alone).context("Lory's parallel build")?;
    let hand_together = checked_seconds(hand_together, &hand_alone).context("the OpenMP build")?;
    let (gain, hand_gain) = (alone.seconds / together, hand_alone.seconds / hand_together);
    Ok([alone.seconds, together, gain, hand_gain, gain / hand_gain]
        .map(Some)
        .into())
}

pub fn barriers(bench: &Bench, programs: &[Program]) -> Table {
    const COLUMNS: &[Column] = &[
        Column("Barriers", Unit::Count),
        Column("Tiles", Unit::Count),
        Column("Per barrier", Unit::Count),
    ];
    let mut table = bench.table(
        &format!("Independent tiles, on {} threads", threads(bench)),
        COLUMNS,
    );
    for program in programs {
        table.add(&program.name, || count_barriers(bench, program));
    }
    table.with_note(Some(
        "A dash means that the kernel stays on one thread.".into(),
    ))
}

fn count_barriers(bench: &Bench, program: &Program) -> Result<Row> {
    let counter = Program::timed("threads/count_barriers.c").path;
    let wrapping = format!(
        "-Wl,{}",
        WRAPPED
            .iter()
            .map(|name| format!("--wrap={name}"))
            .join(",")
    );
    let build = lory(
        bench,
        threads(bench),
        "-lory-scheduling=dynamic -lory-scheduling-chunksize=1",
    );
    let build = build.with_flags(&[&counter.to_string_lossy(), &wrapping]);
    let contestant = Contestant::build(bench, program, &build)?;
    let errors = process::run(&command(bench, &contestant), TIME_LIMIT)?.stderr;
    let counts = errors
        .lines()
        .find_map(|line| line.strip_prefix("barriers and tiles: ")?.split_once(' '));
    let (barriers, tiles) = counts.context("it printed no counts")?;
    let (barriers, tiles): (f64, f64) = (barriers.parse()?, tiles.parse()?);
    ensure!(
        barriers == 0.0 || tiles > 0.0,
        "it shares out work through a call that is not counted"
    );
    Ok([barriers, tiles, tiles / barriers]
        .map(|count| (barriers > 0.0).then_some(count))
        .into())
}
