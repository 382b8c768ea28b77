//! Prints the notices of all crates that the plugin and the command link, for the packages' `copyright`.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{MetadataCommand, Package};

const NOTICE_NAMES: [&str; 5] = ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"];

/// Each crate with its license, and then each distinct notice once.
fn main() -> Result<()> {
    let linked = linked_crates()?;
    let metadata = MetadataCommand::new()
        .other_options(["--locked".into(), "--filter-platform=host-tuple".into()])
        .exec()?;
    let is_foreign_and_linked = |package: &&Package| {
        package.source.is_some()
            && linked.contains(&format!("{} v{}", package.name, package.version))
    };
    let mut users = BTreeMap::<String, BTreeSet<&str>>::new();
    for package in metadata.packages.iter().filter(is_foreign_and_linked) {
        let license = (package.license.as_ref())
            .with_context(|| format!("{} names no license", package.name))?;
        println!("  {} {}: {license}", package.name, package.version);
        for notice in notices(package)? {
            users.entry(notice).or_default().insert(&package.name);
        }
    }
    for (notice, crates) in users {
        println!(
            "\n---- {} ----\n\n{notice}",
            Vec::from_iter(crates).join(", ")
        );
    }
    Ok(())
}

/// As `NAME vVERSION`.
fn linked_crates() -> Result<BTreeSet<String>> {
    let tree = Command::new(env::var_os("CARGO").context("run this with `cargo run`")?)
        .args(["tree", "--locked", "--package=lory", "--package=lory-cli"])
        .args(["--edges=normal,no-proc-macro", "--prefix=none"])
        .output()?;
    ensure!(
        tree.status.success(),
        "{}",
        String::from_utf8_lossy(&tree.stderr)
    );
    let name_and_version = |line: &str| line.split(' ').take(2).collect::<Vec<_>>().join(" ");
    Ok(String::from_utf8(tree.stdout)?
        .lines()
        .map(name_and_version)
        .collect())
}

/// Without the Apache License itself, of which Debian wants no further copy.
fn notices(package: &Package) -> Result<Vec<String>> {
    let mut notices = Vec::new();
    for entry in fs::read_dir(package.manifest_path.with_file_name(""))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_uppercase();
        if entry.path().is_file() && NOTICE_NAMES.iter().any(|start| name.starts_with(start)) {
            notices.push(
                String::from_utf8_lossy(&fs::read(entry.path())?)
                    .trim()
                    .replace('\r', ""),
            );
        }
    }
    notices.retain(|notice| {
        !notice.contains("TERMS AND CONDITIONS FOR USE, REPRODUCTION, AND DISTRIBUTION")
    });
    Ok(notices)
}
