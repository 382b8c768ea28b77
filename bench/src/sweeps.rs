//! Sizes at which a loop optimizer is apt to lose time rather than gain it.

use std::cell::LazyCell;
use std::ops::RangeInclusive;

use anyhow::anyhow;
use lory_test::project::Program;

use crate::Bench;
use crate::speed::{self, Builds};
use crate::table::Table;

/// A kind of size, then the harness's arguments: the sizes n and m, and the number of calls.
type Case = (&'static str, [u32; 3]);

const SWEEPS: [(&str, &[Case]); 10] = [
    (
        "textbook/matmul",
        &[
            ("million calls", [3, 3, 1_000_000]),
            ("tiny", [8, 8, 200_000]),
            ("tiny", [17, 13, 30_000]),
            ("skinny", [2, 50_000, 200]),
            ("skinny", [700, 2, 50]),
            ("in cache", [40, 40, 2000]),
            ("power of two", [512, 512, 1]),
        ],
    ),
    (
        "textbook/matmul_rowwise",
        &[
            ("million calls", [4, 4, 1_000_000]),
            ("tiny", [16, 16, 50_000]),
            ("skinny", [700, 1, 100]),
            ("in cache", [96, 96, 500]),
            ("power of two", [512, 512, 2]),
        ],
    ),
    (
        "textbook/gram",
        &[
            ("tiny", [6, 6, 500_000]),
            ("skinny", [3, 20_000, 500]),
            ("power of two", [256, 1024, 2]),
        ],
    ),
    (
        "textbook/matvec_both",
        &[
            ("million calls", [4, 4, 1_000_000]),
            ("skinny", [20_000, 3, 500]),
            ("skinny", [3, 20_000, 500]),
            ("in cache", [60, 60, 10_000]),
            ("power of two", [1024, 1024, 10]),
        ],
    ),
    (
        "textbook/transpose_add",
        &[
            ("million calls", [4, 4, 1_000_000]),
            ("skinny", [2, 50_000, 500]),
            ("in cache", [40, 40, 50_000]),
            ("power of two", [1024, 1024, 10]),
        ],
    ),
    (
        "textbook/jacobi_2d",
        &[
            ("million calls", [5, 1, 1_000_000]),
            ("tiny", [12, 4, 100_000]),
            ("one step", [1000, 1, 50]),
            ("in cache", [50, 100, 500]),
            ("power of two", [512, 50, 5]),
        ],
    ),
    (
        "workloads/gemm_general_strides",
        &[("million calls", [3, 3, 1_000_000])],
    ),
    (
        "workloads/conv1d_runtime_dilation",
        &[("million calls", [3, 2, 1_000_000])],
    ),
    (
        "workloads/block_diagonal_apply",
        &[("million calls", [2, 3, 1_000_000])],
    ),
    (
        "workloads/blend_few_channels",
        &[("million calls", [4, 2, 1_000_000])],
    ),
];

const SHORT_EXTENTS: RangeInclusive<u32> = 2..=9;
const DOUBLES_IN_32_MB: u32 = 4 << 20;

/// From the inner extent `m` to the `n` that gives the largest array 32 MB.
type OuterExtent = fn(u32) -> u32;

const WITH_SHORT_ROWS: [(&str, OuterExtent); 5] = [
    ("textbook/matvec_both", |m| DOUBLES_IN_32_MB / m),
    ("textbook/transpose_add", |m| DOUBLES_IN_32_MB / m),
    ("textbook/mode_product", |m| (DOUBLES_IN_32_MB / m).isqrt()),
    ("workloads/block_diagonal_apply", |m| {
        DOUBLES_IN_32_MB / m / m
    }),
    ("workloads/blend_few_channels", |m| 2 * DOUBLES_IN_32_MB / m),
];

pub fn measure(bench: &Bench) -> Table {
    let mut table = bench.table("Awkward sizes", speed::COLUMNS);
    let short_rows = WITH_SHORT_ROWS.map(|(path, outer)| {
        let cases = SHORT_EXTENTS.map(|m| ("short rows", [outer(m), m, 5]));
        (path, cases.collect::<Vec<_>>())
    });
    let listed = SWEEPS.map(|(path, cases)| (path, cases.to_vec()));
    for (path, cases) in listed.into_iter().chain(short_rows) {
        let builds =
            LazyCell::new(|| Builds::of(bench, &Program::timed(&format!("{path}.c")), &[]));
        let (_, kernel) = path.split_once('/').expect("a program lies in a folder");
        for (kind, arguments @ [n, m, _]) in cases {
            table.add(&format!("{kernel}, {kind}, {n} by {m}"), || {
                let builds = builds.as_ref().map_err(|error| anyhow!("{error:#}"))?;
                builds.race(
                    &arguments.map(|number| number.to_string()),
                    bench.options.runs,
                )
            });
        }
    }
    table
}
