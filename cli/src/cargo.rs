//! `lory cargo`. This program becomes Cargo's `RUSTC_WRAPPER`: setting `RUSTFLAGS` would displace the
//! flags in the user's configuration.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result};
use bstr::ByteSlice;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::compiler::debian_library_folder;
use crate::options::Options;
use crate::rustc::{self, Rustc};
use crate::stamp::Stamp;

/// Holds the `Handover`, as JSON.
const HANDOVER: &str = "LORY_CARGO_HANDOVER";

/// What `lory cargo` tells the wrappers that Cargo starts.
#[derive(Serialize, Deserialize)]
struct Handover {
    plugin: OsString,
    flags: Vec<OsString>,
    stamp: Stamp,
}

pub fn command(arguments: &[OsString]) -> Result<Command> {
    let toolchain = arguments
        .first()
        .filter(|first| first.as_bytes().starts_with(b"+"));
    let Rustc {
        plugin, is_nightly, ..
    } = Rustc::find(toolchain.map(OsString::as_os_str))?;
    let mut options = Options::inherited()?;
    // Cargo starts rustc in folders of its own choice, and the stamp has to cover the files that it will read.
    if let Some(parsed) = options
        .parsed()
        .filter(|parsed| parsed.import || parsed.export)
    {
        options = options.with_path("-lory-import-jscop-dir", &path::absolute(parsed.jscop_dir)?);
    }
    for (option, file) in options.input_files() {
        options = options.with_path(option, &path::absolute(file)?);
    }
    let stamp = Stamp::of(&plugin, &options)?;
    let mut flags = options.runtime_flags(&debian_library_folder(plugin.llvm));
    flags.push(format!("-Cllvm-args={}", stamp.llvm_option()).into());
    flags.extend(options.rustc_debug_flag());
    if !is_nightly && env::var_os(rustc::BOOTSTRAP).is_none() {
        // Build scripts probe for unstable features, and must find a stable compiler.
        flags.push("-Zallow-features=".into());
    }
    let handover = Handover {
        stamp,
        plugin: plugin.path.into(),
        flags,
    };
    let mut cargo = Command::new("cargo");
    cargo
        .args(arguments)
        .env("RUSTC_WRAPPER", env::current_exe()?);
    // Cargo would otherwise remember the version, and with it an old stamp.
    cargo
        .env("CARGO_CACHE_RUSTC_INFO", "0")
        .env(HANDOVER, serde_json::to_string(&handover)?);
    options.pass_to(&mut cargo)?;
    Ok(cargo)
}

/// Whether this process runs under `lory cargo`. What Cargo runs may itself call `lory explain`.
pub fn is_running() -> bool {
    env::var_os(HANDOVER).is_some()
}

pub fn wrap_rustc(program: &OsStr, arguments: &[OsString]) -> Result<ExitCode> {
    let Handover {
        plugin,
        flags,
        stamp,
    } = serde_json::from_str(&env::var(HANDOVER)?)?;
    let mut command = Command::new(program);
    command.args(arguments);
    // Cargo rebuilds when the compiler's version changes, but not when its wrapper does.
    if arguments.iter().any(|argument| argument == "-vV") {
        let status = command
            .status()
            .with_context(|| format!("cannot run {}", program.display()))?;
        println!("lory: {}", stamp.llvm_option());
        return Ok(if status.success() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        });
    }
    // Queries run without the plugin: under `RUSTC_BOOTSTRAP`, rustc would add unstable settings to its answers.
    if arguments
        .iter()
        .any(|argument| argument.as_bytes().starts_with(b"--print") || argument == "--version")
    {
        return crate::exit::hand_over(&mut command);
    }
    rustc::load_plugin(command.args(flags), plugin.as_ref())?;
    let status = command
        .status()
        .with_context(|| format!("cannot run {}", program.display()))?;
    if let Some(path) = dependency_file(arguments).filter(|path| path.exists()) {
        restore_bootstrap(&path).with_context(|| format!("cannot update {}", path.display()))?;
    }
    let code = status
        .code()
        .with_context(|| format!("rustc ended with {status}"))?;
    Ok(ExitCode::from(code as u8))
}

/// Where rustc lists the files and variables that a crate has read.
fn dependency_file(arguments: &[OsString]) -> Option<PathBuf> {
    // Cargo moves a line that is too long into a file, with a word on each line.
    let expand = |word: &OsString| match word.to_str().and_then(|word| word.strip_prefix('@')) {
        Some(file) => fs::read_to_string(file)
            .unwrap_or_default()
            .lines()
            .map(OsString::from)
            .collect(),
        None => vec![word.clone()],
    };
    let words = arguments.iter().flat_map(expand).collect_vec();
    let value = |option: &str| words.iter().skip_while(|word| *word != option).nth(1);
    let suffix = words
        .iter()
        .find_map(|word| word.to_str()?.strip_prefix("extra-filename="))
        .unwrap_or("");
    Some(
        Path::new(value("--out-dir")?)
            .join(format!("{}{suffix}.d", value("--crate-name")?.to_str()?)),
    )
}

/// If a crate reads `RUSTC_BOOTSTRAP`, its dependency file records the value that the wrapper set. Cargo would find
/// that its own value differs, and rebuild the crate on every run. So this writes Cargo's value into the file.
fn restore_bootstrap(dependency_file: &Path) -> std::io::Result<()> {
    let entry = |value: Option<&str>| {
        format!(
            "\n# env-dep:{}{}\n",
            rustc::BOOTSTRAP,
            value.map_or(String::new(), |value| format!("={value}"))
        )
    };
    let (text, seen) = (fs::read(dependency_file)?, entry(Some("1")));
    if text.contains_str(&seen) {
        fs::write(
            dependency_file,
            text.replace(seen, entry(env::var(rustc::BOOTSTRAP).ok().as_deref())),
        )?;
    }
    Ok(())
}
