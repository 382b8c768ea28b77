//! Data flow through one array: which write gives each read its value, and which writes outlive the region.
//!
//! It is exact where every write is certain. An uncertain write is one more possible source, and hides none.

use isl::{Dim, Map, Result, Set, UnionAccessInfo, UnionFlow, UnionMap};

use crate::{Access, AccessKind, ArrayId, Node, NodeId, Scop, StmtId};

const SITE: &str = "Site";

/// A node that accesses memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AccessSite {
    pub statement: StmtId,
    pub node: NodeId,
}

pub struct Edge {
    pub write: AccessSite,
    pub read: AccessSite,
    /// From instances of the read to those of the write.
    pub sources: Map,
}

/// The instances of a write whose value may still be in the array when the region ends.
pub struct LastWrite {
    pub site: AccessSite,
    pub instances: Set,
}

#[derive(Default)]
pub struct Flow {
    pub edges: Vec<Edge>,
    pub last_writes: Vec<LastWrite>,
}

impl AccessSite {
    pub fn access(self, scop: &Scop) -> &Access {
        let statement = &scop.statements[self.statement];
        &statement.accesses[*statement.body[self.node.0]
            .place()
            .expect("a site has a place")]
    }

    /// Whether each instance in the access's domain overwrites known cells.
    pub fn is_certain_write(self, scop: &Scop) -> bool {
        let access = self.access(scop);
        let Node::Store { guard, .. } = &scop.statements[self.statement].body[self.node.0] else {
            return false;
        };
        access.kind == AccessKind::MustWrite
            && access.subscripts.is_some()
            && (guard.is_none() || access.domain.is_some())
    }
}

pub fn sites(scop: &Scop, array: ArrayId) -> Vec<AccessSite> {
    let of_statement = |statement: StmtId| {
        let nodes = scop.statements[statement].body.iter().enumerate();
        nodes
            .filter(|(_, node)| node.place().is_some())
            .map(move |(node, _)| AccessSite {
                statement,
                node: NodeId(node),
            })
    };
    scop.statement_ids()
        .flat_map(of_statement)
        .filter(|site| site.access(scop).array == array)
        .collect()
}

/// isl 0.27 can lose sources, or pick wrong ones, where writes are strided. So each earlier write of a cell that is
/// read must be a source, or come before a certain one; and nothing else may be a source.
fn is_sound(
    found: &UnionFlow,
    reads: UnionMap,
    [certain, uncertain]: [UnionMap; 2],
    times: UnionMap,
) -> Result<bool> {
    let earlier = times.clone().lex_gt_union_map(times)?;
    let writers = reads
        .clone()
        .range_map()?
        .apply_range(uncertain.union(&certain)?.reverse()?)?;
    let candidates = writers.intersect(reads.domain_map()?.apply_range(&earlier)?)?;
    let sources = found.get_full_may_dependence()?.reverse()?;
    let hidden = sources
        .clone()
        .intersect_range(certain.domain()?)?
        .apply_range(earlier)?;
    Ok(sources.is_subset(&candidates)? && candidates.is_subset(&hidden.union(sources)?)?)
}

/// Nothing if isl's answer is not to be trusted.
pub fn compute(scop: &Scop, array: ArrayId) -> Result<Option<Flow>> {
    let (sites, nothing) = (sites(scop, array), UnionMap::empty_ctx(scop.spaces.ctx())?);
    let [mut reads, mut certain, mut uncertain, mut times] = [(); 4].map(|()| nothing.clone());
    let mut spaces = None;
    // To isl each site is a statement, named by its index, that runs in the order of the nodes.
    for (index, &site) in sites.iter().enumerate() {
        let (statement, access) = (&scop.statements[site.statement], site.access(scop));
        let named = |relation: Map| relation.set_tuple_name(Dim::In, &format!("{SITE}{index}"));
        let cells = named(
            scop.relation(statement, access)?
                .intersect_params(&scop.context)?,
        )?;
        let time =
            named(scop.original_schedule(statement)?)?.intersect_domain(cells.clone().domain()?)?;
        let last = time.dim(Dim::Out)?;
        let time = time
            .add_dims(Dim::Out, 1)?
            .fix_si(Dim::Out, last, site.node.0 as i32)?;
        spaces = Some((cells.get_space()?.range()?, last + 1));
        times = times.add_map(time)?;
        match access.writes() {
            false => reads = reads.add_map(cells)?,
            true if site.is_certain_write(scop) => certain = certain.add_map(cells)?,
            true => uncertain = uncertain.add_map(cells)?,
        }
    }
    let Some((cells, time_length)) = spaces else {
        return Ok(Some(Flow::default()));
    };

    // One more statement reads everything at the end.
    let after = |relation: Map| relation.set_tuple_name(Dim::In, &format!("{SITE}{}", sites.len()));
    if !scop.arrays[array].is_temporary() || scop.results.iter().any(|result| result.array == array)
    {
        let mut end = vec![0.into(); time_length];
        end[0] = (scop.statements.len() as i128).into();
        times = times.add_map(after(scop.spaces.relation(
            &scop.spaces.universe(0)?,
            &[],
            &end,
        )?)?)?;
        reads = reads.add_map(after(Map::from_range(Set::universe(cells)?)?)?)?;
    }
    let accesses = UnionAccessInfo::from_sink(&reads)?
        .set_must_source(&certain)?
        .set_may_source(&uncertain)?;
    let found = accesses.set_schedule_map(&times)?.compute_flow()?;
    if !is_sound(&found, reads, [certain, uncertain], times)? {
        return Ok(None);
    }

    let mut flow = Flow::default();
    for pairs in found.get_may_dependence()?.get_map_list()?.to_vec()? {
        let site = |kind| -> Result<_> {
            let index = pairs
                .get_tuple_name(kind)?
                .and_then(|name| name.strip_prefix(SITE)?.parse::<usize>().ok());
            Ok(index.and_then(|index| sites.get(index).copied()))
        };
        let (write, read) = (site(Dim::In)?.expect("only sites write"), site(Dim::Out)?);
        let name = |site: AccessSite| &scop.statements[site.statement].name;
        let sources = pairs
            .reverse()?
            .set_tuple_name(Dim::Out, name(write))?
            .coalesce()?;
        let sources = sources.align_params(scop.spaces.param_space())?;
        match read {
            _ if sources.is_empty()? => {}
            Some(read) => flow.edges.push(Edge {
                write,
                read,
                sources: sources.set_tuple_name(Dim::In, name(read))?,
            }),
            None => flow.last_writes.push(LastWrite {
                site: write,
                instances: sources.range()?.coalesce()?,
            }),
        }
    }
    // isl lists them in the order of a hash table.
    flow.edges.sort_by_key(|edge| (edge.read, edge.write));
    flow.last_writes.sort_by_key(|last| last.site);
    Ok(Some(flow))
}
