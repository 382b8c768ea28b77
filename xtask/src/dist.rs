//! `cargo xtask dist`: one tree of files, packed as a tarball and as a Debian package.

use std::env::{self, consts::ARCH};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use clap::ValueEnum;
use lory_test::process::answer;
use lory_test::project;
use lory_test::toolchain::Llvm;

use crate::{cargo, packages};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const DOCUMENTS: &str = "share/doc/lory";
/// Unless `DEBEMAIL` has the builder's name and address.
const MAINTAINER: &str = "The Lory developers <lory@maintainers.invalid>";

#[derive(clap::Args)]
pub struct Options {
    /// Build the conda package, for one version of LLVM, in place of the others
    #[arg(long)]
    pub conda: bool,
}

/// Returns the Debian package's path.
pub fn run() -> Result<PathBuf> {
    let scratch = tempfile::tempdir()?;
    let name = format!("lory-{VERSION}-{ARCH}-linux");
    let prefix = scratch.path().join(&name);
    let binaries = stage_binaries(&prefix)?;
    let script = project::root().join("packaging/stage.sh");
    answer(Command::new("sh").arg(script).arg(&prefix).arg(VERSION))?;
    // Whatever the umask was.
    answer(
        Command::new("chmod")
            .args(["-R", "u=rwX,go=rX"])
            .arg(&prefix),
    )?;

    let out = project::target_dir().join("dist");
    fs::create_dir_all(&out)?;
    let tarball = out.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args([
        "--create",
        "--gzip",
        "--sort=name",
        "--owner=0",
        "--group=0",
        "--numeric-owner",
        "--file",
    ]);
    answer(tar.arg(&tarball).arg(&name).current_dir(&scratch))?;
    println!("{}", tarball.display());

    let libraries = needed_libraries(&binaries, scratch.path())?;
    debian_package(&prefix, &libraries, &out).inspect(|package| println!("{}", package.display()))
}

/// Returns their new paths.
fn stage_binaries(prefix: &Path) -> Result<Vec<PathBuf>> {
    let mut binaries = Vec::new();
    let mut stage = |built: PathBuf, path: &str, mode| -> Result<()> {
        let staged = prefix.join(path);
        copy(&built, &staged)?;
        answer(Command::new("strip").arg("--strip-unneeded").arg(&staged))?;
        fs::set_permissions(&staged, Permissions::from_mode(mode))?;
        binaries.push(staged);
        Ok(())
    };
    for &llvm in Llvm::value_variants() {
        packages::install_llvm(llvm, &["dpkg-dev"])?;
        stage(
            cargo::build_plugin(llvm)?,
            &format!("lib/lory/{llvm}/liblory.so"),
            0o644,
        )?;
    }
    stage(cargo::build_command()?, "bin/lory", 0o755)?;
    Ok(binaries)
}

/// The packages of the shared libraries that `binaries` load, as a `Depends` field.
fn needed_libraries(binaries: &[PathBuf], scratch: &Path) -> Result<String> {
    // The tool insists on a source package.
    write(&scratch.join("debian/control"), String::new())?;
    let mut tool = Command::new("dpkg-shlibdeps");
    let line = answer(
        tool.args(["-O", "--warnings=0"])
            .args(binaries)
            .current_dir(scratch),
    )?;
    Ok(line
        .strip_prefix("shlibs:Depends=")
        .context("dpkg-shlibdeps found no libraries")?
        .into())
}

/// Moves `prefix` into the package.
fn debian_package(prefix: &Path, libraries: &str, out: &Path) -> Result<PathBuf> {
    let maintainer = env::var("DEBEMAIL").unwrap_or(MAINTAINER.into());
    let changelog = prefix.join(DOCUMENTS).join("changelog");
    let mut last_commit = Command::new("git");
    last_commit
        .args(["log", "-1", "--format=%cD"])
        .current_dir(project::root());
    let entry = template("debian/changelog")?
        .replace("@MAINTAINER@", &maintainer)
        .replace("@DATE@", &answer(&mut last_commit)?);
    write(&changelog, entry)?;
    fs::set_permissions(&changelog, Permissions::from_mode(0o644))?;
    answer(
        Command::new("gzip")
            .args(["--best", "--no-name"])
            .arg(changelog),
    )?;
    let architecture = answer(Command::new("dpkg").arg("--print-architecture"))?;
    let usage = answer(
        Command::new("du")
            .args(["--summarize", "--apparent-size", "-k"])
            .arg(prefix),
    )?;
    let control = template("debian/control")?
        .replace("@MAINTAINER@", &maintainer)
        .replace("@ARCHITECTURE@", &architecture)
        .replace("@KIBIBYTES@", usage.split('\t').next().unwrap_or_default())
        .replace("@LIBRARIES@", libraries);
    let root = prefix.with_file_name("package");
    write(&root.join("DEBIAN/control"), control)?;
    fs::rename(prefix, root.join("usr"))?;
    let sums =
        "find usr -type f -exec md5sum {} + | sort -k2 > DEBIAN/md5sums && chmod 644 DEBIAN/*";
    answer(Command::new("sh").args(["-c", sums]).current_dir(&root))?;
    for folder in [root.clone(), root.join("DEBIAN")] {
        fs::set_permissions(folder, Permissions::from_mode(0o755))?;
    }
    let package = out.join(format!("lory_{VERSION}_{architecture}.deb"));
    answer(
        Command::new("dpkg-deb")
            .args(["--root-owner-group", "--build"])
            .arg(root)
            .arg(&package),
    )?;
    Ok(package)
}

fn template(name: &str) -> Result<String> {
    Ok(
        fs::read_to_string(project::root().join("packaging").join(name))?
            .replace("@VERSION@", VERSION),
    )
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    write(
        to,
        fs::read(from).with_context(|| format!("reading {}", from.display()))?,
    )
}

fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(path.parent().context("the path has no folder")?)?;
    fs::write(path, content).with_context(|| format!("writing {}", path.display()))
}
