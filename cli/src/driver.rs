//! Adds Lory to a command line of clang or flang.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use itertools::Itertools;

use crate::arguments::{self, Argument, joined};
use crate::compiler::Compiler;
use crate::options::Options;
use crate::plugin::{self, Plugin};

const STOPPING_BEFORE_THE_LINK: &str =
    "-c -S -E -M -MM -fsyntax-only --compile --assemble --preprocess --precompile --analyze -emit-ast";
const HEADER_ENDINGS: [&str; 5] = [".h", ".hh", ".hpp", ".hxx", ".H"];
const USE_LLD: &str = "-fuse-ld=lld";
const OPENMP_RUNTIMES: [&str; 3] = ["gomp", "omp", "iomp5"];

pub fn with_lory(compiler: &Compiler, words: &[OsString], mut options: Options) -> Result<Command> {
    let mut command = Command::new(&compiler.program);
    // These select another program within the compiler, and have to come first.
    if words.first().is_some_and(|first| ["-cc1", "-cc1as", "-fc1"].iter().any(|tool| first == tool)) {
        command.args(words);
        return Ok(command);
    }
    let line = Line::read(words, &mut options);
    let link_flags = line.link_flags(&compiler.plugin, &options);
    ensure!(
        !link_flags.iter().any(|flag| flag == USE_LLD) || has_lld(compiler),
        "with -flto, Lory runs in the linker lld; install the package lld-{}",
        compiler.plugin.llvm
    );
    command.arg(joined("-fpass-plugin=", &compiler.plugin.path)).args(line.with(link_flags));
    options.pass_to(&mut command)?;
    Ok(command)
}

/// The same command line for a compiler that does not know Lory's options.
pub fn without_lory(compiler: &Compiler, words: &[OsString]) -> Command {
    let mut command = Command::new(&compiler.program);
    command.args(Line::read(words, &mut Options::default()).with(Vec::new()));
    command
}

/// clang looks beside itself first.
fn has_lld(compiler: &Compiler) -> bool {
    let is_beside = compiler.program.canonicalize().is_ok_and(|real| real.with_file_name("ld.lld").exists());
    is_beside || which::which("ld.lld").is_ok()
}

struct Line {
    /// What the compiler gets.
    passed: Vec<Argument>,
    /// What it will see, once it has read the response files.
    seen: Vec<Argument>,
}

impl Line {
    /// Moves Lory's options from `words` to `options`.
    fn read(words: &[OsString], options: &mut Options) -> Line {
        let (mut passed, mut seen) = (Vec::new(), Vec::new());
        for word in words {
            let expanded = arguments::expand(word, Path::new(""));
            // A response file may be there because the line is too long, so it stays if it can.
            let has_options = arguments::parse(expanded.clone()).iter().any(|own| lory_option(own).is_some());
            passed.extend(if has_options { expanded.clone() } else { vec![word.clone()] });
            seen.extend(expanded);
        }
        let mut passed = arguments::parse(passed);
        passed.iter().filter_map(lory_option).for_each(|option| options.push(option.into()));
        // LLVM aborts if a second copy of the plugin registers the same options.
        passed.retain(|argument| lory_option(argument).is_none() && !loads_lory(argument));
        Line { passed, seen: arguments::parse(seen) }
    }

    /// A library has to follow the objects that use it, and after `--` it would be taken for a file.
    fn with(mut self, link_flags: Vec<OsString>) -> Vec<OsString> {
        let end = self.passed.iter().position(|argument| argument.option() == Some("--"));
        let end = end.unwrap_or(self.passed.len());
        self.passed.splice(end..end, link_flags.into_iter().map(Argument::Flag));
        self.passed.into_iter().flat_map(Argument::into_words).collect()
    }

    /// None unless the compiler links: it would warn of them, or link because of them.
    fn link_flags(&self, plugin: &Plugin, options: &Options) -> Vec<OsString> {
        let mut flags = Vec::new();
        if !self.links() {
            return flags;
        }
        if self.is_on("lto") {
            // `-Wl,` would split the path at its commas.
            let load = ["-Xlinker".into(), joined("--load-pass-plugin=", &plugin.path)];
            match self.linker() {
                None => flags.extend([USE_LLD.into()].into_iter().chain(load)),
                Some(linker) if linker.contains("lld") => flags.extend(load),
                Some(linker) => eprintln!(
                    "lory: warning: the linker '{linker}' cannot load Lory, which has to run there under \
                     -flto; use {USE_LLD}"
                ),
            }
        }
        // A partial link leaves libraries to the final one.
        if !self.has_openmp_runtime() && !self.options().contains(&"-r") {
            flags.extend(options.runtime_flags(plugin.llvm));
        }
        flags
    }

    fn options(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.seen.iter().filter_map(Argument::option)
    }

    fn links(&self) -> bool {
        let stops = self.options().any(|option| STOPPING_BEFORE_THE_LINK.split(' ').contains(&option));
        !stops && !matches!(self.seen.last(), Some(Argument::Unfinished(_))) && self.has_input_to_link()
    }

    /// A header is only precompiled.
    fn has_input_to_link(&self) -> bool {
        let mut language = None;
        self.seen.iter().any(|argument| {
            language = argument.value_of("-x").or(language).filter(|&name| name != "none");
            let Argument::Input(input) = argument else { return false };
            let is_header = match language {
                Some(name) => name.to_string_lossy().ends_with("-header"),
                None => HEADER_ENDINGS.iter().any(|ending| input.to_string_lossy().ends_with(ending)),
            };
            !is_header
        })
    }

    /// By the last of `-fFEATURE`, `-fFEATURE=KIND` and `-fno-FEATURE`.
    fn is_on(&self, feature: &str) -> bool {
        let mut names = self.options().filter_map(|option| option.strip_prefix("-f")?.split('=').next());
        names.rfind(|name| name.trim_start_matches("no-") == feature) == Some(feature)
    }

    /// The file name of the linker that the user chose.
    fn linker(&self) -> Option<&str> {
        let last = |name| self.options().rev().find_map(|option| option.strip_prefix(name));
        last("--ld-path=").or(last("-fuse-ld="))?.rsplit('/').next()
    }

    fn has_openmp_runtime(&self) -> bool {
        let library = |argument: &Argument| match argument {
            Argument::Input(path) => {
                Some(Path::new(path).file_prefix()?.to_str()?.strip_prefix("lib")?.to_owned())
            }
            _ => Some(argument.value_of("-l")?.to_str()?.to_owned()),
        };
        self.is_on("openmp")
            || self.seen.iter().filter_map(library).any(|name| OPENMP_RUNTIMES.contains(&&*name))
    }
}

fn loads_lory(argument: &Argument) -> bool {
    let plugin = argument.value_of("-fpass-plugin=").or(argument.value_of("-fplugin="));
    plugin.is_some_and(|path| Path::new(path).ends_with(plugin::FILE_NAME))
}

fn lory_option(argument: &Argument) -> Option<&str> {
    let option = argument.value_of("-mllvm")?.to_str()?.trim_start_matches('=');
    option.trim_start_matches('-').starts_with("lory").then_some(option)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(given: &str, expected: &str) {
        let mut options = Options::default();
        let line = Line::read(&arguments::words(given), &mut options);
        let link_flags = line.link_flags(&Plugin { path: "a,b.so".into(), llvm: 22 }, &options);
        assert_eq!(line.with(link_flags), arguments::words(expected));
    }

    #[test]
    fn takes_only_its_own_options() {
        check("-mllvm -lory-stress -mllvm -polly -mllvm=-lory=false -c a.c", "-mllvm -polly -c a.c");
        check("-fpass-plugin=old/liblory.so -fpass-plugin=other.so", "-fpass-plugin=other.so");
    }

    #[test]
    fn adds_nothing_unless_the_compiler_links() {
        let lines = ["-c a.c", "-E -x c -", "-v", "-v -o a", "a.h -o a.pch", "-x c++-header a.cc", "a.c -o"];
        for line in lines {
            check(&format!("-mllvm -lory-parallel -flto {line}"), &format!("-flto {line}"));
        }
    }

    #[test]
    fn links_one_openmp_runtime_after_the_objects() {
        check("-mllvm -lory-parallel a.o -Xlinker -S", "a.o -Xlinker -S -lgomp");
        check("-mllvm -lory-parallel -fopenmp-simd -- a.o", "-fopenmp-simd -lgomp -- a.o");
        check("-mllvm -lory-parallel -fopenmp -fno-openmp a.o", "-fopenmp -fno-openmp a.o -lgomp");
        for line in ["a.o -fopenmp=libomp", "a.o -lomp", "a.o /lib/libomp.so.5", "-r a.o"] {
            check(&format!("-mllvm -lory-parallel {line}"), line);
        }
    }

    #[test]
    fn loads_the_plugin_in_lld_under_lto() {
        const LOAD: &str = "-Xlinker --load-pass-plugin=a,b.so";
        check("-flto=thin a.o", &format!("-flto=thin a.o -fuse-ld=lld {LOAD}"));
        check("-flto --ld-path=/bin/ld.lld a.o", &format!("-flto --ld-path=/bin/ld.lld a.o {LOAD}"));
        check("-flto -fuse-ld=gold a.o", "-flto -fuse-ld=gold a.o");
        check("-flto -fno-lto -flto-jobs=2 a.o", "-flto -fno-lto -flto-jobs=2 a.o");
    }
}
