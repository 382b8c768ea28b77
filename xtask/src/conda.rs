//! Installs from conda-forge, with `micromamba`: the versions of LLVM that Debian lacks, and the tool that builds the recipe.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use lory_test::process::{answer, shell_line};
use lory_test::project;
use lory_test::toolchain::Llvm;

fn succeed(command: &mut Command) -> Result<()> {
    let status = command
        .status()
        .with_context(|| format!("running {}", shell_line(command)))?;
    ensure!(status.success(), "{} failed", shell_line(command));
    Ok(())
}

/// `arguments` are its subcommand and the packages.
pub fn micromamba(prefix: &Path, arguments: &[&str]) -> Result<()> {
    let mut command = Command::new("micromamba");
    command
        .args(arguments)
        .args(["--yes", "--quiet", "--channel=conda-forge", "--prefix"]);
    succeed(command.arg(prefix)).context("this needs micromamba")
}

/// Installs clang without conda's sysroot and GCC. It then uses the system's, and so has the same cross targets as
/// Debian's clang. The link to `lit` is made last, and marks a complete installation.
pub fn install_llvm(llvm: Llvm, prefix: &Path) -> Result<()> {
    let bin = prefix.join("bin");
    let last_file = bin.join("lit");
    if last_file.exists() {
        return Ok(());
    }
    eprintln!("Installing LLVM {llvm} into {}", prefix.display());
    if prefix.exists() {
        fs::remove_dir_all(prefix)?;
    }
    let [llvmdev, lld] = ["llvmdev", "lld"].map(|name| format!("{name}={llvm}"));
    let clang = format!("clang-{llvm}");
    micromamba(prefix, &["create", &llvmdev, &lld, &clang])?;
    let sanitizers = match llvm {
        Llvm::Version20 => "compiler-rt".to_owned(),
        _ => format!("compiler-rt{llvm}"),
    };
    micromamba(
        prefix,
        &[
            "install",
            "--no-deps",
            &format!("{sanitizers}={llvm}"),
            &format!("{sanitizers}_linux-64={llvm}"),
        ],
    )?;
    for name in ["clang", "clang++"] {
        symlink(&clang, bin.join(name))?;
    }
    for name in ["FileCheck", "count", "not", "split-file"] {
        symlink(Path::new("../libexec/llvm").join(name), bin.join(name))?;
    }
    let debian_bin =
        answer(Command::new(format!("llvm-config-{}", Llvm::Version22)).arg("--bindir"))?;
    Ok(symlink(Path::new(&debian_bin).join("lit"), last_file)?)
}

/// Builds `packaging/conda` from the checkout, and returns the channel that holds the package.
pub fn build_package(llvm: Llvm) -> Result<PathBuf> {
    let (tools, channel) = (
        project::target_dir().join("rattler-build"),
        project::target_dir().join("dist/conda"),
    );
    let tool = tools.join("bin/rattler-build");
    if !tool.exists() {
        micromamba(&tools, &["create", "rattler-build"])?;
    }
    succeed(
        Command::new(tool)
            .args([
                "build",
                "--channel=conda-forge",
                &format!("--variant=llvm={llvm}"),
                "--recipe",
            ])
            .arg(project::root().join("packaging/conda/recipe.yaml"))
            .arg("--output-dir")
            .arg(&channel),
    )?;
    Ok(channel)
}
