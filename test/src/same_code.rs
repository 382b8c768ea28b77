//! Compares the objects that two builds of the plugin make, byte for byte.
//!
//! Timings are too noisy to show that a restructuring changed nothing. Equal objects prove it.

use std::collections::HashMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;

use crate::nest::{generate, print};
use crate::project::Program;
use crate::score::Score;
use crate::toolchain::{Build, Language, LorySettings, Optimizer, Pressure, Product, Toolchain};
use crate::{process, programs};

#[derive(clap::Args)]
pub struct Options {
    /// The commit to compare with
    pub revision: String,
    /// Compare only the programs whose name contains this; a generated one is called nests/SEED
    filter: Option<String>,
    /// How many nests to generate
    #[arg(long, default_value_t = 500)]
    count: u64,
}

/// The plugin to compare with, and a folder that keeps its objects from run to run.
pub struct Baseline {
    pub toolchain: Toolchain,
    pub objects: PathBuf,
}

struct Configuration {
    name: &'static str,
    cpu: &'static str,
    threads: u32,
}

/// Nothing is run, so the machine need not have these processors.
const CONFIGURATIONS: [Configuration; 3] = [
    Configuration {
        name: "AVX-512",
        cpu: "znver4",
        threads: 1,
    },
    Configuration {
        name: "AVX2",
        cpu: "x86-64-v3",
        threads: 1,
    },
    Configuration {
        name: "threads",
        cpu: "skylake-avx512",
        threads: 2,
    },
];

/// Generated nests are small, so most would be left alone at the default pressure.
const NEST_PRESSURES: [Pressure; 3] = [Pressure::Default, Pressure::Forced, Pressure::Stressed];

/// Even without a plugin, flang makes one of a few objects from some files, by chance.
const FORTRAN_ATTEMPTS: usize = 24;

struct Case<'a> {
    program: &'a Program,
    configuration: &'static Configuration,
    pressure: Pressure,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Outcome {
    Transformed,
    Untouched,
    Different,
}

pub fn run(toolchain: &Toolchain, baseline: &Baseline, options: &Options) -> Result<Score> {
    let written = programs::all()?;
    let generated = write_nests(&baseline.objects.join("nests"), options.count)?;
    // Only the benchmark's nests are large enough for the cost model to choose them.
    let pressure_of = |program: &Program| {
        if program.name.starts_with("hazards/") {
            Pressure::Forced
        } else {
            Pressure::Default
        }
    };
    let programs = (written
        .iter()
        .map(|program| (program, pressure_of(program))))
    .chain(generated.iter().zip(NEST_PRESSURES.into_iter().cycle()));
    let cases = programs
        .filter(|(program, _)| {
            options
                .filter
                .as_ref()
                .is_none_or(|filter| program.name.contains(filter))
        })
        .filter(|(program, _)| toolchain.builds(&program.path))
        .cartesian_product(&CONFIGURATIONS)
        .map(|((program, pressure), configuration)| Case {
            program,
            configuration,
            pressure,
        })
        .collect_vec();
    ensure!(!cases.is_empty(), "no program matches the filter");

    let outcomes: Vec<Outcome> = cases
        .par_iter()
        .with_max_len(1)
        .map(|case| compare(toolchain, baseline, case))
        .collect::<Result<_>>()?;
    let counts: HashMap<Outcome, usize> = outcomes.into_iter().counts();
    let count = |outcome| counts.get(&outcome).copied().unwrap_or(0);
    let same = count(Outcome::Transformed) + count(Outcome::Untouched);
    println!(
        "{same} objects are the same, and {} of them have new loops",
        count(Outcome::Transformed)
    );
    Ok(Score {
        passed: same,
        failed: count(Outcome::Different),
    })
}

fn write_nests(folder: &Path, count: u64) -> Result<Vec<Program>> {
    fs::create_dir_all(folder)?;
    let write = |seed| {
        let path = folder.join(format!("{seed}.c"));
        fs::write(
            &path,
            print::program(&generate::kernel(seed, seed % 4 == 0)),
        )?;
        Ok(Program {
            name: format!("nests/{seed}"),
            path,
        })
    };
    (0..count).map(write).collect()
}

fn compare(toolchain: &Toolchain, baseline: &Baseline, case: &Case) -> Result<Outcome> {
    let Case {
        program,
        configuration,
        pressure,
    } = case;
    let settings = LorySettings {
        threads: configuration.threads,
        ..LorySettings::default()
    };
    let options = match pressure {
        Pressure::Default => settings.user_options(),
        _ => settings.test_options(*pressure),
    };
    let build = Build {
        cpu: configuration.cpu.into(),
        product: Product::Object,
        ..Build::native(Optimizer::Lory(options))
    };
    let scratch = tempfile::tempdir()?;
    let output = scratch.path().join("program.o");
    let compile = |toolchain: &Toolchain| -> Result<Vec<u8>> {
        toolchain
            .build(&program.path, &build, &output)
            .with_context(|| program.name.clone())?;
        Ok(fs::read(&output)?)
    };

    let kept = baseline.objects.join(format!(
        "{:016x}.o",
        fingerprint(toolchain, program, &build)?
    ));
    if !kept.exists() {
        // An interrupted run must not leave half an object.
        let object = tempfile::NamedTempFile::new_in(&baseline.objects)?;
        fs::write(&object, compile(&baseline.toolchain)?)?;
        object.persist(&kept)?;
    }
    let (wanted, mut object) = (fs::read(&kept)?, compile(toolchain)?);
    if Language::of(&program.path) == Some(Language::Fortran) {
        for _ in 1..FORTRAN_ATTEMPTS {
            if object != wanted {
                object = compile(toolchain)?;
            }
        }
    }
    if object != wanted {
        let again =
            toolchain.build_command(&program.path, &build, &baseline.objects.join("new.o"))?;
        println!(
            "FAIL  {} for {}: it was {}\n      {}",
            program.name,
            configuration.name,
            kept.display(),
            process::shell_line(&again)
        );
        return Ok(Outcome::Different);
    }
    // New loops are a function of their own, whose name ends so.
    let has_new_loops = object.windows(6).any(|bytes| bytes == b".lory\0");
    Ok(if has_new_loops {
        Outcome::Transformed
    } else {
        Outcome::Untouched
    })
}

/// Covers what an object depends on, apart from the plugin: its source, the compiler
/// and its flags.
fn fingerprint(toolchain: &Toolchain, program: &Program, build: &Build) -> Result<u64> {
    let mut hasher = DefaultHasher::new();
    let command = toolchain.build_command(&program.path, build, Path::new("/program.o"))?;
    let plugin = toolchain.plugin.display().to_string();
    process::shell_line(&command)
        .replace(&plugin, "")
        .hash(&mut hasher);
    fs::metadata(command.get_program())?
        .modified()?
        .hash(&mut hasher);
    with_headers(&program.path)?.hash(&mut hasher);
    Ok(hasher.finish())
}

/// The text of `source`, and of the files that it includes by a quoted name.
fn with_headers(source: &Path) -> Result<String> {
    let text =
        fs::read_to_string(source).with_context(|| format!("reading {}", source.display()))?;
    let names = text
        .lines()
        .filter_map(|line| line.strip_prefix("#include \"")?.split('"').next());
    let headers: String = names
        .map(|name| with_headers(&source.with_file_name(name)))
        .try_collect()?;
    Ok(headers + &text)
}
