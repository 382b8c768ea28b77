//! The link that a compiler would run. The compiler is asked, since its flags, defaults and configuration files all
//! have a say.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use lory_options::Backend;
use object::read::archive::ArchiveFile;
use object::{ReadCache, ReadRef};

use crate::arguments::{self, Argument};

/// A flag that the driver passes only to the linker, so it identifies the link among the jobs that `-###` lists.
const MARK: &str = "-L/lory/marks/the/link";
/// With these, a compiler lists its jobs and runs none.
pub const QUESTION: [&str; 2] = ["-###", MARK];
const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";

pub struct Link {
    linker: PathBuf,
    arguments: Vec<Argument>,
}

impl Link {
    /// From the answer to `QUESTION`, where a job is a line of words in a shell's quotes.
    pub fn among(jobs: &[u8]) -> Option<Link> {
        let jobs = jobs.split_str("\n \"").skip(1);
        let job = jobs.filter(|job| job.contains_str(MARK)).last()?;
        let words = shlex::bytes::split(&[b"\"", job].concat())?;
        let mut words = words.into_iter().map(OsString::from_vec);
        Some(Link {
            linker: words.next()?.into(),
            arguments: arguments::parse(words),
        })
    }

    /// lld for Windows, which has the same name under MinGW, loads no plugins.
    pub fn is_elf_lld(&self) -> bool {
        const FOR_WINDOWS: [&str; 5] = ["i386pe", "i386pep", "thumb2pe", "arm64pe", "arm64ecpe"];
        self.linker
            .file_name()
            .is_some_and(|name| name.as_bytes().contains_str("ld.lld"))
            && !self
                .inputs()
                .any(|input| FOR_WINDOWS.iter().any(|emulation| input == *emulation))
    }

    /// A partial link leaves libraries to the final one.
    pub fn is_partial(&self) -> bool {
        self.arguments
            .iter()
            .any(|argument| matches!(argument.option(), Some("-r" | "--relocatable")))
    }

    /// LLVM's and Intel's runtimes have both interfaces, and GNU's only its own.
    pub fn has_runtime_for(&self, backend: Backend) -> bool {
        let of_file = |path| Path::new(path).file_prefix()?.to_str()?.strip_prefix("lib");
        let mut libraries = self
            .values("-l")
            .filter_map(OsStr::to_str)
            .chain(self.inputs().filter_map(of_file));
        libraries.any(|name| {
            matches!(
                (name, backend),
                ("omp" | "iomp5", _) | ("gomp", Backend::Gnu)
            )
        })
    }

    /// Whether an object was compiled with `-flto`. The link need not repeat that flag.
    pub fn has_bitcode(&self) -> bool {
        let archive = |name: &OsStr| {
            let file = OsString::from_iter(["lib".as_ref(), name, ".a".as_ref()]);
            let mut candidates = self
                .values("-L")
                .map(|folder| Path::new(folder).join(&file));
            let found = candidates.find(|path| path.exists() || path.with_extension("so").exists());
            found.filter(|path| !path.with_extension("so").exists())
        };
        let mut files = self
            .inputs()
            .map(PathBuf::from)
            .chain(self.values("-l").filter_map(archive));
        files.any(|path| holds_bitcode(&path))
    }

    fn values(&self, option: &'static str) -> impl Iterator<Item = &OsStr> {
        self.arguments
            .iter()
            .filter_map(move |argument| argument.value_of(option))
    }

    fn inputs(&self) -> impl Iterator<Item = &OsStr> {
        self.arguments.iter().filter_map(|argument| match argument {
            Argument::Input(input) => Some(input.as_os_str()),
            _ => None,
        })
    }
}

/// As an object, or in a member of an archive.
fn holds_bitcode(path: &Path) -> bool {
    let Some(Ok(file)) = path.is_file().then(|| File::open(path)) else {
        return false;
    };
    let data = &ReadCache::new(file);
    let is_bitcode_at =
        |offset| data.read_bytes_at(offset, BITCODE_MAGIC.len() as u64) == Ok(BITCODE_MAGIC);
    let Ok(archive) = ArchiveFile::parse(data) else {
        return is_bitcode_at(0);
    };
    archive
        .members()
        .map_while(Result::ok)
        .any(|member| match member.is_thin() {
            true => holds_bitcode(
                &path
                    .with_file_name("")
                    .join(OsStr::from_bytes(member.name())),
            ),
            false => is_bitcode_at(member.file_range().0),
        })
}
