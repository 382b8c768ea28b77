//! Finds a compiler that can load one of the plugins.

use std::env;
use std::ffi::OsStr;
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

struct Frontend {
    /// Without a version.
    names: &'static [&'static str],
    /// Debian's, without a version.
    package: &'static str,
    /// The environment variable that overrides the search.
    setting: &'static str,
}

impl Compiler {
    pub fn find(language: Language) -> Result<Compiler> {
        let frontend = match language {
            Language::C => Frontend {
                names: &["clang"],
                package: "clang",
                setting: "LORY_CC",
            },
            Language::Cxx => Frontend {
                names: &["clang++"],
                package: "clang",
                setting: "LORY_CXX",
            },
            Language::Fortran => Frontend {
                names: &["flang", "flang-new"],
                package: "flang",
                setting: "LORY_FC",
            },
            Language::Rust => {
                let Rustc {
                    program, plugin, ..
                } = Rustc::find(None)?;
                return Ok(Compiler {
                    language,
                    program,
                    plugin,
                });
            }
        };
        let plugins = plugin::installed()?;
        match plugin::setting(frontend.setting) {
            Some(name) => frontend.chosen(language, &name, &plugins),
            None => frontend.search(language, &plugins),
        }
    }
}

impl Frontend {
    fn chosen(&self, language: Language, name: &OsStr, plugins: &[Plugin]) -> Result<Compiler> {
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
        Ok(Compiler {
            language,
            program,
            plugin: plugin.clone(),
        })
    }

    fn search(&self, language: Language, plugins: &[Plugin]) -> Result<Compiler> {
        for plugin in plugins {
            let versioned = self
                .names
                .iter()
                .flat_map(|name| which::which(format!("{name}-{}", plugin.llvm)));
            let unversioned = self.names.iter().flat_map(which::which_all).flatten();
            let mut fitting = versioned
                .chain(unversioned.filter(|program| llvm_of(program) == Some(plugin.llvm)));
            if let Some(program) = fitting.next() {
                return Ok(Compiler {
                    language,
                    program,
                    plugin: plugin.clone(),
                });
            }
        }
        bail!(
            "there is no {} for LLVM {} on the PATH; install the package {}, or set {}",
            self.names[0],
            plugin::versions(plugins),
            plugins
                .iter()
                .map(|plugin| format!("{}-{}", self.package, plugin.llvm))
                .join(" or "),
            self.setting
        )
    }
}

/// Starting a compiler takes about as long as a small compilation, so its folders are asked first.
fn llvm_of(program: &Path) -> Option<u32> {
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
