//! Measures plain `-O3`, Polly and Lory side by side, and prints Markdown tables.

mod chart;
mod compile_time;
mod halide;
mod model;
mod peers;
mod race;
mod real_code;
mod speed;
mod sweeps;
mod table;
mod threads;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use lory_test::project::Program;
use lory_test::score::Score;
use lory_test::toolchain::{Build, Language, LorySettings, Optimizer, Toolchain};

use crate::table::Table;

#[derive(clap::Args)]
pub struct Options {
    /// Measure only the rows whose name contains this
    filter: Option<String>,
    /// The suites to run, separated by commas
    #[arg(
        long = "suite",
        value_delimiter = ',',
        default_value = "textbook,workloads,bodies,pipelines,compile"
    )]
    suites: Vec<Suite>,
    /// Run every suite
    #[arg(long, conflicts_with = "suites")]
    all: bool,
    /// Leave out Polly, which is slow to compile
    #[arg(long)]
    no_polly: bool,
    /// Report the best of this many runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// The target of the timed programs
    #[arg(long, default_value = "native")]
    cpu: String,
    /// Draw the textbook kernels and the workloads into this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    #[command(flatten)]
    lory: LorySettings,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Suite {
    /// Classic kernels on C99 array parameters
    Textbook,
    /// Kernels in C, C++, Fortran and Rust, written as applications are
    Workloads,
    /// Loops that only the body vectorizer takes, in C++, Fortran and Rust
    Bodies,
    /// Nests behind calls, temporaries and OpenMP's clauses, in C++, Fortran and Rust
    Pipelines,
    /// Two image pipelines beside Halide's autoschedulers
    Halide,
    /// Textbook kernels beside the same ones scheduled by hand
    #[value(name = "by_hand", alias = "by-hand")]
    ByHand,
    /// Naive kernels beside single-threaded OpenBLAS
    Blas,
    /// Tiny, skinny, cache-resident and power-of-two sizes, where Lory must not be slower
    Sweeps,
    /// Textbook kernels inlined into main, with sizes known at compile time
    Constant,
    /// The gain from threads beside hand-written OpenMP, and each kernel's barriers and independent tiles
    Threads,
    /// The predicted speedups of the textbook kernels, and their plans beside other plausible ones
    Model,
    /// CPU time and peak memory of compiling the textbook kernels and the workloads
    Compile,
    /// The results and compile time of SQLite, zstd, mozjpeg, Eigen, CImg and stb
    Real,
}

impl Options {
    fn suites(&self) -> &[Suite] {
        if self.all {
            Suite::value_variants()
        } else {
            &self.suites
        }
    }

    /// The Debian packages that its suites need.
    pub fn packages(&self) -> Vec<&'static str> {
        let of_suite = |suite: &Suite| match suite {
            Suite::Blas => &["libopenblas-dev"][..],
            Suite::Halide => &["python3-pip"],
            Suite::Real => &["libeigen3-dev", "cimg-dev", "libstb-dev"],
            _ => &[],
        };
        self.suites().iter().flat_map(of_suite).copied().collect()
    }
}

/// What every suite needs.
struct Bench<'a> {
    toolchain: &'a Toolchain,
    options: &'a Options,
}

impl Bench<'_> {
    fn lory(&self) -> Build {
        Build::native(Optimizer::Lory(self.options.lory.user_options()))
    }

    /// Polly's default flags, then its tuned ones; none where it is left out.
    fn pollys(&self, program: &Program) -> Vec<Build> {
        if self.options.no_polly || Language::of(&program.path) == Some(Language::Rust) {
            return Vec::new();
        }
        let parallel = (self.options.lory.threads > 1).then_some(&"-polly-parallel");
        let build = |flags: &[&str]| {
            Build::native(Optimizer::Polly(
                flags
                    .iter()
                    .chain(parallel)
                    .map(|&flag| flag.to_owned())
                    .collect(),
            ))
        };
        vec![
            build(&["-polly"]),
            build(&[
                "-polly",
                "-polly-vectorizer=stripmine",
                "-polly-invariant-load-hoisting",
            ]),
        ]
    }

    fn table(&self, title: &str, columns: &'static [table::Column]) -> Table {
        Table::new(title, columns, self.options.filter.clone())
    }

    fn run_suite(&self, suite: Suite, panels: &mut Vec<chart::Panel>) -> Result<Score> {
        let textbook = Program::timed_suite("textbook")?;
        let workloads = Program::timed_suite("workloads")?;
        let table = match suite {
            Suite::Textbook => speed::measure(self, "Textbook kernels", &textbook, &[]),
            Suite::Workloads => speed::measure(self, "Workloads", &workloads, &[]),
            Suite::Bodies => {
                speed::measure(self, "Loop bodies", &Program::timed_suite("bodies")?, &[])
            }
            Suite::Pipelines => speed::measure(
                self,
                "Across nests",
                &Program::timed_suite("pipelines")?,
                &[],
            ),
            Suite::Halide => halide::measure(self)?,
            Suite::Constant => {
                speed::measure(self, "Constant sizes", &textbook, &["-DCONSTANT_SIZES"])
            }
            Suite::ByHand => peers::by_hand(self, &Program::timed_suite("by_hand")?),
            Suite::Blas => peers::blas(self),
            Suite::Sweeps => sweeps::measure(self),
            Suite::Threads => {
                let mut score = threads::scaling(self).finish();
                score += threads::barriers(self, &textbook).finish();
                return Ok(score);
            }
            Suite::Model => model::measure(self, &textbook),
            Suite::Real => real_code::measure(self),
            Suite::Compile => compile_time::measure(self, textbook.iter().chain(&workloads)),
        };
        if matches!(suite, Suite::Textbook | Suite::Workloads) {
            panels.push(speed::panel(&table));
        }
        Ok(table.finish())
    }
}

/// Returns whether every program built, ran and printed the same as its plain build.
pub fn run(toolchain: &Toolchain, options: &Options) -> Result<bool> {
    let Options {
        cpu, lory, runs, ..
    } = options;
    println!(
        "CPU: {}. Target: {cpu}. Threads: {}. Best of {runs} runs.",
        cpu_name(),
        lory.threads
    );
    let bench = Bench { toolchain, options };
    let (mut rows, mut failures, mut panels) = (0, 0, Vec::new());
    for &suite in options.suites() {
        let score = bench.run_suite(suite, &mut panels)?;
        rows += score.passed + score.failed;
        failures += score.failed;
    }
    ensure!(rows > 0, "nothing in these suites matches the filter");
    if let Some(path) = &options.chart {
        ensure!(
            !panels.is_empty(),
            "--chart draws only the suites textbook and workloads"
        );
        let caption = format!("speed over -O3 -march={cpu} on {}", cpu_name());
        fs::write(path, chart::svg(&panels, &caption))
            .with_context(|| format!("writing {}", path.display()))?;
    }
    Ok(failures == 0)
}

fn cpu_name() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let field = |name: &str| {
        let mut fields = info.lines().filter_map(|line| line.split_once(':'));
        fields
            .find(|(key, _)| key.trim() == name)
            .map_or("unknown", |(_, value)| value.trim())
    };
    // Virtual machines often give only the brand as the name.
    format!(
        "{} (family {}, model {})",
        field("model name"),
        field("cpu family"),
        field("model")
    )
}
