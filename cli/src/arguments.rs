//! Reads a command line of clang, flang or gcc, as far as Lory needs to.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

/// The options whose value can be the next word: all those of clang and flang, and a few of gcc's. A test compares
/// this list with clang's own table of options.
const TAKING_A_VALUE: &str = "\
    --CLASSPATH --analyzer-output --assert --bootclasspath --classpath --config --define-macro \
    --dyld-prefix --encoding --extdirs --for-linker --force-link --imacros --include --include-directory \
    --include-directory-after --include-prefix --include-with-prefix --include-with-prefix-after \
    --include-with-prefix-before --language --library-directory --mhwdiv --no-system-header-prefix \
    --output --output-class-directory --param --prefix --print-file-name --print-prog-name --resource \
    --rtlib --serialize-diagnostics --specs --std --stdlib --sysroot --system-header-prefix \
    --undefine-macro --vfsoverlay -A -B -D -F -G -I -J -L -MF -MJ -MQ -MT -T -U -V -Xanalyzer \
    -Xarch_device -Xarch_host -Xassembler -Xclang -Xclangas -Xcuda-fatbinary -Xcuda-ptxas -Xflang -Xlinker \
    -Xmicrosoft-visualc-tools-root -Xmicrosoft-visualc-tools-version -Xmicrosoft-windows-sdk-root \
    -Xmicrosoft-windows-sdk-version -Xmicrosoft-windows-sys-root -Xoffload-linker -Xopenmp-target \
    -Xpreprocessor -Zlinker-input -alias_list -allowable_client -arch -arch_only -aux-info -b \
    -bundle_loader -ccc-gcc-name -ccc-install-dir -client_name -compatibility_version -current_version \
    -cxx-isystem -darwin-target-variant -darwin-target-variant-triple -dependency-dot -dependency-file \
    -dsym-dir -dumpbase -dumpbase-ext -dumpdir -dylib_file -dylinker_install_name -e \
    -exported_symbols_list -fdebug-compilation-dir -fexperimental-openacc-macro-override -filelist \
    -fintrinsic-modules-path -fmodule-implementation-of -fmodules-user-build-path -fnew-alignment \
    -force_load -framework -ftrapv-handler -gen-cdb-fragment-path -hlsl-entry -iapinotes-modules \
    -idirafter -iframework -iframeworkwithsysroot -imacros -image_base -imultilib -include -include-pch \
    -init -install_name -interface-stub-version= -iprefix -iquote -isysroot -isystem -isystem-after \
    -ivfsoverlay -iwithprefix -iwithprefixbefore -iwithsysroot -l -lazy_framework -lazy_library -meabi \
    -mllvm -mmlir -module-dependency-dir -module-dir -mthread-model -multiply_defined \
    -multiply_defined_unused -o -object-file-name -pagezero_size -read_only_relocs -reexport_framework \
    -reexport_library -resource-dir -rpath -seg1addr -seg_addr_table -seg_addr_table_filename \
    -segs_read_only_addr -segs_read_write_addr -serialize-diagnostics -specs -stdlib++-isystem \
    -sub_library -sub_umbrella -target -u -umbrella -undefined -unexported_symbols_list -vfsoverlay \
    -weak_framework -weak_library -weak_reference_mismatches -working-directory -x -z";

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

    /// The value, if this is the option `name`: attached as in `-Idir`, or the next word as in `-I dir`.
    pub fn value_of(&self, name: &str) -> Option<&OsStr> {
        match self {
            Argument::Pair(option, value) if *option == name => Some(value),
            Argument::Flag(flag) => flag
                .as_bytes()
                .strip_prefix(name.as_bytes())
                .map(OsStr::from_bytes),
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
    static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| TAKING_A_VALUE.split(' ').collect());
    let (mut words, mut arguments) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        if word == "--" {
            arguments.push(Argument::Flag(word));
            arguments.extend(words.by_ref().map(Argument::Input));
        } else if let Some(name) = NAMES.iter().copied().find(|name| word == *name) {
            arguments.push(words.next().map_or(Argument::Unfinished(name), |next| {
                Argument::Pair(name, next)
            }));
        } else if word.as_bytes().starts_with(b"-") && word != "-" {
            arguments.push(Argument::Flag(word));
        } else {
            arguments.push(Argument::Input(word));
        }
    }
    arguments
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
    use std::os::unix::ffi::OsStringExt;

    use super::*;

    #[test]
    fn parsing_loses_no_word() {
        let mut line = words("-x c - -Xlinker -c -Ia -- -o");
        line.push(OsString::from_vec(b"caf\xe9.c".to_vec()));
        let parsed = parse(line.clone());
        assert_eq!(
            parsed
                .iter()
                .filter(|argument| matches!(argument, Argument::Input(_)))
                .count(),
            3
        );
        assert_eq!(
            parsed
                .into_iter()
                .flat_map(Argument::into_words)
                .collect::<Vec<_>>(),
            line
        );
    }
}
