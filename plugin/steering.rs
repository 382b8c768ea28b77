//! What happens to a region's model before it is scheduled.

use std::path::PathBuf;
use std::rc::Rc;

use llvm::{Function, Host};
use lory_analysis::{Detection, Reason, Region, Rejection, Shape};
use lory_optimizer::{Elimination, Expansion};
use lory_scop::Scop;
use lory_scop::jscop::{Imported, Order};

use crate::exchange;
use crate::options::Options;
use crate::stages::{Obstacle, Outcome, phase};

#[derive(Clone)]
pub struct Model {
    pub scop: Rc<Scop>,
    /// What options have done to it, as a remark words it.
    pub changes: Vec<String>,
    pub rewrites: Vec<&'static str>,
    /// The file that it was imported from, with its schedule.
    pub imported: Option<(PathBuf, Order)>,
}

/// Something that an option asked for and did not get.
pub struct Note {
    pub name: &'static str,
    pub message: String,
}

struct Steering<'a> {
    host: &'a Host,
    options: &'a Options,
    changes: Vec<String>,
    notes: Vec<Note>,
}

/// Takes one model for each region of `detection`, and gives each its notes.
pub fn steer(
    host: &Host,
    detection: &Detection,
    scops: Vec<Result<Scop, Rejection>>,
    options: &Options,
) -> (Vec<Outcome<Model>>, Vec<Vec<Note>>) {
    let mut sources = options
        .import
        .then(|| exchange::sources(detection, options))
        .into_iter()
        .flatten();
    let each = |(region, scop): (&Region, Result<Scop, Rejection>)| {
        let (source, mut steering) = (
            sources.next(),
            Steering {
                host,
                options,
                changes: Vec::new(),
                notes: Vec::new(),
            },
        );
        let model = scop
            .map_err(Obstacle::Rejected)
            .and_then(|scop| steering.model(scop, source));
        (
            model.and_then(|model| steering.export(model, &detection.function, &region.shape)),
            steering.notes,
        )
    };
    detection.regions.iter().zip(scops).map(each).unzip()
}

impl Steering<'_> {
    /// Import comes last, so that a file describes the model that the same options export.
    fn model(&mut self, mut plain: Scop, source: Option<PathBuf>) -> Outcome<Model> {
        if self.options.eliminate_dead {
            plain = self.eliminate_dead(&plain)?.unwrap_or(plain);
        }
        // The rewrites save storage, which is the opposite of expansion.
        let expanded = if self.options.expand {
            self.expand(&plain)?
        } else {
            None
        };
        let (mut scop, rewrites) = match &expanded {
            Some(expanded) => (expanded.clone(), Vec::new()),
            None => self.phase("Lory rewriting", &plain, || {
                match lory_optimizer::rewrite(&plain) {
                    // They only add to the legal orders.
                    Err(isl::Error::Budget) => Ok((plain.clone(), Vec::new())),
                    other => Ok(other?),
                }
            })?,
        };
        let plain = expanded.unwrap_or(plain);
        let mut imported = None;
        if let Some(path) = source {
            match self.phase("Lory import", &scop, || {
                exchange::import(self.host, &scop, &plain, &path)
            })? {
                Some(Imported {
                    scop: changed,
                    order,
                }) => (scop, imported) = (changed, Some((path, order))),
                None => self.note(
                    "NoJScopFile",
                    format!("nothing imported: there is no file {}", path.display()),
                ),
            }
        }
        match lory_scop::verify(&scop).into_iter().next() {
            Some(error) => Err(Reason::Internal(error).into()),
            None => Ok(Model {
                scop: Rc::new(scop),
                changes: std::mem::take(&mut self.changes),
                rewrites,
                imported,
            }),
        }
    }

    fn phase<T>(&self, name: &str, scop: &Scop, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        phase(name, self.host, scop, self.options.budget(scop, None), work)
    }

    fn note(&mut self, name: &'static str, message: String) {
        self.notes.push(Note { name, message });
    }

    /// Past the budget, the region goes on without this step.
    fn attempt<T>(
        &mut self,
        [phase, remark, words]: [&'static str; 3],
        scop: &Scop,
        work: impl FnOnce() -> isl::Result<T>,
    ) -> Outcome<Option<T>> {
        match self.phase(phase, scop, || Ok(work()))? {
            Err(isl::Error::Budget) => {
                self.note(
                    remark,
                    format!("{words}: its data flow takes more than the budget that -lory-isl-budget sets"),
                );
                Ok(None)
            }
            other => Ok(Some(other?)),
        }
    }

    fn eliminate_dead(&mut self, scop: &Scop) -> Outcome<Option<Scop>> {
        let names = [
            "Lory dead iterations",
            "NotEliminated",
            "dead iterations not removed",
        ];
        let found = self.attempt(names, scop, || {
            lory_optimizer::eliminate_dead_iterations(scop)
        })?;
        let Some(Elimination { scop, shrunk }) = found.flatten() else {
            return Ok(None);
        };
        self.changes.push(format!(
            "dead iterations of {} removed",
            shrunk.join(" and ")
        ));
        Ok(Some(scop))
    }

    fn expand(&mut self, scop: &Scop) -> Outcome<Option<Scop>> {
        let (names, limit) = (
            ["Lory expansion", "NotExpanded", "not expanded"],
            self.options.expansion_bytes,
        );
        let found = self.attempt(names, scop, || lory_optimizer::expand(scop, limit))?;
        let Some(Expansion {
            scop,
            expanded,
            kept,
        }) = found
        else {
            return Ok(None);
        };
        for (array, hindrance) in kept {
            self.note(
                "NotExpanded",
                format!("{array} not expanded: {}", hindrance.describe()),
            );
        }
        if expanded.is_empty() {
            return Ok(None);
        }
        self.changes
            .push(format!("{} expanded", expanded.join(" and ")));
        Ok(Some(scop))
    }

    fn export(&self, model: Model, function: &Function, shape: &Shape) -> Outcome<Model> {
        if self.options.export {
            let (scop, order) = (&model.scop, model.imported.as_ref().map(|(_, order)| order));
            let write = || {
                Ok(exchange::export(
                    self.host,
                    function,
                    shape,
                    scop,
                    order,
                    self.options,
                )?)
            };
            self.phase("Lory export", scop, write)?;
        }
        Ok(model)
    }
}
