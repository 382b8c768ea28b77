//! Reads a `compile_commands.json`, which may have been written for gcc.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use crate::arguments::{self, Argument};
use crate::language::Language;
use crate::unit::Unit;
use crate::{driver, response_file};

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

/// An entry whose command cannot be read.
pub struct BadEntry {
    pub source: PathBuf,
    pub problem: &'static str,
}

/// Leaves out the entries in other languages, such as assembly. `extra` follows each entry's own flags.
pub fn read(path: &Path, extra: &[OsString]) -> Result<Vec<Result<Unit, BadEntry>>> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let entries: Vec<Entry> = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
        .with_context(|| format!("{} is not a compilation database", path.display()))?;
    let home = path::absolute(path)?.with_file_name("");
    let units = entries
        .into_iter()
        .filter_map(|entry| entry.into_unit(&home, extra))
        .collect_vec();
    ensure!(
        !units.is_empty(),
        "{} lists no C, C++ or Fortran file",
        path.display()
    );
    Ok(units)
}

impl Entry {
    fn into_unit(self, home: &Path, extra: &[OsString]) -> Option<Result<Unit, BadEntry>> {
        let language = Language::of(&self.file).filter(|&language| language != Language::Rust)?;
        let folder = home.join(&self.directory);
        let source = folder.join(&self.file);
        let Some(words) = self.arguments.or_else(|| shlex::split(&self.command?)) else {
            return Some(Err(BadEntry {
                source,
                problem: "its command is missing, or a quotation is not closed",
            }));
        };
        // Before the first option stand the compiler, launchers such as ccache, and perhaps the source.
        let (programs, words) = words.split_at(
            words
                .iter()
                .take_while(|word| !word.starts_with(['-', '@']))
                .count(),
        );
        let is_cxx =
            language == Language::C && programs.iter().any(|program| program.contains("++"));
        let words = words.iter().map(OsString::from).collect_vec();
        let arguments = arguments::parse(response_file::expand(&words, &folder).words);
        let flags = [reusable(arguments), extra.to_vec()].concat();
        Some(Ok(Unit {
            language: if is_cxx { Language::Cxx } else { language },
            folder,
            source,
            flags,
        }))
    }
}

/// The prefixes of the options that make the driver, or the frontend behind it, write a file.
const WRITING: &str = "-o --output -M --write- --dependencies --user-dependencies -save-temps --save-temps \
    -save-stats --save-stats -ftime-trace -dump -aux-info -fsave-optimization-record -foptimization-record \
    -serialize-diagnostic --serialize-diagnostics -fmodule-output -fmodules-cache-path -fproc-stat-report \
    -fthin-link-bitcode -fcrash-diagnostics-dir -gen-cdb-fragment-path -gen-reproducer -dependency-dot \
    -dependency-file -module-dependency-dir -emit-symbol-graph --symbol-graph-dir -header-include-file \
    -diagnostic-log-file -stats-file -opt-record-file -stack-usage-file -split-dwarf-output -coverage-notes-file";
/// The same for LLVM's options.
const WRITING_IN_LLVM: &str = "-lory-export -lory-dot -polly-export -polly-dot -dot- -info-output-file \
    -ir-dump-directory";
/// These would hide where a source file is.
const RENAMING: &str =
    "-ffile-prefix-map -fdebug-prefix-map -ffile-compilation-dir -fdebug-compilation-dir";
/// These would end the compilation before Lory runs, or put that off until the link.
const STOPPING: &str =
    "-c -S -E --compile --assemble --preprocess --precompile -fsyntax-only --analyze --";

fn starts_with_any(option: &str, prefixes: &str) -> bool {
    prefixes.split(' ').any(|prefix| option.starts_with(prefix))
}

/// The flags that say how to read and optimize the source. None of them makes the compiler write a file.
fn reusable(arguments: Vec<Argument>) -> Vec<OsString> {
    let is_dropped = |option: &str| {
        STOPPING.split(' ').contains(&option)
            || starts_with_any(option, WRITING)
            || starts_with_any(option, RENAMING)
            // Colours would break up the driver's messages.
            || starts_with_any(option, "-flto -W -fdiagnostics-color -fcolor-diagnostics")
    };
    // A precompiled header fits only the flags that it was made with. CMake names its source too.
    let is_dropped_within =
        |option: &str| starts_with_any(option, WRITING) || option == "-include-pch";
    let mut kept = Vec::new();
    let mut drops_values = false;
    for argument in arguments.into_iter().flat_map(without_commas) {
        if let Some(modules) = argument.value_of("-J").or(argument.value_of("-module-dir")) {
            // The project's Fortran modules are read, but not replaced.
            kept.push(arguments::joined("-I", modules));
            continue;
        }
        let is_kept = if let Some(option) = driver::llvm_option(&argument).and_then(OsStr::to_str) {
            !starts_with_any(&option.replacen("--", "-", 1), WRITING_IN_LLVM)
        } else if let Some(word) = forwarded(&argument) {
            if word.starts_with('-') {
                drops_values = is_dropped_within(word);
            }
            !drops_values
        } else {
            !matches!(argument, Argument::Input(_)) && !argument.option().is_some_and(is_dropped)
        };
        if is_kept {
            kept.extend(argument.into_words());
        }
    }
    kept
}

/// A word that the driver hands on to the compiler behind it.
fn forwarded(argument: &Argument) -> Option<&str> {
    ["-Xclang=", "-Xclang", "-Xflang", "-Xpreprocessor"]
        .iter()
        .find_map(|name| argument.value_of(name))?
        .to_str()
}

/// `-Wp,A,B` is `-Xpreprocessor A -Xpreprocessor B`.
fn without_commas(argument: Argument) -> Vec<Argument> {
    match argument.value_of("-Wp,").and_then(OsStr::to_str) {
        Some(words) => words
            .split(',')
            .map(|word| Argument::Pair("-Xpreprocessor", word.into()))
            .collect(),
        None => vec![argument],
    }
}

/// The flags without those that the compiler's driver has refused in `errors`; nothing if there are none.
pub fn without_refused(flags: &[OsString], errors: &str) -> Option<Vec<OsString>> {
    let refusals = errors.lines().filter(|line| {
        ["error: unknown argument", "error: unsupported"]
            .iter()
            .any(|phrase| line.contains(phrase))
    });
    let quoted = refusals
        .flat_map(|line| line.split('\'').skip(1).step_by(2))
        .filter(|text| text.starts_with('-'));
    let quoted = quoted.collect_vec();
    let is_refused = |flag: &&OsString| {
        let flag = flag.to_string_lossy();
        quoted
            .iter()
            .any(|&name| flag == name || name.ends_with('=') && flag.starts_with(name))
    };
    let kept = flags
        .iter()
        .filter(|flag| !is_refused(flag))
        .cloned()
        .collect_vec();
    (kept.len() < flags.len()).then_some(kept)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arguments::words;

    fn unit(file: &str, command: &str) -> Unit {
        let entry = Entry {
            directory: "build".into(),
            file: file.into(),
            command: Some(command.into()),
            arguments: None,
        };
        entry
            .into_unit("/project".as_ref(), &words("-O2"))
            .unwrap()
            .ok()
            .unwrap()
    }

    #[test]
    fn keeps_no_flag_that_writes_into_the_project() {
        let line = "ccache g++-12 -DA=1 -MD -MT a.o -MF a.d -Wp,-MMD,b.d -Wp,-DB -fdiagnostics-color -o a.o -Werror -c ../a.c -J mod";
        let unit = unit("../a.c", line);
        assert_eq!(unit.flags, words("-DA=1 -Xpreprocessor -DB -Imod -O2"));
        assert_eq!(
            (unit.language, &*unit.source),
            (Language::Cxx, "/project/build/../a.c".as_ref())
        );
    }

    #[test]
    fn an_option_and_its_value_stay_or_go_together() {
        let kept = "--include-directory a -isystem-after b -Xclang -include -Xclang c.h -mllvm -lory-stress";
        let dropped = "-fproc-stat-report=d -Xclang -dependency-file -Xclang e -Wp,-MD,f -mllvm --lory-export \
            -Xclang -include-pch -Xclang g.pch -gen-cdb-fragment-path h";
        assert_eq!(
            unit("a.c", &format!("cc {dropped} {kept} a.c")).flags,
            words(&format!("{kept} -O2"))
        );
    }

    #[test]
    fn drops_what_the_driver_refuses() {
        let errors = "clang: error: unknown argument: '-fconserve-stack'\n\
            clang: error: unsupported option '-mcpu=' for target 'x86_64'\n\
            a.c:1:1: error: expected '-O2'";
        let flags = words("-fconserve-stack -mcpu=a -O2");
        assert_eq!(without_refused(&flags, errors), Some(words("-O2")));
        assert_eq!(without_refused(&words("-O2"), errors), None);
    }
}
