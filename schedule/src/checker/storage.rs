//! Proves the storage of temporaries, of rings and of partial results.
//!
//! Take any two cells of a temporary that have the same storage, and follow the difference of their subscripts down the
//! tree. A loop whose counter is a function of the cell runs all accesses to one cell in one iteration, so it leaves
//! only the pairs at distance zero alive at once. In the end that must make the two cells one. For `t[i][j]` stored as
//! `t[j]`, the difference along `j` is zero from the start, and a loop over `i` around all users settles the rest. A
//! dimension with cells for one tile has the difference zero from its tiles on, since those run one after another.

use isl::{Map, Set};
use itertools::Itertools;
use lory_scop::{Cond, Expr, Polyhedron, Scop, StmtId, Var};

use super::{Violation, require};
use crate::plan::{Mode, Plan, ScheduleDim, Tree};
use crate::{Ring, Temporary, rings};

const SHARED_STORAGE: &str = "cells of a temporary that are live together share storage";

pub fn check(scop: &Scop, plan: &Plan) -> Result<(), Violation> {
    let temporaries = (scop.array_ids()).filter(|&id| scop.arrays[id].is_temporary());
    let staged = plan.temporaries().map(|temporary| temporary.array);
    require(
        staged.sorted().eq(temporaries),
        "each temporary must have one place",
    )?;
    (plan.rings()).try_for_each(|ring| check_ring(scop, &plan.tree, ring))?;
    (plan.partials()).try_for_each(|id| check_partials(scop, &plan.tree, id))?;
    (plan.temporaries()).try_for_each(|temporary| check_temporary(scop, &plan.tree, temporary))
}

/// Rows `r` and `r + rows` of a ring share their storage. So the last access to row `r` must lie in an earlier step
/// than the first access to any row from `r + rows` on. The steps are those of the outermost loop or tiles around all
/// users.
fn check_ring(scop: &Scop, tree: &Tree, Ring { array, dim, rows }: Ring) -> Result<(), Violation> {
    require(
        scop.transients.contains(&array),
        "only a transient array can be a ring",
    )?;
    let front = rings::front(scop, tree, array);
    let Some((schedule, width)) = front else {
        return require(false, SHARED_STORAGE);
    };
    let mut sides = Vec::new();
    for id in scop.users(array) {
        let statement = &scop.statements[id];
        for access in statement
            .accesses
            .iter()
            .filter(|access| access.array == array)
        {
            let row = access.subscripts.as_ref().map(|all| all[dim].clone());
            require(row.is_some(), SHARED_STORAGE)?;
            let time_and_row = [schedule[&id].clone(), row.unwrap_or_default()];
            let points = scop
                .spaces
                .relation(&statement.domain, &statement.counters(), &time_and_row)?
                .range()?;
            sides.push(points);
        }
    }
    let touched = sides[1..]
        .iter()
        .try_fold(sides[0].clone(), Set::union)?
        .intersect_params(&scop.context)?
        .coalesce()?;
    let steps = Map::from_domain_and_range(&touched, &touched)?.deltas()?;
    let [later, further] = [0, 1].map(Var::Symbol);
    let clash = Cond::lt(later, i128::from(width)).and(Cond::le(i128::from(rows), further));
    require(
        scop.spaces
            .restrict(&steps, &[later, further], &clash)?
            .is_empty()?,
        SHARED_STORAGE,
    )
}

fn check_partials(scop: &Scop, tree: &Tree, id: StmtId) -> Result<(), Violation> {
    let statement = &scop.statements[id];
    let sum = statement.reduction(&scop.operations);
    let array = sum.map(|reduction| statement.accesses[reduction.write].array);
    let is_alone_in = |node: &Tree| {
        let inside = node.statements().into_iter();
        let accesses = inside.flat_map(|id| &scop.statements[id].accesses);
        accesses
            .filter(|access| Some(access.array) == array)
            .count()
            == 2
    };
    let is_fit = |node: &Tree| {
        matches!(node, Tree::Loop(inner) if inner.threads && inner.mode == Mode::Sequential)
            && is_alone_in(node)
    };
    let mut threaded = tree.path(id).into_iter().filter(|node| node.is_threaded());
    require(
        !threaded.any(Tree::has_register_tile),
        "a loop with partial results cannot hold a kernel with columns",
    )?;
    require(
        tree.path(id).into_iter().any(is_fit),
        "partial results must be all that a plain loop sees of their array",
    )
}

/// What is known of two cells that have the same storage and may be live at once.
struct Rivals<'a> {
    users: &'a [StmtId],
    /// The counters that pick a cell. In `equations`, each stands for the difference between the two.
    counters: Vec<Var>,
    equations: Vec<Expr>,
}

impl Rivals<'_> {
    /// The value of `schedule` at every access to a cell, if that depends on the cell alone.
    fn at_cell<'s>(&self, schedule: &'s ScheduleDim) -> Option<&'s Expr> {
        let value = (self.users.iter().map(|id| &schedule[id]))
            .all_equal_value()
            .ok()?;
        (!value.mentions(&|var| var.is_counter() && !self.counters.contains(&var))).then_some(value)
    }

    /// Keeps the pairs at which `value` is the same.
    fn agree_on(&mut self, value: &Expr) {
        if value.is_linear() {
            let terms = self
                .counters
                .iter()
                .map(|&var| Expr::from(var) * value.coefficient(var));
            self.equations.push(terms.sum());
        }
    }

    fn have_same(&self, counter: Var) -> bool {
        let difference = Expr::from(counter);
        self.equations.contains(&difference) || {
            let equations = Cond::all(self.equations.iter().cloned().map(Cond::zero));
            Polyhedron::new(&equations.and(Cond::lt(0, difference))).is_provably_empty()
        }
    }

    fn are_one(&self) -> bool {
        self.counters.iter().all(|&var| self.have_same(var))
    }
}

fn check_temporary(scop: &Scop, tree: &Tree, temporary: &Temporary) -> Result<(), Violation> {
    let (array, users) = (temporary.array, scop.users(temporary.array));
    let Some(&first) = users.first() else {
        return Ok(());
    };
    let counters = scop.private_counters(array);
    let cell = counters.iter().map(|&var| Expr::from(var)).collect_vec();
    let mut accesses = (users.iter().flat_map(|&id| &scop.statements[id].accesses))
        .filter(|access| access.array == array);
    require(
        accesses.all(|access| {
            access
                .subscripts
                .as_ref()
                .is_some_and(|all| all.starts_with(&cell))
        }),
        "a temporary must be private to the same loops everywhere",
    )?;
    let is_kept = |dim: usize| {
        temporary
            .dims
            .iter()
            .any(|kept| kept.dim == dim && kept.tile.is_none())
    };
    let mut own_dims = cell.len()..cell.len() + scop.arrays[array].extents.len();
    require(own_dims.all(is_kept), SHARED_STORAGE)?;
    let kept = cell.iter().enumerate().filter(|&(dim, _)| is_kept(dim));
    let mut rivals = Rivals {
        users: &users,
        equations: kept.map(|(_, subscript)| subscript.clone()).collect(),
        counters,
    };
    // Only a register has a copy for each lane and each jammed iteration.
    let is_register = temporary.dims.is_empty();
    let mut stays_on_thread = false;
    let mut in_tiles = (temporary
        .dims
        .iter()
        .filter_map(|kept| Some((kept.dim, kept.tile.as_ref()?))))
    .collect_vec();
    let common = tree.path(first).into_iter();
    for node in common.take_while(|node| users.iter().all(|&id| node.contains(id))) {
        let dims = match node {
            Tree::Sequence(_) => continue,
            Tree::Loop(inner) => vec![&inner.schedule],
            Tree::Tiles(tiles) => tiles.dims.iter().map(|dim| &dim.schedule).collect(),
            Tree::Statement(_) | Tree::Kernel(_) => break,
        };
        let Some(values) = (dims.iter().map(|dim| rivals.at_cell(dim))).collect::<Option<Vec<_>>>()
        else {
            break;
        };
        stays_on_thread |= node.is_threaded();
        if !is_register && !temporary.is_per_thread {
            let threaded = node
                .threaded_dims()
                .into_iter()
                .flat_map(|dim| dim[&first].vars());
            let mut counters = threaded.filter(|var| var.is_counter());
            require(counters.all(|var| rivals.have_same(var)), SHARED_STORAGE)?;
        }
        if matches!(node, Tree::Loop(inner) if is_register || inner.mode == Mode::Sequential) {
            rivals.agree_on(values[0]);
        }
        if let Tree::Tiles(tiles) = node {
            for (dim, tile) in in_tiles.extract_if(.., |(_, tile)| tiles.dims.contains(tile)) {
                let offset = (&tile.schedule[&first] - &cell[dim]).as_constant();
                require(
                    offset.is_some(),
                    "a temporary's tile must run along its subscript",
                )?;
                rivals.agree_on(&cell[dim]);
            }
        }
    }
    require(
        stays_on_thread || !temporary.is_per_thread,
        "a thread's own temporary must not outlive its iteration",
    )?;
    require(in_tiles.is_empty() && rivals.are_one(), SHARED_STORAGE)
}
