//! Finds the source of isl inside the `isl-rs` crate, for a build script.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::MetadataCommand;

const MANIFEST: &str = r#"
[package]
name = "finder"
edition = "2024"

[lib]
path = "lib.rs"

[dependencies]
isl-rs = "=0.3.1"

[workspace]
"#;

/// Asks Cargo about a package in `scratch` that needs nothing else. A question about the workspace would need every
/// dependency of its tests too, and so the network, and could rewrite its lock file.
pub fn find(scratch: &Path) -> Result<PathBuf> {
    let folder = scratch.join("finder");
    // An earlier lock file may name versions that are gone.
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("Cargo.toml"), MANIFEST)?;
    let mut question = MetadataCommand::new();
    question
        .manifest_path(folder.join("Cargo.toml"))
        .other_options(["--offline".into()]);
    let metadata = question
        .exec()
        .context("Cargo has not fetched the isl-rs crate")?;
    let carrier = metadata
        .packages
        .iter()
        .find(|package| package.name == "isl-rs");
    Ok(carrier
        .context("Cargo does not list isl-rs")?
        .manifest_path
        .with_file_name("isl")
        .into())
}
