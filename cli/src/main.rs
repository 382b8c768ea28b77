//! The `lory` command: compilers with the plugin loaded, and accounts of what it did.

mod arguments;
mod cargo;
mod compare;
mod compiler;
mod doctor;
mod driver;
mod exit;
mod explain;
mod language;
mod link;
mod options;
mod plugin;
mod plugin_build;
mod profile;
mod program;
mod response_file;
mod rustc;
mod stamp;
mod text;
mod tune;
mod unit;
mod view;

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::compiler::{Compiler, Frontend};
use crate::exit::{TROUBLE, hand_over};
use crate::language::Language;
use crate::options::Options;

const ENVIRONMENT: &str = "\
Environment:
  LORY_OPTIONS                The plugin's options, such as -lory-parallel
  LORY_LLVM                   The major version of LLVM to use
  LORY_CC, LORY_CXX, LORY_FC  The clang, clang++ and flang to run
  LORY_PLUGIN                 The plugin to load, in place of the installed one";

/// Compile with Lory, the polyhedral loop optimizer, and see what it did
///
/// Lory reorders, tiles and vectorizes the loop nests of C, C++, Fortran and Rust, and runs the new loops
/// behind a run-time check. Use `lory cc -O3 -march=native` in place of clang, or build a project with
/// CC="lory cc". The full manual is in share/doc/lory under a package's prefix.
#[derive(Parser)]
#[command(name = "lory", version, after_help = ENVIRONMENT)]
struct Arguments {
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Run clang with Lory
    ///
    /// Arguments, output and exit status are the compiler's. Lory runs at -O2 and -O3, and under -flto
    /// in the linker lld. With -mllvm -lory-parallel, an OpenMP runtime is linked.
    Cc(Forwarded),
    /// Run clang++ with Lory, as `lory cc` runs clang
    #[command(name = "c++")]
    Cxx(Forwarded),
    /// Run flang with Lory, as `lory cc` runs clang
    Fc(Forwarded),
    /// Run Cargo with Lory in each rustc
    ///
    /// Lory runs in optimized profiles, as with --release. rustc has to have the same LLVM as the plugin.
    Cargo(Forwarded),
    /// Show what Lory does to each loop nest, or why it leaves one alone
    ///
    /// Each nest is shown in its source: with its new loops and their run-time check, or with its blocker
    /// and how to mend it. The compiler's flags follow `--`.
    Explain(explain::Request),
    /// Show where a program's time goes, nest by nest, and what Lory did to each
    ///
    /// `lory profile FILE` builds and runs one file, with the compiler's flags after `--`.
    /// `lory profile -- COMMAND` runs a program that was built with LORY_OPTIONS=-lory-profile.
    /// The status is 0 if the program succeeds, 1 if it fails, and 2 on an error.
    Profile(profile::Request),
    /// Build a program with and without Lory, and compare their speed and output
    ///
    /// It takes one file, or the commands that build and run a make, CMake or Cargo project. Those
    /// run in copies of the current folder, where cc, gcc, gfortran and the like are clang and flang.
    /// The status is 0 if the output and exit status of both builds match, 1 if they differ or cannot be
    /// compared, and 2 on an error. The compiler's flags follow `--`.
    Compare(compare::Request),
    /// Search for faster schedules of a program's hot nests, by timing them
    ///
    /// It takes one file or a project, as `lory compare` does. A candidate counts only if its output is the same and its
    /// gain is beyond the noise. Ctrl-C keeps the best so far. Build with -mllvm -lory-schedules=SCHEDULES to use the result.
    Tune(tune::Request),
    /// Try Lory with each compiler, linker and OpenMP runtime, and say what to install
    ///
    /// The status is 0 if a compiler works and nothing that is installed fails, and 1 otherwise.
    Doctor,
    /// Print the plugin's path
    Path,
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder
    #[command(hide = true)]
    Manual { folder: PathBuf },
}

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
struct Forwarded {
    /// Passed on as they are
    #[arg(allow_hyphen_values = true, value_hint = clap::ValueHint::AnyPath)]
    arguments: Vec<OsString>,
}

fn main() -> ExitCode {
    run(invocation(env::args_os().collect())).unwrap_or_else(|error| {
        // A reader such as `head` has seen enough.
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        eprintln!("lory: error: {}", text::printable(&format!("{error:#}")));
        ExitCode::from(TROUBLE)
    })
}

enum Invocation {
    Task(Task),
    /// By Cargo, under `lory cargo`, with a rustc and its arguments.
    RustcWrapper(OsString, Vec<OsString>),
}

/// Another program's arguments bypass clap, which would take a leading `--` for itself.
fn invocation(words: Vec<OsString>) -> Invocation {
    let forwarding = |name: &str, arguments: &[OsString]| {
        let task = match name {
            "cc" => Task::Cc,
            "c++" => Task::Cxx,
            "fc" => Task::Fc,
            "cargo" => Task::Cargo,
            _ => return None,
        };
        Some(task(Forwarded {
            arguments: arguments.to_vec(),
        }))
    };
    let link_name = words.first().and_then(|program| {
        Path::new(program)
            .file_name()?
            .to_str()?
            .strip_prefix("lory-")
    });
    let by_link = link_name.and_then(|name| forwarding(name, &words[1..]));
    let by_subcommand = || forwarding(words.get(1)?.to_str()?, &words[2..]);
    Invocation::Task(match (by_link.or_else(by_subcommand), &words[..]) {
        (Some(task), _) => task,
        (None, [_, program, rest @ ..]) if cargo::is_running() && !is_own_word(program) => {
            return Invocation::RustcWrapper(program.clone(), rest.to_vec());
        }
        (None, _) => Arguments::parse_from(&words).task,
    })
}

/// Whether `word` is an option or a subcommand of `lory`, and not the rustc that Cargo passes to its wrapper.
fn is_own_word(word: &OsStr) -> bool {
    word.as_bytes().starts_with(b"-")
        || word == "help"
        || Arguments::command().find_subcommand(word).is_some()
}

fn run(invocation: Invocation) -> Result<ExitCode> {
    let task = match invocation {
        Invocation::Task(task) => task,
        Invocation::RustcWrapper(rustc, arguments) => return cargo::wrap_rustc(&rustc, &arguments),
    };
    let compile = |language, Forwarded { arguments }| {
        let mut compilation = driver::with_lory(
            &Compiler::find(language)?,
            &arguments,
            Options::inherited()?,
        )?;
        hand_over(&mut compilation.command)
    };
    match task {
        Task::Cc(arguments) => return compile(Language::C, arguments),
        Task::Cxx(arguments) => return compile(Language::Cxx, arguments),
        Task::Fc(arguments) => return compile(Language::Fortran, arguments),
        Task::Cargo(Forwarded { arguments }) => return hand_over(&mut cargo::command(&arguments)?),
        Task::Explain(request) => return explain::run(&request),
        Task::Profile(request) => return profile::run(&request),
        Task::Compare(request) => return compare::run(&request),
        Task::Tune(request) => return tune::run(&request),
        Task::Doctor => return doctor::run(),
        Task::Path => print_plugin_path()?,
        Task::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "lory", &mut script);
            io::stdout().write_all(&script)?;
        }
        Task::Manual { folder } => clap_mangen::generate_to(Arguments::command(), folder)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints the plugin that `lory cc` would load, or the preferred one if there is no usable clang.
fn print_plugin_path() -> Result<()> {
    let mut plugins = plugin::installed()?;
    let plugin = match Frontend::of(Language::C).is_expected(&plugins) {
        true => Compiler::find(Language::C)?.plugin,
        false => plugins.swap_remove(0).built(None)?,
    };
    Ok(io::stdout().write_all(&[plugin.path.as_os_str().as_bytes(), b"\n"].concat())?)
}
