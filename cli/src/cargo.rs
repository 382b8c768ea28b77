//! `lory cargo`. This program becomes Cargo's `RUSTC_WRAPPER`: setting `RUSTFLAGS` would displace the
//! flags in the user's configuration.

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::options::Options;
use crate::plugin::Plugin;
use crate::rustc::{self, Rustc};

/// Holds the `Handover`, as JSON.
const HANDOVER: &str = "LORY_CARGO_HANDOVER";

/// What `lory cargo` tells the wrappers that Cargo starts.
#[derive(Serialize, Deserialize)]
struct Handover {
    plugin: OsString,
    flags: Vec<OsString>,
    /// Changes with the plugin and with its options.
    stamp: u64,
}

pub fn command(arguments: &[OsString]) -> Result<Command> {
    let toolchain = arguments.first().filter(|first| first.as_bytes().starts_with(b"+"));
    let Rustc { compiler, is_nightly } = Rustc::find(toolchain.map(OsString::as_os_str))?;
    let options = Options::inherited()?;
    let mut flags = options.runtime_flags(compiler.plugin.llvm);
    if !is_nightly && env::var_os(rustc::BOOTSTRAP).is_none() {
        // Build scripts probe for unstable features, and must find a stable compiler.
        flags.push("-Zallow-features=".into());
    }
    let handover =
        Handover { stamp: stamp(&compiler.plugin, &options)?, plugin: compiler.plugin.path.into(), flags };
    let mut cargo = Command::new("cargo");
    cargo.args(arguments).env("RUSTC_WRAPPER", env::current_exe()?);
    // Cargo would otherwise remember the version, and with it an old stamp.
    cargo.env("CARGO_CACHE_RUSTC_INFO", "0").env(HANDOVER, serde_json::to_string(&handover)?);
    Ok(cargo)
}

fn stamp(plugin: &Plugin, options: &Options) -> Result<u64> {
    let file = fs::metadata(&plugin.path)?;
    let mut hasher = DefaultHasher::new();
    (&plugin.path, file.len(), file.modified()?, options).hash(&mut hasher);
    Ok(hasher.finish())
}

/// Whether Cargo has called with this first argument. What Cargo runs may itself call `lory explain`.
pub fn is_wrapped(first: &OsStr) -> bool {
    env::var_os(HANDOVER).is_some() && (first == "rustc" || Path::new(first).components().count() > 1)
}

pub fn wrap_rustc(program: &OsStr, arguments: &[OsString]) -> Result<ExitCode> {
    let Handover { plugin, flags, stamp } = serde_json::from_str(&env::var(HANDOVER)?)?;
    let mut command = Command::new(program);
    command.args(arguments);
    // Cargo rebuilds when the compiler's version changes, but not when its wrapper does.
    if arguments.iter().any(|argument| argument == "-vV") {
        let status = command.status().with_context(|| format!("cannot run {}", program.display()))?;
        println!("lory: {stamp:016x}");
        return Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }
    // An unlocked rustc would add unstable settings to its answers.
    if !arguments
        .iter()
        .any(|argument| argument.as_bytes().starts_with(b"--print") || argument == "--version")
    {
        rustc::load_plugin(command.args(flags), plugin.as_ref())?;
    }
    crate::hand_over(command)
}
