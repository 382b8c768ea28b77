//! A change of basis that turns a scatter into a gather, so that each sum can stay in a register.
//!
//! ```text
//! for (x) for (u)                    for (X) for (u = taps - 1; u >= 0; u--)
//!   g[x + u] += w[u] * d[x];   ->      if (0 <= X - u < n) g[X] += w[u] * d[X - u];
//! ```
//!
//! The search runs in the new iterators, where the source's order is no schedule but its dependences still hold. Its
//! plan is then written in the source's iterators, and the checker judges that against the source's dependences.

use std::collections::BTreeMap;
use std::rc::Rc;

use isl::{Dim, Map, Result, Set};
use itertools::Itertools;
use lory_schedule::plan::{ScheduleDim, Tree};
use lory_schedule::{Requirement, Schedule, Size, extent};
use lory_scop::dependences::{Dependence, Dependences};
use lory_scop::{Expr, Scop, Statement, StmtId, Var};

use crate::windows::{Window, windows};

/// A model in which some statements have other iterators. They keep the names of those that they replace.
pub struct Gathers {
    pub scop: Scop,
    pub dependences: Dependences,
    bases: BTreeMap<StmtId, Basis>,
}

#[derive(Default)]
struct Basis {
    /// Each new iterator in terms of the source's.
    forward: BTreeMap<Var, Expr>,
    backward: BTreeMap<Var, Expr>,
    /// The positions whose taps are apart, each with that dilation.
    dilated: Vec<(Var, i128)>,
}

impl Gathers {
    /// Nothing if no statement scatters.
    pub fn of(source: &Scop, dependences: &Dependences) -> Result<Option<Gathers>> {
        let mut bases = BTreeMap::new();
        for id in source.statement_ids() {
            bases.extend(Basis::of(source, &source.statements[id])?.map(|basis| (id, basis)));
        }
        if bases.is_empty() {
            return Ok(None);
        }
        let (mut scop, mut maps) = (source.clone(), BTreeMap::new());
        for (&id, basis) in &bases {
            let map = basis.map(source, &source.statements[id])?;
            scop.statements[id] = basis.statement(&source.statements[id], &map)?;
            maps.insert(id, map);
        }
        let changed = |dependence: &Dependence| {
            let mut relation = dependence.relation.clone();
            for id in [dependence.target, dependence.source] {
                if let Some(map) = maps.get(&id) {
                    relation = relation.apply_range(map)?;
                }
                relation = relation.reverse()?;
            }
            Ok(Dependence {
                relation,
                ..*dependence
            })
        };
        let dependences = dependences.0.iter().map(changed).collect::<Result<_>>()?;
        Ok(Some(Gathers {
            scop,
            dependences: Dependences(dependences),
            bases,
        }))
    }

    /// The same order and sizes, in the source's iterators.
    pub fn in_source_basis(&self, schedule: Schedule) -> Schedule {
        let restate = |id, expr: &Expr| match self.bases.get(&id) {
            Some(basis) => substituted(expr, &basis.forward),
            None => expr.clone(),
        };
        let restated = |any: Requirement| {
            any.into_iter()
                .map(|size| size.restated(&self.scop, &restate))
                .collect()
        };
        let requirements = schedule.requirements.into_iter().map(restated);
        Schedule {
            tree: self.restated_tree(&schedule.tree),
            requirements: requirements.chain(self.overlaps()).collect(),
            ..schedule
        }
    }

    /// That the taps' ranges overlap. Otherwise nothing is summed, as in `c[6 * k + j]` for `j < 6`. No length in the new
    /// iterators shows that, so the cost model cannot ask for it.
    fn overlaps(&self) -> impl Iterator<Item = Requirement> {
        self.bases.iter().flat_map(move |(&id, basis)| {
            basis.dilated.iter().map(move |&(position, dilation)| {
                let size = Size::at_least(&self.scop, id, &position.into(), 2 * dilation);
                vec![size]
            })
        })
    }

    fn restated_tree(&self, tree: &Tree) -> Rc<Tree> {
        let restate = |schedule: &mut ScheduleDim| {
            for (id, expr) in schedule {
                if let Some(basis) = self.bases.get(id) {
                    *expr = substituted(expr, &basis.forward);
                }
            }
        };
        let mut tree = tree.clone();
        match &mut tree {
            Tree::Statement(_) => {}
            Tree::Sequence(children) => {
                for child in children {
                    *child = self.restated_tree(child);
                }
            }
            Tree::Loop(inner) => {
                restate(&mut inner.schedule);
                inner.body = self.restated_tree(&inner.body);
            }
            Tree::Tiles(tiles) => {
                (tiles.dims.iter_mut()).for_each(|dim| restate(&mut dim.schedule));
                tiles.body = self.restated_tree(&tiles.body);
            }
            Tree::Kernel(kernel) => {
                restate(&mut kernel.rows.schedule);
                restate(&mut kernel.depth);
                if let Some(columns) = &mut kernel.columns {
                    restate(&mut columns.dim.schedule);
                }
                kernel.edge = self.restated_tree(&kernel.edge);
            }
        }
        Rc::new(tree)
    }
}

impl Basis {
    fn of(scop: &Scop, statement: &Statement) -> Result<Option<Basis>> {
        let accesses = || statement.accesses.iter();
        let Ok(write) = accesses().filter(|access| access.writes()).exactly_one() else {
            return Ok(None);
        };
        // The cells of a temporary are named by the source's iterators.
        if accesses().any(|access| scop.arrays[access.array].is_temporary())
            || accesses().any(|access| access.domain.is_some())
            || !accesses().any(|access| !access.writes() && access.same_element(write))
        {
            return Ok(None);
        }
        let mut basis = Basis::default();
        let pieces = scop.polyhedra(statement)?;
        for Window { position, tap, dim } in windows(scop, statement, &pieces, write) {
            let subscript = &write.subscripts.as_ref().expect("it has a window")[dim];
            let is_tap_inner = statement.loops.iter().position(|&id| id == tap)
                > statement.loops.iter().position(|&id| id == position);
            let (position, tap) = (Var::Counter(position), Var::Counter(tap));
            let dilation = subscript.coefficient(tap);
            let has_one_tap = extent(&pieces, &tap.into()) == 1.into();
            if subscript.coefficient(position) != 1 || has_one_tap {
                continue;
            }
            // Each sum must keep the order of its terms. If the tap is the inner loop, the position rises from term to
            // term, so the tap's offset falls.
            let sign = if is_tap_inner { -dilation.signum() } else { 1 };
            let turned = Expr::from(tap) * sign;
            let [sum, difference] = [Expr::from(tap), -&turned].map(|by| by * dilation + position);
            (basis.forward).extend([(position, sum), (tap, turned.clone())]);
            (basis.backward).extend([(position, difference), (tap, turned)]);
            (basis.dilated).extend((dilation.abs() > 1).then_some((position, dilation.abs())));
        }
        Ok((!basis.forward.is_empty()).then_some(basis))
    }

    /// From the source's instances to the new ones.
    fn map(&self, scop: &Scop, statement: &Statement) -> Result<Map> {
        let counters = statement.counters();
        let new = |&counter: &Var| substituted(&counter.into(), &self.forward);
        let everywhere = Set::universe(statement.domain.get_space()?)?;
        (scop.spaces)
            .relation(
                &everywhere,
                &counters,
                &counters.iter().map(new).collect_vec(),
            )?
            .set_tuple_name(Dim::Out, &statement.name)
    }

    fn statement(&self, source: &Statement, map: &Map) -> Result<Statement> {
        let restated = |expr: &Expr| substituted(expr, &self.backward);
        let mut statement = source.clone();
        statement.domain = statement.domain.apply(map)?;
        for access in &mut statement.accesses {
            for subscript in access.subscripts.iter_mut().flatten() {
                *subscript = restated(subscript);
            }
        }
        for node in &mut statement.body {
            *node = node.map(|&access| access, restated, |id| id);
        }
        Ok(statement)
    }
}

fn substituted(expr: &Expr, values: &BTreeMap<Var, Expr>) -> Expr {
    expr.substitute(&|var| values.get(&var).cloned())
}
