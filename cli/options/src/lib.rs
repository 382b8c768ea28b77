//! The `-lory-*` options and their parser, which the plugin and the command share.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::sync::LazyLock;

use clap::builder::BoolishValueParser;
use clap::error::{ContextKind, ErrorKind};
use clap::{ArgAction, CommandFactory, FromArgMatches, Parser, ValueEnum, value_parser};
use itertools::Itertools;
use regex_lite::Regex;

/// The one way to pass options that every host accepts.
pub const VARIABLE: &str = "LORY_OPTIONS";

/// Each field's comment is the option's help, and its row in `docs/options.md`.
#[derive(Clone, Parser, Debug)]
#[command(
    no_binary_name = true,
    disable_help_flag = true,
    args_override_self = true
)]
pub struct Options {
    /// Run in the -O2 and -O3 pipelines
    #[arg(long = "lory", default_value = "true")]
    pub enabled: bool,
    /// Optimize only the functions whose symbol matches one of these regular expressions
    #[arg(long = "lory-only-func", value_delimiter = ',', value_parser = Regex::new)]
    pub only_functions: Vec<Regex>,
    /// Leave alone the functions whose symbol matches one of these regular expressions
    #[arg(long = "lory-ignore-func", value_delimiter = ',', value_parser = Regex::new)]
    pub ignored_functions: Vec<Regex>,
    /// Transform only this many regions, and list each with its number
    #[arg(long = "lory-region-limit")]
    pub region_limit: Option<u64>,
    /// Transform every valid region, at every size
    #[arg(long = "lory-process-unprofitable")]
    pub process_unprofitable: bool,
    /// For testing: also take a random script, with tiny tiles
    #[arg(long = "lory-stress")]
    pub stress: bool,
    /// Search for a better order than the source's
    #[arg(long = "lory-reschedule", default_value = "true")]
    pub reschedule: bool,
    /// Add versions of a region for likely values of its parameters, such as a stride of 1
    #[arg(long = "lory-versions", default_value = "true")]
    pub versions: bool,
    /// Tile for the caches
    #[arg(long = "lory-tiling", default_value = "true")]
    pub tiling: bool,
    /// The sizes of cache tiles, outermost first
    #[arg(long = "lory-tile-sizes", value_delimiter = ',', value_parser = value_parser!(u32).range(1..=1 << 20), action = ArgAction::Set)]
    pub tile_sizes: Vec<u32>,
    /// The size of cache tiles where -lory-tile-sizes gives none
    #[arg(long = "lory-default-tile-size", value_parser = value_parser!(u32).range(1..=1 << 20))]
    pub default_tile_size: Option<u32>,
    /// Unroll, unroll and jam, and build register tiles
    #[arg(long = "lory-register-tiling", default_value = "true")]
    pub register_tiling: bool,
    /// The rows of a register tile, and the vectors in a row
    #[arg(long = "lory-register-tile-sizes", value_delimiter = ',', value_parser = value_parser!(u32).range(1..=16), action = ArgAction::Set)]
    pub register_tile_sizes: Vec<u32>,
    /// Whether Lory writes vector code itself
    #[arg(long = "lory-vectorizer", default_value = "stripmine")]
    pub vectorizer: Vectorizer,
    /// Vectorize loop bodies statement by statement, where no region's plan takes them
    #[arg(long = "lory-vectorize-bodies", default_value = "true")]
    pub vectorize_bodies: bool,
    /// Look across calls, temporary arrays, collapsed loops and runs of single loops
    #[arg(long = "lory-pipelines", default_value = "true")]
    pub pipelines: bool,
    /// Under -flto, keep loops scalar until the link, where files meet; lory cc sets this
    #[arg(long = "lory-wait-for-link")]
    pub wait_for_link: bool,
    /// For testing: reorder no nest, so that the bodies of all are vectorized
    #[arg(long = "lory-bodies-first")]
    pub bodies_first: bool,
    /// Fuse loops that share data
    #[arg(long = "lory-fusion", default_value = "true")]
    pub fusion: bool,
    /// Polly's name for -lory-fusion, which it overrides
    #[arg(long = "lory-loopfusion-greedy", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    pub greedy_fusion: Option<bool>,
    /// The first-level data cache in bytes, in place of the CPU's
    #[arg(long = "lory-target-1st-cache-level-size", value_parser = value_parser!(u32).range(4096..=1 << 30))]
    pub level1_bytes: Option<u32>,
    /// The second-level cache in bytes, in place of the CPU's
    #[arg(long = "lory-target-2nd-cache-level-size", value_parser = value_parser!(u32).range(4096..=1 << 30))]
    pub level2_bytes: Option<u32>,
    /// Give each write a heap array with a cell for each of its instances
    #[arg(long = "lory-enable-mse")]
    pub expand: bool,
    /// The bytes that one region's expanded arrays may take; past it, the original loops run
    #[arg(long = "lory-mse-memory-limit", default_value = "1073741824", value_parser = value_parser!(u64).range(..=1 << 62))]
    pub expansion_bytes: u64,
    /// Remove the iterations whose values are overwritten before anything reads them
    #[arg(long = "lory-run-dce")]
    pub eliminate_dead: bool,

    /// Run loops on OpenMP threads
    #[arg(long = "lory-parallel")]
    pub parallel: bool,
    /// With threads: use them however small the work of a nest
    #[arg(long = "lory-parallel-force")]
    pub parallel_force: bool,
    /// Whose OpenMP interface to call
    #[arg(long = "lory-omp-backend", default_value = "GNU", ignore_case = true)]
    pub backend: Backend,
    /// How many threads to use; 0 leaves it to the runtime and `OMP_NUM_THREADS`
    #[arg(long = "lory-num-threads", default_value = "0")]
    pub num_threads: u16,
    /// How iterations are handed to threads; by default statically where they are equal, and else dynamically
    #[arg(long = "lory-scheduling")]
    pub scheduling: Option<Scheduling>,
    /// How many iterations a thread takes at a time
    #[arg(long = "lory-scheduling-chunksize", value_parser = value_parser!(u32).range(1..=1 << 30))]
    pub chunk_size: Option<u32>,
    /// Make loads that do not change once, before the region
    #[arg(long = "lory-invariant-load-hoisting", default_value = "true")]
    pub hoist_loads: bool,
    /// Model subscripts that depend on data as touching any element
    #[arg(long = "lory-allow-nonaffine", default_value = "true")]
    pub allow_non_affine: bool,
    /// Test at run time that arrays do not overlap
    #[arg(long = "lory-use-runtime-alias-checks", default_value = "true")]
    pub alias_checks: bool,
    /// Show the scalars from before a region as reads in its model
    #[arg(long = "lory-analyze-read-only-scalars")]
    pub read_only_scalars: bool,
    /// An isl set of parameter values to optimize for; the run-time check tests it
    #[arg(long = "lory-context")]
    pub context: Option<String>,
    /// The MiB of heap that new loops may add for each thread
    #[arg(long = "lory-max-memory", default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    pub max_memory: u32,
    /// The isl operations that one phase may spend on one region, in place of a budget by its size; 0 for no limit
    #[arg(long = "lory-isl-budget")]
    pub isl_budget: Option<u64>,
    /// In place of -lory-isl-budget, for building the model
    #[arg(long = "lory-analysis-computeout")]
    pub analysis_budget: Option<u64>,
    /// In place of -lory-isl-budget, for computing dependences
    #[arg(long = "lory-dependences-computeout")]
    pub dependences_budget: Option<u64>,
    /// In place of -lory-isl-budget, for the search for a schedule
    #[arg(long = "lory-schedule-computeout")]
    pub schedule_budget: Option<u64>,
    /// For testing: also transform functions that a sanitizer instruments
    #[arg(long = "lory-allow-sanitized")]
    pub allow_sanitized: bool,

    /// Write each region's schedule to this file, as a script; other compilations may write to it too
    #[arg(long = "lory-write-schedules")]
    pub write_schedules: Option<PathBuf>,
    /// Take each region's schedule from this file, if it has one
    #[arg(long = "lory-schedules")]
    pub schedules: Option<PathBuf>,
    /// Take sizes from this file of `lory profile --save`, skip its cold nests and search its hot ones for longer
    #[arg(long = "lory-use-profile")]
    pub use_profile: Option<PathBuf>,
    /// Take the cost model's weights from this file of `cargo xtask calibrate`, in place of the CPU's
    #[arg(long = "lory-weights")]
    pub weights: Option<PathBuf>,
    /// For tuning: take another plausible script for each region, drawn from this seed
    #[arg(long = "lory-variant")]
    pub variant: Option<u64>,
    /// For tuning: do so only for the regions whose models have these hashes
    #[arg(long = "lory-variant-of", value_delimiter = ',', value_parser = |hash: &str| u64::from_str_radix(hash, 16), action = ArgAction::Set)]
    pub variant_of: Vec<u64>,
    /// For calibration: append what the cost model counts in each script to this file, as lines of JSON
    #[arg(long = "lory-write-counts")]
    pub write_counts: Option<PathBuf>,

    /// Write each region's model to a JSCoP file
    #[arg(long = "lory-export")]
    pub export: bool,
    /// Take each region's context, schedule and accesses from its JSCoP file
    #[arg(long = "lory-import")]
    pub import: bool,
    /// The folder of the JSCoP files, for import and export
    #[arg(long = "lory-import-jscop-dir", default_value = ".")]
    pub jscop_dir: PathBuf,
    /// Import the files whose names end in .jscop, a dot and this
    #[arg(long = "lory-import-jscop-postfix")]
    pub jscop_postfix: Option<String>,
    /// Tile and vectorize an imported schedule, which is otherwise kept as given
    #[arg(long = "lory-import-optimize")]
    pub optimize_imported: bool,

    /// Make the program say on standard error whether each run-time check passed
    #[arg(long = "lory-codegen-emit-rtc-print")]
    pub print_checks: bool,
    /// Make the program report each region's cycles, entries and passed checks when it ends
    #[arg(long = "lory-codegen-perf-monitoring")]
    pub monitor: bool,
    /// Make the program print each statement instance that the new loops run; turns register tiles off
    #[arg(long = "lory-codegen-trace-stmts")]
    pub trace_statements: bool,
    /// Run LLVM's verifier on each changed function
    #[arg(long = "lory-codegen-verify")]
    pub verify: bool,
    /// Leave out the bounds and guards that the run-time check makes needless
    #[arg(long = "lory-ast-use-context", default_value = "true")]
    pub use_context: bool,
    /// Show what each statement reads and writes in the printed AST
    #[arg(long = "lory-ast-print-accesses")]
    pub print_accesses: bool,
    /// Append what became of each nest to this file, as lines of JSON
    #[arg(long = "lory-report")]
    pub report: Option<PathBuf>,
    /// Build the program for `lory profile`, which shows where its time goes, nest by nest
    #[arg(long = "lory-profile")]
    pub profile: bool,
    /// Print the regions of each function
    #[arg(long = "lory-print-detect")]
    pub print_detect: bool,
    /// Print the model of each region
    #[arg(long = "lory-print-scops")]
    pub print_scops: bool,
    /// Print the dependences of each region
    #[arg(long = "lory-print-deps")]
    pub print_deps: bool,
    /// Print the new loops of each region
    #[arg(long = "lory-print-ast")]
    pub print_ast: bool,
    /// Write the control-flow graph of each function to scops.FUNCTION.dot, with its regions coloured
    #[arg(long = "lory-dot")]
    pub dot: bool,
    /// The same without the instructions, to scopsonly.FUNCTION.dot
    #[arg(long = "lory-dot-only")]
    pub dot_only: bool,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vectorizer {
    None,
    Stripmine,
}

#[derive(ValueEnum, Clone, Copy, Debug)]
#[value(rename_all = "UPPER")]
pub enum Backend {
    Gnu,
    Llvm,
}

#[derive(ValueEnum, Clone, Copy, Debug)]
pub enum Scheduling {
    Static,
    Dynamic,
    Guided,
    Runtime,
}

/// An option as LLVM's command line knows it.
pub struct Declared {
    pub name: String,
    pub help: String,
    pub is_flag: bool,
}

/// As in LLVM, a flag can also be given as `-flag=false`.
static COMMAND: LazyLock<clap::Command> = LazyLock::new(|| {
    Options::command().mut_args(|option| match option.get_action() {
        ArgAction::SetTrue => {
            let option = if option.get_default_values().is_empty() {
                option.default_value("false")
            } else {
                option
            };
            option
                .action(ArgAction::Set)
                .num_args(0..=1)
                .require_equals(true)
                .default_missing_value("true")
                .value_parser(BoolishValueParser::new())
        }
        _ => option,
    })
});

pub fn declared() -> &'static [Declared] {
    static ALL: LazyLock<Vec<Declared>> = LazyLock::new(|| {
        let declare = |option: &clap::Arg| {
            let default = option
                .get_default_values()
                .first()
                .map(|value| value.to_string_lossy());
            let default = default.map_or(String::new(), |value| format!(" (default: {value})"));
            Some(Declared {
                name: option.get_long()?.into(),
                help: format!("{}{default}", option.get_help()?),
                is_flag: option.is_require_equals_set(),
            })
        };
        COMMAND.get_arguments().filter_map(declare).collect()
    });
    &ALL
}

/// The words in `VARIABLE`. They may hold paths, which need not be UTF-8.
pub fn inherited() -> Result<Vec<OsString>, String> {
    let text = env::var_os(VARIABLE).unwrap_or_default().into_vec();
    let text = text
        .into_iter()
        .map(|byte| if byte == b'\r' { b' ' } else { byte })
        .collect_vec();
    let words = shlex::bytes::split(&text).ok_or("a quotation is not closed")?;
    Ok(words.into_iter().map(OsString::from_vec).collect())
}

/// A later option overrides an earlier one.
pub fn parse(arguments: &[OsString]) -> Result<Options, String> {
    let doubled = arguments.iter().map(|argument| {
        let dash = if argument.as_bytes().starts_with(b"-lory") {
            "-"
        } else {
            ""
        };
        OsString::from_iter([dash.as_ref(), argument.as_os_str()])
    });
    let explain = |error: clap::Error| {
        let text = error.render().to_string().replace("--lory", "-lory");
        let lines = text
            .trim_start_matches("error: ")
            .lines()
            .take_while(|line| !line.starts_with("Usage:"))
            .map(str::trim);
        let is_flag = error.kind() == ErrorKind::ValueValidation
            && error
                .get(ContextKind::InvalidArg)
                .is_some_and(|option| option.to_string().contains("[="));
        lines
            .filter(|line| !line.is_empty())
            .chain(is_flag.then_some("[possible values: true, false]"))
            .join(" ")
    };
    COMMAND
        .clone()
        .try_get_matches_from(doubled)
        .and_then(|matches| Options::from_arg_matches(&matches))
        .map_err(explain)
}
