//! Adds Lory to a command line of clang or flang.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::arguments::{self, Argument, joined};
use crate::compiler::Compiler;
use crate::language::Language;
use crate::link::{self, Link};
use crate::options::Options;
use crate::plugin;
use crate::response_file::{self, ResponseFile};
use crate::stamp::{self, Stamp};

const USE_LLD: &str = "-fuse-ld=lld";
/// Half of the least that Linux allows for the arguments and the environment together.
const MAX_LINE_BYTES: usize = 64 << 10;

pub struct Compilation {
    pub command: Command,
    /// Stays open until the command has run.
    _response_file: Option<ResponseFile>,
}

impl From<Command> for Compilation {
    fn from(command: Command) -> Compilation {
        Compilation {
            command,
            _response_file: None,
        }
    }
}

pub fn with_lory(
    compiler: &Compiler,
    words: &[OsString],
    mut options: Options,
) -> Result<Compilation> {
    // These select another program within the compiler, and have to come first.
    if words
        .first()
        .is_some_and(|first| ["-cc1", "-cc1as", "-fc1"].iter().any(|tool| first == tool))
    {
        let mut command = Command::new(&compiler.program);
        command.args(words);
        return Ok(command.into());
    }
    let line = Line::read(words);
    if line.has_lto() {
        options.extend(vec!["-lory-wait-for-link".into()])?;
    }
    options.extend(line.lory_options.clone())?;
    let stamp = Stamp::of_compilation(&compiler.plugin, &options)?;
    let mut first = vec![joined("-fpass-plugin=", &compiler.plugin.path)];
    // No compiler cache takes Fortran, and flang would warn of the option where it only links.
    if compiler.language != Language::Fortran {
        let option = stamp.llvm_option();
        let quietly = [
            "--start-no-unused-arguments",
            "-mllvm",
            &option,
            "--end-no-unused-arguments",
        ];
        first.extend(quietly.map(OsString::from));
        if line.has("-E") && stamp::is_run_by_cache() {
            first.extend(stamp.preprocessor_flags()?);
        }
    }
    if options.needs_debug_information() && !line.has_debug_level() {
        first.push("-g".into());
    }
    let mut last = Vec::new();
    if let Some(link) = line.link(compiler)? {
        last.extend(linker_flags(compiler, &line, &link, stamp)?);
        if options
            .backend()
            .is_some_and(|backend| !link.has_runtime_for(backend))
            && !link.is_partial()
        {
            last.extend(options.runtime_flags(&compiler.library_folder()));
        }
    }
    let mut compilation = line.compilation(compiler, first, last)?;
    options.pass_to(&mut compilation.command)?;
    Ok(compilation)
}

/// The same command line for a compiler that does not know Lory's options.
pub fn without_lory(compiler: &Compiler, words: &[OsString]) -> Result<Compilation> {
    Line::read(words).compilation(compiler, Vec::new(), Vec::new())
}

/// Bitcode is optimized where it is linked, and only lld can load a plugin.
fn linker_flags(
    compiler: &Compiler,
    line: &Line,
    link: &Link,
    stamp: Stamp,
) -> Result<Vec<OsString>> {
    // `-Wl,` would split the path at its commas.
    let load = joined("--load-pass-plugin=", &compiler.plugin.path);
    let mut flags = vec![
        "-Xlinker".into(),
        load,
        "-Xlinker".into(),
        joined("-mllvm=", stamp.llvm_option()),
    ];
    if link.is_elf_lld() {
        return Ok(flags);
    }
    if !line.has_lto() && !link.has_bitcode() {
        return Ok(Vec::new());
    }
    if let Some(linker) = line.chosen_linker() {
        eprintln!(
            "lory: warning: the linker '{linker}' cannot load Lory, which has to run there under -flto; use \
             {USE_LLD}, for ELF"
        );
        return Ok(Vec::new());
    }
    ensure!(
        has_lld(compiler),
        "with -flto, Lory runs in the linker lld; install the package lld-{}",
        compiler.plugin.llvm
    );
    flags.push(USE_LLD.into());
    Ok(flags)
}

/// clang looks beside itself first.
pub fn has_lld(compiler: &Compiler) -> bool {
    let is_beside = compiler
        .program
        .canonicalize()
        .is_ok_and(|real| real.with_file_name("ld.lld").exists());
    is_beside
        || which::which("ld.lld").is_ok()
        || which::which(format!("ld.lld-{}", compiler.plugin.llvm)).is_ok()
}

struct Line {
    /// The user's own words, with their response files, unless something in them has to change.
    verbatim: Option<Vec<OsString>>,
    /// What the compiler is to see, once it has read the response files.
    arguments: Vec<Argument>,
    lory_options: Vec<OsString>,
}

impl Line {
    fn read(words: &[OsString]) -> Line {
        let expansion = response_file::expand(words, Path::new(""));
        let given = arguments::parse(expansion.words);
        let (mut arguments, mut lory_options) = (Vec::new(), Vec::new());
        let mut awaits_value = false;
        for argument in &given {
            match llvm_option(argument).filter(|option| awaits_value || is_lory_option(option)) {
                Some(option) => {
                    lory_options.push(option.to_owned());
                    awaits_value = !awaits_value && takes_next_word(option);
                }
                // LLVM aborts if a second copy of the plugin registers the same options.
                None if loads_lory(argument) => {}
                None => arguments.push(argument.clone()),
            }
        }
        let is_intact = arguments.len() == given.len() && !expansion.has_drained_pipe;
        let line = Line {
            verbatim: None,
            arguments,
            lory_options,
        };
        Line {
            verbatim: (is_intact && !line.has("--")).then(|| words.to_vec()),
            ..line
        }
    }

    /// `last` follows the objects, as libraries must, but precedes `--`, after which it would be taken for files.
    fn words(&self, last: Vec<OsString>) -> Vec<OsString> {
        if let Some(words) = &self.verbatim {
            return [&words[..], &last].concat();
        }
        let mut arguments = self.arguments.clone();
        let end = arguments
            .iter()
            .position(|argument| argument.option() == Some("--"));
        let end = end.unwrap_or(arguments.len());
        arguments.splice(end..end, last.into_iter().map(Argument::Flag));
        arguments
            .into_iter()
            .flat_map(Argument::into_words)
            .collect()
    }

    fn compilation(
        &self,
        compiler: &Compiler,
        first: Vec<OsString>,
        last: Vec<OsString>,
    ) -> Result<Compilation> {
        let (mut command, words) = (Command::new(&compiler.program), self.words(last));
        command.args(first);
        if words.iter().map(|word| word.len() + 1).sum::<usize>() <= MAX_LINE_BYTES {
            command.args(words);
            return Ok(command.into());
        }
        let file = ResponseFile::new(&words).context("cannot make a response file")?;
        command.arg(file.argument());
        Ok(Compilation {
            command,
            _response_file: Some(file),
        })
    }

    /// The link that this line would run, if any. A line that does not link must get no linker flags: the compiler would
    /// warn that they are unused, or link because of them.
    fn link(&self, compiler: &Compiler) -> Result<Option<Link>> {
        // Asking takes as long as a small compilation, so the usual cases do without.
        if ["-c", "-S", "-E"].iter().any(|option| self.has(option)) {
            return Ok(None);
        }
        let mut question = self.compilation(
            compiler,
            link::QUESTION.map(OsString::from).into(),
            Vec::new(),
        )?;
        let answer = question.command.stdin(Stdio::null()).output();
        let answer =
            answer.with_context(|| format!("cannot run {}", compiler.program.display()))?;
        let is_finished = !matches!(self.arguments.last(), Some(Argument::Unfinished(_)));
        Ok(Link::among(&answer.stderr).filter(|_| is_finished))
    }

    fn options(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.arguments.iter().filter_map(Argument::option)
    }

    fn has(&self, wanted: &str) -> bool {
        self.options().any(|option| option == wanted)
    }

    fn has_debug_level(&self) -> bool {
        let levels = ["-g", "-g0", "-g1", "-g2", "-g3", "-gline-tables-only"];
        levels.iter().any(|level| self.has(level))
    }

    /// By the last of `-flto`, `-flto=KIND` and `-fno-lto`.
    fn has_lto(&self) -> bool {
        let mut names = self.options().filter_map(|option| option.split('=').next());
        names.rfind(|name| ["-flto", "-fno-lto"].contains(name)) == Some("-flto")
    }

    /// The file name of the linker that `--ld-path` or `-fuse-ld` selects.
    fn chosen_linker(&self) -> Option<&str> {
        let last = |name| {
            self.options()
                .rev()
                .find_map(|option| option.strip_prefix(name))
        };
        last("--ld-path=").or(last("-fuse-ld="))?.rsplit('/').next()
    }
}

fn loads_lory(argument: &Argument) -> bool {
    let plugin = argument
        .value_of("-fpass-plugin=")
        .or(argument.value_of("-fplugin="));
    plugin.is_some_and(|path| Path::new(path).ends_with(plugin::FILE_NAME))
}

pub fn llvm_option(argument: &Argument) -> Option<&OsStr> {
    argument.value_of("-mllvm=").or(argument.value_of("-mllvm"))
}

/// LLVM takes one dash or two.
fn without_dashes(option: &OsStr) -> Option<&[u8]> {
    option
        .as_bytes()
        .strip_prefix(b"--")
        .or(option.as_bytes().strip_prefix(b"-"))
}

fn is_lory_option(option: &OsStr) -> bool {
    without_dashes(option).is_some_and(|name| name.starts_with(b"lory"))
}

/// As in `-mllvm -lory-num-threads -mllvm 4`.
fn takes_next_word(option: &OsStr) -> bool {
    let mut with_values = lory_options::declared()
        .iter()
        .filter(|declared| !declared.is_flag);
    with_values.any(|declared| without_dashes(option) == Some(declared.name.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arguments::words;

    #[track_caller]
    fn check(given: &str, passed: &str, taken: &str) {
        let line = Line::read(&words(given));
        assert_eq!(
            (line.words(words("LAST")), line.lory_options),
            (words(passed), words(taken))
        );
    }

    #[test]
    fn takes_only_its_own_options() {
        check(
            "-mllvm -lory-stress -mllvm -polly -mllvm=-lory=false a.c",
            "-mllvm -polly a.c LAST",
            "-lory-stress -lory=false",
        );
        check(
            "-fpass-plugin=old/liblory.so -fpass-plugin=other.so",
            "-fpass-plugin=other.so LAST",
            "",
        );
        check(
            "-mllvm -debug-only -mllvm lory -- a.c",
            "-mllvm -debug-only -mllvm lory LAST -- a.c",
            "",
        );
    }

    #[test]
    fn a_value_may_be_the_next_of_llvms_words() {
        check(
            "-mllvm -lory-num-threads -O2 -mllvm 4 -mllvm -x",
            "-O2 -mllvm -x LAST",
            "-lory-num-threads 4",
        );
        check(
            "-mllvm -lory-parallel -mllvm -x",
            "-mllvm -x LAST",
            "-lory-parallel",
        );
    }
}
