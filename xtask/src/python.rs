//! Runs ruff. The project has no Python but the helpers of its tests.

use std::process::Command;

use anyhow::{Context, Result};
use lory_test::score::Score;
use lory_test::toolchain::TIME_LIMIT;
use lory_test::{process, project};

const RUFF: &str = "ruff==0.14.0";

pub fn lint() -> Result<Score> {
    let folder = project::target_dir().join(RUFF.replace("==", "-"));
    let ruff = folder.join("bin/ruff");
    if !ruff.exists() {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--upgrade", RUFF, "--target"]);
        process::run(pip.arg(&folder), TIME_LIMIT).context("installing ruff")?;
    }
    let status = Command::new(ruff)
        .args(["check", "--no-cache"])
        .arg(project::root())
        .status()?;
    Ok(Score::of_one(status.success()))
}
