//! Copies a project so that a build of the copy starts afresh, and cannot reach the user's own.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use walkdir::{DirEntry, WalkDir};

const MAX_FILES: usize = 200_000;
const MAX_BYTES: u64 = 4 << 30;
/// Older than any source. To some tools, a time of zero means a missing file.
pub const LONG_AGO: Duration = Duration::from_secs(24 * 3600);

/// A folder with one of these is CMake's, Meson's or Cargo's. Their files hold absolute paths.
const BUILD_FOLDER_MARKS: [&str; 3] = ["CMakeCache.txt", "meson-private", "CACHEDIR.TAG"];
/// What CMake leaves beside the sources, if it is run among them.
const CMAKE_PRODUCTS: [&str; 5] = [
    "CMakeCache.txt",
    "CMakeFiles",
    "Makefile",
    "build.ninja",
    "cmake_install.cmake",
];
/// How objects, executables, archives and bitcode start.
const PRODUCT_MAGIC: [&[u8]; 4] = [b"\x7fELF", b"!<arch>", b"!<thin>", b"BC\xc0\xde"];

/// A project's folders and files, each folder before what it holds.
pub struct Listing {
    root: PathBuf,
    entries: Vec<DirEntry>,
}

impl Listing {
    /// Links are followed, so that nothing in a copy leads back out of it. `scratch` is left out.
    pub fn of(root: &Path, scratch: &Path) -> Result<Listing> {
        let is_wanted = |entry: &DirEntry| {
            entry.depth() == 0 || entry.path() != scratch && !is_generated(entry.path(), root)
        };
        let (mut entries, mut bytes) = (Vec::new(), 0);
        // Links that lead nowhere or in a circle give errors, and no build needs them.
        for entry in WalkDir::new(root)
            .follow_links(true)
            .into_iter()
            .filter_entry(is_wanted)
            .flatten()
        {
            bytes += entry.metadata()?.len();
            ensure!(
                entries.len() < MAX_FILES && bytes <= MAX_BYTES,
                "{} is too large to copy: the limit is {MAX_FILES} files and {} GiB",
                root.display(),
                MAX_BYTES >> 30
            );
            entries.push(entry);
        }
        Ok(Listing {
            root: root.into(),
            entries,
        })
    }

    pub fn copy_to(&self, folder: &Path) -> Result<()> {
        for entry in &self.entries {
            let copy = folder.join(entry.path().strip_prefix(&self.root)?);
            let copied = if entry.file_type().is_dir() {
                fs::create_dir_all(copy)
            } else if entry.file_type().is_file() {
                copy_file(entry.path(), &copy)
            } else {
                Ok(())
            };
            copied.with_context(|| format!("cannot copy {}", entry.path().display()))?;
        }
        Ok(())
    }
}

fn is_generated(path: &Path, root: &Path) -> bool {
    let has_cmake_run_here = path.with_file_name("CMakeCache.txt").exists();
    let is_build_folder = BUILD_FOLDER_MARKS
        .iter()
        .any(|mark| path.join(mark).exists())
        && !path.join("CMakeLists.txt").exists()
        && path != root;
    is_build_folder || has_cmake_run_here && CMAKE_PRODUCTS.iter().any(|name| path.ends_with(name))
}

/// A source keeps its time. What a compiler made becomes old rather than absent: make then builds
/// it again, but a library that came with the project is still there.
fn copy_file(original: &Path, copy: &Path) -> io::Result<()> {
    fs::copy(original, copy)?;
    let (file, mut start) = (File::open(copy)?, Vec::new());
    (&file).take(8).read_to_end(&mut start)?;
    let is_product = PRODUCT_MAGIC.iter().any(|magic| start.starts_with(magic))
        || original
            .extension()
            .is_some_and(|extension| extension == "mod");
    file.set_modified(match is_product {
        true => SystemTime::UNIX_EPOCH + LONG_AGO,
        false => fs::metadata(original)?.modified()?,
    })
}
