//! Compiles C++ against the LLVM that will load the plugin. For build scripts.

use std::path::Path;
use std::process::{self, Command};

/// The major version that the Cargo features ask for.
pub const LLVM_VERSION: u32 = if cfg!(feature = "llvm19") { 19 } else { 22 };

/// Builds `sources` into the static library `name`. They include the headers of `bridge`.
pub fn compile(name: &str, sources: &[&str], bridge: &Path) {
    let mut build = cc::Build::new();
    for flag in llvm_config("--cxxflags").split_whitespace() {
        // As system headers, LLVM's own do not raise our warnings.
        match flag.strip_prefix("-I") {
            Some(folder) => build.flag("-isystem").flag(folder),
            None => build.flag(flag),
        };
    }
    let headers = ["bridge.h", "plugin.h", "versions.h"].map(|name| bridge.join(name));
    for file in sources
        .iter()
        .map(Path::new)
        .chain(headers.iter().map(|header| &**header))
    {
        println!("cargo::rerun-if-changed={}", file.display());
    }
    // Some hosts are built without RTTI, and code without it loads in both kinds.
    build
        .cpp(true)
        .opt_level(1)
        .flag("-fno-rtti")
        .flag("-fvisibility-inlines-hidden");
    build.include(bridge).files(sources).compile(name);
}

/// Ends the build with advice, unless the right LLVM and its headers are installed.
pub fn require_llvm() {
    llvm_config("--version");
}

fn llvm_config(question: &str) -> String {
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    let tool = std::env::var("LLVM_CONFIG").unwrap_or(format!("llvm-config-{LLVM_VERSION}"));
    let ask = |question| match Command::new(&tool).arg(question).output() {
        Ok(output) => String::from_utf8_lossy(&output.stdout).trim().to_owned(),
        Err(error) => refuse(&format!("cannot run {tool} ({error})")),
    };
    let version = ask("--version");
    if !version.starts_with(&format!("{LLVM_VERSION}.")) {
        refuse(&format!("{tool} belongs to LLVM {version}"));
    }
    if !Path::new(&ask("--includedir"))
        .join("llvm/IR/PassManager.h")
        .exists()
    {
        refuse(&format!("the headers of LLVM {version} are missing"));
    }
    ask(question)
}

fn refuse(problem: &str) -> ! {
    let other = if LLVM_VERSION == 19 {
        "For LLVM 22, drop"
    } else {
        "For LLVM 19, add"
    };
    println!("cargo::error=Lory is being built for LLVM {LLVM_VERSION}, but {problem}.");
    println!(
        "cargo::error=Run `apt install llvm-{LLVM_VERSION}-dev libclang-{LLVM_VERSION}-dev clang-{LLVM_VERSION}`, or set LLVM_CONFIG."
    );
    println!("cargo::error={other} `--features llvm19`.");
    process::exit(0)
}
