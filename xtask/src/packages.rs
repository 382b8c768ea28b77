//! Installs the Debian packages that are missing.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use lory_test::process::{answer, shell_line};
use lory_test::toolchain::Llvm;

pub const CSMITH: [&str; 2] = ["csmith", "libcsmith-dev"];
pub const TESTS: [&str; 15] = [
    CSMITH[0],
    CSMITH[1],
    "make",
    "cmake",
    "meson",
    "ninja-build",
    "ccache",
    "chromium",
    // To link and run whole programs for other targets.
    "qemu-user",
    "libc6-dev-i386-cross",
    "libgcc-12-dev-i386-cross",
    "libc6-dev-armhf-cross",
    "libgcc-12-dev-armhf-cross",
    "libc6-dev-arm64-cross",
    "libgcc-12-dev-arm64-cross",
];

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
    let list = tempfile::NamedTempFile::new()?;
    fs::write(&list, source_list()?)?;
    let apt_get = |arguments: &[&str]| apt_get(list.path(), arguments);
    // One unreachable source fails the update, though it may have nothing that we need.
    if let Err(error) = apt_get(&["update"]) {
        eprintln!("warning: {error:#}");
    }
    apt_get(&[&["install", "--yes", "--no-install-recommends"], &missing[..]].concat())
        .with_context(|| format!("install these packages, then try again: {}", missing.join(" ")))
}

/// The system's `sources.list`, with what it lacks. The system's own file stays as it is.
fn source_list() -> Result<String> {
    let mut query = Command::new("apt-get");
    query.args(["indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"]);
    let own = fs::read_to_string("/etc/apt/sources.list").unwrap_or_default();
    let Some(line) = missing_security_source(&answer(&mut query)?) else { return Ok(own) };
    eprintln!("Debian 12 has LLVM 22 among its security updates. Using this source too: {line}");
    Ok(format!("{own}\n{line}\n"))
}

/// Debian's installer sets that source up, but `debootstrap` does not. Mirrors keep it beside the main one.
fn missing_security_source(suites_and_mirrors: &str) -> Option<String> {
    let mirror_of = |suite| suites_and_mirrors.lines().find_map(|line| line.strip_prefix(suite));
    let mirror = mirror_of("bookworm ")?.strip_suffix("/debian/")?;
    let line = format!("deb {mirror}/debian-security bookworm-security main");
    mirror_of("bookworm-security ").is_none().then_some(line)
}

fn not_installed<'a>(packages: &[&'a str], statuses: &str) -> Vec<&'a str> {
    let installed: Vec<_> = statuses.lines().filter_map(|line| line.strip_suffix(" installed")).collect();
    packages.iter().copied().filter(|package| !installed.contains(package)).collect()
}

fn apt_get(source_list: &Path, arguments: &[&str]) -> Result<()> {
    let is_root = answer(Command::new("id").arg("-u"))? == "0";
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args((!is_root).then_some("env"));
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-q", "-o"]);
    command.arg(format!("Dir::Etc::SourceList={}", source_list.display())).args(arguments);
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

    #[test]
    fn only_a_bare_debian_12_needs_another_source() {
        let bare = "bookworm http://mirror.example/debian/\n";
        let line = "deb http://mirror.example/debian-security bookworm-security main";
        assert_eq!(missing_security_source(bare).as_deref(), Some(line));
        assert_eq!(
            missing_security_source(&format!("{bare}bookworm-security http://other.example/\n")),
            None
        );
        assert_eq!(missing_security_source("trixie http://mirror.example/debian/\n"), None);
    }
}
