//! Installs Lory in each way into a scratch folder, and asks each copy's `lory doctor`.

use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use lory_test::process::answer;
use lory_test::score::Score;
use lory_test::toolchain::Llvm;

use crate::{cargo, conda, dist, packages};

/// Runs the ways whose name contains `filter`.
pub fn test(filter: Option<&str>) -> Result<Score> {
    type Way = fn(&Path) -> Result<Score>;
    let ways: [(&str, Way); 3] = [
        ("cargo", by_cargo),
        ("debian", by_debian),
        ("conda", by_conda),
    ];
    let mut score = Score::default();
    for (_, install) in ways
        .iter()
        .filter(|(name, _)| name.contains(filter.unwrap_or_default()))
    {
        score += install(tempfile::tempdir()?.path())?;
    }
    ensure!(
        score.passed + score.failed > 0,
        "no way of installing matches the filter"
    );
    Ok(score)
}

/// The command has to build the plugin for LLVM 19 itself.
fn by_cargo(prefix: &Path) -> Result<Score> {
    packages::install_llvm(Llvm::Version19, &[])?;
    cargo::install_from_git(prefix)?;
    let mut score = is_healthy(prefix, Llvm::Version22)?;
    score += is_healthy(prefix, Llvm::Version19)?;
    Ok(score)
}

fn by_debian(root: &Path) -> Result<Score> {
    packages::install_llvm(Llvm::Version22, &["lintian"])?;
    let package = dist::run()?;
    let lintian = Command::new("lintian")
        .arg("--fail-on=error,warning")
        .arg(&package)
        .status()?;
    answer(
        Command::new("dpkg-deb")
            .arg("--extract")
            .arg(package)
            .arg(root),
    )?;
    let mut score = Score::of_one(lintian.success());
    for llvm in [
        Llvm::Version19,
        Llvm::Version20,
        Llvm::Version21,
        Llvm::Version22,
    ] {
        score += is_healthy(&root.join("usr"), llvm)?;
    }
    Ok(score)
}

fn by_conda(scratch: &Path) -> Result<Score> {
    let channel = format!(
        "--channel=file://{}",
        conda::build_package(Llvm::Version22)?.display()
    );
    let prefix = scratch.join("environment");
    conda::micromamba(&prefix, &["create", &channel, "lory"])?;
    is_healthy(&prefix, Llvm::Version22)
}

fn is_healthy(prefix: &Path, llvm: Llvm) -> Result<Score> {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let own = [Some(prefix.to_owned()), llvm.conda_prefix()]
        .into_iter()
        .flatten()
        .map(|own| own.join("bin"));
    let status = Command::new(prefix.join("bin/lory"))
        .arg("doctor")
        .env(
            "PATH",
            env::join_paths(own.chain(env::split_paths(&inherited)))?,
        )
        .env("LORY_LLVM", llvm.to_string())
        .env("XDG_CACHE_HOME", prefix)
        .current_dir(prefix)
        .status()?;
    Ok(Score::of_one(status.success()))
}
