//! Copies a project so that a build of the copy starts afresh, and cannot reach the user's own.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use walkdir::{DirEntry, WalkDir};

use super::folder_names::FolderNames;
use super::outputs::is_binary;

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
/// Fortran's modules, and libtool's objects and archives, which are text.
const PRODUCT_EXTENSIONS: [&str; 4] = ["mod", "smod", "lo", "la"];
/// A larger file is data, and is not searched for the project's path.
const MAX_SCRIPT_BYTES: u64 = 16 << 20;

pub struct Listing {
    root: PathBuf,
    names: FolderNames,
    /// Folders and files, each folder before what it holds.
    entries: Vec<DirEntry>,
    links: Vec<InnerLink>,
}

/// A link to a place in the project, which a build may be yet to make. Both paths start at the root.
struct InnerLink {
    path: PathBuf,
    target: PathBuf,
}

impl Listing {
    /// Links that lead out of the project are followed, so that none in a copy does. `scratch` is
    /// left out.
    pub fn of(root: &Path, names: FolderNames, scratch: &Path) -> Result<Listing> {
        let (mut entries, mut links, mut bytes) = (Vec::new(), Vec::new(), 0);
        let mut walk = WalkDir::new(root).follow_links(true).into_iter();
        while let Some(found) = walk.next() {
            let path = found
                .as_ref()
                .map_or_else(|error| error.path(), |entry| Some(entry.path()));
            let link = path.and_then(|path| InnerLink::at(path, root));
            let is_link = link.is_some();
            links.extend(link);
            // The walk fails on a dangling or circular link. One within the project is in `links`; others are dropped.
            let Ok(entry) = found else { continue };
            let is_unwanted = is_link || entry.path() == scratch || is_generated(entry.path());
            if entry.depth() > 0 && is_unwanted {
                if entry.file_type().is_dir() {
                    walk.skip_current_dir();
                }
                continue;
            }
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
            names,
            entries,
            links,
        })
    }

    /// The copy is to be used at `workplace`, which takes the place of the project's path in it.
    pub fn copy_to(&self, folder: &Path, workplace: &Path) -> Result<()> {
        for entry in &self.entries {
            let copy = folder.join(entry.path().strip_prefix(&self.root)?);
            let copied = if entry.file_type().is_dir() {
                fs::create_dir_all(copy)
            } else if entry.file_type().is_file() {
                self.copy_file(entry.path(), &copy, workplace)
            } else {
                Ok(())
            };
            copied.with_context(|| format!("cannot copy {}", entry.path().display()))?;
        }
        for InnerLink { path, target } in &self.links {
            symlink(workplace.join(target), folder.join(path))
                .with_context(|| format!("cannot copy {}", path.display()))?;
        }
        Ok(())
    }

    /// A source keeps its time. What a compiler made becomes old rather than absent: make then
    /// builds it again, but a library that came with the project is still there.
    fn copy_file(&self, original: &Path, copy: &Path, workplace: &Path) -> io::Result<()> {
        let (metadata, mut start) = (fs::metadata(original)?, Vec::new());
        File::open(original)?
            .take(MAX_SCRIPT_BYTES)
            .read_to_end(&mut start)?;
        if metadata.len() <= MAX_SCRIPT_BYTES && !is_binary(&start) {
            fs::write(copy, self.names.replace_in(&start, workplace))?;
            fs::set_permissions(copy, metadata.permissions())?;
        } else {
            fs::copy(original, copy)?;
        }
        let extension = original.extension().unwrap_or_default();
        let is_product = PRODUCT_MAGIC.iter().any(|magic| start.starts_with(magic))
            || PRODUCT_EXTENSIONS.iter().any(|known| extension == *known);
        File::open(copy)?.set_modified(match is_product {
            true => SystemTime::UNIX_EPOCH + LONG_AGO,
            false => metadata.modified()?,
        })
    }
}

impl InnerLink {
    fn at(path: &Path, root: &Path) -> Option<InnerLink> {
        let written = path
            .parent()?
            .canonicalize()
            .ok()?
            .join(fs::read_link(path).ok()?);
        let mut target = PathBuf::new();
        for part in written.canonicalize().unwrap_or(written).components() {
            match part {
                Component::ParentDir => _ = target.pop(),
                part => target.push(part),
            }
        }
        Some(InnerLink {
            path: path.strip_prefix(root).ok()?.into(),
            target: target.strip_prefix(root).ok()?.into(),
        })
    }
}

fn is_generated(path: &Path) -> bool {
    let has_cmake_run_here = path.with_file_name("CMakeFiles").exists();
    let is_build_folder = BUILD_FOLDER_MARKS
        .iter()
        .any(|mark| path.join(mark).exists())
        && !path.join("CMakeLists.txt").exists();
    is_build_folder || has_cmake_run_here && CMAKE_PRODUCTS.iter().any(|name| path.ends_with(name))
}
