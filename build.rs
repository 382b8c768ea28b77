//! Compiles all the C++ against the LLVM that will load the plugin. No other crate depends on its version.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use lory_llvm_build::Llvm;

const BRIDGE: &str = "bindings/llvm/bridge";
const REGISTRATION: &str = "plugin/register.cpp";

fn main() {
    let llvm = Llvm::of_this_build();
    println!("cargo::rustc-env=BUILT_FOR_LLVM={}", llvm.major);
    println!("cargo::rerun-if-changed={BRIDGE}");
    println!("cargo::rerun-if-changed={REGISTRATION}");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    compile(&llvm, "lory_bridge");
    // Another version of LLVM lacks some symbols. Weak or bound late, they let the plugin load there and say so.
    weaken_llvm_symbols(&out.join("liblory_bridge.a"));
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,lazy");
}

fn compile(llvm: &Llvm, library: &str) {
    let mut build = cc::Build::new();
    for flag in llvm.cxx_flags().split_whitespace() {
        // As system headers, LLVM's own do not raise our warnings.
        match flag.strip_prefix("-I") {
            Some(folder) => build.flag("-isystem").flag(folder),
            None => build.flag(flag),
        };
    }
    let mut sources: Vec<_> = (fs::read_dir(BRIDGE).expect("the bridge is in the workspace"))
        .map(|entry| entry.expect("the bridge can be listed").path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "cpp"))
        .collect();
    sources.sort();
    build
        .cpp(true)
        .opt_level(1)
        // Some hosts are built without RTTI, and code without it loads in both kinds.
        .flag("-fno-rtti")
        .flag("-fvisibility-inlines-hidden")
        .include(BRIDGE)
        .file(REGISTRATION)
        .files(sources)
        // The other crates' calls would come too late for the linker to pick members by.
        .link_lib_modifier("+whole-archive")
        .compile(library);
}

fn weaken_llvm_symbols(archive: &Path) {
    let objcopy = env::var_os("OBJCOPY").unwrap_or("objcopy".into());
    let status = Command::new(objcopy)
        .args(["--wildcard", "--weaken-symbol=_Z*4llvm*"])
        .arg(archive)
        .status();
    assert!(
        status.is_ok_and(|status| status.success()),
        "objcopy, of GNU's binutils, has failed"
    );
}
