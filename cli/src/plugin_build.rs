//! Builds the plugin for another LLVM than the one inside the command, from the source that Cargo installed it from.

use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;
use std::{env, io};

use anyhow::{Context, Result, anyhow, ensure};
use lory_llvm_build::{Llvm, PluginBuild};

use crate::plugin::Plugin;

/// `compiler` may have its `llvm-config` beside it.
pub fn build(plugin: &Plugin, compiler: Option<&Path>) -> Result<()> {
    let beside =
        compiler.and_then(|program| program.canonicalize().ok()?.parent().map(Path::to_owned));
    let llvm =
        Llvm::find(Some(plugin.llvm), beside.as_deref()).map_err(|problem| anyhow!(problem))?;
    let (package, cargo) = (
        Path::new(env!("CARGO_MANIFEST_DIR")),
        Path::new(env!("BUILD_CARGO")),
    );
    ensure!(
        package.is_dir() && cargo.is_file(),
        "its source or the Rust that built it is gone; run `cargo install` again, with `--features llvm{}`",
        plugin.llvm
    );
    let folder = plugin.path.with_file_name("");
    fs::create_dir_all(&folder)?;
    // The compilers of a parallel build all come here at once.
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;
    if plugin.path.is_file() {
        return Ok(());
    }
    eprintln!(
        "lory: building the plugin for LLVM {}, which takes some minutes, once",
        plugin.llvm
    );
    // It stays after a failure or Ctrl-C, so that the next attempt goes on from there.
    let target_dir = folder.join("build");
    let build = PluginBuild {
        cargo: cargo.as_os_str(),
        workspace: &package.join(".."),
        target_dir: &target_dir,
        host: env!("BUILD_HOST"),
    };
    let mut command = build.command(&llvm, None);
    // In the user's build, these name this very command, and flags for the user's code.
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    for name in names.filter(|name| names_compiler_or_flags(name)) {
        command.env_remove(name);
    }
    // Standard input and output are the compiler's.
    command
        .env("RUSTC", env!("BUILD_RUSTC"))
        .arg("--quiet")
        .stdin(Stdio::null())
        .stdout(io::stderr());
    ensure!(
        command.status().context("cannot run Cargo")?.success(),
        "Cargo has failed"
    );
    fs::rename(build.plugin(), &plugin.path)?;
    Ok(fs::remove_dir_all(&target_dir)?)
}

/// With the prefixes and suffixes that Cargo and the `cc` crate accept, as in `HOST_CC` or `CC_x86_64_unknown_linux_gnu`.
fn names_compiler_or_flags(variable: &str) -> bool {
    (variable.split('_'))
        .any(|word| ["CC", "CXX", "CFLAGS", "CXXFLAGS", "LINKER", "WRAPPER"].contains(&word))
}
