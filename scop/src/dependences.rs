//! Dependences: every pair of statement instances that touch the same cell, one of them writing it.
//!
//! They are exact, instance by instance. Pairs with another write between them are kept too. That
//! allows the same orders, costs far less than data-flow analysis, and stays complete when the
//! updates of a reduction are reordered among themselves.

use std::fmt;

use isl::{Dim, Map, Result, Set};
use itertools::Itertools;

use crate::{AccessId, ArrayId, Cond, Expr, LoopId, Polyhedron, Scop, Statement, StmtId, Var};

/// With at most this many statements, asking isl about every pair of accesses is as quick as ruling some out first.
const FEW_STATEMENTS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DependenceKind {
    ReadAfterWrite,
    WriteAfterRead,
    WriteAfterWrite,
    /// Between the updates of one reduction, which may run in any order, but not at once.
    Reduction,
}

#[derive(Clone, Debug)]
pub struct Dependence {
    pub source: StmtId,
    pub target: StmtId,
    pub source_access: AccessId,
    pub target_access: AccessId,
    pub array: ArrayId,
    pub kind: DependenceKind,
    pub relation: Map,
}

#[derive(Clone, Debug, Default)]
pub struct Dependences(pub Vec<Dependence>);

/// The dimensions of a set of pairs of instances.
pub fn pair_vars(source: &[LoopId], target: &[LoopId]) -> Vec<Var> {
    let targets = target.iter().copied().map(Var::TargetCounter);
    source
        .iter()
        .copied()
        .map(Var::Counter)
        .chain(targets)
        .collect()
}

/// The condition that the source instance runs before the target instance, given their common loops and which comes
/// first within one iteration of those.
pub fn runs_before(common: &[LoopId], source_first: bool) -> Cond {
    let distance = |id: &LoopId| Expr::from(Var::TargetCounter(*id)) - *id;
    let same_iteration =
        |depth: usize| Cond::all(common[..depth].iter().map(|id| Cond::zero(distance(id))));
    let carried = common
        .iter()
        .enumerate()
        .map(|(depth, id)| same_iteration(depth).and(Cond::lt(0, distance(id))));
    Cond::any(carried.chain(source_first.then(|| same_iteration(common.len()))))
}

impl Dependence {
    pub fn vars(&self, scop: &Scop) -> Vec<Var> {
        pair_vars(
            &scop.statements[self.source].loops,
            &scop.statements[self.target].loops,
        )
    }

    /// The pairs as a set over `vars`.
    pub fn pairs(&self) -> Result<Set> {
        self.relation.clone().wrap()?.flatten()
    }

    pub fn polyhedra(&self, scop: &Scop) -> Result<Vec<Polyhedron>> {
        scop.spaces.polyhedra(&self.pairs()?, &self.vars(scop))
    }
}

/// The pairs of instances in which that of `source` runs first.
pub fn source_order(scop: &Scop, source: &Statement, target: &Statement) -> Result<Map> {
    let vars = pair_vars(&source.loops, &target.loops);
    let before = runs_before(
        &source.loops[..source.common_depth(target)],
        source.position < target.position,
    );
    let pairs = scop
        .spaces
        .restrict(&scop.spaces.universe(vars.len())?, &vars, &before)?;
    let order = Map::from_range(pairs)?.move_dims(Dim::In, 0, Dim::Out, 0, source.loops.len())?;
    order
        .set_tuple_name(Dim::In, &source.name)?
        .set_tuple_name(Dim::Out, &target.name)
}

/// The accesses of a statement that can take part in a dependence, without repeats.
fn conflicting_accesses(scop: &Scop, statement: &Statement) -> Result<Vec<AccessedCells>> {
    let reduction_read = statement
        .reduction(&scop.operations)
        .map(|reduction| reduction.read);
    let written = |id: &AccessId| {
        scop.statements
            .iter()
            .any(|other| other.writes(statement.accesses[*id].array))
    };
    let distinct = statement.access_ids().filter(written).unique_by(|&id| {
        let access = &statement.accesses[id];
        let special = (access.domain.is_some() || Some(id) == reduction_read).then_some(id);
        (
            access.array,
            access.writes(),
            access.subscripts.clone(),
            access.ty,
            special,
        )
    });
    distinct
        .map(|id| AccessedCells::new(scop, statement, id))
        .collect()
}

/// One access of a statement.
struct AccessedCells {
    id: AccessId,
    cells: Map,
    /// Bounds on its first subscript, which tell many pairs apart without isl.
    first_subscript: Option<(Expr, Expr)>,
}

impl AccessedCells {
    fn new(scop: &Scop, statement: &Statement, id: AccessId) -> Result<AccessedCells> {
        let access = &statement.accesses[id];
        let first_subscript = match access.subscripts.as_deref() {
            // An access can span several cells of the last dimension.
            Some([first, _, ..]) if scop.statements.len() > FEW_STATEMENTS => scop
                .spaces
                .extremes(&statement.domain, &statement.counters(), first)?,
            _ => None,
        };
        Ok(AccessedCells {
            id,
            cells: scop.relation(statement, access)?,
            first_subscript,
        })
    }

    fn lies_before(&self, other: &AccessedCells, context: &[Polyhedron]) -> bool {
        let (Some((_, last)), Some((first, _))) = (&self.first_subscript, &other.first_subscript)
        else {
            return false;
        };
        context
            .iter()
            .all(|piece| piece.implies(&Cond::lt(last, first)))
    }
}

pub fn compute(scop: &Scop) -> Result<Dependences> {
    let relations: Vec<_> = scop
        .statements
        .iter()
        .map(|statement| conflicting_accesses(scop, statement))
        .try_collect()?;
    let (context, mut found) = (scop.spaces.polyhedra(&scop.context, &[])?, Vec::new());
    let pairs = itertools::iproduct!(scop.statement_ids(), scop.statement_ids().collect_vec());
    for (done, (source, target)) in pairs.enumerate() {
        // Gives up early if the budget will not last. The first sources precede the most targets and so cost the most,
        // so one row of pairs is added to the progress.
        scop.spaces
            .ctx()
            .keep_pace(done + scop.statements.len(), scop.statements.len().pow(2))?;
        let (first, second) = (&scop.statements[source], &scop.statements[target]);
        if first.common_depth(second) == 0 && first.position >= second.position {
            continue;
        }
        let reduction = first
            .reduction(&scop.operations)
            .filter(|_| source == target);
        let reduces =
            |id| reduction.is_some_and(|reduction| id == reduction.read || id == reduction.write);
        let mut order = None;
        for (earlier, later) in itertools::iproduct!(&relations[source.0], &relations[target.0]) {
            let (a, b) = (&earlier.id, &later.id);
            let array = first.accesses[*a].array;
            let kind = match (first.accesses[*a].writes(), second.accesses[*b].writes()) {
                _ if array != second.accesses[*b].array => continue,
                (false, false) => continue,
                _ if earlier.lies_before(later, &context)
                    || later.lies_before(earlier, &context) =>
                {
                    continue;
                }
                _ if reduces(*a) && reduces(*b) => DependenceKind::Reduction,
                (true, false) => DependenceKind::ReadAfterWrite,
                (false, true) => DependenceKind::WriteAfterRead,
                (true, true) => DependenceKind::WriteAfterWrite,
            };
            let order = match &order {
                Some(order) => order,
                None => order.insert(source_order(scop, first, second)?),
            };
            let conflicts = earlier
                .cells
                .clone()
                .apply_range(later.cells.clone().reverse()?)?;
            let relation = conflicts.intersect(order)?;
            if !relation.is_empty()? {
                found.push(Dependence {
                    source,
                    target,
                    source_access: *a,
                    target_access: *b,
                    array,
                    kind,
                    relation,
                });
            }
        }
    }
    Ok(Dependences(found))
}

impl fmt::Display for Dependences {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let kinds = [
            (DependenceKind::ReadAfterWrite, "RAW"),
            (DependenceKind::WriteAfterRead, "WAR"),
            (DependenceKind::WriteAfterWrite, "WAW"),
            (DependenceKind::Reduction, "Reduction"),
        ];
        for (kind, title) in kinds {
            writeln!(out, "  {title} dependences:")?;
            let of_kind = self.0.iter().filter(|dependence| dependence.kind == kind);
            for relation in of_kind
                .map(|dependence| dependence.relation.to_string())
                .unique()
            {
                writeln!(out, "    {relation}")?;
            }
        }
        Ok(())
    }
}
