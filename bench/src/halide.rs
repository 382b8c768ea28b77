//! Image pipelines beside the same ones in Halide, under each of its autoschedulers for CPUs.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use lory_test::process;
use lory_test::project::{self, Program};
use lory_test::toolchain::{Build, Optimizer, TIME_LIMIT};

use crate::Bench;
use crate::peers::{columns, race_naive, row};
use crate::race::Contestant;
use crate::table::Table;

const VERSION: &str = "21.0.0";
const PIPELINES: [(&str, &str); 2] = [
    ("workloads/harris_lambdas.cpp", "harris"),
    ("workloads/unsharp_local_temporaries.f90", "unsharp"),
];
const AUTOSCHEDULERS: [&str; 2] = ["Mullapudi2016", "Adams2019"];

/// The folder of Halide's headers and libraries, which its Python package holds.
fn install() -> Result<PathBuf> {
    let folder = project::target_dir().join(format!("halide-{VERSION}"));
    if !folder.exists() {
        let mut pip = Command::new("python3");
        pip.args([
            "-m",
            "pip",
            "install",
            "--no-deps",
            &format!("halide=={VERSION}"),
            "--target",
        ]);
        process::run(pip.arg(&folder), TIME_LIMIT).context("installing Halide")?;
    }
    Ok(folder.join("halide"))
}

pub fn measure(bench: &Bench) -> Result<Table> {
    let halide = install()?;
    let (headers, libraries) = (halide.join("include"), halide.join("lib64"));
    let (headers, path) = (headers.display(), libraries.display());
    let flags = [
        format!("-I{headers}"),
        format!("-L{path}"),
        format!("-Wl,-rpath,{path}"),
        "-lHalide".into(),
    ];
    let build = Build {
        flags: flags.into(),
        level: 1,
        ..Build::native(Optimizer::Plain)
    };
    let peer = Contestant::build(bench, &Program::timed("halide/pipelines.cpp"), &build)?;
    let mut table = bench.table("Beside Halide", const { &columns("Halide") });
    for (workload, pipeline) in PIPELINES {
        for scheduler in AUTOSCHEDULERS {
            table.add(&format!("{workload}, {scheduler}"), || {
                let library = format!("{path}/libautoschedule_{}.so", scheduler.to_lowercase());
                let mut command = peer.command(&[pipeline.into(), scheduler.into(), library]);
                command.env("HL_NUM_THREADS", "1");
                let (plain, lory, peer) =
                    race_naive(bench, &Program::timed(workload), &[], command)?;
                Ok(row(plain.seconds, peer.seconds, lory))
            });
        }
    }
    Ok(table)
}
