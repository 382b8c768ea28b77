//! Builds the plugin for embedding. Cargo cannot yet depend on a shared library, hence a Cargo of its own.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use lory_llvm_build::LLVM_VERSION;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=PLUGIN_LLVM={LLVM_VERSION}");
    let out = PathBuf::from(variable("OUT_DIR"));
    let plugin = if cfg!(feature = "embed-plugin") {
        build_plugin(&out.join("target"))
    } else {
        Vec::new()
    };
    let mut hasher = DefaultHasher::new();
    hasher.write(&plugin);
    println!("cargo::rustc-env=PLUGIN_HASH={:016x}", hasher.finish());
    fs::write(out.join("liblory.so"), plugin).expect("OUT_DIR is writable");
}

fn variable(name: &str) -> String {
    env::var(name).expect("Cargo sets it for build scripts")
}

fn build_plugin(target: &Path) -> Vec<u8> {
    // The inner build would report this only after it has compiled isl.
    lory_llvm_build::require_llvm();
    let package = PathBuf::from(variable("CARGO_MANIFEST_DIR"));
    let workspace = package
        .parent()
        .expect("this package is a folder of the workspace");
    watch_sources(workspace);

    let mut cargo = Command::new(variable("CARGO"));
    cargo
        .current_dir(workspace)
        .args(["build", "--release", "--locked", "--package=lory"]);
    cargo.args(cfg!(feature = "llvm19").then_some("--features=llvm19"));
    // The plugin runs in this machine's compilers, whatever target the user's configuration names.
    let host = variable("HOST");
    cargo
        .args(["--target", &host])
        .env("CARGO_ENCODED_RUSTFLAGS", plugin_flags(&host));
    // In a folder that the outer Cargo has locked, each would wait for the other.
    cargo
        .env("CARGO_TARGET_DIR", target)
        .env("CARGO_BUILD_BUILD_DIR", target)
        .env("CARGO_INCREMENTAL", "0");
    for (name, _) in
        env::vars_os().filter(|(name, _)| name.to_str().is_some_and(describes_outer_build))
    {
        cargo.env_remove(name);
    }
    if !cargo.status().expect("Cargo can start itself").success() {
        println!("cargo::error=Lory's plugin does not build.");
        // Only the output of a script that fails is shown.
        std::process::exit(1);
    }
    fs::read(target.join(host).join("release/liblory.so")).expect("the build has succeeded")
}

/// `CARGO_MAKEFLAGS` is not among these: through it, both builds share one pool of jobs.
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

/// The user's flags, unless they are for another machine, and then what the plugin cannot do without: it is a
/// shared library, and it catches its own panics.
fn plugin_flags(host: &str) -> String {
    const SEPARATOR: &str = "\x1f";
    let given = Some(variable("CARGO_ENCODED_RUSTFLAGS")).filter(|flags| !flags.is_empty());
    let given = given.as_deref().filter(|_| variable("TARGET") == host);
    given
        .into_iter()
        .chain(["-Ctarget-feature=-crt-static", "-Cpanic=unwind"])
        .collect::<Vec<_>>()
        .join(SEPARATOR)
}

fn watch_sources(workspace: &Path) {
    let crates = [
        "analysis",
        "bindings",
        "cli/options",
        "cli/report",
        "codegen",
        "optimizer",
        "plugin",
        "scop",
    ];
    for path in crates
        .into_iter()
        .chain(["build.rs", "Cargo.toml", "Cargo.lock"])
    {
        println!("cargo::rerun-if-changed={}", workspace.join(path).display());
    }
}
