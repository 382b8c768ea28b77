//! From a file to a changed model and an order for it.

use isl::{Dim, PwMultiAff};
use itertools::Itertools;

use super::accesses::Accesses;
use super::arrays::{self, Shapes};
use super::file::{FORMAT, File, Kind, StatementEntry};
use super::order::COPY_PREFIX;
use super::{Fault, FileResult, Order, ensure, notation, overlap, polly, within};
use crate::{
    Access, AccessKind, ArrayId, Assumption, AssumptionReason, Cond, Expr, Polyhedron, Scop,
    Statement, StmtId, Test, Type, Var,
};

const MAX_TIME_DIMENSIONS: usize = 64;
const MAX_COPIES: usize = 32;

/// The order has not been checked against the dependences yet.
pub struct Imported {
    pub scop: Scop,
    pub order: Order,
}

/// Whether the file states a version of the format, as Polly's do not.
pub fn is_from_lory(text: &str) -> bool {
    serde_json::from_str::<File>(text).is_ok_and(|file| file.lory_format.is_some())
}

pub fn import(source: &Scop, text: &str) -> Result<Imported, Fault> {
    let file: File = serde_json::from_str(text).map_err(|error| Fault::new(error.to_string()))?;
    let file = match file.lory_format {
        None => polly::translate(source, &file)?,
        Some(FORMAT) => file,
        Some(other) => {
            return Err(Fault::new(format!(
                "lory_format is {other}, and this Lory reads {FORMAT}"
            )));
        }
    };
    let mut scop = source.clone();
    within("context", || narrow_context(&mut scop, &file.context))?;
    let shapes = arrays::declare(&mut scop, &file.arrays)?;
    let unchanged = scop.clone();
    let mut entries = Vec::new();
    for (index, entry) in file.statements.iter().enumerate() {
        let place = format!("statements[{index}]");
        let is_first = file.statements[..index]
            .iter()
            .all(|other| other.name != entry.name);
        let id = within(&place, || {
            ensure(is_first, || format!("{} is listed twice", entry.name))?;
            read_statement(&unchanged, &mut scop, &shapes, entry)
        })?;
        entries.push((id, place, entry));
    }
    entries.sort_by_key(|(id, ..)| *id);
    if let Some(missing) = scop
        .statement_ids()
        .find(|id| entries.iter().all(|(listed, ..)| listed != id))
    {
        let (count, name) = (source.statements.len(), &scop.statements[missing].name);
        return within("statements", || {
            Err(Fault::new(format!(
                "the region has {count}, and {name} is missing"
            )))
        });
    }
    let mut times: Vec<Vec<Expr>> = Vec::new();
    for (id, place, entry) in entries {
        let length = times.first().map(Vec::len);
        times.push(within(format!("{place}.schedule"), || {
            time(&scop, &scop.statements[id], &entry.schedule, length)
        })?);
    }
    overlap::extend_check(&unchanged, &mut scop)?;
    Ok(Imported {
        order: Order::completed(&scop, times)?,
        scop,
    })
}

/// The run-time check tests what the file's context adds to the model's.
fn narrow_context(scop: &mut Scop, text: &str) -> FileResult<()> {
    let given = notation::set(scop, text)?;
    ensure(given.is_params()?, || {
        "it must be a set of parameters, as in '[n] -> { : n > 0 }'".into()
    })?;
    // Polly's contexts spell out the ranges of the types.
    let within_type = |var| {
        let Var::Param(id) = var else {
            return Cond::TRUE;
        };
        let limit = 1 << (scop.params[id].bits - 1);
        Cond::between(-limit, &var.into(), limit - 1)
    };
    let possible = scop
        .spaces
        .param_set(&Cond::all(scop.spaces.params().map(within_type)))?
        .intersect(&scop.context)?;
    ensure(!given.is_disjoint(&possible)?, || {
        format!("it never holds where the region's does: {}", scop.context)
    })?;
    if possible.is_subset(&given)? {
        return Ok(());
    }
    let added = given.gist(possible)?.coalesce()?;
    let condition = scop.spaces.condition(&added)?;
    ensure(
        condition.every_expr(&notation::is_modest),
        notation::too_large,
    )?;
    scop.assumptions.push(Assumption {
        reason: AssumptionReason::UserContext,
        test: Test::Holds(condition),
    });
    scop.context = scop.context.clone().intersect(&added)?.coalesce()?;
    for statement in &mut scop.statements {
        statement.domain = statement
            .domain
            .clone()
            .intersect_params(&added)?
            .coalesce()?;
    }
    Ok(())
}

fn read_statement(
    unchanged: &Scop,
    scop: &mut Scop,
    shapes: &Shapes,
    entry: &StatementEntry,
) -> FileResult<StmtId> {
    let (name, accesses) = (
        &entry.name,
        Accesses {
            scop: unchanged,
            shapes,
        },
    );
    let Some(id) = unchanged
        .statement_ids()
        .find(|&id| unchanged.statements[id].name == *name)
    else {
        ensure(name.starts_with(COPY_PREFIX), || {
            let known = unchanged
                .statements
                .iter()
                .map(|known_statement| &known_statement.name)
                .join(", ");
            format!("unknown statement '{name}'; the region has {known}")
        })?;
        let copies = scop.statements.len() - unchanged.statements.len();
        ensure(copies < MAX_COPIES, || {
            format!("there are more than {MAX_COPIES} copies")
        })?;
        return add_copy(scop, &accesses, entry);
    };
    let statement = &unchanged.statements[id];
    within("domain", || {
        let given = notation::set(scop, &entry.domain)?;
        notation::require_instances(&given, name, statement.loops.len())?;
        let instances = statement.domain.clone().intersect_params(&scop.context)?;
        ensure(
            given
                .intersect_params(&scop.context)?
                .is_equal(&instances)?,
            || format!("it cannot change from {instances}"),
        )
    })?;
    scop.statements[id] = accesses.replace(statement, &entry.accesses)?;
    Ok(id)
}

fn add_copy(scop: &mut Scop, accesses: &Accesses, entry: &StatementEntry) -> FileResult<StmtId> {
    let domain = within("domain", || copy_domain(scop, entry))?;
    let position = |kind| {
        entry
            .accesses
            .iter()
            .positions(|entry_of_kind| entry_of_kind.kind == kind)
            .exactly_one()
            .ok()
    };
    let Some((read, write)) = position(Kind::Read).zip(position(Kind::Write)) else {
        return within("accesses", || {
            Err(Fault::new("a copy has one read and one write"))
        });
    };
    // The accesses are filled in below, once there is a statement for them to start from.
    let blank = |kind| Access::allocated(ArrayId(usize::MAX), kind, Vec::new(), Type::BOOL);
    scop.add_copy(entry.name.clone(), domain, |_| {
        [AccessKind::Read, AccessKind::MustWrite].map(blank)
    })?;
    let mut copy = scop.statements.pop().expect("it has just been added");
    let mut ty = None;
    for (slot, index) in [read, write].into_iter().enumerate() {
        copy.accesses[slot] = within(format!("accesses[{index}].relation"), || {
            let (relation, array) = accesses.relation(&copy, &entry.accesses[index].relation)?;
            let cells = relation.clone().intersect_domain(&copy.domain)?;
            let skipped = copy.domain.clone().subtract(cells.clone().domain()?)?;
            notation::forbid(scop, skipped, |example| {
                format!("it has no element for {example}")
            })?;
            let ty = *ty.get_or_insert(arrays::element_type(accesses.scop, array));
            accesses.access(
                &copy,
                &relation,
                &cells,
                array,
                &Access {
                    ty,
                    ..copy.accesses[slot].clone()
                },
            )
        })?;
    }
    if let crate::Node::Load { ty, .. } = &mut copy.body[0] {
        *ty = copy.accesses[0].ty;
    }
    scop.statements.push(copy);
    Ok(StmtId(scop.statements.len() - 1))
}

fn copy_domain(scop: &Scop, entry: &StatementEntry) -> FileResult<isl::Set> {
    const MAX_DEPTH: usize = 16;
    let given = notation::set(scop, &entry.domain)?;
    let depth = given.dim(Dim::Set)?;
    notation::require_instances(&given, &entry.name, depth)?;
    ensure(depth <= MAX_DEPTH, || {
        format!("it has more than {MAX_DEPTH} dimensions")
    })?;
    let domain = given.intersect_params(&scop.context)?.coalesce()?;
    ensure(domain.is_bounded()?, || "it has no bounds".into())?;
    let dims = (0..depth)
        .map(|dim| Var::Counter(crate::LoopId(dim)))
        .collect_vec();
    let limits = scop
        .spaces
        .polyhedra(&domain, &dims)?
        .iter()
        .flat_map(Polyhedron::inequalities)
        .collect_vec();
    ensure(limits.iter().all(notation::is_modest), notation::too_large)?;
    Ok(domain)
}

/// `length` is that of the other statements' times.
fn time(
    scop: &Scop,
    statement: &Statement,
    text: &str,
    length: Option<usize>,
) -> FileResult<Vec<Expr>> {
    let schedule = notation::map_from(scop, statement, text)?;
    let dims = schedule.dim(Dim::Out)?;
    ensure(dims <= MAX_TIME_DIMENSIONS, || {
        format!("it has more than {MAX_TIME_DIMENSIONS} dimensions")
    })?;
    let length = length.unwrap_or(dims);
    ensure(dims == length, || {
        format!(
            "it has {dims} dimensions, and that of {} has {length}",
            scop.statements[0].name
        )
    })?;
    let instances = statement.domain.clone().intersect_params(&scop.context)?;
    let written = notation::with_written_divisions(scop, text, &schedule)?;
    let timed = written
        .clone()
        .map_or_else(|| schedule.clone().domain(), PwMultiAff::domain)?;
    notation::forbid(scop, instances.clone().subtract(timed)?, |example| {
        format!("it has no time for {example}")
    })?;
    let Some(written) = written else {
        return notation::function(scop, statement, &schedule, &instances);
    };
    let time: Vec<_> = (0..dims)
        .map(|dim| {
            scop.spaces
                .expr(written.get_pw_aff(dim)?, &statement.counters())
        })
        .try_collect()?;
    ensure(time.iter().all(notation::is_modest), notation::too_large)?;
    Ok(time)
}
