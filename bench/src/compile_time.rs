//! What Polly and Lory add to the compiler's CPU time and peak memory.

use anyhow::Result;
use lory_test::project::Program;
use lory_test::toolchain::{Build, Optimizer, Product};

use crate::Bench;
use crate::speed::unless_failed;
use crate::table::{Column, Row, Table, Unit};

const COLUMNS: &[Column] = &[
    Column("-O3 CPU", Unit::Seconds),
    Column("Polly CPU", Unit::Cost),
    Column("Lory CPU", Unit::Cost),
    Column("-O3 memory", Unit::Megabytes),
    Column("Polly memory", Unit::Cost),
    Column("Lory memory", Unit::Cost),
];

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    megabytes: f64,
}

impl Cost {
    fn least(self, other: Self) -> Self {
        Self {
            seconds: self.seconds.min(other.seconds),
            megabytes: self.megabytes.min(other.megabytes),
        }
    }
}

pub fn measure<'a>(bench: &Bench, programs: impl Iterator<Item = &'a Program>) -> Table {
    let mut table = bench.table("Compilation, relative to -O3", COLUMNS);
    for program in programs {
        table.add(&program.name, || measure_program(bench, program));
    }
    table
}

fn measure_program(bench: &Bench, program: &Program) -> Result<Row> {
    let scratch = tempfile::tempdir()?;
    let compile = |build: Build| -> Result<Cost> {
        let build = Build {
            product: Product::Object,
            ..build
        };
        let done =
            bench
                .toolchain
                .build(&program.path, &build, &scratch.path().join("program.o"))?;
        Ok(Cost {
            seconds: done.cpu_time.as_secs_f64(),
            megabytes: done.peak_bytes as f64 / 1e6,
        })
    };
    let (mut plain, mut lory) = (
        compile(Build::native(Optimizer::Plain))?,
        compile(bench.lory())?,
    );
    for _ in 1..bench.options.runs {
        plain = plain.least(compile(Build::native(Optimizer::Plain))?);
        lory = lory.least(compile(bench.lory())?);
    }
    // Only once, and only with its default flags, since it can take many seconds.
    let polly = bench
        .pollys(program)
        .into_iter()
        .next()
        .and_then(|build| unless_failed(compile(build)));
    let columns = |part: fn(Cost) -> f64| {
        [
            Some(part(plain)),
            polly.map(|polly| part(polly) / part(plain)),
            Some(part(lory) / part(plain)),
        ]
    };
    Ok([columns(|cost| cost.seconds), columns(|cost| cost.megabytes)].concat())
}
