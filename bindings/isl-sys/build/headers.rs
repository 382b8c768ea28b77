//! Turns isl's headers into Rust declarations, and into input for the safe layer's generator.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::C_DIR;

/// Writes the raw bindings. Enums stay integers, since C may return any value.
pub fn bind(isl: &Path, output: &Path) -> Result<()> {
    bindgen::builder()
        .header(format!("{C_DIR}/api.h"))
        .clang_arg(format!("-I{C_DIR}"))
        .clang_arg(format!("-I{}", isl.join("include").display()))
        .allowlist_function("(isl|lory)_.*|free")
        .allowlist_var("ISL_.*")
        .opaque_type("FILE|_IO_FILE")
        .prepend_enum_name(false)
        .layout_tests(false)
        .merge_extern_blocks(true)
        .generate()?
        .write_to_file(output)?;
    Ok(())
}

/// Writes the preprocessed headers, with the ownership annotations left in.
pub fn expand(isl: &Path, output: &Path) -> Result<()> {
    let mut build = cc::Build::new();
    build
        .file(format!("{C_DIR}/api.h"))
        .include(C_DIR)
        .include(isl.join("include"))
        .flag("-P");
    for annotation in ["__isl_give", "__isl_take", "__isl_keep", "__isl_null"] {
        // A macro is not expanded inside itself, so this overrides isl's empty definition.
        build.define(annotation, annotation);
    }
    Ok(fs::write(output, build.try_expand()?)?)
}
