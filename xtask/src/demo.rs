//! `cargo xtask demo`: one naive matrix product, with and without the plugin.

use std::fs;

use anyhow::{Context, Result};
use lory_test::project::Program;
use lory_test::toolchain::{Build, Optimizer, TIME_LIMIT, Toolchain};
use lory_test::{diagnostics, process};

const RUNS: usize = 3;

/// Returns whether the two builds print the same.
pub fn run(toolchain: &Toolchain) -> Result<bool> {
    let source = Program::timed("textbook/matmul.c").path;
    let text = fs::read_to_string(&source)?;
    println!("\nThe kernel of {}:\n", source.display());
    let kernel = text
        .lines()
        .skip_while(|line| !line.starts_with("KERNEL"))
        .take_while(|line| !line.is_empty());
    kernel.for_each(|line| println!("    {line}"));

    let scratch = tempfile::tempdir()?;
    let executable = scratch.path().join("matmul");
    let measure = |optimizer| -> Result<(f64, String)> {
        let build = Build::native(optimizer).with_flags(&["-Rpass=lory"]);
        let compilation = toolchain.build(&source, &build, &executable)?;
        diagnostics::remarks(&compilation.stderr)
            .for_each(|remark| println!("    remark: {remark}"));
        let (mut best, mut hash) = (f64::INFINITY, String::new());
        for _ in 0..RUNS {
            let run = process::run(&std::process::Command::new(&executable), TIME_LIMIT)?;
            best =
                best.min(diagnostics::kernel_seconds(&run.stderr).context("it printed no time")?);
            hash = run.stdout;
        }
        println!("    {best:.4} s, hash of the result {}", hash.trim());
        Ok((best, hash))
    };

    println!("\nclang -O3 -march=native");
    let (plain_seconds, plain_hash) = measure(Optimizer::Plain)?;
    println!(
        "\nclang -O3 -march=native -fpass-plugin={} -Rpass=lory",
        toolchain.plugin.display()
    );
    let (lory_seconds, lory_hash) = measure(Optimizer::Lory(Vec::new()))?;

    let same = plain_hash == lory_hash;
    let verdict = if same {
        "the outputs match"
    } else {
        "the outputs DIFFER"
    };
    println!(
        "\nWith Lory it runs {:.1} times as fast, and {verdict}.",
        plain_seconds / lory_seconds
    );
    Ok(same)
}
