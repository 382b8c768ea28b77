//! Lory's speed as a share of what experts get: schedules written by hand, and OpenBLAS.

use std::process::Command;

use anyhow::{Context, Result};
use itertools::Itertools;
use lory_test::project::Program;
use lory_test::toolchain::{Build, Optimizer};

use crate::Bench;
use crate::race::{Contestant, Timing, checked_seconds, race};
use crate::table::{Column, Row, Table, Unit};

pub const fn columns(peer: &'static str) -> [Column; 4] {
    [
        Column("-O3", Unit::Seconds),
        Column(peer, Unit::Seconds),
        Column("Lory", Unit::Seconds),
        Column("Lory's share", Unit::Share),
    ]
}

pub fn by_hand(bench: &Bench, hand_schedules: &[Program]) -> Table {
    let mut table = bench.table("Beside hand schedules", const { &columns("By hand") });
    for hand in hand_schedules {
        table.add(&hand.name, || {
            let naive = Program::timed(&hand.name.replace("by_hand/", "textbook/"));
            let hand = Contestant::build(bench, hand, &Build::native(Optimizer::Plain))?;
            let (plain, lory, hand) = race_naive(bench, &naive, &[], hand.command(&[]))?;
            Ok(row(
                plain.seconds,
                checked_seconds(Ok(hand), &plain).context("the hand schedule")?,
                lory,
            ))
        });
    }
    table
}

pub fn blas(bench: &Bench) -> Table {
    const ROUTINES: [(&str, &str); 5] = [
        ("textbook/matmul.c", "dgemm"),
        ("blas/matmul_f32.c", "sgemm"),
        ("textbook/gram.c", "dsyrk"),
        ("textbook/lu.c", "dgetrf"),
        ("textbook/cholesky.c", "dpotrf"),
    ];
    let arguments = ["1000", "1000", "1"].map(String::from);
    let mut table = bench.table(
        "Beside OpenBLAS, at size 1000",
        const { &columns("OpenBLAS") },
    );
    let mut core = None;
    for (naive, routine) in ROUTINES {
        table.add(&format!("{naive}, {routine}"), || {
            let build = Build::native(Optimizer::Plain)
                .with_flags(&[&format!("-DROUTINE={routine}"), "-lopenblas"]);
            let library = Contestant::build(bench, &Program::timed("blas/openblas.c"), &build)?;
            let mut command = library.command(&arguments);
            // These would keep OpenBLAS from choosing the best kernels for this CPU.
            command
                .env_remove("OPENBLAS_CORETYPE")
                .env_remove("OPENBLAS_L2_SIZE");
            command.env("OPENBLAS_NUM_THREADS", "1");
            let (plain, lory, library) =
                race_naive(bench, &Program::timed(naive), &arguments, command)?;
            core = Some(library.output);
            Ok(row(plain.seconds, library.seconds, lory))
        });
    }
    table.with_note(
        core.map(|core| format!("OpenBLAS ran its {} kernels on one thread.", core.trim())),
    )
}

/// Returns the plain build's timing, Lory's seconds and the peer's timing.
pub fn race_naive(
    bench: &Bench,
    naive: &Program,
    arguments: &[String],
    peer: Command,
) -> Result<(Timing, f64, Timing)> {
    let plain = Contestant::build(bench, naive, &Build::native(Optimizer::Plain))?;
    let lory = Contestant::build(bench, naive, &bench.lory())?;
    let timings = race(
        &[plain.command(arguments), lory.command(arguments), peer],
        bench.options.runs,
    );
    let (plain, lory, peer) = timings
        .into_iter()
        .collect_tuple()
        .expect("three took part");
    let plain = plain.context("the plain build")?;
    let lory = checked_seconds(lory, &plain).context("Lory's build")?;
    Ok((plain, lory, peer?))
}

pub fn row(plain: f64, peer: f64, lory: f64) -> Row {
    [plain, peer, lory, peer / lory].map(Some).into()
}
