//! The plugin's options, on their way to it in `LORY_OPTIONS`.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow};
use lory_options::{Backend, VARIABLE};

use crate::arguments::joined;

#[derive(Clone, Default, Hash)]
pub struct Options {
    /// The user's. A later one overrides an earlier one.
    given: Vec<OsString>,
    /// The command's own, which override all of the user's.
    imposed: Vec<OsString>,
}

impl Options {
    pub fn inherited() -> Result<Options> {
        let given =
            lory_options::inherited().map_err(|problem| anyhow!("{VARIABLE}: {problem}"))?;
        Ok(Options {
            given,
            imposed: Vec::new(),
        })
    }

    /// From a compiler's command line, where a bad one is an error even if the plugin would never run.
    pub fn extend(&mut self, options: Vec<OsString>) -> Result<()> {
        lory_options::parse(&options).map_err(anyhow::Error::msg)?;
        self.given.extend(options);
        Ok(())
    }

    pub fn with(mut self, option: &str) -> Options {
        self.imposed.push(option.into());
        self
    }

    pub fn with_path(mut self, option: &str, path: &Path) -> Options {
        self.imposed.push(joined(&format!("{option}="), path));
        self
    }

    pub fn with_report(self, report: &Path) -> Options {
        self.with_path("-lory-report", report)
    }

    fn words(&self) -> Vec<OsString> {
        [&self.given[..], &self.imposed].concat()
    }

    /// Nothing if the variable is bad, which is for the plugin to report.
    pub fn parsed(&self) -> Option<lory_options::Options> {
        lory_options::parse(&self.words()).ok()
    }

    /// The files that the plugin reads, each with the option that names it.
    pub fn input_files(&self) -> impl Iterator<Item = (&'static str, PathBuf)> + use<> {
        let named = |parsed: lory_options::Options| {
            [
                ("-lory-schedules", parsed.schedules),
                ("-lory-use-profile", parsed.use_profile),
                ("-lory-weights", parsed.weights),
            ]
        };
        (self.parsed().into_iter().flat_map(named))
            .filter_map(|(option, path)| Some((option, path?)))
    }

    pub fn pass_to(&self, command: &mut Command) -> Result<()> {
        let text = shlex::bytes::try_join(self.words().iter().map(|word| word.as_bytes()))?;
        command.env(VARIABLE, OsString::from_vec(text));
        Ok(())
    }

    /// A profile names lines, which only debug information has.
    pub fn needs_debug_information(&self) -> bool {
        self.parsed()
            .is_some_and(|options| options.profile || options.use_profile.is_some())
    }

    pub fn rustc_debug_flag(&self) -> Option<OsString> {
        (self.needs_debug_information()).then(|| "-Cdebuginfo=2".into())
    }

    /// The OpenMP interface that the new code calls, if any.
    pub fn backend(&self) -> Option<Backend> {
        self.parsed()
            .filter(|options| options.parallel)
            .map(|options| options.backend)
    }

    /// What clang, flang and rustc need to link the code that these options produce.
    pub fn runtime_flags(&self, llvm_libraries: &Path) -> Vec<OsString> {
        match self.backend() {
            None => Vec::new(),
            Some(Backend::Gnu) => vec!["-lgomp".into()],
            Some(Backend::Llvm) => vec![joined("-L", llvm_libraries), "-lomp".into()],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arguments::words;

    fn runtime(line: &str) -> Option<OsString> {
        Options {
            given: words(line),
            imposed: Vec::new(),
        }
        .runtime_flags("lib".as_ref())
        .pop()
    }

    #[test]
    fn the_last_word_on_threads_decides_the_runtime() {
        assert_eq!(runtime("-lory-parallel").unwrap(), "-lgomp");
        assert_eq!(
            runtime("-lory-parallel=0 --lory-parallel=true").unwrap(),
            "-lgomp"
        );
        assert_eq!(
            runtime("-lory-omp-backend=LLVM -lory-parallel").unwrap(),
            "-lomp"
        );
        assert_eq!(
            runtime("-lory-parallel -lory-omp-backend llvm").unwrap(),
            "-lomp"
        );
        assert_eq!(runtime("-lory-parallel -lory-parallel=false"), None);
        assert_eq!(runtime("-lory-parallel-force"), None);
        assert_eq!(runtime("-lory-only-func=-lory-parallel"), None);
    }
}
