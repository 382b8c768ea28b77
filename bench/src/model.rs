//! How well the cost model predicts programs that it was not fitted to, and how close its choice comes to the best variant.

use std::fs;

use anyhow::{Context, Result};
use itertools::Itertools;
use lory_report::counts::Counted;
use lory_test::project::Program;
use lory_test::toolchain::{Build, Optimizer};

use crate::Bench;
use crate::race::{Contestant, checked_seconds, race};
use crate::table::{Column, Row, Table, Unit};

const COLUMNS: &[Column] = &[
    Column("Predicted", Unit::Speedup),
    Column("Measured", Unit::Speedup),
    Column("Error", Unit::Cost),
    Column("Share of the best", Unit::Share),
];
const VARIANTS: u32 = 6;
const CLOSE_SHARE: f64 = 1.0 / 1.1;

pub fn measure(bench: &Bench, programs: &[Program]) -> Table {
    let mut table = bench.table("The cost model", COLUMNS);
    for program in programs {
        table.add(&program.name, || row(bench, program));
    }
    let close =
        (table.rows.iter()).filter(|(_, row)| row[3].is_some_and(|share| share >= CLOSE_SHARE));
    let note = format!(
        "The chosen plan is within 10% of the best one timed in {} of {}.",
        close.count(),
        table.rows.len()
    );
    table.with_note(Some(note))
}

fn row(bench: &Bench, program: &Program) -> Result<Row> {
    let scratch = tempfile::tempdir()?;
    let [counts, schedules] = ["counts", "schedules"].map(|name| scratch.path().join(name));
    fs::write(&counts, "")?;
    let of_kernel = bench.lory().with_option("-lory-only-func=kernel".into());
    let chosen = (of_kernel.clone())
        .with_option(format!("-lory-write-counts={}", counts.display()))
        .with_option(format!("-lory-write-schedules={}", schedules.display()));
    let variant = |seed| {
        (of_kernel.clone())
            .with_option(format!("-lory-schedules={}", schedules.display()))
            .with_option(format!("-lory-variant={seed}"))
    };
    let builds = [Build::native(Optimizer::Plain), chosen]
        .into_iter()
        .chain((1..=VARIANTS).map(variant));
    let contestants: Vec<_> = builds
        .map(|build| Contestant::build(bench, program, &build))
        .try_collect()?;
    let commands = contestants.iter().map(|one| one.command(&[])).collect_vec();
    let mut timings = race(&commands, bench.options.runs).into_iter();
    let plain = timings.next().context("the plain build")??;
    let seconds: Vec<f64> = timings
        .map(|timing| checked_seconds(timing, &plain))
        .try_collect()?;

    // Of several regions or versions, the one with the most work.
    let counted: Vec<Counted> = fs::read_to_string(counts)?
        .lines()
        .map(serde_json::from_str)
        .try_collect()?;
    let heaviest = counted
        .iter()
        .max_by(|a, b| a.source.cycles.total_cmp(&b.source.cycles));
    let predicted = heaviest.map(|one| one.source.cycles / one.plan.cycles);
    let measured = plain.seconds / seconds[0];
    let error = predicted.map(|predicted| (predicted / measured).max(measured / predicted));
    let best = seconds.iter().copied().fold(plain.seconds, f64::min);
    Ok(vec![
        predicted,
        Some(measured),
        error,
        Some(best / seconds[0]),
    ])
}
