//! Builds the plugin for embedding. Cargo cannot yet depend on a shared library, hence a Cargo of its own.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use lory_llvm_build::{Llvm, PluginBuild};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // The inner build would report a missing LLVM only after it has compiled isl.
    let llvm = Llvm::of_this_build();
    println!("cargo::rustc-env=PLUGIN_LLVM={}", llvm.major);
    // With these, the command builds the plugin for another LLVM later.
    for name in ["CARGO", "RUSTC", "HOST"] {
        println!("cargo::rustc-env=BUILD_{name}={}", variable(name));
    }
    let out = PathBuf::from(variable("OUT_DIR"));
    let plugin = if cfg!(feature = "embed-plugin") {
        build_plugin(&llvm, &out.join("target"))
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

fn build_plugin(llvm: &Llvm, target_dir: &Path) -> Vec<u8> {
    let package = PathBuf::from(variable("CARGO_MANIFEST_DIR"));
    let workspace = package
        .parent()
        .expect("this package is a folder of the workspace");
    watch_sources(workspace);
    let (cargo, host) = (variable("CARGO"), variable("HOST"));
    let build = PluginBuild {
        cargo: cargo.as_ref(),
        workspace,
        target_dir,
        host: &host,
    };
    // The user's flags apply, unless they are for another machine.
    let rustflags = Some(variable("CARGO_ENCODED_RUSTFLAGS"))
        .filter(|flags| !flags.is_empty() && variable("TARGET") == host);
    let status = build.command(llvm, rustflags.as_deref()).status();
    if !status.expect("Cargo can start itself").success() {
        println!("cargo::error=Lory's plugin does not build.");
        // Only the output of a script that fails is shown.
        std::process::exit(1);
    }
    fs::read(build.plugin()).expect("the build has succeeded")
}

fn watch_sources(workspace: &Path) {
    let crates = [
        "analysis",
        "bindings",
        "cli/options",
        "cli/report",
        "codegen",
        "cost",
        "optimizer",
        "plugin",
        "schedule",
        "scop",
        "vectorizer",
    ];
    for path in crates
        .into_iter()
        .chain(["build.rs", "Cargo.toml", "Cargo.lock"])
    {
        println!("cargo::rerun-if-changed={}", workspace.join(path).display());
    }
}
