//! Finds the LLVM that a plugin is built against, and starts such a build. For the build scripts and the `lory` command.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, ffi::OsStr};

/// The major versions that Lory can be built for.
pub const SERVED: RangeInclusive<u32> = 19..=22;

/// An LLVM with its headers.
pub struct Llvm {
    pub major: u32,
    llvm_config: PathBuf,
}

impl Llvm {
    /// Finds an LLVM of the major version `wanted`, or of any served one. If `LLVM_CONFIG` is set, only that is tried.
    /// Otherwise the `llvm-config` in `folder` comes first, and then those on the `PATH`, newest first. An error says
    /// what to install.
    pub fn find(wanted: Option<u32>, folder: Option<&Path>) -> Result<Llvm, String> {
        let fits = |llvm: &Llvm| {
            SERVED.contains(&llvm.major) && wanted.is_none_or(|major| major == llvm.major)
        };
        let (majors, newest) = match wanted {
            Some(major) => (major.to_string(), major),
            None => (
                format!("{} to {}", SERVED.start(), SERVED.end()),
                *SERVED.end(),
            ),
        };
        let named = env::var_os("LLVM_CONFIG").filter(|name| !name.is_empty());
        if let (Some(named), None) = (&named, wanted) {
            let problem = format!(
                "LLVM_CONFIG names {}, which does not give the headers of LLVM {majors}",
                named.display()
            );
            return Llvm::asked(named.into()).filter(fits).ok_or(problem);
        }
        let versioned = SERVED
            .rev()
            .map(|major| format!("llvm-config-{major}").into());
        (named.map(PathBuf::from).into_iter())
            .chain(folder.map(|folder| folder.join("llvm-config")))
            .chain(versioned)
            .chain(["llvm-config".into()])
            .filter_map(Llvm::asked)
            .find(fits)
            .ok_or(format!(
                "the headers of LLVM {majors} are missing; install llvm-{newest}-dev, or conda-forge's llvmdev={newest} \
                 and set LLVM_CONFIG"
            ))
    }

    /// For a build script: the one that its features ask for. It ends the build if there is none.
    pub fn of_this_build() -> Llvm {
        println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
        let is_asked_for =
            |major: &u32| env::var_os(format!("CARGO_FEATURE_LLVM{major}")).is_some();
        Llvm::find(SERVED.rev().find(is_asked_for), None).unwrap_or_else(|problem| {
            println!("cargo::error=Lory cannot be built: {problem}");
            process::exit(0)
        })
    }

    fn asked(llvm_config: PathBuf) -> Option<Llvm> {
        let major = ask(&llvm_config, "--version")?
            .split('.')
            .next()?
            .parse()
            .ok()?;
        let header = Path::new(&ask(&llvm_config, "--includedir")?).join("llvm/IR/PassManager.h");
        header.exists().then_some(Llvm { major, llvm_config })
    }

    pub fn cxx_flags(&self) -> String {
        ask(&self.llvm_config, "--cxxflags").expect("it has answered before")
    }
}

fn ask(llvm_config: &Path, question: &str) -> Option<String> {
    let output = Command::new(llvm_config).arg(question).output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// A build of the plugin apart from any other build of its workspace.
pub struct PluginBuild<'a> {
    pub cargo: &'a OsStr,
    pub workspace: &'a Path,
    pub target_dir: &'a Path,
    /// The triple of this machine, in whose compilers the plugin runs, whatever target the user's configuration names.
    pub host: &'a str,
}

impl PluginBuild<'_> {
    /// `rustflags` are the user's, as Cargo encodes them.
    pub fn command(&self, llvm: &Llvm, rustflags: Option<&str>) -> Command {
        // The plugin is a shared library that binds LLVM's functions late, and catches its own panics.
        const NEEDED: [&str; 3] = [
            "-Ctarget-feature=-crt-static",
            "-Crelro-level=partial",
            "-Cpanic=unwind",
        ];
        let flags: Vec<_> = rustflags.into_iter().chain(NEEDED).collect();
        let mut cargo = Command::new(self.cargo);
        for (name, _) in
            env::vars_os().filter(|(name, _)| name.to_str().is_some_and(describes_outer_build))
        {
            cargo.env_remove(name);
        }
        cargo
            .current_dir(self.workspace)
            .args([
                "build",
                "--release",
                "--locked",
                "--package=lory",
                "--target",
                self.host,
            ])
            .env("LLVM_CONFIG", &llvm.llvm_config)
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
            // In a folder that an outer Cargo has locked, each would wait for the other.
            .env("CARGO_TARGET_DIR", self.target_dir)
            .env("CARGO_BUILD_BUILD_DIR", self.target_dir)
            .env("CARGO_INCREMENTAL", "0");
        cargo
    }

    pub fn plugin(&self) -> PathBuf {
        self.target_dir.join(self.host).join("release/liblory.so")
    }
}

/// Whether an outer Cargo has set `variable` for the package that it builds, so that the inner one must not inherit it.
/// `CARGO_MAKEFLAGS` is inherited: through it, both builds share one pool of jobs.
fn describes_outer_build(variable: &str) -> bool {
    const PREFIXES: [&str; 4] = [
        "CARGO_CFG_",
        "CARGO_FEATURE_",
        "CARGO_MANIFEST_",
        "CARGO_PKG_",
    ];
    PREFIXES.iter().any(|prefix| variable.starts_with(prefix))
        || variable == "RUSTC_WORKSPACE_WRAPPER"
}
