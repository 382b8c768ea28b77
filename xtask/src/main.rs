//! The project's commands. This crate builds without LLVM, so that it can install LLVM.

mod cargo;
mod conda;
mod demo;
mod dist;
mod installation;
mod packages;
mod python;
mod same_code;
mod tests;

use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand};
use lory_test::fuzz;
use lory_test::toolchain::{Llvm, Toolchain};

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Builds, tests and measures Lory")]
struct Arguments {
    #[command(subcommand)]
    task: Task,
    /// Use this plugin rather than building one
    #[arg(long, global = true)]
    plugin: Option<PathBuf>,
    /// The version of LLVM [default: 22, and when all tests run, 19 too]
    #[arg(long, global = true)]
    llvm: Option<Llvm>,
}

#[derive(Subcommand)]
enum Task {
    /// Compile a naive matrix product with and without Lory, and compare
    Demo,
    /// Run all tests, or one part of them
    Test(tests::Options),
    /// Feed Lory random loop nests, programs, modules, JSCoP files or options
    Fuzz(fuzz::Options),
    /// Measure -O3, Polly and Lory side by side
    Bench(lory_bench::Options),
    /// Fit the cost model's weights to timings on this machine
    Calibrate(lory_test::calibration::Options),
    /// Check that the plugin makes the same objects, byte for byte, as that of an earlier commit
    SameCode(lory_test::same_code::Options),
    /// Build a Debian package and a tarball, or a conda package, in target/dist
    Dist(dist::Options),
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Returns whether every check of the task held.
fn run(Arguments { task, plugin, llvm }: Arguments) -> Result<bool> {
    let extra: &[&str] = match &task {
        Task::Bench(options) => &options.packages(),
        Task::Fuzz(options) if options.generator == fuzz::Generator::Csmith => &packages::CSMITH,
        Task::Test(_) => &packages::TESTS,
        _ => &[],
    };
    let main_llvm = llvm.unwrap_or(Llvm::Version22);
    packages::install_llvm(main_llvm, extra)?;
    let toolchain = || find_toolchain(main_llvm, plugin.as_deref());
    let score = match task {
        Task::Demo => return demo::run(&toolchain()?),
        Task::Bench(options) => return lory_bench::run(&toolchain()?, &options),
        Task::Calibrate(options) => {
            return lory_test::calibration::run(&toolchain()?, &options).map(|()| true);
        }
        Task::Dist(dist::Options { conda: true }) => {
            return conda::build_package(main_llvm).map(|_| true);
        }
        Task::Dist(_) => return dist::run().map(|_| true),
        Task::Test(options) => tests::run(toolchain, &options, llvm.is_none() && plugin.is_none()),
        Task::SameCode(options) => same_code::run(&toolchain()?, &options)?,
        Task::Fuzz(options) => fuzz::run(&toolchain()?, &options)?,
    };
    println!("{score}");
    Ok(score.failed == 0)
}

/// Builds the plugin, unless one is given.
fn find_toolchain(llvm: Llvm, plugin: Option<&Path>) -> Result<Toolchain> {
    let plugin = match plugin {
        Some(plugin) => path::absolute(plugin)?,
        None => cargo::build_plugin(llvm)?,
    };
    ensure!(
        plugin.is_file(),
        "there is no plugin at {}",
        plugin.display()
    );
    Toolchain::find(llvm, plugin)
}
