//! Restates a file that Polly wrote in the terms of our model.
//!
//! Polly has other names for everything, counts each loop from zero, folds constant dimensions into one,
//! and has scalars of its own. So its statements are matched by position, its parameters by which choice
//! makes the domains agree, and only its context and schedules are taken. Its accesses are compared with
//! ours, so that an edit to one is not lost in silence.

use std::collections::BTreeMap;

use isl::{Dim, Map, Set};
use itertools::Itertools;

use super::file::{ArrayEntry, File, Kind, StatementEntry};
use super::{Fault, FileResult, Order, arrays, ensure, export, notation, within};
use crate::{ArrayId, Expr, Scop, Statement, Var};

/// The most assignments of our parameters to the file's that are tried.
const MAX_NAMINGS: usize = 120;

struct Translator<'a> {
    scop: &'a Scop,
    file: &'a File,
    /// Our name for each of the file's parameters.
    names: BTreeMap<String, String>,
    /// For each of the file's arrays, those of ours that fit its accesses so far.
    candidates: BTreeMap<String, Vec<ArrayId>>,
}

pub fn translate(scop: &Scop, file: &File) -> FileResult<File> {
    let (given, expected) = (file.statements.len(), scop.statements.len());
    within("statements", || {
        ensure(given == expected, || {
            format!("the region has {expected}, and this file without lory_format has {given}")
        })
    })?;
    let (ours, theirs) = (notation::param_names(scop), used_params(scop, file)?);
    let unknown = theirs
        .iter()
        .filter(|name| !ours.contains(name))
        .collect_vec();
    let free = ours.iter().filter(|name| !theirs.contains(name));
    let mut first_fault = None;
    for choice in free.permutations(unknown.len()).take(MAX_NAMINGS) {
        let names = unknown
            .iter()
            .zip(choice)
            .map(|(&from, to)| (from.clone(), to.clone()))
            .collect();
        match (Translator {
            scop,
            file,
            names,
            candidates: BTreeMap::new(),
        })
        .file()
        {
            Ok(translated) => return Ok(translated),
            Err(fault) => _ = first_fault.get_or_insert(fault),
        }
    }
    let mismatch = || {
        format!(
            "the region has the parameters [{}], not [{}]",
            ours.join(", "),
            theirs.join(", ")
        )
    };
    Err(first_fault.unwrap_or_else(|| Fault::new(mismatch())))
}

/// The file's parameters that a domain, a schedule or an access depends on.
fn used_params(scop: &Scop, file: &File) -> FileResult<Vec<String>> {
    let (ctx, mut names) = (scop.spaces.ctx(), Vec::new());
    for (index, entry) in file.statements.iter().enumerate() {
        let relations = within(format!("statements[{index}]"), || {
            let domain =
                Map::from_domain(within("domain", || notation::any_set(ctx, &entry.domain))?)?;
            let mut relations = vec![
                domain,
                within("schedule", || notation::any_map(ctx, &entry.schedule))?,
            ];
            for (index, access) in entry.accesses.iter().enumerate() {
                relations.push(within(format!("accesses[{index}].relation"), || {
                    notation::any_map(ctx, &access.relation)
                })?);
            }
            Ok(relations)
        })?;
        for relation in relations {
            for position in 0..relation.dim(Dim::Param)? {
                if relation.involves_dims(Dim::Param, position, 1)? {
                    names.extend(relation.get_dim_name(Dim::Param, position)?);
                }
            }
        }
    }
    Ok(names.into_iter().unique().collect())
}

/// From each point of `domain` to how far it is, in each dimension, from the start of that loop.
fn counted_from_zero(domain: &Set) -> isl::Result<Map> {
    let depth = domain.dim(Dim::Set)?;
    let mut counts = Map::from_domain(domain)?;
    for dim in 0..depth {
        let outer = domain
            .clone()
            .identity()?
            .project_out(Dim::Out, dim + 1, depth - dim - 1)?;
        let (counter, around) = (
            outer.clone().project_out(Dim::Out, 0, dim)?,
            outer.project_out(Dim::Out, dim, 1)?,
        );
        let start = around
            .clone()
            .apply_range(around.reverse()?.apply_range(&counter)?.lexmin()?)?;
        let count = counter
            .reset_tuple_id(Dim::Out)?
            .sum(start.reset_tuple_id(Dim::Out)?.neg()?)?;
        counts = counts.flat_range_product(count)?;
    }
    counts.coalesce()
}

impl Translator<'_> {
    fn file(mut self) -> FileResult<File> {
        let scop = self.scop;
        let mut translated = export::describe(scop, &Order::of_source(scop)?)?;
        let context = within("context", || {
            notation::any_set(scop.spaces.ctx(), &self.file.context)
        })?;
        translated.context = self
            .renamed(Map::from_range(context.from_params()?)?)?
            .params()?
            .to_string();
        for (index, (statement, entry)) in scop
            .statements
            .iter()
            .zip(&self.file.statements)
            .enumerate()
        {
            translated.statements[index].schedule = within(format!("statements[{index}]"), || {
                self.statement(statement, entry)
            })?
            .to_string();
        }
        Ok(translated)
    }

    /// `relation` in our parameter names. A parameter that we lack can only occur in the context, and is projected out.
    fn renamed(&self, mut relation: Map) -> isl::Result<Map> {
        for position in (0..relation.dim(Dim::Param)?).rev() {
            let name = relation
                .get_dim_name(Dim::Param, position)?
                .unwrap_or_default();
            let is_ours =
                self.scop.spaces.var_named(&name).is_ok() && !self.names.values().contains(&name);
            relation = match self.names.get(&name) {
                Some(ours) => relation.set_dim_name(Dim::Param, position, ours)?,
                None if is_ours => relation,
                None => relation.project_out(Dim::Param, position, 1)?,
            };
        }
        relation.align_params(self.scop.spaces.param_space())
    }

    /// The schedule of `entry`, for the instances of `statement`.
    fn statement(&mut self, statement: &Statement, entry: &StatementEntry) -> FileResult<Map> {
        let (scop, depth) = (self.scop, statement.loops.len());
        let instances = statement.domain.clone().intersect_params(&scop.context)?;
        let counterpart = within("domain", || {
            let given = Map::from_domain(notation::any_set(scop.spaces.ctx(), &entry.domain)?)?;
            let given = self
                .renamed(given)?
                .domain()?
                .intersect_params(&scop.context)?;
            notation::require_instances(&given, &entry.name, depth)?;
            ensure(given.is_bounded()?, || "it has no bounds".into())?;
            let (ours, theirs) = (counted_from_zero(&instances)?, counted_from_zero(&given)?);
            let agree = ours.clone().range()?.is_equal(&theirs.clone().range()?)?;
            ensure(agree, || format!("it does not match {instances}"))?;
            Ok(ours.apply_range(theirs.reverse()?)?)
        })?;
        let restated = |this: &Self, text: &str| -> FileResult<Map> {
            let relation = this.renamed(notation::any_map(scop.spaces.ctx(), text)?)?;
            notation::require_instances(&relation.clone().domain()?, &entry.name, depth)?;
            Ok(counterpart.clone().apply_range(relation)?)
        };
        // Polly adds a partial write where it moves a phi into an array. An edit cannot add one.
        let our_writes = statement
            .accesses
            .iter()
            .filter(|access| access.writes())
            .count();
        let given_writes = entry
            .accesses
            .iter()
            .filter(|access| access.kind == Kind::Write)
            .count();
        let mut added = given_writes.saturating_sub(our_writes);
        for (index, access) in entry.accesses.iter().enumerate() {
            within(format!("accesses[{index}]"), || {
                let relation = restated(self, &access.relation)?;
                let is_scalar = relation.dim(Dim::Out)? == 0;
                let is_partial = !instances.is_subset(&relation.clone().domain()?)?;
                if access.kind == Kind::Write && added > 0 && (is_scalar || is_partial) {
                    added -= 1;
                    return Ok(());
                }
                self.compare(statement, access.kind, relation)
            })?;
        }
        Ok(within("schedule", || restated(self, &entry.schedule))?
            .gist_domain(instances)?
            .coalesce()?)
    }

    /// Checks that `statement` has the access `given`. Array names may differ, so it narrows `candidates` to our arrays
    /// that match all of the file's accesses to that name so far.
    fn compare(&mut self, statement: &Statement, kind: Kind, given: Map) -> FileResult<()> {
        let (scop, name) = (
            self.scop,
            given.get_tuple_name(Dim::Out)?.unwrap_or_default(),
        );
        if given.dim(Dim::Out)? == 0 {
            return Ok(());
        }
        let declared = self.file.arrays.iter().find(|array| array.name == name);
        let declared = declared.ok_or_else(|| Fault::new(format!("unknown array '{name}'")))?;
        let is_source = declared
            .sizes
            .first()
            .is_some_and(|size| size.to_string() == "*");
        let namesake = scop.array_ids().find(|&id| scop.arrays[id].name == name);
        let mut fitting = Vec::new();
        for access in statement
            .accesses
            .iter()
            .filter(|access| is_source && Kind::of(access) == kind)
        {
            let is_candidate = namesake.is_none_or(|id| id == access.array)
                && self
                    .candidates
                    .get(&name)
                    .is_none_or(|known| known.contains(&access.array));
            let ours = scop
                .relation(statement, access)?
                .intersect_params(&scop.context)?;
            if let Some([given, ours]) = self
                .comparable(&given, declared, &ours, access.array)?
                .filter(|_| is_candidate)
            {
                let fits = if kind == Kind::Read {
                    given.is_subset(&ours)?
                } else {
                    given.is_equal(&ours)?
                };
                fitting.extend(fits.then_some(access.array));
            }
        }
        ensure(!fitting.is_empty(), || {
            format!(
                "{} has no such {kind}; accesses can only change in a file that Lory exported",
                statement.name
            )
        })?;
        self.candidates.insert(name, fitting);
        Ok(())
    }

    /// `given` and `ours` with a common, unnamed range. If Polly has one dimension where we have several, ours are
    /// linearized. Nothing if the ranks cannot be made to agree.
    fn comparable(
        &self,
        given: &Map,
        declared: &ArrayEntry,
        ours: &Map,
        id: ArrayId,
    ) -> isl::Result<Option<[Map; 2]>> {
        let [given, ours] = [
            given.clone().reset_tuple_id(Dim::Out)?,
            ours.clone().reset_tuple_id(Dim::Out)?,
        ];
        if given.dim(Dim::Out)? == ours.dim(Dim::Out)? {
            return Ok(Some([given, ours]));
        }
        let (Some(strides), 1) = (
            arrays::constant_strides(&self.scop.arrays[id]),
            declared.sizes.len(),
        ) else {
            return Ok(None);
        };
        let (spaces, dims) = (
            &self.scop.spaces,
            (0..strides.len()).map(Var::Symbol).collect_vec(),
        );
        let offset: Expr = dims
            .iter()
            .zip(strides)
            .map(|(&dim, stride)| Expr::from(dim) * stride)
            .sum();
        let folded =
            ours.apply_range(spaces.relation(&spaces.universe(dims.len())?, &dims, &[offset])?)?;
        Ok((given.dim(Dim::Out)? == 1).then_some([given, folded]))
    }
}
