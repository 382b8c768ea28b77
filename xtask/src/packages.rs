//! Installs the Debian packages that are missing, and removes none.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use lory_test::process::{answer, shell_line};
use lory_test::toolchain::Llvm;

use crate::conda;

const INSTALL: [&str; 2] = ["install", "--no-install-recommends"];

pub const CSMITH: [&str; 2] = ["csmith", "libcsmith-dev"];
pub const TESTS: [&str; 18] = [
    CSMITH[0],
    CSMITH[1],
    "make",
    "python3-pip",
    "cmake",
    "meson",
    "ninja-build",
    "ccache",
    "chromium",
    // As compilers that the plugin has to refuse.
    "clang-14",
    "clang-19",
    // To link and run whole programs for other targets.
    "qemu-user",
    "libc6-dev-i386-cross",
    "libgcc-12-dev-i386-cross",
    "libc6-dev-armhf-cross",
    "libgcc-12-dev-armhf-cross",
    "libc6-dev-arm64-cross",
    "libgcc-12-dev-arm64-cross",
];

/// The compilers and headers of that LLVM, and `others` from Debian.
pub fn install_llvm(llvm: Llvm, others: &[&str]) -> Result<()> {
    match llvm.conda_prefix() {
        None => install_missing(&toolchain(llvm), others),
        Some(prefix) => {
            // Debian's LLVM 22 is needed too: bindgen makes isl's bindings with its libclang.
            install_missing(&toolchain(Llvm::Version22), others)?;
            conda::install_llvm(llvm, &prefix)
        }
    }
}

fn toolchain(llvm: Llvm) -> Vec<String> {
    let for_all = [
        "gcc",
        "g++",
        "python3",
        "llvm-#-dev",
        "llvm-#-tools",
        "clang-#",
        "libclang-rt-#-dev",
        "flang-#",
        "lld-#",
    ];
    // Only one version of libomp can be installed, and bindgen needs only one libclang.
    let for_newest = ["libclang-#-dev", "libomp-#-dev"]
        .into_iter()
        .filter(|_| llvm == Llvm::Version22);
    for_all
        .into_iter()
        .chain(for_newest)
        .map(|name| name.replace('#', &llvm.to_string()))
        .collect()
}

fn install_missing(toolchain: &[String], others: &[&str]) -> Result<()> {
    let packages: Vec<_> = toolchain
        .iter()
        .map(String::as_str)
        .chain(others.iter().copied())
        .collect();
    let mut query = Command::new("dpkg-query");
    query
        .args(["--show", "--showformat=${Package} ${db:Status-Status}\n"])
        .args(&packages);
    // Its status is no help: it fails for any package that it has never seen.
    let Ok(output) = query.output() else {
        eprintln!(
            "This is not Debian. Assuming that you have the equivalents of: {}",
            packages.join(" ")
        );
        return Ok(());
    };
    let missing = not_installed(&packages, &String::from_utf8_lossy(&output.stdout));
    if missing.is_empty() {
        return Ok(());
    }
    let list = tempfile::NamedTempFile::new()?;
    let added_source = write_source_list(list.path())?;
    let simulate = |packages: &[&str]| simulate(list.path(), packages);
    // Before the update too, so that a package that stays out does not ask for root on every run.
    let missing = without_conflicts(missing, simulate);
    if missing.is_empty() {
        return Ok(());
    }
    eprintln!(
        "Installing the missing system packages: {}",
        missing.join(" ")
    );
    if let Some(line) = added_source {
        eprintln!(
            "Debian 12 has LLVM 22 among its security updates. Using this source too: {line}"
        );
    }
    // One unreachable source fails the update, though it may have nothing that we need.
    if let Err(error) = apt_get(list.path(), &["update"]) {
        eprintln!("warning: {error:#}");
    }
    let missing = without_conflicts(missing, simulate);
    apt_get(
        list.path(),
        &[&INSTALL[..], &["--yes", "--no-remove"], &missing].concat(),
    )
    .with_context(|| {
        format!(
            "install these packages, then try again: {}",
            missing.join(" ")
        )
    })
}

/// Leaves out, and says so, the packages that apt could only install by removing others.
fn without_conflicts(packages: Vec<&str>, simulate: impl Fn(&[&str]) -> String) -> Vec<&str> {
    let removed_by = |packages: &[&str]| {
        let steps = simulate(packages);
        steps
            .lines()
            .filter_map(|step| step.strip_prefix("Remv ")?.split(' ').next())
            .collect::<Vec<_>>()
            .join(" ")
    };
    if removed_by(&packages).is_empty() {
        return packages;
    }
    let is_harmless = |package: &&str| {
        let removed = removed_by(&[package]);
        if !removed.is_empty() {
            eprintln!("warning: {package} is not installed, since that would remove {removed}");
            if package.starts_with("libomp") {
                eprintln!("warning: the tests that need LLVM's OpenMP runtime are skipped");
            }
        }
        removed.is_empty()
    };
    packages.into_iter().filter(is_harmless).collect()
}

/// The steps that apt would take. There are none if it does not know a package yet.
fn simulate(source_list: &Path, packages: &[&str]) -> String {
    let mut command = Command::new("apt-get");
    command
        .args(["--simulate", "-o", &source_option(source_list)])
        .args(INSTALL)
        .args(packages);
    answer(&mut command).unwrap_or_default()
}

fn source_option(source_list: &Path) -> String {
    format!("Dir::Etc::SourceList={}", source_list.display())
}

/// Copies the system's `sources.list`, and returns the line that it adds to the copy, if any.
fn write_source_list(path: &Path) -> Result<Option<String>> {
    let mut query = Command::new("apt-get");
    query.args([
        "indextargets",
        "--no-release-info",
        "--format",
        "$(RELEASE) $(REPO_URI)",
    ]);
    let system = fs::read_to_string("/etc/apt/sources.list").unwrap_or_default();
    let added = missing_security_source(&answer(&mut query)?);
    fs::write(
        path,
        format!("{system}\n{}\n", added.as_deref().unwrap_or_default()),
    )?;
    Ok(added)
}

/// The line for `bookworm-security`, which has LLVM 22, if Debian 12 lacks that source. Debian's installer sets it up,
/// but `debootstrap` does not. Mirrors keep it beside the main archive.
fn missing_security_source(suites_and_mirrors: &str) -> Option<String> {
    let mirror_of = |suite| {
        suites_and_mirrors
            .lines()
            .find_map(|line| line.strip_prefix(suite))
    };
    let mirror = mirror_of("bookworm ")?.strip_suffix("/debian/")?;
    let line = format!("deb {mirror}/debian-security bookworm-security main");
    mirror_of("bookworm-security ").is_none().then_some(line)
}

fn not_installed<'a>(packages: &[&'a str], statuses: &str) -> Vec<&'a str> {
    let installed: Vec<_> = statuses
        .lines()
        .filter_map(|line| line.strip_suffix(" installed"))
        .collect();
    packages
        .iter()
        .copied()
        .filter(|package| !installed.contains(package))
        .collect()
}

fn apt_get(source_list: &Path, arguments: &[&str]) -> Result<()> {
    let is_root = rustix::process::geteuid().is_root();
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args((!is_root).then_some("env"));
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-q", "-o"]);
    command.arg(source_option(source_list)).args(arguments);
    let status = command
        .status()
        .with_context(|| format!("running {}", shell_line(&command)))?;
    ensure!(status.success(), "{} failed", shell_line(&command));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removed_and_unknown_packages_are_missing() {
        let statuses = "gcc installed\nlld-22 not-installed\nclang-22 config-files\n";
        let missing = not_installed(&["gcc", "lld-22", "clang-22", "flang-22"], statuses);
        assert_eq!(missing, ["lld-22", "clang-22", "flang-22"]);
    }

    #[test]
    fn a_package_that_would_displace_another_stays_out() {
        let simulate = |packages: &[&str]| match packages.contains(&"libomp-22-dev") {
            true => "Remv libomp-14-dev [1:14.0.6-12]\nInst libomp-22-dev (1:22.1.8)\n".to_owned(),
            false => "Inst lld-22 (1:22.1.8)\n".to_owned(),
        };
        assert_eq!(
            without_conflicts(vec!["lld-22", "libomp-22-dev", "cmake"], simulate),
            ["lld-22", "cmake"]
        );
    }

    #[test]
    fn only_a_bare_debian_12_needs_another_source() {
        let bare = "bookworm http://mirror.example/debian/\n";
        let line = "deb http://mirror.example/debian-security bookworm-security main";
        assert_eq!(missing_security_source(bare).as_deref(), Some(line));
        assert_eq!(
            missing_security_source(&format!("{bare}bookworm-security http://other.example/\n")),
            None
        );
        assert_eq!(
            missing_security_source("trixie http://mirror.example/debian/\n"),
            None
        );
    }
}
