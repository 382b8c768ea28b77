//! The speedups of Polly and Lory over plain `-O3`.

use anyhow::{Context, Result};
use itertools::Itertools;
use lory_test::project::Program;
use lory_test::toolchain::{Build, Optimizer};

use crate::Bench;
use crate::chart::{Bars, Panel};
use crate::race::{Contestant, checked_seconds, race};
use crate::table::{Column, Row, Table, Unit};

pub const COLUMNS: &[Column] = &[
    Column("-O3", Unit::Seconds),
    Column("Lory", Unit::Seconds),
    Column("Polly gain", Unit::Speedup),
    Column("Lory gain", Unit::Speedup),
];

pub fn measure(bench: &Bench, title: &str, programs: &[Program], flags: &[&str]) -> Table {
    let mut table = bench.table(title, COLUMNS);
    for program in programs {
        table.add(&program.name, || {
            Builds::of(bench, program, flags)?.race(&[], bench.options.runs)
        });
    }
    table
}

pub fn panel(table: &Table) -> Panel {
    let bars = |(name, row): &(String, Row)| {
        Some(Bars {
            name: name.rsplit('/').next()?.into(),
            polly: row[2],
            lory: row[3]?,
        })
    };
    Panel {
        title: table.title.clone(),
        bars: table.rows.iter().filter_map(bars).collect(),
    }
}

/// One program, built in every way.
pub struct Builds<'a> {
    plain: Contestant<'a>,
    lory: Contestant<'a>,
    pollys: Vec<Contestant<'a>>,
}

impl<'a> Builds<'a> {
    pub fn of(bench: &'a Bench, program: &Program, flags: &[&str]) -> Result<Self> {
        let build = |build: Build| Contestant::build(bench, program, &build.with_flags(flags));
        Ok(Self {
            plain: build(Build::native(Optimizer::Plain))?,
            lory: build(bench.lory())?,
            pollys: bench
                .pollys(program)
                .into_iter()
                .filter_map(|polly| unless_failed(build(polly)))
                .collect(),
        })
    }

    pub fn race(&self, arguments: &[String], runs: u32) -> Result<Row> {
        let contestants = [&self.plain, &self.lory].into_iter().chain(&self.pollys);
        let commands = contestants
            .map(|contestant| contestant.command(arguments))
            .collect_vec();
        let mut timings = race(&commands, runs).into_iter();
        let (plain, lory) = timings.next_tuple().expect("both took part");
        let plain = plain.context("the plain build")?;
        let lory = checked_seconds(lory, &plain).context("Lory's build")?;
        let polly = timings
            .filter_map(|polly| unless_failed(checked_seconds(polly, &plain)))
            .reduce(f64::min);
        let gain = |seconds: f64| plain.seconds / seconds;
        Ok(vec![
            Some(plain.seconds),
            Some(lory),
            polly.map(gain),
            Some(gain(lory)),
        ])
    }
}

/// A failure of Polly's is not ours: that build only drops out.
pub fn unless_failed<T>(polly: Result<T>) -> Option<T> {
    polly
        .inspect_err(|error| eprintln!("note: a Polly build is left out: {error:#}"))
        .ok()
}
