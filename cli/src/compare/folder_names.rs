//! The absolute paths by which a command or a makefile can reach the user's own project folder.

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use itertools::Itertools;

use crate::plugin;

/// How the shell, make and CMake name the home folder.
const HOME_NAMES: [&str; 5] = ["~", "$HOME", "${HOME}", "$(HOME)", "$ENV{HOME}"];

pub struct FolderNames(Vec<PathBuf>);

impl FolderNames {
    /// `root` is the current folder. The shell's name for it may lead through a link.
    pub fn of_current(root: &Path) -> FolderNames {
        let of_shell = plugin::setting("PWD").map(PathBuf::from);
        let of_shell = of_shell.filter(|name| name.canonicalize().is_ok_and(|path| path == root));
        let mut names = Vec::new();
        for name in of_shell.into_iter().chain([root.into()]).unique() {
            if let Some(rest) = dirs::home_dir().and_then(|home| name.strip_prefix(home).ok()) {
                let below = |home: &str| {
                    Path::new(home)
                        .components()
                        .chain(rest.components())
                        .collect()
                };
                names.extend(HOME_NAMES.map(below));
            }
            names.push(name);
        }
        FolderNames(names)
    }

    pub fn occur_in(&self, text: &[u8]) -> bool {
        self.occurrences(text).next().is_some()
    }

    pub fn replace_in(&self, text: &[u8], folder: &Path) -> Vec<u8> {
        let (mut replaced, mut copied) = (Vec::new(), 0);
        for found in self.occurrences(text).sorted_by_key(|found| found.start) {
            if let Some(before) = text.get(copied..found.start) {
                replaced.extend([before, folder.as_os_str().as_bytes()].concat());
                copied = found.end;
            }
        }
        [&replaced, &text[copied..]].concat()
    }

    /// For `/home/a/p`, that is in `-I/home/a/p/src`, but not in `/home/a/p2` or `/mnt/home/a/p`.
    fn occurrences(&self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte);
        let found = self.0.iter().flat_map(move |name| {
            let name = name.as_os_str().as_bytes();
            text.find_iter(name).map(|start| start..start + name.len())
        });
        found.filter(move |found| {
            let mut before = text[..found.start].rsplit(|byte| !is_in_name(byte) && *byte != b'/');
            let before = before.next().unwrap_or_default();
            let is_flag = before.starts_with(b"-") && !before.contains(&b'/');
            (before.is_empty() || is_flag) && !text.get(found.end).is_some_and(is_in_name)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_are_replaced() {
        let names = FolderNames(vec!["/a/p".into(), "~/p".into()]);
        let text = b"T=/a/p -I/a/p/x '~/p' /a/p2 /mnt/a/p ./a/p ../a/p -L/mnt/a/p";
        assert_eq!(
            names.replace_in(text, "/c".as_ref()).as_bstr(),
            "T=/c -I/c/x '/c' /a/p2 /mnt/a/p ./a/p ../a/p -L/mnt/a/p"
        );
    }
}
