//! Compiles isl into a static library.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::C_DIR;

pub const NAME: &str = "lory_isl";

/// What `$(MP_SRC)` in isl's makefile stands for with small-integer imath.
const INTEGER_SOURCES: [&str; 6] = [
    "imath_wrap/gmp_compat.c",
    "imath_wrap/imath.c",
    "imath_wrap/imrat.c",
    "isl_imath.c",
    "isl_int_sioimath.c",
    "isl_val_sioimath.c",
];

/// Returns the folder that holds the library.
///
/// Compiling takes over a minute, and Cargo runs a build script afresh for Clippy and for each set
/// of features of its dependencies. Those runs share one library, in the target folder.
pub fn compile(isl: &Path, out: &Path) -> Result<PathBuf> {
    let mut build = cc::Build::new();
    build
        .files(sources(isl)?)
        .includes([
            Path::new(C_DIR),
            isl,
            &isl.join("include"),
            &isl.join("imath_wrap"),
        ])
        .opt_level(2)
        .debug(false)
        .pic(true)
        .flag("-fvisibility=hidden")
        .warnings(false)
        .cargo_metadata(false);

    let shared = scratch::path(NAME).join(format!("{:016x}", fingerprint(&build)?));
    let archive = format!("lib{NAME}.a");
    if !shared.join(&archive).exists() {
        build.try_compile(NAME)?;
        fs::create_dir_all(&shared)?;
        // A rename is atomic, so an interrupted build leaves no partial library behind.
        fs::rename(out.join(&archive), shared.join(&archive))?;
    }
    Ok(shared)
}

fn sources(isl: &Path) -> Result<Vec<PathBuf>> {
    let makefile = fs::read_to_string(isl.join("Makefile.am"))?.replace("\\\n", " ");
    let listed = makefile
        .lines()
        .find_map(|line| line.strip_prefix("libisl_la_SOURCES ="));
    let listed = listed
        .context("isl's makefile lists no sources")?
        .split_whitespace();
    let theirs = listed
        .filter(|name| name.ends_with(".c"))
        .chain(INTEGER_SOURCES);
    Ok(theirs
        .map(|name| isl.join(name))
        .chain([Path::new(C_DIR).join("counters.c")])
        .collect())
}

/// Covers all that decides the library's contents. isl's version is part of its files' paths.
fn fingerprint(build: &cc::Build) -> Result<u64> {
    let mut hasher = DefaultHasher::new();
    let compiler = build.try_get_compiler()?;
    (compiler.path(), compiler.args(), std::env::var("TARGET")?).hash(&mut hasher);
    build.get_files().for_each(|file| file.hash(&mut hasher));
    for file in [
        "counters.c",
        "counters.h",
        "gitversion.h",
        "isl/stdint.h",
        "isl_config.h",
    ] {
        fs::read(Path::new(C_DIR).join(file))?.hash(&mut hasher);
    }
    Ok(hasher.finish())
}
