//! `cargo xtask test`: every check, cheapest first.

use std::cell::LazyCell;
use std::time::Instant;

use anyhow::{Result, anyhow};
use clap::ValueEnum;
use lory_test::score::Score;
use lory_test::toolchain::{Llvm, LorySettings, Toolchain};
use lory_test::{fuzz, lit, programs};

use crate::{cargo, find_toolchain, installation, packages, python};

/// The lit suites that depend most on LLVM's interfaces, which the part `llvm19` runs. `--llvm N` runs every suite.
const SUITES_NEAR_LLVM: &str =
    ":: (hosts|passes|prepare|metadata|remarks|rounding|bodies|unusual)/";

#[derive(clap::Args)]
pub struct Options {
    /// Run only this part
    part: Option<Part>,
    /// In unit, lit, programs and install, run only the tests whose name contains this
    filter: Option<String>,
    /// Rewrite test/programs/transformed.txt from what the programs do now
    #[arg(long)]
    bless: bool,
    #[command(flatten)]
    lory: LorySettings,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Part {
    Fmt,
    Clippy,
    /// Lints the Python among the tests' inputs
    Ruff,
    Build,
    Unit,
    Lit,
    Programs,
    Fuzz,
    /// The lit suites that lean most on LLVM's interfaces, on the oldest version
    Llvm19,
    /// Only when named: that `cargo install`, the Debian package and the conda package each give a working command
    Install,
}

/// Goes on after a failure, so that one run shows all that is wrong.
pub fn run(
    build_toolchain: impl FnOnce() -> Result<Toolchain>,
    options: &Options,
    with_both_llvms: bool,
) -> Score {
    let built = LazyCell::new(build_toolchain);
    let toolchain = || built.as_ref().map_err(|error| anyhow!("{error:#}"));
    let parts = if options.part.is_some() {
        options.part.as_slice()
    } else {
        Part::value_variants()
    };
    let mut total = Score::default();
    let mut summary = String::new();
    let is_due = |part: &&Part| match part {
        Part::Llvm19 => with_both_llvms || options.part.is_some(),
        Part::Install => options.part.is_some(),
        _ => true,
    };
    for &part in parts.iter().filter(is_due) {
        let name = format!("{part:?}").to_lowercase();
        println!("== {name}");
        let start = Instant::now();
        let score = run_part(part, toolchain, options).unwrap_or_else(|error| {
            println!("error: {error:#}");
            Score::of_one(false)
        });
        summary += &format!("{name:<9} {:>4} s  {score}\n", start.elapsed().as_secs());
        total += score;
    }
    print!("\n{summary}");
    total
}

fn run_part<'a>(
    part: Part,
    toolchain: impl Fn() -> Result<&'a Toolchain>,
    options: &Options,
) -> Result<Score> {
    let filter = options.filter.as_deref();
    match part {
        Part::Fmt => cargo::check_format(),
        Part::Clippy => cargo::clippy(),
        Part::Ruff => python::lint(),
        Part::Build => toolchain().map(|_| Score::of_one(true)),
        Part::Unit => cargo::unit_tests(filter),
        Part::Lit => lit::run(toolchain()?, &cargo::build_command()?, filter),
        Part::Programs => {
            let results = programs::run(toolchain()?, &options.lory, filter)?;
            if options.bless {
                results.bless()?;
            }
            results.score()
        }
        Part::Fuzz => fuzz::run_quick(toolchain()?, &options.lory),
        Part::Install => installation::test(filter),
        Part::Llvm19 => {
            packages::install_llvm(Llvm::Version19, &[])?;
            let toolchain = find_toolchain(Llvm::Version19, None)?;
            lit::run(
                &toolchain,
                &cargo::build_command()?,
                filter.or(Some(SUITES_NEAR_LLVM)),
            )
        }
    }
}
