//! Finds rustc, and says how it loads the plugin.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::arguments::joined;
use crate::plugin::{self, Plugin};

/// Set to 1, it lets a stable rustc take `-Z` flags.
pub const BOOTSTRAP: &str = "RUSTC_BOOTSTRAP";

pub struct Rustc {
    pub program: PathBuf,
    pub plugin: Plugin,
    pub is_nightly: bool,
}

impl Rustc {
    /// `toolchain` is rustup's `+NAME`.
    pub fn find(toolchain: Option<&OsStr>) -> Result<Rustc> {
        let named = plugin::setting("RUSTC").or_else(|| plugin::setting("CARGO_BUILD_RUSTC"));
        // Cargo runs a named compiler as it is, and only rustup's proxy would understand the word.
        let toolchain = toolchain.filter(|_| named.is_none());
        let program = named.unwrap_or("rustc".into());
        let answer = Command::new(&program).args(toolchain).arg("-vV").output();
        let answer = answer.with_context(|| format!("cannot run {}", program.display()))?;
        ensure!(
            answer.status.success(),
            "{}",
            String::from_utf8_lossy(&answer.stderr).trim()
        );
        let text = String::from_utf8_lossy(&answer.stdout);
        let field = |name| text.lines().find_map(|line| line.strip_prefix(name));
        let llvm = field("LLVM version: ")
            .and_then(|version| version.split('.').next()?.parse::<u32>().ok());
        let (release, llvm) = field("release: ")
            .zip(llvm)
            .with_context(|| format!("{} does not say which LLVM it has", program.display()))?;
        let plugins = plugin::installed()?;
        let plugin = plugins.iter().find(|plugin| plugin.llvm == llvm).cloned().with_context(|| {
            format!(
                "rustc {release} has LLVM {llvm} and loads only plugins for it, but this Lory is for LLVM {}; \
                 use Rust {}",
                plugin::versions(&plugins),
                last_rust_with(plugins[0].llvm)
            )
        })?;
        let plugin = plugin.built(None)?;
        let is_nightly = release.ends_with("-nightly") || release.ends_with("-dev");
        Ok(Rustc {
            program: program.into(),
            plugin,
            is_nightly,
        })
    }
}

/// The last release of Rust that is known to have this LLVM.
fn last_rust_with(llvm: u32) -> &'static str {
    match llvm {
        19 => "1.86",
        20 => "1.90",
        21 => "1.94",
        _ => "1.96",
    }
}

pub fn load_plugin(rustc: &mut Command, plugin: &Path) -> Result<()> {
    let mut name = plugin.as_os_str();
    // rustc splits the flag's value at spaces, so such a folder has to be found by the dynamic loader.
    if let (Some(folder), Some(file)) = (plugin.parent(), plugin.file_name())
        && folder.to_string_lossy().contains(char::is_whitespace)
    {
        const SEARCH_PATH: &str = "LD_LIBRARY_PATH";
        let inherited = plugin::setting(SEARCH_PATH);
        let folders = inherited
            .iter()
            .flat_map(env::split_paths)
            .chain([folder.into()]);
        rustc.env(SEARCH_PATH, env::join_paths(folders)?);
        name = file;
    }
    rustc
        .arg(joined("-Zllvm-plugins=", name))
        .env(BOOTSTRAP, "1");
    Ok(())
}
