//! Finds, reads and writes the JSCoP files of a function's regions.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use llvm::{Function, Host};
use lory_analysis::RegionCfg;
use lory_schedule::Schedule;
use lory_schedule::checker::{self, Violation};
use lory_scop::Scop;
use lory_scop::dependences::Dependences;
use lory_scop::jscop::{self, Imported, Order};

use crate::budget::Phases;
use crate::files;
use crate::options::Options;
use crate::outcome::{ImportedOrder, Model, Obstacle, Outcome};

const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_REGION_BYTES: usize = 80;

/// As Polly writes it.
fn region_name(function: &Function, cfg: &RegionCfg) -> String {
    format!(
        "%{}---%{}",
        function[cfg.blocks[0]].name, function[cfg.exit].name
    )
}

/// Of the files to import.
fn suffix(options: &Options) -> String {
    options
        .jscop_postfix
        .as_ref()
        .map_or(".jscop".into(), |postfix| format!(".jscop.{postfix}"))
}

fn path(function: &Function, cfg: &RegionCfg, suffix: &str, options: &Options) -> PathBuf {
    let region = files::safe_name(&region_name(function, cfg), MAX_REGION_BYTES);
    options.jscop_dir.join(format!(
        "{}___{region}{suffix}",
        files::function_part(&function.name)
    ))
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
fn refuse(host: &Host, path: &Path, cause: impl std::fmt::Display) -> Obstacle {
    host.error(&format!("lory: {}: {cause}", path.display()));
    Obstacle::BadFile
}

/// With `-lory-import`, the model as its file changes it. `plain` is the model before the rewrites,
/// which Polly does not make.
pub fn import(
    phases: Phases,
    function: &Function,
    cfg: &RegionCfg,
    model: Model,
    plain: &Scop,
) -> Outcome<Model> {
    let Phases { host, options, .. } = phases;
    if !options.import {
        return Ok(model);
    }
    let path = path(function, cfg, &suffix(options), options);
    let text = match read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let message = format!("nothing imported: there is no file {}", path.display());
            return Ok(model.with_note("NoJScopFile", message));
        }
        other => other.map_err(|error| refuse(host, &path, error))?,
    };
    let Imported { scop, order } = phases.run("Lory import", &model.scop, || {
        let imported = match jscop::import(&model.scop, &text) {
            Err(fault) if !jscop::is_from_lory(&text) => jscop::import(plain, &text).or(Err(fault)),
            other => other,
        };
        imported.map_err(|fault| refuse(host, &path, fault))
    })?;
    Ok(Model {
        scop,
        imported: Some(ImportedOrder { path, order }),
        ..model
    })
}

/// Refuses an imported order that breaks a dependence, and warns of one that reads a new array too
/// early.
pub fn check_order(
    phases: Phases,
    scop: &Scop,
    dependences: &Dependences,
    ImportedOrder { path, order }: &ImportedOrder,
) -> Outcome<()> {
    phases.run("Lory import", scop, || {
        let plan = Schedule::of_import(scop, order)
            .plan(scop)
            .map_err(Obstacle::of_refusal)?;
        checker::check(scop, dependences, plan).map_err(|violation| match violation {
            Violation::Isl(error) => error.into(),
            other => refuse(
                phases.host,
                path,
                format!("the schedule breaks a dependence: {other}"),
            ),
        })?;
        if let Some(read) = order.unwritten_read(scop)? {
            (phases.host).warn(&format!("lory: {}: {read}", path.display()));
        }
        Ok(())
    })
}

/// With `-lory-export`, writes the model with the source's order, unless it has another.
pub fn export(phases: Phases, function: &Function, cfg: &RegionCfg, model: &Model) -> Outcome<()> {
    let Phases { host, options, .. } = phases;
    if !options.export {
        return Ok(());
    }
    phases.run("Lory export", &model.scop, || {
        let order = match &model.imported {
            Some(imported) => imported.order.clone(),
            None => Order::of_source(&model.scop)?,
        };
        let text = jscop::export(&model.scop, &order, &region_name(function, cfg))?;
        files::write(host, &path(function, cfg, ".jscop", options), &text);
        Ok(())
    })
}
