//! Finds, reads and writes the JSCoP files of a function's regions.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use llvm::{Function, Host};
use lory_analysis::{Detection, Shape};
use lory_scop::Scop;
use lory_scop::jscop::{self, Imported, Order};

use crate::files;
use crate::options::Options;
use crate::stages::{Obstacle, Outcome};

const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_REGION_BYTES: usize = 80;

/// As Polly writes it.
fn region_name(function: &Function, shape: &Shape) -> String {
    format!(
        "%{}---%{}",
        function[shape.blocks[0]].name, function[shape.exit].name
    )
}

/// Of the files to import.
fn suffix(options: &Options) -> String {
    options
        .jscop_postfix
        .as_ref()
        .map_or(".jscop".into(), |postfix| format!(".jscop.{postfix}"))
}

fn path(function: &Function, shape: &Shape, suffix: &str, options: &Options) -> PathBuf {
    let region = files::safe_name(&region_name(function, shape), MAX_REGION_BYTES);
    options.jscop_dir.join(format!(
        "{}___{region}{suffix}",
        files::function_part(&function.name)
    ))
}

/// The file to import for each region. It need not exist.
pub fn sources(
    Detection {
        function, regions, ..
    }: &Detection,
    options: &Options,
) -> Vec<PathBuf> {
    regions
        .iter()
        .map(|region| path(function, &region.shape, &suffix(options), options))
        .collect()
}

fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!(
            "the file is larger than the limit of {MAX_FILE_BYTES} bytes"
        )));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Fails the compilation.
pub fn refuse(host: &Host, path: &Path, cause: impl std::fmt::Display) -> Obstacle {
    host.error(&format!("lory: {}: {cause}", path.display()));
    Obstacle::BadFile
}

/// Nothing if the file does not exist. `plain` is `scop` before the rewrites, which Polly does not make.
pub fn import(host: &Host, scop: &Scop, plain: &Scop, path: &Path) -> Outcome<Option<Imported>> {
    let text = match read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other.map_err(|error| refuse(host, path, error))?,
    };
    let imported = jscop::import(scop, &text).or_else(|fault| match jscop::is_from_lory(&text) {
        true => Err(fault),
        false => jscop::import(plain, &text).map_err(|_| fault),
    });
    imported
        .map(Some)
        .map_err(|fault| refuse(host, path, fault))
}

/// With the source's order, unless there is another.
pub fn export(
    host: &Host,
    function: &Function,
    shape: &Shape,
    scop: &Scop,
    order: Option<&Order>,
    options: &Options,
) -> isl::Result<()> {
    let order = order.map_or_else(|| Order::of_source(scop), |order| Ok(order.clone()))?;
    let text = jscop::export(scop, &order, &region_name(function, shape))?;
    files::write(host, &path(function, shape, ".jscop", options), &text);
    Ok(())
}
