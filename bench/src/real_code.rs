//! Builds real libraries plain, by default and forced, and runs a program on each build.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use lory_test::process::{self, Finished};
use lory_test::toolchain::{Build, Optimizer, Pressure, Product};
use lory_test::{diagnostics, project};
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

use crate::Bench;
use crate::table::{Column, Row, Table, Unit};

const COLUMNS: &[Column] = &[
    Column("-O3 CPU", Unit::Seconds),
    Column("Lory CPU", Unit::Cost),
    Column("Forced CPU", Unit::Cost),
    Column("Forced regions that ran", Unit::Count),
];
const COMPILE_LIMIT: Duration = Duration::from_secs(1800);

struct CodeBase {
    /// In `bench/real`.
    program: &'static str,
    /// The crate that carries the sources, if no Debian package does.
    carrier: Option<&'static str>,
    /// Within the carrier. Each is also searched for headers.
    folders: &'static [&'static str],
    is_source: fn(&str) -> bool,
    flags: &'static [&'static str],
}

const HEADERS_ONLY: CodeBase = CodeBase {
    program: "",
    carrier: None,
    folders: &[],
    is_source: |_| false,
    flags: &[],
};
const CODE_BASES: [CodeBase; 6] = [
    CodeBase {
        program: "sqlite.c",
        carrier: Some("libsqlite3-sys"),
        folders: &["sqlite3"],
        is_source: |name| name == "sqlite3",
        flags: &[],
    },
    CodeBase {
        program: "zstd.c",
        carrier: Some("zstd-sys"),
        folders: &[
            "zstd/lib",
            "zstd/lib/common",
            "zstd/lib/compress",
            "zstd/lib/decompress",
            "zstd/lib/dictBuilder",
        ],
        is_source: |_| true,
        flags: &["-DZSTD_DISABLE_ASM"],
    },
    CodeBase {
        program: "mozjpeg.c",
        carrier: Some("mozjpeg-sys"),
        folders: &["vendor"],
        // The others are programs, or are included by these.
        is_source: |name| {
            let others = ["colext", "mrgext", "565", "-tj", "test", "jpeg", "jstdhuff"];
            name.starts_with('j') && !others.iter().any(|part| name.contains(part))
        },
        flags: &["-Imozjpeg"],
    },
    CodeBase {
        program: "eigen.cpp",
        flags: &["-I/usr/include/eigen3", "-DNDEBUG"],
        ..HEADERS_ONLY
    },
    CodeBase {
        program: "cimg.cpp",
        ..HEADERS_ONLY
    },
    CodeBase {
        program: "stb.c",
        ..HEADERS_ONLY
    },
];

pub fn measure(bench: &Bench) -> Table {
    let mut table = bench.table("Real code, built once", COLUMNS);
    for code in &CODE_BASES {
        table.add(code.program, || compare(bench, code));
    }
    table
}

fn home() -> PathBuf {
    project::root().join("bench/real")
}

fn compare(bench: &Bench, code: &CodeBase) -> Result<Row> {
    let (mut sources, mut flags) = (vec![home().join(code.program)], vec!["-w".to_owned()]);
    flags.extend(code.flags.iter().map(|&flag| flag.to_owned()));
    if let Some(carrier) = code.carrier {
        let root = fetch(carrier)?;
        for folder in code.folders.iter().map(|folder| root.join(folder)) {
            flags.push(format!("-I{}", folder.display()));
            for entry in fs::read_dir(folder)? {
                let name = entry
                    .as_ref()
                    .ok()
                    .and_then(|entry| entry.file_name().into_string().ok());
                if name.is_some_and(|name| name.strip_suffix(".c").is_some_and(code.is_source)) {
                    sources.push(entry?.path());
                }
            }
        }
    }
    let lory = &bench.options.lory;
    let forcing = [
        lory.test_options(Pressure::Forced),
        vec!["-lory-codegen-verify".into()],
    ]
    .concat();
    let optimizers = [
        Optimizer::Plain,
        Optimizer::Lory(lory.user_options()),
        Optimizer::Lory(forcing),
    ];
    // All at once and on one core, so that its changes of pace meet each build alike. On cores of their
    // own, the ratios vary by more than Lory adds.
    let mut core = CpuSet::new();
    core.set(sched_getcpu());
    let [plain, default, forced] = thread::scope(|scope| {
        let start = |optimizer| {
            let build = Build {
                flags: flags.clone(),
                ..Build::native(optimizer)
            };
            scope.spawn(|| {
                sched_setaffinity(None, &core)?;
                build_and_run(bench, &sources, build)
            })
        };
        optimizers
            .map(start)
            .map(|thread| thread.join().expect("a build does not panic"))
    });
    let (plain, default, forced) = (
        plain.context("plain")?,
        default.context("by default")?,
        forced.context("forced")?,
    );
    ensure!(
        !plain.1.stdout.is_empty(),
        "the program prints nothing to compare"
    );
    ensure!(default.1.stdout == plain.1.stdout, "the output differs");
    ensure!(
        forced.1.stdout == plain.1.stdout,
        "the output differs when forced"
    );

    let regions = diagnostics::passed_checks(&forced.1.stderr).count() as f64;
    Ok([plain.0, default.0 / plain.0, forced.0 / plain.0, regions]
        .map(Some)
        .into())
}

/// Returns the compiler's CPU seconds, and the run.
fn build_and_run(bench: &Bench, sources: &[PathBuf], build: Build) -> Result<(f64, Finished)> {
    let scratch = tempfile::tempdir()?;
    let (executable, mut seconds) = (scratch.path().join("program"), 0.0);
    let mut link = Command::new(bench.toolchain.llvm_bin.join("clang++"));
    for (number, source) in sources.iter().enumerate() {
        let object = scratch.path().join(format!("{number}.o"));
        let build = Build {
            product: Product::Object,
            ..build.clone()
        };
        let mut compile = bench.toolchain.build_command(source, &build, &object)?;
        // Warnings are off, so a panic shows only in the log.
        let compiled = process::run(
            compile.current_dir(home()).env("LORY_LOG", "error"),
            COMPILE_LIMIT,
        )?;
        ensure!(
            !diagnostics::has_panicked(&compiled.stderr),
            "{}: {}",
            source.display(),
            compiled.stderr
        );
        seconds += compiled.cpu_time.as_secs_f64();
        link.arg(object);
    }
    process::answer(link.arg(&bench.toolchain.gomp).arg("-o").arg(&executable))?;
    Ok((
        seconds,
        process::run(
            &bench.options.lory.test_run_command(&executable),
            COMPILE_LIMIT,
        )?,
    ))
}

fn fetch(carrier: &str) -> Result<PathBuf> {
    let metadata = cargo_metadata::MetadataCommand::new()
        .manifest_path(home().join("Cargo.toml"))
        .exec()?;
    let package = metadata
        .packages
        .iter()
        .find(|package| package.name == carrier);
    let manifest: &Path = package
        .with_context(|| format!("{carrier} is not a dependency"))?
        .manifest_path
        .as_ref();
    Ok(manifest.with_file_name(""))
}
