//! A schedule as a file gives it: a vector of times for each statement.

use isl::{Map, Result, Set};
use itertools::{Itertools, iproduct};

use super::notation;
use crate::dependences::{self, Dependence, DependenceKind, Dependences};
use crate::{Expr, Scop, Statement, StmtId};

/// The statements that a file adds have this prefix, as Polly's own copies do.
pub(super) const COPY_PREFIX: &str = "CopyStmt";

/// All vectors have one length. No statement has two instances at one time, and of two statements at one
/// time the one that is first in the model runs first.
#[derive(Clone, Debug)]
pub struct Order(Vec<Vec<Expr>>);

fn is_copy(statement: &Statement) -> bool {
    statement.name.starts_with(COPY_PREFIX)
}

impl Order {
    pub fn of_source(scop: &Scop) -> Result<Order> {
        let time = |statement: &Statement| {
            scop.spaces
                .exprs(&scop.original_schedule(statement)?, &statement.counters())
        };
        scop.statements.iter().map(time).try_collect().map(Order)
    }

    /// Instances that `times` does not tell apart keep the source's order.
    pub(super) fn completed(scop: &Scop, times: Vec<Vec<Expr>>) -> Result<Order> {
        let mut order = Order(times);
        let verdicts: Vec<_> = scop
            .statement_ids()
            .map(|id| order.tells_apart(scop, id))
            .try_collect()?;
        if verdicts.contains(&false) {
            order
                .0
                .iter_mut()
                .zip(Order::of_source(scop)?.0)
                .for_each(|(time, rest)| time.extend(rest));
        }
        Ok(order)
    }

    /// Whether no two instances have one time. A test for emptiness, unlike isl's for injectivity, need not solve
    /// for the divisions.
    fn tells_apart(&self, scop: &Scop, id: StmtId) -> Result<bool> {
        let times = self.relation(scop, id)?;
        let earlier = Map::lex_lt(times.get_space()?.domain()?)?;
        times
            .clone()
            .apply_range(times.reverse()?)?
            .intersect(earlier)?
            .is_empty()
    }

    pub fn time(&self, id: StmtId) -> &[Expr] {
        &self.0[id.0]
    }

    fn relation(&self, scop: &Scop, id: StmtId) -> Result<Map> {
        let statement = &scop.statements[id];
        scop.spaces
            .relation(&statement.domain, &statement.counters(), self.time(id))
    }

    /// The dependences of the source's order. A copy statement that the file adds has no place in that order, so its
    /// dependences get their direction from `self`.
    pub fn dependences(&self, scop: &Scop) -> Result<Dependences> {
        let has_copy =
            |source, target| is_copy(&scop.statements[source]) || is_copy(&scop.statements[target]);
        let mut found = dependences::compute(scop)?;
        found
            .0
            .retain(|dependence| !has_copy(dependence.source, dependence.target));
        let pairs = iproduct!(scop.statement_ids(), scop.statement_ids().collect_vec());
        for (source, target) in pairs.filter(|&(source, target)| has_copy(source, target)) {
            found.0.extend(self.conflicts(scop, source, target)?);
        }
        Ok(found)
    }

    fn conflicts(&self, scop: &Scop, source: StmtId, target: StmtId) -> Result<Vec<Dependence>> {
        let (first, second, mut found) = (
            &scop.statements[source],
            &scop.statements[target],
            Vec::new(),
        );
        for (source_access, target_access) in
            iproduct!(first.access_ids(), second.access_ids().collect_vec())
        {
            let (a, b) = (
                &first.accesses[source_access],
                &second.accesses[target_access],
            );
            let kind = match (a.writes(), b.writes()) {
                _ if a.array != b.array => continue,
                (false, false) => continue,
                (true, false) => DependenceKind::ReadAfterWrite,
                (false, true) => DependenceKind::WriteAfterRead,
                (true, true) => DependenceKind::WriteAfterWrite,
            };
            let (early, late) = (self.relation(scop, source)?, self.relation(scop, target)?);
            let before = if source < target {
                early.lex_le_map(late)?
            } else {
                early.lex_lt_map(late)?
            };
            let same_cell = scop
                .relation(first, a)?
                .apply_range(scop.relation(second, b)?.reverse()?)?;
            let relation = same_cell.intersect(before)?;
            if !relation.is_empty()? {
                found.push(Dependence {
                    source,
                    target,
                    source_access,
                    target_access,
                    array: a.array,
                    kind,
                    relation,
                });
            }
        }
        Ok(found)
    }

    /// Describes a read of a new array that no write comes before, if there is one.
    pub fn unwritten_read(&self, scop: &Scop) -> Result<Option<String>> {
        for (target, statement) in scop.statement_ids().zip(&scop.statements) {
            let reads = statement
                .access_ids()
                .map(|id| (id, &statement.accesses[id]));
            for (id, read) in reads.filter(|(_, access)| {
                !access.writes() && scop.arrays[access.array].allocation().is_some()
            }) {
                let cells = scop.relation(statement, read)?;
                let mut written = Set::empty(statement.domain.get_space()?)?;
                for source in scop.statement_ids() {
                    for dependence in self
                        .conflicts(scop, source, target)?
                        .into_iter()
                        .filter(|dependence| dependence.target_access == id)
                    {
                        written = written.union(dependence.relation.range()?)?;
                    }
                }
                // Accesses are in the order of their nodes.
                for write in statement.accesses[..id.0]
                    .iter()
                    .filter(|access| access.writes() && access.array == read.array)
                {
                    written = written.union(
                        scop.relation(statement, write)?
                            .intersect(&cells)?
                            .domain()?,
                    )?;
                }
                if let Some(example) = notation::example(scop, cells.domain()?.subtract(written)?)?
                {
                    let array = &scop.arrays[read.array].name;
                    return Ok(Some(format!(
                        "an element of {array} is read before it is written, by {example}"
                    )));
                }
            }
        }
        Ok(None)
    }
}
