//! Installs Lory in both ways into a scratch folder, and builds a program with each copy.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use lory_test::process::{self, answer};
use lory_test::score::Score;
use lory_test::toolchain::{TIME_LIMIT, TRACE_OPTION};
use lory_test::{diagnostics, project};

use crate::{cargo, dist};

pub fn test() -> Result<Score> {
    let scratch = tempfile::tempdir()?;
    let (by_cargo, by_package) = (scratch.path().join("cargo"), scratch.path().join("usr"));
    cargo::install_from_git(&by_cargo)?;
    answer(
        Command::new("dpkg-deb")
            .arg("--extract")
            .arg(dist::run()?)
            .arg(scratch.path()),
    )?;
    let mut score = Score::default();
    for (prefix, llvm) in [(&by_cargo, "22"), (&by_package, "22"), (&by_package, "19")] {
        score += Score::of_one(transforms(prefix, llvm, scratch.path())?);
    }
    Ok(score)
}

fn transforms(prefix: &Path, llvm: &str, scratch: &Path) -> Result<bool> {
    let (inputs, program) = (
        project::root().join("test/lit/Inputs"),
        scratch.join("product"),
    );
    let mut lory = Command::new(prefix.join("bin/lory"));
    lory.args(["cc", "-O3", "-mllvm", TRACE_OPTION, "-o"])
        .arg(&program)
        .arg(inputs.join("product.c"));
    answer(
        lory.env("LORY_LLVM", llvm)
            .env("XDG_CACHE_HOME", scratch)
            .env("CPATH", inputs)
            .current_dir(scratch),
    )?;
    let run = process::run(Command::new(program).arg("200"), TIME_LIMIT)?;
    Ok(diagnostics::passed_checks(&run.stderr).next().is_some())
}
