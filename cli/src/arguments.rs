//! Reads a command line of clang, flang or gcc, as far as Lory needs to.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use bstr::ByteSlice;

/// The options whose value can be the next word.
const TAKING_A_VALUE: &str = "-o --output -x -D -U -I -L -B -J -T -e -l -u -z -MF -MJ -MQ -MT -include \
    -imacros -include-pch -isystem -iquote -idirafter -iprefix -isysroot --sysroot -target --param \
    -module-dir -mllvm -mmlir -Xclang -Xflang -Xlinker -Xassembler -Xpreprocessor \
    -dumpdir -dumpbase --serialize-diagnostics";

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Flag(OsString),
    Pair(&'static str, OsString),
    /// The last word, which lacks its value.
    Unfinished(&'static str),
    Input(OsString),
}

impl Argument {
    /// A flag's text, or a pair's first word.
    pub fn option(&self) -> Option<&str> {
        match self {
            Argument::Flag(flag) => flag.to_str(),
            Argument::Pair(name, _) | Argument::Unfinished(name) => Some(name),
            Argument::Input(_) => None,
        }
    }

    /// That of the option `name`, whether it is attached or the next word.
    pub fn value_of(&self, name: &str) -> Option<&OsStr> {
        match self {
            Argument::Pair(own, value) if *own == name => Some(value),
            Argument::Flag(flag) => flag.as_bytes().strip_prefix(name.as_bytes()).map(OsStr::from_bytes),
            _ => None,
        }
    }

    pub fn into_words(self) -> Vec<OsString> {
        match self {
            Argument::Flag(word) | Argument::Input(word) => vec![word],
            Argument::Pair(name, value) => vec![name.into(), value],
            Argument::Unfinished(name) => vec![name.into()],
        }
    }
}

pub fn parse(words: impl IntoIterator<Item = OsString>) -> Vec<Argument> {
    let (mut words, mut arguments) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        if word == "--" {
            arguments.push(Argument::Flag(word));
            arguments.extend(words.by_ref().map(Argument::Input));
        } else if let Some(name) = TAKING_A_VALUE.split(' ').find(|name| word == *name) {
            arguments
                .push(words.next().map_or(Argument::Unfinished(name), |next| Argument::Pair(name, next)));
        } else if word.as_bytes().starts_with(b"-") && word != "-" {
            arguments.push(Argument::Flag(word));
        } else {
            arguments.push(Argument::Input(word));
        }
    }
    arguments
}

/// The words that `word` stands for, if it is a response file in `folder`; and else itself.
pub fn expand(word: &OsStr, folder: &Path) -> Vec<OsString> {
    // A file that includes itself is for the compiler to report.
    const MAX_NESTING: usize = 4;
    let one_level = |word: OsString| response_file(&word, folder).unwrap_or(vec![word]);
    (0..MAX_NESTING).fold(vec![word.into()], |words, _| words.into_iter().flat_map(one_level).collect())
}

fn response_file(word: &OsStr, folder: &Path) -> Option<Vec<OsString>> {
    let path = folder.join(OsStr::from_bytes(word.as_bytes().strip_prefix(b"@")?));
    // What is read from a pipe would be lost to the compiler.
    let bytes = path.is_file().then(|| fs::read(path))?.ok()?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).replace("\r", " ");
    Some(shlex::bytes::split(&text)?.into_iter().map(OsString::from_vec).collect())
}

pub fn joined(option: &str, value: impl AsRef<OsStr>) -> OsString {
    [option.as_ref(), value.as_ref()].into_iter().collect()
}

#[cfg(test)]
pub fn words(line: &str) -> Vec<OsString> {
    line.split_whitespace().map(OsString::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parsing_loses_no_word() {
        let mut line = words("-x c - -Xlinker -c -Ia -- -o");
        line.push(OsString::from_vec(b"caf\xe9.c".to_vec()));
        let parsed = parse(line.clone());
        assert_eq!(parsed.iter().filter(|argument| matches!(argument, Argument::Input(_))).count(), 3);
        assert_eq!(parsed.into_iter().flat_map(Argument::into_words).collect::<Vec<_>>(), line);
    }

    #[test]
    fn response_files_nest_and_may_come_from_windows() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("outer"), "\u{feff}-c\r\n@inner\r\n@missing").unwrap();
        fs::write(folder.path().join("inner"), "\"a b.c\"").unwrap();
        assert_eq!(expand("@outer".as_ref(), folder.path()), ["-c", "a b.c", "@missing"]);
    }
}
