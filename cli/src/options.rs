//! The plugin's options. They travel in `LORY_OPTIONS`, the one way that every host accepts.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

const VARIABLE: &str = "LORY_OPTIONS";

#[derive(Clone, Default, Hash)]
pub struct Options {
    words: Vec<String>,
}

impl Options {
    pub fn inherited() -> Result<Options> {
        let text = env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().replace('\r', " ");
        let words = shlex::split(&text).with_context(|| format!("{VARIABLE}: a quotation is not closed"))?;
        Ok(Options { words })
    }

    /// A later option overrides an earlier one.
    pub fn push(&mut self, option: String) {
        self.words.push(option);
    }

    pub fn with_report(mut self, report: &Path) -> Options {
        self.push(format!("-lory-report={}", report.display()));
        self
    }

    pub fn pass_to(&self, command: &mut Command) -> Result<()> {
        command.env(VARIABLE, shlex::try_join(self.words.iter().map(String::as_str))?);
        Ok(())
    }

    /// What clang, flang and rustc need to link the code that these options produce.
    pub fn runtime_flags(&self, llvm: u32) -> Vec<OsString> {
        if !self.is_on("lory-parallel") {
            Vec::new()
        } else if self.value("lory-omp-backend").is_some_and(|name| name.eq_ignore_ascii_case("llvm")) {
            // Debian keeps `libomp.so` out of the linker's own path.
            vec![format!("-L/usr/lib/llvm-{llvm}/lib").into(), "-lomp".into()]
        } else {
            vec!["-lgomp".into()]
        }
    }

    fn is_on(&self, name: &str) -> bool {
        const OFF: [&str; 6] = ["false", "f", "no", "n", "off", "0"];
        self.occurrences(name).last().is_some_and(|(value, _)| {
            value.is_none_or(|value| !OFF.iter().any(|off| value.eq_ignore_ascii_case(off)))
        })
    }

    fn value(&self, name: &str) -> Option<&str> {
        let (attached, next) = self.occurrences(name).last()?;
        attached.or(next)
    }

    /// For each, what follows its equals sign, and the next word.
    fn occurrences(&self, name: &str) -> impl Iterator<Item = (Option<&str>, Option<&str>)> {
        self.words.iter().enumerate().filter_map(move |(index, word)| {
            let rest = word.trim_start_matches('-').strip_prefix(name)?;
            let attached = if rest.is_empty() { None } else { Some(rest.strip_prefix('=')?) };
            Some((attached, self.words.get(index + 1).map(String::as_str)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runtime(line: &str) -> Option<OsString> {
        Options { words: line.split(' ').map(String::from).collect() }.runtime_flags(22).pop()
    }

    #[test]
    fn the_last_word_on_threads_decides_the_runtime() {
        assert_eq!(runtime("-lory-parallel").unwrap(), "-lgomp");
        assert_eq!(runtime("-lory-parallel=0 --lory-parallel=true").unwrap(), "-lgomp");
        assert_eq!(runtime("-lory-omp-backend=LLVM -lory-parallel").unwrap(), "-lomp");
        assert_eq!(runtime("-lory-parallel -lory-omp-backend llvm").unwrap(), "-lomp");
        assert_eq!(runtime("-lory-parallel -lory-parallel=false"), None);
        assert_eq!(runtime("-lory-parallel-force"), None);
    }
}
