//! Builds and runs programs with a plain compiler, with Polly or with Lory.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fmt};

use anyhow::{Context, Result, anyhow};

use crate::process::{self, Finished, answer};
use crate::project;

pub const TIME_LIMIT: Duration = Duration::from_secs(120);
pub const TRACE_OPTION: &str = "-lory-codegen-emit-rtc-print";
const RUST_ON_LLVM_22: &str = "1.95.0";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Llvm {
    #[value(name = "19")]
    Version19 = 19,
    #[value(name = "20")]
    Version20 = 20,
    #[value(name = "21")]
    Version21 = 21,
    #[value(name = "22")]
    Version22 = 22,
}

impl Llvm {
    /// Where `cargo xtask` installs it from conda-forge, if Debian 12 lacks it.
    pub fn conda_prefix(self) -> Option<PathBuf> {
        matches!(self, Llvm::Version20 | Llvm::Version21)
            .then(|| project::target_dir().join(format!("conda{self}")))
    }

    pub fn llvm_config(self) -> PathBuf {
        (env::var_os("LLVM_CONFIG").map(PathBuf::from))
            .or(self
                .conda_prefix()
                .map(|prefix| prefix.join("bin/llvm-config")))
            .unwrap_or(format!("llvm-config-{self}").into())
    }
}

impl fmt::Display for Llvm {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", *self as u32)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Cxx,
    Fortran,
    Rust,
}

impl Language {
    pub fn of(source: &Path) -> Option<Self> {
        match source.extension()?.to_str()? {
            "c" => Some(Self::C),
            "cpp" => Some(Self::Cxx),
            "f90" => Some(Self::Fortran),
            "rs" => Some(Self::Rust),
            _ => None,
        }
    }
}

/// How hard a test pushes the plugin.
#[derive(Clone, Copy, Debug)]
pub enum Pressure {
    Default,
    Forced,
    Stressed,
}

impl Pressure {
    fn options(self) -> &'static [&'static str] {
        match self {
            Self::Default => &[],
            Self::Forced => &["-lory-process-unprofitable", TRACE_OPTION],
            Self::Stressed => &["-lory-process-unprofitable", TRACE_OPTION, "-lory-stress"],
        }
    }
}

/// The command-line flags that say how Lory is used.
#[derive(Clone, clap::Args)]
pub struct LorySettings {
    /// Above 1, generate parallel code and run it on this many threads
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    pub threads: u32,
    /// More options for Lory, as in --options=-lory-stress
    #[arg(
        long,
        default_value = "",
        hide_default_value = true,
        allow_hyphen_values = true
    )]
    pub options: String,
}

impl Default for LorySettings {
    fn default() -> Self {
        Self {
            threads: 1,
            options: String::new(),
        }
    }
}

impl LorySettings {
    /// The options that a user would pass.
    pub fn user_options(&self) -> Vec<String> {
        let parallel = (self.threads > 1).then_some("-lory-parallel");
        self.options
            .split_whitespace()
            .chain(parallel)
            .map(String::from)
            .collect()
    }

    pub fn test_options(&self, pressure: Pressure) -> Vec<String> {
        let force = (self.threads > 1).then_some(&"-lory-parallel-force");
        let forcing = pressure
            .options()
            .iter()
            .chain(force)
            .map(|&option| option.to_owned());
        self.user_options().into_iter().chain(forcing).collect()
    }

    pub fn run_command(&self, executable: &Path) -> Command {
        let mut command = Command::new(executable);
        command.env("OMP_NUM_THREADS", self.threads.to_string());
        command
    }

    /// Tests run side by side, where threads that spin would starve each other.
    pub fn test_run_command(&self, executable: &Path) -> Command {
        let mut command = self.run_command(executable);
        command.env("OMP_WAIT_POLICY", "passive");
        command
    }
}

/// A loop optimizer and its options.
#[derive(Clone)]
pub enum Optimizer {
    Plain,
    Polly(Vec<String>),
    Lory(Vec<String>),
}

impl Optimizer {
    fn needs_openmp(&self) -> bool {
        match self {
            Self::Plain => false,
            Self::Polly(options) | Self::Lory(options) => {
                options.iter().any(|option| option.contains("-parallel"))
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    Executable,
    Object,
    /// Optimized bitcode, which saves the back end's time.
    Ir,
}

#[derive(Clone)]
pub struct Build {
    pub optimizer: Optimizer,
    pub level: u8,
    pub cpu: String,
    /// Passed to the compiler as they are.
    pub flags: Vec<String>,
    pub product: Product,
}

impl Build {
    /// An executable at `-O3` for this machine.
    pub fn native(optimizer: Optimizer) -> Self {
        Self {
            optimizer,
            level: 3,
            cpu: "native".into(),
            flags: Vec::new(),
            product: Product::Executable,
        }
    }

    pub fn with_option(mut self, option: String) -> Self {
        if let Optimizer::Lory(options) = &mut self.optimizer {
            options.push(option);
        }
        self
    }

    pub fn with_flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(|&flag| flag.to_owned()));
        self
    }
}

pub struct Toolchain {
    pub llvm: Llvm,
    pub llvm_bin: PathBuf,
    pub plugin: PathBuf,
    /// GNU's OpenMP runtime, by its path: LLVM's library folder has a `libgomp.so` that is libomp.
    pub gomp: PathBuf,
    rustc: OnceLock<Option<PathBuf>>,
}

impl Toolchain {
    pub fn find(llvm: Llvm, plugin: PathBuf) -> Result<Self> {
        let llvm_bin =
            answer(Command::new(llvm.llvm_config()).arg("--bindir")).with_context(|| {
                format!("LLVM {llvm} is needed; LLVM_CONFIG can name its llvm-config")
            })?;
        let gomp = answer(Command::new("gcc").arg("-print-file-name=libgomp.so"))?;
        Ok(Self {
            llvm,
            llvm_bin: llvm_bin.into(),
            plugin,
            gomp: gomp.into(),
            rustc: OnceLock::new(),
        })
    }

    pub fn flang(&self) -> &'static str {
        if self.llvm == Llvm::Version19 {
            "flang-new"
        } else {
            "flang"
        }
    }

    pub fn compiles(&self, language: Language) -> bool {
        match language {
            Language::C | Language::Cxx => true,
            Language::Fortran => self.llvm_bin.join(self.flang()).exists(),
            // No Rust that can build Lory has an earlier LLVM.
            Language::Rust => self.llvm == Llvm::Version22,
        }
    }

    /// Whether there is a compiler for `source`, and libomp if it needs that. Debian installs only one version of libomp.
    pub fn builds(&self, source: &Path) -> bool {
        let needs_openmp =
            own_flags(source).is_ok_and(|flags| flags.iter().any(|flag| flag == "-fopenmp"));
        let has_openmp = || self.llvm_bin.join("../lib/libomp.so").exists();
        Language::of(source).is_some_and(|language| self.compiles(language))
            && (!needs_openmp || has_openmp())
    }

    /// A rustc that can load the plugin: the current one if it has our LLVM, or else the pinned one.
    pub fn rustc(&self) -> Result<&Path> {
        let llvm = self.llvm;
        let find =
            || rustc_on(llvm, &[]).or_else(|| rustc_on(llvm, &[&format!("+{RUST_ON_LLVM_22}")]));
        self.rustc.get_or_init(find).as_deref().ok_or_else(|| {
            anyhow!(
                "rustc loads only plugins for its own LLVM, and yours does not have LLVM {llvm}. \
                 For LLVM 22, run `rustup toolchain install {RUST_ON_LLVM_22}`"
            )
        })
    }

    pub fn build(&self, source: &Path, build: &Build, output: &Path) -> Result<Finished> {
        Ok(process::run(
            &self.build_command(source, build, output)?,
            TIME_LIMIT,
        )?)
    }

    /// Both paths are absolute, since the compiler runs beside the output: flang leaves module files there.
    pub fn build_command(&self, source: &Path, build: &Build, output: &Path) -> Result<Command> {
        let language = Language::of(source)
            .with_context(|| format!("no compiler for {}", source.display()))?;
        let mut command = match language {
            Language::C => self.llvm_driver("clang", &[], source, build),
            Language::Cxx => self.llvm_driver("clang++", &["-std=c++20"], source, build),
            // By default flang leaves fusing a multiply and an add to the back end, which changes bits.
            Language::Fortran => {
                self.llvm_driver(self.flang(), &["-ffp-contract=off"], source, build)
            }
            Language::Rust => self.rust_driver(source, build)?,
        };
        command
            .args(own_flags(source)?)
            .args(&build.flags)
            .arg("-o")
            .arg(output);
        command.current_dir(output.parent().context("the output has no folder")?);
        if let Optimizer::Lory(options) = &build.optimizer {
            command.env(
                "LORY_OPTIONS",
                shlex::try_join(options.iter().map(String::as_str))?,
            );
        }
        Ok(command)
    }

    fn llvm_driver(
        &self,
        name: &str,
        language_flags: &[&str],
        source: &Path,
        build: &Build,
    ) -> Command {
        let cpu_flag = if cfg!(target_arch = "x86_64") {
            "-march"
        } else {
            "-mcpu"
        };
        let mut command = Command::new(self.llvm_bin.join(name));
        command.arg(source).args(language_flags);
        command.args([
            format!("-O{}", build.level),
            format!("{cpu_flag}={}", build.cpu),
        ]);
        match &build.optimizer {
            Optimizer::Plain => &mut command,
            Optimizer::Polly(options) => {
                command.args(options.iter().flat_map(|option| ["-mllvm", option]))
            }
            Optimizer::Lory(_) => command.arg(format!("-fpass-plugin={}", self.plugin.display())),
        };
        match build.product {
            Product::Object => command.arg("-c"),
            Product::Ir => command.args(["-c", "-emit-llvm"]),
            Product::Executable => command
                .args(["-lm", "-lpthread"])
                .args(build.optimizer.needs_openmp().then_some(&self.gomp)),
        };
        command
    }

    fn rust_driver(&self, source: &Path, build: &Build) -> Result<Command> {
        let mut command = Command::new(self.rustc()?);
        command
            .arg(source)
            .args(["--edition=2021", "-Ccodegen-units=1"]);
        command.args([
            format!("-Copt-level={}", build.level),
            format!("-Ctarget-cpu={}", build.cpu),
        ]);
        match &build.optimizer {
            Optimizer::Plain => &mut command,
            Optimizer::Polly(_) => return Err(anyhow!("rustc has no Polly")),
            Optimizer::Lory(_) => command
                .env("RUSTC_BOOTSTRAP", "1")
                .arg(format!("-Zllvm-plugins={}", self.plugin.display())),
        };
        match build.product {
            Product::Object => command.arg("--emit=obj"),
            Product::Ir => command.arg("--emit=llvm-bc"),
            Product::Executable => command.args(build.optimizer.needs_openmp().then_some("-lgomp")),
        };
        Ok(command)
    }
}

fn rustc_on(llvm: Llvm, rustup_selector: &[&str]) -> Option<PathBuf> {
    let ask =
        |question: &str| answer(Command::new("rustc").args(rustup_selector).arg(question)).ok();
    let has_our_llvm = ask("-vV")?.contains(&format!("LLVM version: {llvm}."));
    has_our_llvm.then_some(Path::new(&ask("--print=sysroot")?).join("bin/rustc"))
}

/// What a program asks for in a first comment that starts with `flags:`.
pub fn own_flags(source: &Path) -> Result<Vec<String>> {
    let text = std::fs::read(source).with_context(|| format!("reading {}", source.display()))?;
    let text = String::from_utf8_lossy(&text);
    let comments = text
        .lines()
        .map_while(|line| line.strip_prefix("// ").or(line.strip_prefix("! ")));
    let lines = comments.filter_map(|comment| comment.strip_prefix("flags: "));
    Ok(lines
        .flat_map(str::split_whitespace)
        .map(String::from)
        .collect())
}
