//! Keeps what the plain builds of the test programs print. No change to Lory alters that, and they are two builds in five.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::process::answer;
use crate::project;
use crate::toolchain::Toolchain;

pub struct PlainOutputs {
    folder: PathBuf,
}

impl PlainOutputs {
    /// Another compiler or processor, or an edit to any program or header, starts a new folder.
    pub fn open(toolchain: &Toolchain) -> Result<Self> {
        let mut hasher = DefaultHasher::new();
        let mut native = Command::new(toolchain.llvm_bin.join("clang"));
        answer(native.args(["-march=native", "-dM", "-E", "-xc", "/dev/null"]))
            .ok()
            .hash(&mut hasher);
        let rustc = toolchain.rustc().ok();
        rustc
            .and_then(|rustc| answer(Command::new(rustc).arg("-vV")).ok())
            .hash(&mut hasher);
        for folder in ["bench/programs", "test/programs"] {
            for entry in walkdir::WalkDir::new(project::root().join(folder)).sort_by_file_name() {
                fs::read(entry?.path()).ok().hash(&mut hasher);
            }
        }
        let folder = project::target_dir().join(format!("plain-outputs/{:016x}", hasher.finish()));
        fs::create_dir_all(&folder)?;
        Ok(PlainOutputs { folder })
    }

    /// `build` is the compiler's command line, with a fixed output file.
    pub fn get_or_run(&self, build: &str, run: impl FnOnce() -> Result<String>) -> Result<String> {
        let mut hasher = DefaultHasher::new();
        build.hash(&mut hasher);
        let path = self.folder.join(format!("{:016x}", hasher.finish()));
        if let Ok(known) = fs::read_to_string(&path) {
            return Ok(known);
        }
        let (output, file) = (run()?, tempfile::NamedTempFile::new_in(&self.folder)?);
        fs::write(&file, &output)?;
        file.persist(path)?;
        Ok(output)
    }
}
