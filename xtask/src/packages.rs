//! Installs the Debian packages that are missing.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use lory_test::process::{answer, shell_line};
use lory_test::toolchain::Llvm;

pub const CSMITH: [&str; 2] = ["csmith", "libcsmith-dev"];
pub const TESTS: [&str; 8] =
    ["qemu-user", CSMITH[0], CSMITH[1], "make", "cmake", "meson", "ninja-build", "chromium"];

pub fn toolchain(llvm: Llvm) -> Vec<String> {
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
    let for_newest = ["libclang-#-dev", "libomp-#-dev"].into_iter().filter(|_| llvm == Llvm::Version22);
    for_all.into_iter().chain(for_newest).map(|name| name.replace('#', &llvm.to_string())).collect()
}

pub fn install_missing(toolchain: &[String], others: &[&str]) -> Result<()> {
    let packages: Vec<_> = toolchain.iter().map(String::as_str).chain(others.iter().copied()).collect();
    let mut query = Command::new("dpkg-query");
    query.args(["--show", "--showformat=${Package} ${db:Status-Status}\n"]).args(&packages);
    // Its status is no help: it fails for any package that it has never seen.
    let Ok(output) = query.output() else {
        eprintln!("This is not Debian. Assuming that you have the equivalents of: {}", packages.join(" "));
        return Ok(());
    };
    let missing = not_installed(&packages, &String::from_utf8_lossy(&output.stdout));
    if missing.is_empty() {
        return Ok(());
    }
    eprintln!("Installing the missing system packages: {}", missing.join(" "));
    // One unreachable source fails the update, though it may have nothing that we need.
    if let Err(error) = apt_get(&["update"]) {
        eprintln!("warning: {error:#}");
    }
    apt_get(&[&["install", "--yes", "--no-install-recommends"], &missing[..]].concat())
        .with_context(|| format!("install these packages, then try again: {}", missing.join(" ")))
}

fn not_installed<'a>(packages: &[&'a str], statuses: &str) -> Vec<&'a str> {
    let installed: Vec<_> = statuses.lines().filter_map(|line| line.strip_suffix(" installed")).collect();
    packages.iter().copied().filter(|package| !installed.contains(package)).collect()
}

fn apt_get(arguments: &[&str]) -> Result<()> {
    let is_root = answer(Command::new("id").arg("-u"))? == "0";
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args((!is_root).then_some("env"));
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-q"]).args(arguments);
    let status = command.status().with_context(|| format!("running {}", shell_line(&command)))?;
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
}
