//! Gives an access the relation that a file has for it.

use isl::{Dim, Map};

use super::arrays::{self, Shapes, type_name};
use super::file::{AccessEntry, Kind};
use super::{Fault, FileResult, ensure, notation, within};
use crate::{
    Access, AccessId, AccessKind, ArrayId, Cond, Expr, Node, NodeId, Scop, Statement, Storage,
    Type, Var,
};

/// The model before any access is changed, and what the file declares.
pub struct Accesses<'a> {
    pub scop: &'a Scop,
    pub shapes: &'a Shapes,
}

impl Accesses<'_> {
    /// `statement` with the accesses of `entries`.
    pub fn replace(&self, statement: &Statement, entries: &[AccessEntry]) -> FileResult<Statement> {
        let (given, expected) = (entries.len(), statement.accesses.len());
        within("accesses", || {
            ensure(given == expected, || {
                format!("{} has {expected} accesses, not {given}", statement.name)
            })
        })?;
        let mut changed = statement.clone();
        for (id, entry) in statement.access_ids().zip(entries) {
            within(format!("accesses[{}]", id.0), || {
                let kind = Kind::of(&statement.accesses[id]);
                within("kind", || {
                    ensure(entry.kind == kind, || {
                        format!("it is a {kind}, not a {}", entry.kind)
                    })
                })?;
                within("relation", || {
                    self.replace_one(&mut changed, id, &entry.relation)
                })
            })?;
        }
        Ok(changed)
    }

    fn replace_one(&self, statement: &mut Statement, id: AccessId, text: &str) -> FileResult<()> {
        let (scop, old) = (self.scop, &statement.accesses[id]);
        let (relation, array) = self.relation(statement, text)?;
        let old_cells = scop
            .relation(statement, old)?
            .intersect_params(&scop.context)?;
        let possible = old_cells.clone().domain()?;
        let cells = relation.clone().intersect_domain(&possible)?;
        if array == old.array && cells.is_equal(&old_cells)? {
            return Ok(());
        }
        let node = statement
            .body
            .iter()
            .position(|node| node.place() == Some(&id));
        let node = node.filter(|&node| !matches!(statement.body[node], Node::Touch { .. }));
        let node = node.ok_or_else(|| {
            Fault::new("a call or an inner loop makes this access, so it cannot change")
        })?;
        let is_result = scop.results.iter().any(|result| result.array == old.array);
        ensure(!is_result || !old.writes(), || {
            format!(
                "{} is used after the region, so it must be written",
                scop.arrays[old.array].name
            )
        })?;
        let (made, mut access) = (
            cells.clone().domain()?,
            self.access(statement, &relation, &cells, array, old)?,
        );
        let skipped = possible.subtract(&made)?;
        if let Node::Load { address, .. } | Node::Store { address, .. } = &mut statement.body[node]
        {
            *address = None;
        }
        if !old.writes() {
            notation::forbid(scop, skipped, |example| {
                format!("a read cannot be partial, and {example} has none")
            })?;
        } else if !skipped.is_empty()? {
            let is_made = scop.spaces.membership(
                &made.clone().gist(&statement.domain)?,
                &statement.counters(),
            )?;
            ensure(
                is_made.every_expr(&notation::is_modest),
                notation::too_large,
            )?;
            access = Access {
                kind: AccessKind::MayWrite,
                domain: Some(made),
                ..access
            };
            guard(statement, node, is_made);
        }
        statement.accesses[id] = access;
        Ok(())
    }

    /// A relation from `statement` to an array, and that array.
    pub fn relation(&self, statement: &Statement, text: &str) -> FileResult<(Map, ArrayId)> {
        let (scop, relation) = (self.scop, notation::map_from(self.scop, statement, text)?);
        let name = relation.get_tuple_name(Dim::Out)?.unwrap_or_default();
        let id = scop.array_ids().find(|&id| scop.arrays[id].name == name);
        let id = id.ok_or_else(|| Fault::new(format!("unknown array '{name}'")))?;
        let rank = match &scop.arrays[id] {
            array if array.is_temporary() => scop.private_counters(id).len() + array.extents.len(),
            array => arrays::rank(array),
        };
        let given = relation.dim(Dim::Out)?;
        ensure(given == rank, || {
            format!("{name} has {rank} dimensions, not {given}")
        })?;
        Ok((relation, id))
    }

    /// The access `old`, redirected to array `id` by `relation`. `cells` is `relation` on the instances that make the
    /// access.
    pub fn access(
        &self,
        statement: &Statement,
        relation: &Map,
        cells: &Map,
        id: ArrayId,
        old: &Access,
    ) -> FileResult<Access> {
        let (scop, array, instances) = (self.scop, &self.scop.arrays[id], cells.clone().domain()?);
        let name = &array.name;
        match array.storage {
            Storage::Temporary { .. } | Storage::Errno => {
                return Err(Fault::new(format!(
                    "{name} is private to Lory and cannot take other accesses; declare an array"
                )));
            }
            Storage::Allocated { .. } => self.require_inside(cells, id)?,
            Storage::Rows { .. } if array.table_levels().len() > 1 => {
                return Err(Fault::new(format!(
                    "{name} lies behind a table of tables, so it cannot take other accesses"
                )));
            }
            Storage::Memory { .. } | Storage::Rows { .. } => {
                ensure(!array.extents.is_empty(), || {
                    format!(
                        "the subscripts of {name} depend on data, so it cannot take other accesses"
                    )
                })?
            }
        }
        let [element, accessed] = [arrays::element_type(scop, id), old.ty].map(type_name);
        ensure(id == old.array || element == accessed, || {
            format!("{name} has the type {element}, and the access {accessed}")
        })?;
        // An access that is wider than a cell is known by its first.
        let first = if old.ty.bytes() > array.unit {
            cells.clone().lexmin()?
        } else {
            relation.clone()
        };
        let subscripts = notation::function(scop, statement, &first, &instances)?;
        let new = Access::allocated(id, old.kind, subscripts, old.ty);
        let touched = array
            .cells(&scop.spaces, &instances, &statement.loops, &new)?
            .set_tuple_name(Dim::Out, name)?;
        ensure(touched.is_equal(cells)?, || {
            format!("it must name the cells of one {accessed}")
        })?;
        let known = arrays::accesses_to(scop, id).map(|other| other.align);
        let align = known.fold(new.align.min(1 << array.unit.trailing_zeros()), u32::min);
        Ok(Access {
            align,
            domain: old.domain.clone(),
            ..new
        })
    }

    fn require_inside(&self, cells: &Map, id: ArrayId) -> FileResult<()> {
        let (spaces, array) = (&self.scop.spaces, &self.scop.arrays[id]);
        let shape = match self.shapes.iter().find(|(declared, _)| *declared == id) {
            Some((_, declared)) => declared.clone(),
            None => {
                let dims: Vec<Var> = (0..array.extents.len()).map(Var::Symbol).collect();
                let inside = arrays::within_extents(array, &dims);
                spaces
                    .restrict(&spaces.universe(dims.len())?, &dims, &inside)?
                    .set_tuple_name(&array.name)?
            }
        };
        notation::forbid(
            self.scop,
            cells.clone().subtract_range(shape)?.domain()?,
            |example| {
                format!(
                    "the access is outside {} at {example}; enlarge the array, or narrow the context",
                    array.name
                )
            },
        )
    }
}

/// Makes the store at `position` happen only where `condition` holds.
fn guard(statement: &mut Statement, position: usize, condition: Cond) {
    let test = NodeId(position);
    let mut added = vec![Node::Index(
        Expr::select(condition, 1.into(), 0.into()),
        Type::BOOL,
    )];
    let earlier = statement.body[position].guard();
    added.extend(earlier.map(|then| Node::Select {
        condition: test,
        then,
        otherwise: test,
    }));
    for node in &mut statement.body[position..] {
        *node = node.renumbered(|id| {
            if id >= test {
                NodeId(id.0 + added.len())
            } else {
                id
            }
        });
    }
    if let Node::Store { guard, .. } = &mut statement.body[position] {
        *guard = Some(NodeId(position + added.len() - 1));
    }
    statement.body.splice(position..position, added);
}
