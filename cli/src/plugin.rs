//! Finds the plugins that belong to this command.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;
use lory_llvm_build::SERVED;

use crate::plugin_build;

pub const FILE_NAME: &str = "liblory.so";
/// Empty without the feature `embed-plugin`.
static EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/liblory.so"));

#[derive(Clone)]
pub struct Plugin {
    pub path: PathBuf,
    /// The major version of the LLVM that can load it.
    pub llvm: u32,
}

impl Plugin {
    /// Builds the plugin if its file does not exist yet. `compiler`, which will load it, helps to find the LLVM's headers.
    pub fn built(self, compiler: Option<&Path>) -> Result<Plugin> {
        if !self.path.is_file() {
            plugin_build::build(&self, compiler)
                .with_context(|| format!("cannot build Lory's plugin for LLVM {}", self.llvm))?;
        }
        Ok(self)
    }
}

/// The plugins that this command can use: at least one, the preferred first. After `cargo install`, only the embedded
/// one is sure to exist, and `Plugin::built` builds the others on first use.
pub fn installed() -> Result<Vec<Plugin>> {
    let built_for = env!("PLUGIN_LLVM")
        .parse()
        .expect("the build script wrote a number");
    let wanted = wanted_llvm()?;
    // The path of a single plugin does not say which LLVM it is for, so `LORY_LLVM` decides, or else this command's build.
    let lone = |path| {
        Ok(vec![Plugin {
            path,
            llvm: wanted.unwrap_or(built_for),
        }])
    };
    if let Some(path) = setting("LORY_PLUGIN") {
        let path = path::absolute(path)?;
        ensure!(
            path.is_file(),
            "LORY_PLUGIN names {}, which is not a file",
            path.display()
        );
        return lone(path);
    }
    let executable = env::current_exe()?;
    let beside = executable.with_file_name(FILE_NAME);
    if beside.is_file() {
        return lone(beside);
    }
    let folder = executable
        .ancestors()
        .nth(2)
        .unwrap_or(Path::new("/"))
        .join("lib/lory");
    let mut plugins = packaged(&folder);
    if plugins.is_empty() {
        ensure!(
            !EMBEDDED.is_empty(),
            "there is no plugin at {} or under {}; LORY_PLUGIN can name one",
            beside.display(),
            folder.display()
        );
        plugins = in_cache(built_for)?;
    }
    if let Some(wanted) = wanted {
        let all = versions(&plugins);
        plugins.retain(|plugin| plugin.llvm == wanted);
        ensure!(
            !plugins.is_empty(),
            "LORY_LLVM asks for LLVM {wanted}, but this Lory is for LLVM {all}"
        );
    }
    Ok(plugins)
}

/// The embedded plugin, and then those that are to be built from the same source.
fn in_cache(built_for: u32) -> Result<Vec<Plugin>> {
    let path = cached(&Path::new(env!("PLUGIN_HASH")).join(FILE_NAME), EMBEDDED)?;
    let other = |llvm: u32| Plugin {
        path: path.with_file_name(llvm.to_string()).join(FILE_NAME),
        llvm,
    };
    let others = SERVED
        .rev()
        .filter(|&llvm| llvm != built_for)
        .map(other)
        .collect();
    Ok([
        vec![Plugin {
            path,
            llvm: built_for,
        }],
        others,
    ]
    .concat())
}

/// As in "22, 21 or 19".
pub fn versions(plugins: &[Plugin]) -> String {
    let (last, others) = plugins.split_last().expect("there is a plugin");
    match others.iter().map(|plugin| plugin.llvm).join(", ") {
        others if others.is_empty() => last.llvm.to_string(),
        others => format!("{others} or {}", last.llvm),
    }
}

/// An environment variable, unless it is empty.
pub fn setting(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn wanted_llvm() -> Result<Option<u32>> {
    let Some(text) = setting("LORY_LLVM") else {
        return Ok(None);
    };
    let major = text.to_string_lossy().trim().parse().ok();
    major.map(Some).with_context(|| {
        format!(
            "LORY_LLVM is '{}', not a major version such as 22",
            text.display()
        )
    })
}

fn packaged(folder: &Path) -> Vec<Plugin> {
    let plugin_in = |entry: fs::DirEntry| {
        let (llvm, path) = (
            entry.file_name().to_str()?.parse().ok()?,
            entry.path().join(FILE_NAME),
        );
        path.is_file().then_some(Plugin { path, llvm })
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter_map(plugin_in)
        .sorted_by_key(|plugin| Reverse(plugin.llvm))
        .collect()
}

/// A file in the user's cache folder. Its `name` must change with its `content`.
pub fn cached(name: &Path, content: &[u8]) -> Result<PathBuf> {
    const ADVICE: &str = "set XDG_CACHE_HOME to a folder that you can write";
    let cache = dirs::cache_dir().with_context(|| format!("there is no cache folder; {ADVICE}"))?;
    let path = cache.join("lory").join(name);
    write_once(&path, content)
        .map_err(|error| anyhow!("cannot write {}: {error}; {ADVICE}", path.display()))?;
    Ok(path)
}

/// The compilers of a parallel build race to do this, and none may see half a file.
fn write_once(path: &Path, content: &[u8]) -> io::Result<()> {
    if !fs::metadata(path).is_ok_and(|file| file.len() == content.len() as u64) {
        let folder = path.with_file_name("");
        fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unpacking_mends_a_deleted_or_truncated_cache() {
        let cache = tempfile::tempdir().unwrap();
        let folder = cache.path().join("lory/hash");
        let path = folder.join(FILE_NAME);
        let unpacked = || {
            write_once(&path, b"plugin")
                .and_then(|()| fs::read(&path))
                .unwrap()
        };
        assert_eq!(unpacked(), b"plugin");
        fs::write(folder.join(FILE_NAME), b"plu").unwrap();
        assert_eq!(unpacked(), b"plugin");
        fs::remove_dir_all(&folder).unwrap();
        assert_eq!(unpacked(), b"plugin");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
