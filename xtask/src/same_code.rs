//! `cargo xtask same-code REV`: builds the plugin of an earlier commit, and compares with it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use lory_test::process::answer;
use lory_test::project;
use lory_test::same_code::{self, Baseline, Options};
use lory_test::score::Score;
use lory_test::toolchain::{Llvm, Toolchain};

use crate::cargo;

pub fn run(toolchain: &Toolchain, options: &Options) -> Result<Score> {
    let revision = format!("{}^{{commit}}", options.revision);
    let commit = git(&["rev-parse", "--verify", "--end-of-options", &revision])
        .with_context(|| format!("'{}' is not a commit", options.revision))?;
    let folder = project::target_dir().join("same-code");
    let objects = folder.join(format!("{commit}-llvm{}", toolchain.llvm));
    let plugin = objects.join("liblory.so");
    if !plugin.exists() {
        fs::create_dir_all(&objects)?;
        build(&commit, toolchain.llvm, &folder, &plugin)?;
    }
    let baseline = Baseline {
        toolchain: Toolchain::find(toolchain.llvm, plugin)?,
        objects,
    };
    same_code::run(toolchain, &baseline, options)
}

/// One clone serves every commit, so that Cargo builds again only what differs between them.
fn build(commit: &str, llvm: Llvm, folder: &Path, plugin: &Path) -> Result<()> {
    let clone = folder.join("source");
    if !clone.exists() {
        answer(
            Command::new("git")
                .args(["clone", "--shared"])
                .arg(project::root())
                .arg(&clone),
        )?;
    }
    answer(
        Command::new("git")
            .args(["checkout", "--force", "--detach", commit])
            .current_dir(&clone),
    )?;
    fs::copy(cargo::build_plugin_of(&clone, llvm)?, plugin)?;
    Ok(())
}

fn git(arguments: &[&str]) -> Result<String> {
    answer(
        Command::new("git")
            .args(arguments)
            .current_dir(project::root()),
    )
}
