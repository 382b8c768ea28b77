//! Finds isl's source, compiles it and binds its headers.

mod headers;
mod library;

use std::env;
use std::path::PathBuf;

use anyhow::Result;

/// The configuration headers and our own C, relative to this package.
const C_DIR: &str = "c";

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed={C_DIR}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let isl = lory_isl_source::find(&out)?;

    let library_dir = library::compile(&isl, &out)?;
    println!("cargo::rustc-link-search=native={}", library_dir.display());
    println!("cargo::rustc-link-lib=static={}", library::NAME);

    headers::bind(&isl, &out.join("bindings.rs"))?;
    let declarations = out.join("declarations.h");
    headers::expand(&isl, &declarations)?;
    println!("cargo::metadata=declarations={}", declarations.display());
    Ok(())
}
