//! Sizes at which a loop optimizer is apt to lose time rather than gain it.

use std::cell::LazyCell;

use anyhow::anyhow;
use lory_test::project::Program;

use crate::Bench;
use crate::speed::{self, Builds};
use crate::table::Table;

/// A kind of size, then the harness's arguments: the sizes n and m, and the number of calls.
type Case = (&'static str, [u32; 3]);

const SWEEPS: [(&str, &[Case]); 6] = [
    (
        "matmul",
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
        "matmul_rowwise",
        &[
            ("million calls", [4, 4, 1_000_000]),
            ("tiny", [16, 16, 50_000]),
            ("skinny", [700, 1, 100]),
            ("in cache", [96, 96, 500]),
            ("power of two", [512, 512, 2]),
        ],
    ),
    (
        "gram",
        &[
            ("tiny", [6, 6, 500_000]),
            ("skinny", [3, 20_000, 500]),
            ("power of two", [256, 1024, 2]),
        ],
    ),
    (
        "matvec_both",
        &[
            ("million calls", [4, 4, 1_000_000]),
            ("skinny", [20_000, 3, 500]),
            ("skinny", [3, 20_000, 500]),
            ("in cache", [60, 60, 10_000]),
            ("power of two", [1024, 1024, 10]),
        ],
    ),
    (
        "transpose_add",
        &[
            ("million calls", [4, 4, 1_000_000]),
            ("skinny", [2, 50_000, 500]),
            ("in cache", [40, 40, 50_000]),
            ("power of two", [1024, 1024, 10]),
        ],
    ),
    (
        "jacobi_2d",
        &[
            ("million calls", [5, 1, 1_000_000]),
            ("tiny", [12, 4, 100_000]),
            ("one step", [1000, 1, 50]),
            ("in cache", [50, 100, 500]),
            ("power of two", [512, 50, 5]),
        ],
    ),
];

pub fn measure(bench: &Bench) -> Table {
    let mut table = bench.table("Awkward sizes", speed::COLUMNS);
    for (kernel, cases) in SWEEPS {
        let builds = LazyCell::new(|| {
            Builds::of(bench, &Program::timed(&format!("textbook/{kernel}.c")), &[])
        });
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
