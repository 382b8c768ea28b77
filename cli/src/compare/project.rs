//! Builds and runs copies of the project in the current folder.
//!
//! The commands find stand-ins for the usual compilers on their `PATH` and in `CC`, `CXX` and `FC`.
//! Each stand-in runs this command, and `LORY_OPTIONS` says which variant is being built.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{self, Component, Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::SystemTime;
use std::{env, iter};

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use itertools::Itertools;
use tempfile::TempDir;

use super::copying::{LONG_AGO, Listing};
use super::folder_names::FolderNames;
use crate::options::Options;
use crate::plugin;

/// For each subcommand, the programs that it stands in for.
const STAND_INS: [(&str, &[&str]); 4] = [
    ("cc", &["cc", "gcc", "clang"]),
    ("c++", &["c++", "g++", "clang++"]),
    ("fc", &["f77", "f95", "gfortran", "flang", "flang-new"]),
    ("cargo", &["cargo"]),
];
const SHOWN_LINES_OF_LOG: usize = 40;

/// One way to build the project, which gets a copy of its own.
pub struct Variant {
    name: &'static str,
    options: Options,
}

impl Variant {
    pub fn new(name: &'static str, options: Options) -> Variant {
        Variant { name, options }
    }
}

/// The contents of each named output; nothing if a run did not write it.
type Files = Vec<Option<Vec<u8>>>;

pub struct Project<'a> {
    build: &'a OsStr,
    run: &'a OsStr,
    outputs: &'a [PathBuf],
    listing: Listing,
    /// Holds the stand-ins, and a copy for each variant.
    scratch: TempDir,
    /// Each copy is moved here while it is used, so that all have the same paths in them.
    workplace: PathBuf,
}

impl<'a> Project<'a> {
    pub fn new(build: &'a OsStr, run: &'a OsStr, outputs: &'a [PathBuf]) -> Result<Self> {
        let root = env::current_dir()?;
        let names = FolderNames::of_current(&root);
        ensure!(
            ![build, run]
                .iter()
                .any(|command| names.occur_in(command.as_bytes())),
            "the commands run in a copy of {}, so they must name its files by relative paths",
            root.display()
        );
        for path in outputs {
            let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
            ensure!(
                path.components().all(stays_inside),
                "--output {}: the file has to be in the project, and named by a relative path",
                path.display()
            );
        }
        let scratch = tempfile::tempdir_in(env::temp_dir().canonicalize()?)?;
        let name = root.file_name().unwrap_or("project".as_ref());
        let project = Project {
            build,
            run,
            outputs,
            listing: Listing::of(&root, names, scratch.path())?,
            workplace: scratch.path().join("current").join(name),
            scratch,
        };
        project.write_stand_ins()?;
        Ok(project)
    }

    /// Where the plugin reports on a variant, if asked.
    pub fn report(&self) -> PathBuf {
        self.scratch.path().join("report")
    }

    /// The folder that a build takes for the project's.
    pub fn workplace(&self) -> &Path {
        &self.workplace
    }

    /// Returns the arguments of the compilers, one on each line.
    pub fn build(&self, variant: &Variant) -> Result<String> {
        self.build_by(variant, Command::status)
    }

    /// `wait` runs the command. An earlier build of that name is replaced.
    pub fn build_by(
        &self,
        variant: &Variant,
        wait: impl FnOnce(&mut Command) -> io::Result<ExitStatus>,
    ) -> Result<String> {
        if self.home(variant).exists() {
            fs::remove_dir_all(self.home(variant))?;
        }
        let name = self
            .workplace
            .file_name()
            .expect("it ends in the project's name");
        self.listing
            .copy_to(&self.home(variant).join(name), &self.workplace)?;
        fs::write(self.arguments_log(), "")?;
        let log = self.scratch.path().join("log");
        let status = self.using(variant, || {
            let (mut command, file) = (self.shell(self.build, variant)?, File::create(&log)?);
            command
                .stdin(Stdio::null())
                .stdout(file.try_clone()?)
                .stderr(file);
            Ok(wait(&mut command)?)
        })?;
        if !status.success() {
            let log = fs::read(&log)?;
            let last_lines = log.lines_with_terminator().tail(SHOWN_LINES_OF_LOG);
            io::stderr().write_all(&last_lines.collect_vec().concat())?;
        }
        ensure!(
            status.success(),
            "its command ended with {status}; that runs in a copy without build folders, so it has to \
             configure the project too"
        );
        let arguments = fs::read(self.arguments_log())?;
        ensure!(
            !arguments.is_empty(),
            "its command ran no compiler from the PATH, CC, CXX or FC, so Lory cannot be added"
        );
        Ok(String::from_utf8_lossy(&arguments).into())
    }

    /// Hands the command that runs a variant to `start`, which waits for it.
    pub fn run<T>(
        &self,
        variant: &Variant,
        start: impl FnOnce(Command) -> Result<T>,
    ) -> Result<(T, Files)> {
        let long_ago = SystemTime::UNIX_EPOCH + LONG_AGO;
        let outputs = self
            .outputs
            .iter()
            .map(|path| self.workplace.join(path))
            .collect_vec();
        self.using(variant, || {
            // What an earlier run left must not pass for this one's.
            for path in outputs.iter().filter(|path| path.exists()) {
                File::open(path)?.set_modified(long_ago)?;
            }
            let outcome = start(self.shell(self.run, variant)?)?;
            let read = |(path, name): (&PathBuf, &PathBuf)| {
                let is_written = path.exists() && fs::metadata(path)?.modified()? != long_ago;
                let bytes = is_written.then(|| fs::read(path)).transpose();
                bytes.with_context(|| format!("cannot read {}", name.display()))
            };
            Ok((
                outcome,
                outputs.iter().zip(self.outputs).map(read).try_collect()?,
            ))
        })
    }

    /// The folder around a variant's copy, which also catches what a build writes to `..`.
    fn home(&self, variant: &Variant) -> PathBuf {
        self.scratch.path().join(variant.name)
    }

    fn using<T>(&self, variant: &Variant, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let in_use = self
            .workplace
            .parent()
            .expect("it is within the scratch folder");
        fs::rename(self.home(variant), in_use)?;
        let result = work();
        fs::rename(in_use, self.home(variant))?;
        result
    }

    /// The run gets the build's environment, since it may be `make check` or `cargo run`.
    fn shell(&self, line: &OsStr, variant: &Variant) -> Result<Command> {
        let mut command = Command::new("sh");
        command.arg("-c").arg(line).current_dir(&self.workplace);
        let (stand_ins, path) = (self.stand_ins(), env::var_os("PATH").unwrap_or_default());
        let path = env::join_paths(iter::once(stand_ins.clone()).chain(env::split_paths(&path)))?;
        command.env("PATH", path).env("PWD", &self.workplace);
        for (variable, name) in [("CC", "clang"), ("CXX", "clang++"), ("FC", "flang")] {
            command.env(variable, stand_ins.join(name));
        }
        // The environment or Cargo's configuration may name a folder that the user's builds share.
        command
            .env("CARGO_TARGET_DIR", "target")
            .env("CARGO_BUILD_BUILD_DIR", "target");
        if let Some(plugin) = plugin::setting("LORY_PLUGIN") {
            command.env("LORY_PLUGIN", path::absolute(plugin)?);
        }
        variant.options.pass_to(&mut command)?;
        Ok(command)
    }

    fn stand_ins(&self) -> PathBuf {
        self.scratch.path().join("bin")
    }

    fn arguments_log(&self) -> PathBuf {
        self.scratch.path().join("arguments")
    }

    /// Each restores the `PATH`, on which the real compilers are.
    fn write_stand_ins(&self) -> Result<()> {
        let quoted = |text: OsString| shlex::bytes::try_quote(text.as_bytes()).map(Vec::from);
        let log = quoted(self.arguments_log().into())?;
        let path = quoted(env::var_os("PATH").unwrap_or_default())?;
        let lory = quoted(env::current_exe()?.into())?;
        let plugins = plugin::installed()?;
        fs::create_dir(self.stand_ins())?;
        for (subcommand, names) in STAND_INS {
            let script = bstr::concat([
                &b"#!/bin/sh\nprintf '%s\\n' \"$@\" >> "[..],
                &log,
                b"\nPATH=",
                &path,
                b"\nexec ",
                &lory,
                format!(" {subcommand} \"$@\"\n").as_bytes(),
            ]);
            let suffixes = plugins.iter().map(|plugin| format!("-{}", plugin.llvm));
            for (suffix, name) in suffixes.chain([String::new()]).cartesian_product(names) {
                let mut options = File::options();
                let options = options.write(true).create_new(true).mode(0o755);
                let mut file = options.open(self.stand_ins().join(format!("{name}{suffix}")))?;
                file.write_all(&script)?;
            }
        }
        Ok(())
    }
}
