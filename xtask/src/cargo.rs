//! Runs Cargo on the workspace, always in the release profile: each profile compiles isl anew.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use lory_test::score::Score;
use lory_test::toolchain::Llvm;
use lory_test::{process, project};

fn cargo(arguments: &[&str]) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.args(arguments).current_dir(project::root());
    // `cargo run` describes this package in these. Build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            command.env_remove(name);
        }
    }
    command
}

fn check(arguments: &[&str]) -> Result<Score> {
    Ok(Score::of_one(cargo(arguments).status()?.success()))
}

pub fn build_plugin(llvm: Llvm) -> Result<PathBuf> {
    let (mut command, mut folder) = (cargo(&["build", "--release"]), project::target_dir());
    if llvm != Llvm::Version22 {
        // Only the plugin itself goes elsewhere, so that the other crates are compiled once.
        command
            .env("CARGO_BUILD_BUILD_DIR", &folder)
            .env("LLVM_CONFIG", llvm.llvm_config())
            .arg(format!("--features=llvm{llvm}"));
        folder.push(format!("llvm{llvm}"));
        command.arg("--target-dir").arg(&folder);
    }
    ensure!(
        command.status()?.success(),
        "the plugin for LLVM {llvm} does not build"
    );
    Ok(folder.join("release/liblory.so"))
}

/// Builds the plugin of another checkout, in that checkout's own target folder.
pub fn build_plugin_of(checkout: &Path, llvm: Llvm) -> Result<PathBuf> {
    let mut command = cargo(&["build", "--release", "--target-dir=target"]);
    command.args((llvm != Llvm::Version22).then(|| format!("--features=llvm{llvm}")));
    command.env("LLVM_CONFIG", llvm.llvm_config());
    let status = command.current_dir(checkout).status()?;
    ensure!(
        status.success(),
        "the plugin in {} does not build",
        checkout.display()
    );
    Ok(checkout.join("target/release/liblory.so"))
}

/// Without its default feature, the command does not build a plugin of its own to embed.
const UNEMBEDDED: &str = "--no-default-features";

pub fn build_command() -> Result<PathBuf> {
    let status = cargo(&["build", "--release", "--package=lory-cli", UNEMBEDDED]).status()?;
    ensure!(status.success(), "the lory command does not build");
    Ok(project::target_dir().join("release/lory"))
}

/// Installs the latest commit, as a user would.
pub fn install_from_git(prefix: &Path) -> Result<()> {
    let url = format!("file://{}", project::root().display());
    let mut install = cargo(&["install", "--locked", "--git", &url, "lory-cli", "--root"]);
    ensure!(
        install.arg(prefix).status()?.success(),
        "the lory command does not install"
    );
    Ok(())
}

pub fn check_format() -> Result<Score> {
    check(&["fmt", "--all", "--check"])
}

pub fn clippy() -> Result<Score> {
    check(&[
        "clippy",
        "--release",
        "--workspace",
        UNEMBEDDED,
        "--all-targets",
        "--",
        "--deny=warnings",
    ])
}

pub fn unit_tests(filter: Option<&str>) -> Result<Score> {
    let mut command = cargo(&[
        "test",
        "--release",
        "--workspace",
        UNEMBEDDED,
        "--no-fail-fast",
    ]);
    command.args(filter).args(["--", "--quiet"]);
    let mut score = Score::default();
    let success = process::stream(&mut command, |line| {
        score += summarized_score(line).unwrap_or_default();
        if !line.is_empty() {
            println!("{line}");
        }
    })?;
    Ok(score.with_runner_success(success))
}

/// Reads the line with which a test binary ends.
fn summarized_score(line: &str) -> Option<Score> {
    let counts = line.strip_prefix("test result: ")?.split_once(". ")?.1;
    let count = |label| {
        counts
            .split("; ")
            .find_map(|part| part.strip_suffix(label)?.parse().ok())
    };
    Some(Score {
        passed: count(" passed")?,
        failed: count(" failed")?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_summary() {
        let line = "test result: FAILED. 12 passed; 3 failed; 0 ignored; finished in 0.01s";
        assert_eq!(
            summarized_score(line),
            Some(Score {
                passed: 12,
                failed: 3
            })
        );
    }
}
