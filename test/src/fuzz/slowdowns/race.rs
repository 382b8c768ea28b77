//! Builds a kernel with and without Lory, and times the two copies in one process.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use lory_report::Verdict;
use tempfile::TempDir;

use super::verdict::{Effort, Times};
use crate::diagnostics;
use crate::fault::{Fault, FaultKind};
use crate::nest::{ValidKernel, print};
use crate::process::{self, Finished};
use crate::toolchain::{Build, Optimizer, Product, TIME_LIMIT, TRACE_OPTION, Toolchain};

/// Below this, as when an assertion ends the kernel early, reading the clock is much of the time.
const SHORTEST_TIME: Duration = Duration::from_micros(1);

/// Why a kernel has no speed.
pub enum Untimed {
    LeftAlone,
    TooShort,
    /// The plain build meets a denormal, an infinity or a NaN, whose price would hide that of the loops.
    UnusualValues,
    Failed(Fault),
    /// The machine's error, not a finding.
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Untimed {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

impl From<Fault> for Untimed {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

/// The builds of the kernel that a timed program links.
#[derive(Clone, Copy)]
enum KernelCopy {
    Plain,
    Lory,
    /// Shows whether the new loops run. Tracing takes time, so this copy is not timed.
    Traced,
}

impl KernelCopy {
    const ALL: [Self; 3] = [Self::Plain, Self::Lory, Self::Traced];

    fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Lory => "lory",
            Self::Traced => "traced",
        }
    }

    fn object(self, source: &Path) -> PathBuf {
        source.with_extension(format!("{}.o", self.name()))
    }
}

/// Builds timed programs for one CPU.
#[derive(Clone, Copy)]
pub struct Compiler<'a> {
    pub toolchain: &'a Toolchain,
    pub cpu: &'a str,
}

/// A kernel that Lory has changed, ready to be timed.
pub struct Race<'a> {
    compiler: Compiler<'a>,
    folder: TempDir,
    /// What Lory says of the nests that it changed.
    pub remark: String,
}

impl<'a> Compiler<'a> {
    pub fn build(self, kernel: &ValidKernel) -> Result<Race<'a>, Untimed> {
        let folder = tempfile::tempdir().context("making a folder to build in")?;
        let mut race = Race {
            compiler: self,
            folder,
            remark: String::new(),
        };
        let (source, report) = (race.source(), race.folder.path().join("report"));
        fs::write(&source, print::timed_program(kernel)).context("writing a timed program")?;
        fs::write(&report, "").context("starting a report")?;

        let reporting = self
            .build_of(KernelCopy::Lory)
            .with_option(format!("-lory-report={}", report.display()));
        compile(&self.toolchain.build_command(
            &source,
            &reporting,
            &KernelCopy::Lory.object(&source),
        )?)?;
        race.remark = changes_in(&report)?;
        compile(&self.compile_command(&source, KernelCopy::Plain)?)?;
        compile(&self.compile_command(&source, KernelCopy::Traced)?)?;
        compile(&self.link_command(&source, Effort::GLANCE.placement)?)?;
        Ok(race)
    }

    /// Writes the program under a comment that holds `note` and the commands that time it.
    pub fn save(self, kernel: &ValidKernel, path: &Path, note: &str) -> Result<()> {
        let write = |comment: String| {
            fs::write(path, comment + &print::timed_program(kernel))
                .with_context(|| format!("writing {}", path.display()))
        };
        // A command can be made only for a source that exists.
        write(String::new())?;
        let mut commands: Vec<_> = KernelCopy::ALL
            .iter()
            .map(|&copy| self.compile_command(path, copy))
            .try_collect()?;
        commands.extend([
            self.link_command(path, 0)?,
            Command::new(executable(path, 0)),
        ]);
        let lines = note
            .lines()
            .map(String::from)
            .chain(commands.iter().map(process::shell_line));
        write(lines.map(|line| format!("// {line}\n")).join(""))
    }

    fn build_of(self, copy: KernelCopy) -> Build {
        let optimizer = match copy {
            KernelCopy::Plain => Optimizer::Plain,
            KernelCopy::Lory => Optimizer::Lory(Vec::new()),
            KernelCopy::Traced => Optimizer::Lory(vec![TRACE_OPTION.into()]),
        };
        Build {
            cpu: self.cpu.into(),
            product: Product::Object,
            ..Build::native(optimizer)
        }
        .with_flags(&[&format!("-DCOPY={}", copy.name()), "-fno-crash-diagnostics"])
    }

    fn compile_command(self, source: &Path, copy: KernelCopy) -> Result<Command> {
        self.toolchain
            .build_command(source, &self.build_of(copy), &copy.object(source))
    }

    fn link_command(self, source: &Path, placement: u32) -> Result<Command> {
        let driver = Build {
            level: 0,
            ..Build::native(Optimizer::Plain)
        }
        .with_flags(&[&format!("-DPLACEMENT={placement}")]);
        let mut command =
            self.toolchain
                .build_command(source, &driver, &executable(source, placement))?;
        command
            .args(KernelCopy::ALL.map(|copy| copy.object(source)))
            .arg("-lm");
        Ok(command)
    }
}

impl Race<'_> {
    pub fn time(
        &self,
        Effort {
            placement,
            turns,
            duration,
        }: Effort,
    ) -> Result<Times, Untimed> {
        let program = executable(&self.source(), placement);
        if !program.exists() {
            compile(&self.compiler.link_command(&self.source(), placement)?)?;
        }
        let mut command = Command::new(program);
        command.args([turns.to_string(), duration.as_millis().to_string()]);
        read_times(&Fault::of_program(process::run(&command, TIME_LIMIT))??)
    }

    fn source(&self) -> PathBuf {
        self.folder.path().join("nest.c")
    }
}

fn executable(source: &Path, placement: u32) -> PathBuf {
    source.with_extension(format!("timed{placement}"))
}

fn compile(command: &Command) -> Result<(), Untimed> {
    Fault::of_compiler(process::run(command, TIME_LIMIT))??;
    Ok(())
}

fn changes_in(report: &Path) -> Result<String, Untimed> {
    let text = fs::read_to_string(report).context("reading a report")?;
    let nests = lory_report::from_lines(&text).context("parsing a report")?;
    if let Some(nest) = nests.iter().find(|nest| nest.name == "InternalError") {
        return Err(Fault {
            kind: FaultKind::InternalError,
            details: nest.message.clone(),
        }
        .into());
    }
    let changed = nests
        .iter()
        .filter(|nest| nest.verdict == Verdict::Optimized)
        .collect_vec();
    if changed.is_empty() {
        return Err(Untimed::LeftAlone);
    }
    Ok(changed.iter().map(|nest| &nest.message).unique().join("; "))
}

fn read_times(Finished { stdout, stderr, .. }: &Finished) -> Result<Times, Untimed> {
    let nanoseconds = |text: &str| -> Result<Duration> {
        let Ok(count) = text.parse() else {
            bail!("a timed program printed {stdout:?}")
        };
        Ok(Duration::from_nanos(count))
    };
    match stdout.split_whitespace().collect_vec()[..] {
        ["values", "are", "not", "ordinary"] => Err(Untimed::UnusualValues),
        ["plain", plain, _, "lory", lory, .., "equal"] => {
            let ran_new_loops = diagnostics::passed_checks(stderr).next().is_some();
            let times = Times {
                plain: nanoseconds(plain)?,
                lory: nanoseconds(lory)?,
                ran_new_loops,
            };
            if times.plain.max(times.lory) < SHORTEST_TIME {
                Err(Untimed::TooShort)
            } else {
                Ok(times)
            }
        }
        _ => Err(Fault {
            kind: FaultKind::WrongOutput,
            details: stdout.clone(),
        }
        .into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nest::generate::timed_kernel;
    use crate::toolchain::Llvm;

    /// Builds all copies without the plugin, under sanitizers. Only the copy `lory` is made from `for_lory`.
    fn run_without_plugin(text: &str, for_lory: &str) -> Result<Times, Untimed> {
        let toolchain = Toolchain::find(Llvm::Version22, "unused".into())?;
        let folder = tempfile::tempdir().unwrap();
        let (source, compiler) = (
            folder.path().join("nest.c"),
            Compiler {
                toolchain: &toolchain,
                cpu: "native",
            },
        );
        let sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"];
        for (copy, text) in [
            (KernelCopy::Lory, for_lory),
            (KernelCopy::Plain, text),
            (KernelCopy::Traced, text),
        ] {
            fs::write(&source, text).unwrap();
            let build = Build {
                optimizer: Optimizer::Plain,
                level: 0,
                ..compiler.build_of(copy)
            };
            toolchain.build(
                &source,
                &build.with_flags(&sanitizers),
                &copy.object(&source),
            )?;
        }
        compile(compiler.link_command(&source, 1)?.args(sanitizers))?;
        Race {
            compiler,
            folder,
            remark: String::new(),
        }
        .time(Effort {
            placement: 1,
            turns: 1,
            duration: Duration::ZERO,
        })
    }

    fn small_programs() -> impl Iterator<Item = String> {
        let kernels = (0..)
            .filter_map(timed_kernel)
            .filter(|kernel| kernel.bytes() < 100_000);
        kernels
            .unique_by(ValidKernel::family)
            .map(|kernel| print::timed_program(&kernel))
    }

    #[test]
    fn timed_programs_are_well_defined_and_agree() {
        let mut timed = 0;
        for text in small_programs().take(8) {
            match run_without_plugin(&text, &text) {
                Ok(times) => timed += usize::from(!times.ran_new_loops),
                Err(Untimed::Failed(fault)) => panic!("{fault}\n{text}"),
                Err(Untimed::Error(error)) => panic!("{error:#}"),
                Err(_) => {}
            }
        }
        assert!(timed >= 6, "only {timed} programs were timed");
    }

    #[test]
    fn another_result_and_an_overflow_are_noticed() {
        let text = small_programs()
            .find(|text| text.contains("// product"))
            .unwrap();
        let starting_with =
            |code: &str| text.replacen("\n  for (", &format!("\n  {code}\n  for ("), 1);
        let wrong = run_without_plugin(&text, &starting_with("return;"));
        assert!(matches!(
            wrong,
            Err(Untimed::Failed(Fault {
                kind: FaultKind::WrongOutput,
                ..
            }))
        ));
        let overflowing = starting_with("volatile f64 huge = 1e300; huge *= huge;");
        assert!(matches!(
            run_without_plugin(&overflowing, &overflowing),
            Err(Untimed::UnusualValues)
        ));
    }
}
