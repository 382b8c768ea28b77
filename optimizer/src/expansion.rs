//! Maximal static expansion: each write gets a heap array with a cell for each of its instances, so that only
//! true dependences are left.
//!
//! A read takes its value from the cell of the instance that wrote it, or from the original array if nothing
//! has. The original changes only at the end, when the last value of each element is copied back.

use std::collections::BTreeMap;

use isl::{Map, PwMultiAff, Result, Set};
use lory_scop::flow::{self, AccessSite, Flow, LastWrite};
use lory_scop::{
    Access, AccessId, AccessKind, Allocation, Array, ArrayId, Assumption, AssumptionReason, Cond,
    Expr, Node, NodeId, Polyhedron, Scop, Statement, StmtId, Storage, Test, Type, Var,
};

/// Each source of a read is a load and a test in the generated code.
const MAX_SOURCES: usize = 12;

pub struct Expansion {
    pub scop: Scop,
    /// The names of the arrays that were expanded.
    pub expanded: Vec<String>,
    /// The names of the others, each with the reason.
    pub kept: Vec<(String, Hindrance)>,
}

/// Why an array cannot be expanded.
#[derive(Clone, Copy, Debug)]
pub enum Hindrance {
    Opaque,
    UnknownSubscript,
    ConditionalWrite,
    MixedSizes,
    TooManySources,
    UnknownFlow,
    TooLarge,
}

impl Hindrance {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Opaque => "a call or a loop that depends on data accesses it",
            Self::UnknownSubscript => "a subscript depends on data",
            Self::ConditionalWrite => "whether it is written depends on data",
            Self::MixedSizes => "its accesses differ in size, or overlap in part",
            Self::TooManySources => "a read takes its values from too many different writes",
            Self::UnknownFlow => "the flow of its values could not be worked out",
            Self::TooLarge => "its copies would take more than -lory-mse-memory-limit",
        }
    }
}

/// The accesses that take the place of one. With several, each has a domain, and those are disjoint.
type Replacements = BTreeMap<AccessSite, Vec<Access>>;

/// Where the new arrays would take more than `limit_bytes`, the run-time check fails.
pub fn expand(source: &Scop, limit_bytes: u64) -> Result<Expansion> {
    let (mut scop, mut replacements) = (source.clone(), Replacements::new());
    let (mut expanded, mut kept, mut bytes) = (Vec::new(), Vec::new(), Expr::default());
    let fits = |bytes: &Expr| Cond::le(bytes, i128::from(limit_bytes));
    let is_written = |&id: &ArrayId| {
        source
            .statements
            .iter()
            .any(|statement| statement.writes(id))
    };
    for id in source
        .array_ids()
        .filter(is_written)
        .filter(|&id| source.arrays[id].storage != Storage::Errno)
    {
        let name = source.arrays[id].name.clone();
        let outcome = expand_array(source, id, scop.arrays.len())?.and_then(|expansion| {
            let total = &bytes
                + expansion
                    .arrays
                    .iter()
                    .map(Array::allocated_bytes)
                    .sum::<Expr>();
            if fits(&total) == Cond::FALSE {
                Err(Hindrance::TooLarge)
            } else {
                Ok((expansion, total))
            }
        });
        match outcome {
            Ok((expansion, total)) => {
                bytes = total;
                scop.arrays.extend(expansion.arrays);
                for LastWrite { site, instances } in expansion.flow.last_writes {
                    write_back(
                        &mut scop,
                        site,
                        site.access(source),
                        &expansion.replacements[&site][0],
                        instances,
                    )?;
                }
                replacements.extend(expansion.replacements);
                expanded.push(name);
            }
            Err(hindrance) => kept.push((name, hindrance)),
        }
    }
    for id in source.statement_ids() {
        scop.statements[id] = replaced(source, id, &replacements)?;
    }
    let limit = Assumption {
        reason: AssumptionReason::FitsInMemory,
        test: Test::Holds(fits(&bytes)),
    };
    scop.assumptions
        .extend((!fits(&bytes).is_true()).then_some(limit));
    Ok(Expansion {
        scop,
        expanded,
        kept,
    })
}

type Attempt = std::result::Result<ExpandedArray, Hindrance>;

struct ExpandedArray {
    arrays: Vec<Array>,
    replacements: Replacements,
    flow: Flow,
}

fn hindrance(scop: &Scop, site: AccessSite) -> Option<Hindrance> {
    let access = site.access(scop);
    match scop.statements[site.statement].body[site.node.0] {
        Node::Touch { .. } => Some(Hindrance::Opaque),
        _ if access.subscripts.is_none() => Some(Hindrance::UnknownSubscript),
        _ if access.writes() && !site.is_certain_write(scop) => Some(Hindrance::ConditionalWrite),
        _ => (access.ty.bytes() != scop.arrays[access.array].unit).then_some(Hindrance::MixedSizes),
    }
}

/// The new arrays are numbered from `first_id`.
fn expand_array(scop: &Scop, array: ArrayId, first_id: usize) -> Result<Attempt> {
    let sites = flow::sites(scop, array);
    if let Some(hindrance) = sites.iter().find_map(|&site| hindrance(scop, site)) {
        return Ok(Err(hindrance));
    }
    let (writes, reads): (Vec<AccessSite>, Vec<AccessSite>) = sites
        .into_iter()
        .partition(|site| site.access(scop).writes());
    let (mut arrays, mut replacements) = (Vec::new(), Replacements::new());
    for (index, &site) in writes.iter().enumerate() {
        let (statement, old) = (&scop.statements[site.statement], site.access(scop));
        let repeats = writes[..index]
            .iter()
            .filter(|other| other.statement == site.statement)
            .count();
        let name = format!(
            "{}_{}{}",
            scop.arrays[array].name,
            statement.name,
            "_again".repeat(repeats)
        );
        let (pieces, counters) = (scop.polyhedra(statement)?, statement.counters());
        let range = |&counter: &Var| Polyhedron::extremes(&pieces, &counter.into(), &Var::is_param);
        let extents: Option<_> = counters.iter().map(range).collect();
        let Some(cells) =
            extents.and_then(|extents| Array::allocated(name, old.ty, Allocation::Heap, extents))
        else {
            return Ok(Err(Hindrance::TooLarge));
        };
        arrays.push(cells);
        let subscripts = counters.into_iter().map(Expr::from).collect();
        let new = Access::allocated(
            ArrayId(first_id + index),
            AccessKind::MustWrite,
            subscripts,
            old.ty,
        );
        replacements.insert(
            site,
            vec![Access {
                domain: old.domain.clone(),
                ..new
            }],
        );
    }
    let Some(flow) = flow::compute(scop, array)? else {
        return Ok(Err(Hindrance::UnknownFlow));
    };
    for site in reads {
        let sources = sources(scop, site, &flow, &replacements)?;
        if sources.len() > MAX_SOURCES {
            return Ok(Err(Hindrance::TooManySources));
        }
        replacements.insert(site, sources);
    }
    Ok(Ok(ExpandedArray {
        arrays,
        replacements,
        flow,
    }))
}

/// One access for each affine function that leads from `read` to its write, and one for the values from before
/// the region.
fn sources(
    scop: &Scop,
    read: AccessSite,
    flow: &Flow,
    writes: &Replacements,
) -> Result<Vec<Access>> {
    let (statement, old) = (&scop.statements[read.statement], read.access(scop));
    let mut unwritten = scop
        .relation(statement, old)?
        .domain()?
        .intersect_params(&scop.context)?;
    let mut sources = Vec::new();
    for edge in flow.edges.iter().filter(|edge| edge.read == read) {
        for (part, writer) in PwMultiAff::from_map(&edge.sources)?.coalesce()?.pieces()? {
            let subscripts = scop
                .spaces
                .exprs(&Map::from_multi_aff(writer)?, &statement.counters())?;
            let new = Access::allocated(
                writes[&edge.write][0].array,
                AccessKind::Read,
                subscripts,
                old.ty,
            );
            unwritten = unwritten.subtract(&part)?;
            sources.push(Access {
                domain: Some(part),
                ..new
            });
        }
    }
    if sources.is_empty() || !unwritten.is_empty()? {
        sources.push(Access {
            domain: Some(unwritten.coalesce()?),
            ..old.clone()
        });
    }
    if let [only] = &mut sources[..] {
        only.domain.clone_from(&old.domain);
    }
    Ok(sources)
}

/// Copies what the instances `last` of a write have put in their own cells to where the source puts it.
fn write_back(
    scop: &mut Scop,
    site: AccessSite,
    old: &Access,
    new: &Access,
    last: Set,
) -> Result<()> {
    let counters = scop.statements[site.statement].counters();
    scop.add_copy(
        format!("WriteBack_{}", scop.arrays[new.array].name),
        last,
        |iterators| {
            let iterator =
                |var| Some(iterators[counters.iter().position(|&counter| counter == var)?].clone());
            let moved = |access: &Access, kind| {
                let subscripts = access
                    .subscripts
                    .iter()
                    .flatten()
                    .map(|subscript| subscript.substitute(&iterator))
                    .collect();
                Access {
                    kind,
                    subscripts: Some(subscripts),
                    domain: None,
                    ..access.clone()
                }
            };
            [
                moved(new, AccessKind::Read),
                moved(old, AccessKind::MustWrite),
            ]
        },
    )
}

fn replaced(scop: &Scop, id: StmtId, replacements: &Replacements) -> Result<Statement> {
    let old = &scop.statements[id];
    let mut new = Statement {
        accesses: Vec::new(),
        body: Vec::new(),
        ..old.clone()
    };
    let mut values: Vec<NodeId> = Vec::new();
    for (index, node) in old.body.iter().enumerate() {
        let site = AccessSite {
            statement: id,
            node: NodeId(index),
        };
        let node = node.renumbered(|operand| values[operand.0]);
        values.push(match replacements.get(&site).map(Vec::as_slice) {
            Some(sources @ [_, _, ..]) => load_any(scop, &mut new, sources, node.guard())?,
            only => {
                let access =
                    |place: &AccessId| only.map_or(&old.accesses[*place], |only| &only[0]).clone();
                let node = node.map(
                    |place| add_access(&mut new, access(place)),
                    Expr::clone,
                    |operand| operand,
                );
                add_node(&mut new, node)
            }
        });
    }
    Ok(new)
}

/// Adds a guarded load for each of `sources`, and returns the value of the one that is made.
fn load_any(
    scop: &Scop,
    statement: &mut Statement,
    sources: &[Access],
    guard: Option<NodeId>,
) -> Result<NodeId> {
    let instances = statement.domain.clone().intersect_params(&scop.context)?;
    let mut value = None;
    for access in sources.iter().rev() {
        let part = access
            .domain
            .clone()
            .expect("each of several sources has a domain")
            .gist(&instances)?;
        let applies = scop.spaces.membership(&part, &statement.counters())?;
        let condition = add_node(
            statement,
            Node::Index(Expr::select(applies, 1.into(), 0.into()), Type::BOOL),
        );
        let both = guard.map(|then| {
            add_node(
                statement,
                Node::Select {
                    condition,
                    then,
                    otherwise: condition,
                },
            )
        });
        let place = add_access(statement, access.clone());
        let then = add_node(
            statement,
            Node::Load {
                place,
                ty: access.ty,
                address: None,
                guard: both.or(Some(condition)),
            },
        );
        value = Some(value.map_or(then, |otherwise| {
            add_node(
                statement,
                Node::Select {
                    condition,
                    then,
                    otherwise,
                },
            )
        }));
    }
    Ok(value.expect("there are several sources"))
}

fn add_node(statement: &mut Statement, node: Node<AccessId>) -> NodeId {
    statement.body.push(node);
    NodeId(statement.body.len() - 1)
}

fn add_access(statement: &mut Statement, access: Access) -> AccessId {
    statement.accesses.push(access);
    AccessId(statement.accesses.len() - 1)
}
