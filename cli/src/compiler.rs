//! Finds a compiler that can load one of the plugins.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use crate::language::Language;
use crate::plugin::{self, Plugin};
use crate::rustc::Rustc;

pub struct Compiler {
    pub language: Language,
    pub program: PathBuf,
    pub plugin: Plugin,
}

pub struct Frontend {
    /// Without a version.
    names: &'static [&'static str],
    /// Debian's, without a version.
    package: &'static str,
    /// The environment variable that overrides the search.
    setting: &'static str,
}

impl Compiler {
    pub fn find(language: Language) -> Result<Compiler> {
        if language == Language::Rust {
            let Rustc {
                program, plugin, ..
            } = Rustc::find(None)?;
            return Ok(Compiler {
                language,
                program,
                plugin,
            });
        }
        let (frontend, plugins) = (Frontend::of(language), plugin::installed()?);
        let (program, plugin) = match plugin::setting(frontend.setting) {
            Some(name) => frontend.chosen(&name, &plugins)?,
            None => frontend.search(&plugins)?,
        };
        let plugin = plugin.clone().built(Some(&program))?;
        Ok(Compiler {
            language,
            program,
            plugin,
        })
    }

    /// The folder of its LLVM's own libraries, which Debian and conda keep out of the linker's path.
    pub fn library_folder(&self) -> PathBuf {
        let prefix = (self.program.canonicalize().ok())
            .and_then(|real| Some(real.ancestors().nth(2)?.to_owned()));
        (prefix.map(|prefix| prefix.join("lib")))
            .filter(|folder| folder.join("clang").is_dir())
            .unwrap_or_else(|| debian_library_folder(self.plugin.llvm))
    }

    /// Where clang would find the library with this file name.
    pub fn library(&self, name: &str) -> Option<PathBuf> {
        let answer = Command::new(&self.program)
            .arg(format!("-print-file-name={name}"))
            .output()
            .ok()?;
        let printed = PathBuf::from(OsStr::from_bytes(answer.stdout.trim_ascii()));
        [printed, self.library_folder().join(name)]
            .into_iter()
            .find(|path| path.is_absolute() && path.exists())
    }
}

pub fn debian_library_folder(llvm: u32) -> PathBuf {
    format!("/usr/lib/llvm-{llvm}/lib").into()
}

impl Frontend {
    pub fn of(language: Language) -> Frontend {
        let (names, package, setting): (&[_], _, _) = match language {
            Language::C => (&["clang"], "clang", "LORY_CC"),
            Language::Cxx => (&["clang++"], "clang", "LORY_CXX"),
            Language::Fortran => (&["flang", "flang-new"], "flang", "LORY_FC"),
            Language::Rust => unreachable!("`Rustc` finds that compiler"),
        };
        Frontend {
            names,
            package,
            setting,
        }
    }

    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    /// Whether the user has named one, or the `PATH` has one for some of `plugins`.
    pub fn is_expected(&self, plugins: &[Plugin]) -> bool {
        plugin::setting(self.setting).is_some() || self.search(plugins).is_ok()
    }

    pub fn package_for(&self, plugins: &[Plugin]) -> String {
        format!("{}-{}", self.package, plugins[0].llvm)
    }

    /// Every such compiler on the `PATH`, of any version and without duplicates. The one that `setting` names comes first.
    pub fn all_on_path(&self) -> Vec<PathBuf> {
        let is_own = |program: &PathBuf| {
            let name = program.file_name().unwrap_or_default().to_string_lossy();
            let stem = name
                .trim_end_matches(char::is_numeric)
                .trim_end_matches('-');
            self.names.contains(&stem) && program.is_file()
        };
        let in_folder = |folder: PathBuf| {
            let entries = folder.read_dir().into_iter().flatten().flatten();
            entries
                .map(|entry| entry.path())
                .filter(is_own)
                .sorted()
                .rev()
        };
        let named = plugin::setting(self.setting).and_then(|name| which::which(name).ok());
        (named.into_iter())
            .chain(env::split_paths(&env::var_os("PATH").unwrap_or_default()).flat_map(in_folder))
            .unique_by(|program| program.canonicalize().ok())
            .collect()
    }

    fn chosen<'a>(&self, name: &OsStr, plugins: &'a [Plugin]) -> Result<(PathBuf, &'a Plugin)> {
        let subject = format!("{} names {}", self.setting, name.display());
        let program = which::which(name)
            .ok()
            .with_context(|| format!("{subject}, which is not a program"))?;
        ensure!(
            program.canonicalize()? != env::current_exe()?,
            "{subject}, which is Lory itself"
        );
        let llvm = llvm_of(&program)
            .with_context(|| format!("{subject}, which is not {}", self.names[0]))?;
        let plugin = plugins
            .iter()
            .find(|plugin| plugin.llvm == llvm)
            .with_context(|| {
                format!(
                    "{subject}, which has LLVM {llvm}, but this Lory is for LLVM {}",
                    plugin::versions(plugins)
                )
            })?;
        Ok((program, plugin))
    }

    fn search<'a>(&self, plugins: &'a [Plugin]) -> Result<(PathBuf, &'a Plugin)> {
        for plugin in plugins {
            let versioned = self
                .names
                .iter()
                .flat_map(|name| which::which(format!("{name}-{}", plugin.llvm)));
            let unversioned = self.names.iter().flat_map(which::which_all).flatten();
            let mut fitting = versioned
                .chain(unversioned.filter(|program| llvm_of(program) == Some(plugin.llvm)));
            if let Some(program) = fitting.next() {
                return Ok((program, plugin));
            }
        }
        bail!(
            "there is no {} for LLVM {} on the PATH; install the package {}, or set {}",
            self.names[0],
            plugin::versions(plugins),
            self.package_for(plugins),
            self.setting
        )
    }
}

/// The major version of a clang's or flang's LLVM. Running `--version` takes about as long as a small compilation, so
/// the name of the compiler's resource folder is tried first.
pub fn llvm_of(program: &Path) -> Option<u32> {
    llvm_by_resources(program).or_else(|| {
        let answer = Command::new(program).arg("--version").output().ok()?;
        llvm_in_banner(&String::from_utf8_lossy(&answer.stdout))
    })
}

/// `PREFIX/bin/clang` has its headers in `PREFIX/lib/clang/MAJOR`.
fn llvm_by_resources(program: &Path) -> Option<u32> {
    let real = program.canonicalize().ok()?;
    let name = real.file_name()?.to_str()?;
    // Other programs can share the prefix, and so can several versions.
    let is_llvm = name.starts_with("clang") || name.starts_with("flang");
    let folders = real
        .ancestors()
        .nth(2)
        .filter(|_| is_llvm)?
        .join("lib/clang")
        .read_dir()
        .ok()?
        .flatten();
    folders
        .filter_map(|folder| folder.file_name().to_str()?.parse().ok())
        .exactly_one()
        .ok()
}

fn llvm_in_banner(banner: &str) -> Option<u32> {
    let (name, version) = banner.lines().next()?.split_once(" version ")?;
    (name.contains("clang") || name.contains("flang"))
        .then_some(version.split('.').next()?.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_version_of_llvm_compilers_only() {
        assert_eq!(
            llvm_in_banner("Debian clang version 22.1.8 (1~deb12u1)\nTarget: x86_64"),
            Some(22)
        );
        assert_eq!(llvm_in_banner("flang-new version 19.1.7\n"), Some(19));
        assert_eq!(llvm_in_banner("gcc (Debian 12.2.0-14) 12.2.0\n"), None);
        assert_eq!(llvm_in_banner("tcc version 0.9.27\n"), None);
    }
}
