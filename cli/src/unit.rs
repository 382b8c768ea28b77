//! One source file and its flags, as `lory explain`, `compare` and `profile` compile it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::arguments::{self, joined};
use crate::compiler::Compiler;
use crate::driver::{self, Compilation};
use crate::language::Language;
use crate::options::Options;
use crate::{response_file, rustc};

#[derive(Clone)]
pub struct Unit {
    pub language: Language,
    /// Where the compiler runs.
    pub folder: PathBuf,
    pub source: PathBuf,
    pub flags: Vec<OsString>,
}

impl Unit {
    pub fn of_file(source: &Path, flags: &[OsString]) -> Result<Unit> {
        let file =
            fs::metadata(source).with_context(|| format!("cannot read {}", source.display()))?;
        ensure!(
            !file.is_dir(),
            "{} is a folder, not a source file",
            source.display()
        );
        let language = Language::of(source).with_context(|| {
            format!(
                "{} is not named as a C, C++, Fortran or Rust source file is",
                source.display()
            )
        })?;
        let is_like_option = source.to_string_lossy().starts_with(['-', '@']);
        let source = Path::new(if is_like_option { "." } else { "" }).join(source);
        let folder = std::env::current_dir()?;
        let flags = match language {
            Language::Rust => flags.to_vec(),
            _ => response_file::expand(flags, &folder).words,
        };
        Ok(Unit {
            language,
            folder,
            source,
            flags,
        })
    }

    /// Whether a flag starts with this. rustc's `-C NAME` counts as `-CNAME`.
    pub fn has_flag(&self, prefix: &str) -> bool {
        let split = prefix.strip_prefix("-C").unwrap_or(prefix);
        self.options()
            .iter()
            .any(|flag| flag.starts_with(prefix) || flag.starts_with(split))
    }

    /// Whether its level is one at which the plugin runs.
    pub fn is_optimized_for_speed(&self) -> bool {
        let level = |flag: &str| {
            let level = flag
                .strip_prefix("-O")
                .or(flag.trim_start_matches("-C").strip_prefix("opt-level="))?;
            // A bare `-O` is 1 for clang and flang.
            Some(
                !["0", "1", "s", "z", "g"].contains(&level)
                    && (!level.is_empty() || self.language == Language::Rust),
            )
        };
        self.options()
            .iter()
            .rev()
            .find_map(|flag| level(flag))
            .unwrap_or(true)
    }

    pub fn lacks_level(&self) -> bool {
        !self.has_flag("-O") && !self.has_flag("-Copt-level")
    }

    /// The options among the flags. For clang and flang, values are left out: the `-O1` of `-Xlinker -O1` is no level.
    fn options(&self) -> Vec<String> {
        if self.language == Language::Rust {
            return self
                .flags
                .iter()
                .filter_map(|flag| Some(flag.to_str()?.into()))
                .collect();
        }
        arguments::parse(self.flags.clone())
            .iter()
            .filter_map(|flag| Some(flag.option()?.into()))
            .collect()
    }

    /// Keeps flang from leaving module files in the user's folder, unless the flags name a place for them.
    pub fn module_flag(&self, scratch: &Path) -> Option<OsString> {
        let has_place = self.has_flag("-J") || self.has_flag("-module-dir");
        (self.language == Language::Fortran && !has_place).then(|| joined("-J", scratch))
    }

    /// `extra` follows the unit's own flags, and so overrides them.
    pub fn with_lory(
        &self,
        compiler: &Compiler,
        extra: &[OsString],
        options: Options,
    ) -> Result<Compilation> {
        if self.language != Language::Rust {
            return Ok(self.in_folder(driver::with_lory(compiler, &self.words(extra), options)?));
        }
        let mut compilation = self.without_lory(compiler, extra)?;
        let command = compilation
            .command
            .args(options.runtime_flags(&compiler.library_folder()))
            .args(options.rustc_debug_flag());
        rustc::load_plugin(command, &compiler.plugin.path)?;
        options.pass_to(command)?;
        Ok(compilation)
    }

    pub fn without_lory(&self, compiler: &Compiler, extra: &[OsString]) -> Result<Compilation> {
        if self.language != Language::Rust {
            return Ok(self.in_folder(driver::without_lory(compiler, &self.words(extra))?));
        }
        let mut command = Command::new(&compiler.program);
        command.args(self.words(extra));
        Ok(self.in_folder(command.into()))
    }

    fn in_folder(&self, mut compilation: Compilation) -> Compilation {
        compilation.command.current_dir(&self.folder);
        compilation
    }

    /// Libraries have to follow the source, and `-x` has to precede it.
    fn words(&self, extra: &[OsString]) -> Vec<OsString> {
        let (source, defaults) = (vec![self.source.clone().into()], self.defaults());
        let ordered = if self.has_flag("-x") || self.has_flag("--language") {
            [&self.flags, &source]
        } else {
            [&source, &self.flags]
        };
        defaults
            .into_iter()
            .map(OsString::from)
            .chain(ordered.into_iter().flatten().chain(extra).cloned())
            .collect()
    }

    fn defaults(&self) -> Vec<String> {
        let lacks = |prefixes: &[&str]| !prefixes.iter().any(|prefix| self.has_flag(prefix));
        let lacks_level = self.lacks_level();
        let is_native =
            lacks_level && lacks(&["-march", "-mcpu", "-Ctarget-cpu", "-target", "--target"]);
        let wanted = if self.language == Language::Rust {
            vec![
                (lacks_level, "-Copt-level=3".into()),
                (is_native, "-Ctarget-cpu=native".into()),
                (lacks(&["--edition"]), "--edition=2021".into()),
                (
                    lacks(&["--crate-name"]),
                    format!("--crate-name={}", self.crate_name()),
                ),
            ]
        } else {
            let native = if cfg!(target_arch = "x86_64") {
                "-march=native"
            } else {
                "-mcpu=native"
            };
            vec![(lacks_level, "-O3".into()), (is_native, native.into())]
        };
        wanted
            .into_iter()
            .filter_map(|(is_wanted, flag)| is_wanted.then_some(flag))
            .collect()
    }

    /// rustc's own choice fails on a file name with a space.
    fn crate_name(&self) -> String {
        let stem = self
            .source
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        stem.replace(|letter: char| !letter.is_alphanumeric(), "_")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arguments::words;

    fn line(source: &str, flags: &str) -> Vec<OsString> {
        let language = Language::of(source.as_ref()).unwrap();
        Unit {
            language,
            folder: PathBuf::new(),
            source: source.into(),
            flags: words(flags),
        }
        .words(&[])
    }

    #[test]
    fn a_level_of_the_user_replaces_the_defaults() {
        assert_eq!(
            line("a.c", "-march=haswell -lm"),
            words("-O3 a.c -march=haswell -lm")
        );
        assert_eq!(
            line("a.c", "-mcpu=x -Xlinker -O1"),
            words("-O3 a.c -mcpu=x -Xlinker -O1")
        );
        assert_eq!(line("a.F90", "-O2"), words("a.F90 -O2"));
        assert_eq!(line("a.c", "-O2 -x c++"), words("-O2 -x c++ a.c"));
        assert_eq!(
            line("a.b.rs", "-C opt-level=2 --edition 2024"),
            words("--crate-name=a_b a.b.rs -C opt-level=2 --edition 2024")
        );
    }
}
