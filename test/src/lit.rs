//! Runs the lit and FileCheck suites under `test/lit`.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::score::Score;
use crate::toolchain::{Language, Llvm, Toolchain};
use crate::{process, project};

/// Runs the tests whose path matches `filter`, a regular expression.
pub fn run(toolchain: &Toolchain, command: &Path, filter: Option<&str>) -> Result<Score> {
    let outputs = project::target_dir().join(format!("lit{}", toolchain.llvm));
    let mut parameters = vec![
        ("llvm_bin", toolchain.llvm_bin.as_path()),
        ("plugin", &toolchain.plugin),
        ("command", command),
        ("gomp", &toolchain.gomp),
        ("outputs", &outputs),
    ];
    if toolchain.compiles(Language::Rust) {
        parameters.push(("rustc", toolchain.rustc()?));
    }
    let mut lit = Command::new(toolchain.llvm_bin.join(match toolchain.llvm {
        Llvm::Version19 => "../build/utils/lit/lit.py",
        _ => "lit",
    }));
    lit.arg(format!("--param=llvm={}", toolchain.llvm));
    if toolchain.compiles(Language::Fortran) {
        lit.arg(format!("--param=flang={}", toolchain.flang()));
    }
    lit.arg("--verbose").arg(project::root().join("test/lit"));
    lit.args(
        parameters
            .iter()
            .map(|(name, path)| format!("--param={name}={}", path.display())),
    );
    lit.args(filter.map(|filter| format!("--filter={filter}")));

    let mut score = Score::default();
    let success = process::stream(&mut lit, |line| {
        match line.split_once(": Lory :: ").map(|(verdict, _)| verdict) {
            Some("PASS") => return score.passed += 1,
            Some("FAIL" | "XFAIL" | "XPASS" | "UNRESOLVED" | "TIMEOUT") => score.failed += 1,
            _ => {}
        }
        println!("{line}");
    })?;
    Ok(score.with_runner_success(success))
}
