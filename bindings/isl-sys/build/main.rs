//! Finds isl's source, compiles it and binds its headers.

mod headers;
mod library;

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use cargo_metadata::MetadataCommand;

/// The configuration headers and our own C, relative to this package.
const C_DIR: &str = "c";

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed={C_DIR}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let isl = find_source()?;

    let library_dir = library::compile(&isl, &out)?;
    println!("cargo::rustc-link-search=native={}", library_dir.display());
    println!("cargo::rustc-link-lib=static={}", library::NAME);

    headers::bind(&isl, &out.join("bindings.rs"))?;
    let declarations = out.join("declarations.h");
    headers::expand(&isl, &declarations)?;
    println!("cargo::metadata=declarations={}", declarations.display());
    Ok(())
}

/// Asking for the metadata of all platforms is also what makes Cargo download the source.
fn find_source() -> Result<PathBuf> {
    let metadata = MetadataCommand::new().exec().context("cannot fetch the isl-rs crate")?;
    let carrier = metadata.packages.iter().find(|package| package.name == "isl-rs");
    Ok(carrier.context("isl-rs is not a dependency")?.manifest_path.with_file_name("isl").into())
}
