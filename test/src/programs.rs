//! Checks that the test and benchmark programs print the same with and without the plugin.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use crate::plain_outputs::PlainOutputs;
use crate::project::{self, Program};
use crate::score::Score;
use crate::toolchain::{Build, Language, LorySettings, Optimizer, Pressure, TIME_LIMIT, Toolchain};
use crate::{diagnostics, process};

const UNTIMED_SUITES: [&str; 2] = ["hazards", "styles"];
const TIMED_SUITES: [&str; 5] = ["textbook", "workloads", "bodies", "pipelines", "by_hand"];
/// The IR that reaches the plugin depends on the target. So coverage is counted on one that every machine
/// of the architecture runs.
const BASELINE_CPU: &str = if cfg!(target_arch = "x86_64") {
    "x86-64"
} else {
    "generic"
};
const BUILDS: [(&str, &[Pressure]); 2] = [
    ("native", &[Pressure::Default, Pressure::Forced]),
    (BASELINE_CPU, &[Pressure::Stressed]),
];

/// What the kernel functions of one program ran, when built for the baseline.
#[derive(Default)]
struct Coverage {
    transformed: bool,
    parallel: bool,
}

/// The outcome for each program, by name.
pub struct Results(Vec<(String, Result<Coverage>)>);

/// The test programs and the benchmark's.
pub fn all() -> Result<Vec<Program>> {
    let mut programs = Vec::new();
    for suite in UNTIMED_SUITES {
        programs.extend(Program::untimed_suite(suite)?);
    }
    for suite in TIMED_SUITES {
        programs.extend(Program::timed_suite(suite)?);
    }
    Ok(programs)
}

/// Builds and runs the programs whose name contains `filter`.
pub fn run(toolchain: &Toolchain, lory: &LorySettings, filter: Option<&str>) -> Result<Results> {
    let mut programs = all()?;
    for name in TransformedList::load()?.names {
        ensure!(
            programs.iter().any(|program| program.name == name),
            "transformed.txt lists unknown {name}"
        );
    }
    programs.retain(|program| filter.is_none_or(|filter| program.name.contains(filter)));
    programs.retain(|program| toolchain.builds(&program.path));
    ensure!(!programs.is_empty(), "no program matches the filter");

    let plain_outputs = PlainOutputs::open(toolchain)?;
    let check = |program: Program| {
        let outcome = compare_builds(toolchain, lory, &plain_outputs, &program);
        match &outcome {
            Ok(Coverage {
                transformed: true, ..
            }) => println!("same  {} (transformed)", program.name),
            Ok(_) => println!("same  {}", program.name),
            Err(error) => println!("FAIL  {}: {error:#}", program.name),
        }
        (program.name, outcome)
    };
    Ok(Results(
        programs
            .into_par_iter()
            .with_max_len(1)
            .map(check)
            .collect(),
    ))
}

fn compare_builds(
    toolchain: &Toolchain,
    lory: &LorySettings,
    plain_outputs: &PlainOutputs,
    program: &Program,
) -> Result<Coverage> {
    let scratch = tempfile::tempdir()?;
    let executable = scratch.path().join("program");
    // Release builds of clang skip the IR verifier unless asked.
    let flags: &[&str] = match Language::of(&program.path) {
        Some(Language::C | Language::Cxx) => &["-fverify-intermediate-code"],
        Some(Language::Rust) => &["-Zverify-llvm-ir"],
        _ => &[],
    };
    let build_and_run = |build: &Build| {
        let compilation = toolchain.build(&program.path, build, &executable)?;
        if let Some(warning) = diagnostics::plugin_warning(&compilation.stderr) {
            bail!("{warning}");
        }
        // A timed program then sweeps edge sizes. The others ignore the argument.
        Ok(process::run(
            lory.test_run_command(&executable).arg("small"),
            TIME_LIMIT,
        )?)
    };

    let again = project::target_dir().join("program");
    let command_line = |build: &Build| {
        anyhow::Ok(process::shell_line(&toolchain.build_command(
            &program.path,
            build,
            &again,
        )?))
    };

    let mut coverage = Coverage::default();
    for (cpu, pressures) in BUILDS {
        let plain = Build {
            cpu: cpu.into(),
            ..Build::native(Optimizer::Plain)
        };
        let run_plain = || Ok(build_and_run(&plain).context("the plain build")?.stdout);
        let expected = plain_outputs.get_or_run(&command_line(&plain)?, run_plain)?;
        ensure!(
            !expected.is_empty(),
            "the plain build prints nothing to compare"
        );
        for &pressure in pressures {
            let optimizer = Optimizer::Lory(lory.test_options(pressure));
            let build = Build {
                optimizer,
                ..plain.clone()
            }
            .with_flags(flags);
            let run = build_and_run(&build).with_context(|| format!("the {pressure:?} build"))?;
            if run.stdout != expected {
                let command = command_line(&build)?;
                bail!(
                    "the {pressure:?} build's output differs: {command} && {} small",
                    again.display()
                );
            }
            for check in diagnostics::passed_checks(&run.stderr) {
                if cpu == BASELINE_CPU && check.function.contains("kernel") && check.depth >= 2 {
                    coverage.transformed = true;
                    coverage.parallel |= check.parallel;
                }
            }
        }
    }
    Ok(coverage)
}

impl Results {
    fn successes(&self) -> impl Iterator<Item = (&String, &Coverage)> {
        self.0
            .iter()
            .filter_map(|(name, outcome)| Some((name, outcome.as_ref().ok()?)))
    }

    /// Records which of these programs ran a transformed nest. The others keep their entries.
    pub fn bless(&self) -> Result<()> {
        let mut list = TransformedList::load()?;
        for (name, coverage) in self.successes() {
            if coverage.transformed {
                list.names.insert(name.clone());
            } else {
                list.names.remove(name);
            }
        }
        list.save()
    }

    /// Fails a listed program that ran nothing transformed: its equal output proves nothing.
    pub fn score(&self) -> Result<Score> {
        let listed = TransformedList::load()?.names;
        let mut score = Score::default();
        for (name, outcome) in &self.0 {
            let problem = match outcome {
                Err(_) => Some("see above"),
                Ok(coverage) if listed.contains(name) && !coverage.transformed => {
                    Some("transformed.txt lists it, but its kernel ran no transformed nest")
                }
                Ok(_) => None,
            };
            if let Some(problem) = problem {
                println!("FAIL  {name}: {problem}");
            }
            score += Score::of_one(problem.is_none());
        }
        let transformed = || {
            self.successes()
                .filter(|(_, coverage)| coverage.transformed)
        };
        println!(
            "{} of {} programs ran a transformed nest, {} on threads; {} of them await --bless",
            transformed().count(),
            self.0.len(),
            transformed()
                .filter(|(_, coverage)| coverage.parallel)
                .count(),
            transformed()
                .filter(|(name, _)| !listed.contains(*name))
                .count(),
        );
        Ok(score)
    }
}

struct TransformedList {
    comments: Vec<String>,
    names: BTreeSet<String>,
}

impl TransformedList {
    fn path() -> PathBuf {
        project::root().join("test/programs/transformed.txt")
    }

    fn load() -> Result<Self> {
        let text = fs::read_to_string(Self::path()).context("reading transformed.txt")?;
        let lines = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .map(String::from);
        let (comments, names): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with('#'));
        Ok(Self {
            comments,
            names: names.into_iter().collect(),
        })
    }

    fn save(&self) -> Result<()> {
        let text: String = self
            .comments
            .iter()
            .chain(&self.names)
            .flat_map(|line| [line, "\n"])
            .collect();
        fs::write(Self::path(), text).context("writing transformed.txt")
    }
}
