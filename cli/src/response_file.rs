//! Reads and writes `@FILE` arguments by the rules of clang and gcc, which are not a shell's.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use rustix::fs::{MemfdFlags, memfd_create};

pub struct Expansion {
    pub words: Vec<OsString>,
    /// Whether a file was a pipe, which the compiler could not read again.
    pub has_drained_pipe: bool,
}

/// With the words of each file in place of its name. One that is missing, or includes itself, stays for the
/// compiler to report.
pub fn expand(words: &[OsString], folder: &Path) -> Expansion {
    let mut expansion = Expansion {
        words: Vec::new(),
        has_drained_pipe: false,
    };
    if words.iter().any(|word| word == "--rsp-quoting=windows") {
        expansion.words = words.to_vec();
    } else {
        expansion.append(words.to_vec(), folder, &[]);
    }
    expansion
}

impl Expansion {
    fn append(&mut self, words: Vec<OsString>, folder: &Path, including: &[PathBuf]) {
        for word in words {
            let path = word
                .as_bytes()
                .strip_prefix(b"@")
                .map(|name| folder.join(OsStr::from_bytes(name)));
            let path = path.filter(|path| !including.contains(path));
            match path.and_then(|path| Some((fs::read(&path).ok()?, path))) {
                Some((bytes, path)) => {
                    self.has_drained_pipe |= !path.is_file();
                    self.append(
                        split(&without_mark(bytes)),
                        folder,
                        &[including, &[path]].concat(),
                    );
                }
                None => self.words.push(word),
            }
        }
    }
}

/// A byte-order mark may announce UTF-16. All other bytes are taken as they are.
fn without_mark(bytes: Vec<u8>) -> Vec<u8> {
    if Encoding::for_bom(&bytes).is_some() {
        UTF_8.decode(&bytes).0.into_owned().into()
    } else {
        bytes
    }
}

/// A backslash escapes any byte, within both kinds of quotes too, and there are no comments.
fn split(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word
                .get_or_insert_default()
                .push(bytes.next().unwrap_or(byte)),
            (b' ' | b'\t' | b'\r' | b'\n', None) => words.extend(word.take()),
            (b'"' | b'\'', None) => (word, quote) = (word.or(Some(Vec::new())), Some(byte)),
            _ if quote == Some(byte) => quote = None,
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words
        .into_iter()
        .chain(word)
        .map(OsString::from_vec)
        .collect()
}

/// It has no name on disk, so that nothing is left behind once the compiler has replaced this process.
pub struct ResponseFile(File);

impl ResponseFile {
    pub fn new(words: &[OsString]) -> io::Result<ResponseFile> {
        let mut text = Vec::new();
        for word in words {
            text.push(b'"');
            for &byte in word.as_bytes() {
                text.extend(b"\"\\".contains(&byte).then_some(b'\\'));
                text.push(byte);
            }
            text.extend(b"\"\n");
        }
        // Without `CLOEXEC`, the compiler inherits it.
        let mut file = File::from(memfd_create("lory", MemfdFlags::empty())?);
        file.write_all(&text)?;
        Ok(ResponseFile(file))
    }

    pub fn argument(&self) -> OsString {
        format!("@/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_nest_and_may_come_from_windows() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(
            folder.path().join("outer"),
            "\u{feff}-c\r\n@inner\r\n@missing",
        )
        .unwrap();
        fs::write(folder.path().join("inner"), "\"a b.c\" @outer").unwrap();
        assert_eq!(
            expand(&["@outer".into()], folder.path()).words,
            ["-c", "a b.c", "@outer", "@missing"]
        );
    }

    #[test]
    fn what_is_written_reads_back() {
        let words = [&b"a \"b\" \\ 'c'\n"[..], b"", b"#caf\xe9"]
            .map(|word| OsString::from_vec(word.into()));
        let file = ResponseFile::new(&words).unwrap();
        assert_eq!(expand(&[file.argument()], Path::new("")).words, words);
    }
}
