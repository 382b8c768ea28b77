//! Compiles C++ against the LLVM that will load the plugin. For build scripts.

use std::process::Command;

const LLVM_CONFIG: &str = "llvm-config-22";

/// Builds `sources` into the static library `name`.
pub fn compile(name: &str, sources: &[&str]) {
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    let tool = std::env::var("LLVM_CONFIG").unwrap_or(LLVM_CONFIG.into());
    let output = Command::new(&tool).arg("--cxxflags").output().unwrap_or_else(|error| {
        panic!(
            "cannot run {tool} ({error}): install llvm-22-dev, or set LLVM_CONFIG to LLVM 22's llvm-config"
        )
    });
    let mut build = cc::Build::new();
    for flag in String::from_utf8_lossy(&output.stdout).split_whitespace() {
        // As system headers, LLVM's own do not raise our warnings.
        match flag.strip_prefix("-I") {
            Some(folder) => build.flag("-isystem").flag(folder),
            None => build.flag(flag),
        };
    }
    sources.iter().for_each(|source| println!("cargo::rerun-if-changed={source}"));
    // Some hosts are built without RTTI, and code without it loads in both kinds.
    build
        .cpp(true)
        .opt_level(1)
        .flag("-fno-rtti")
        .flag("-fvisibility-inlines-hidden")
        .files(sources)
        .compile(name);
}
