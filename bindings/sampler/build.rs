//! Compiles the sampler into a shared library, for the command to carry.

use std::env;
use std::path::PathBuf;

include!("src/constants.rs");

fn main() {
    println!("cargo::rerun-if-changed=sampler.c");
    println!("cargo::rerun-if-changed=src/constants.rs");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it for build scripts"));
    let mut compiler = cc::Build::new().get_compiler().to_command();
    compiler.args(["-shared", "-fPIC", "-O2", "-s", "-pthread"]);
    compiler.args([
        format!("-DATTACH={ATTACH_FUNCTION}"),
        format!("-DTABLE_VARIABLE=\"{TABLE_VARIABLE}\""),
        format!("-DKNOWN={KNOWN}u"),
        format!("-DMAX_LOOPS={MAX_LOOPS}"),
        format!("-DSLOTS={SLOTS}"),
        format!("-DTEXT_BYTES={TEXT_BYTES}"),
    ]);
    compiler
        .arg("sampler.c")
        .arg("-o")
        .arg(folder.join("sampler.so"));
    let status = compiler.args(["-ldl", "-lrt"]).status();
    assert!(
        status.expect("there is a C compiler").success(),
        "the sampler does not compile"
    );
}
