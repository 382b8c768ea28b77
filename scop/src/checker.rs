//! Proves a plan against the dependences, with isl, knowing nothing of how the plan was found.
//!
//! Each dependence is a set of pairs of instances, which is taken down the plan's tree. A loop must have no pair at a
//! negative distance. It carries those at a positive one, and its body is left with those at distance zero. For
//! `a[i][j] = a[i - 1][j + 1]`, an outer loop over `i` carries every pair, so the loop over `j` may be vectorized. An
//! outer loop over `j` has them at distance -1, and is refused.
//!
//! A checked plan has these properties:
//! - Each statement appears once.
//! - Each dependence is respected by the first node that tells its two instances apart. A loop may
//!   reorder the updates of a reduction.
//! - No dependence points backwards along a tiled dimension, not even that of a reduction.
//! - No dependence crosses the lanes of a vector loop, or threads. A reduction may cross threads if it gets
//!   partial results, and nothing else in the loop touches its array.
//! - Within a register tile, accumulators are independent. That nothing else is written is left to the search.
//! - No value that the plan lists as packed is overwritten between two of its reads.
//! - Cells of a temporary share storage only if their lifetimes do not meet.

use std::ops::Deref;

use isl::Set;
use itertools::Itertools;

use crate::dependences::{Dependence, DependenceKind, Dependences};
use crate::plan::{Kernel, Mode, Plan, ScheduleDim, TileThreads, Tree, distance, frame, invert};
use crate::{AccessId, ArrayId, Cond, Expr, Node, Scop, StmtId, Var};

/// The only kind of plan that code is generated from.
#[derive(Clone, Debug)]
pub struct CheckedPlan(Plan);

impl Deref for CheckedPlan {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.0
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Violation {
    #[error("{first} must run before {second}, for example at {example}")]
    Dependence {
        first: String,
        second: String,
        example: String,
    },
    #[error("{0}")]
    Malformed(String),
    #[error(transparent)]
    Isl(#[from] isl::Error),
}

pub fn check(scop: &Scop, dependences: &Dependences, plan: Plan) -> Result<CheckedPlan, Violation> {
    require(
        plan.tree
            .statements()
            .into_iter()
            .sorted()
            .eq(scop.statement_ids()),
        "each statement must run once",
    )?;
    for dependence in &dependences.0 {
        let sharing = plan.sharing.get(&dependence.source);
        let has_partials = dependence.kind == DependenceKind::Reduction
            && sharing.is_some_and(|sharing| sharing.reductions.contains(&dependence.source));
        Pairs {
            has_partials,
            ..Pairs::new(scop, dependence)?
        }
        .check(&plan.tree, &mut Vec::new())?;
    }
    check_sharing(scop, &plan)?;
    check_kernels(scop, dependences, &plan.tree, &mut Vec::new())?;
    for (&array, kept) in &plan.temporaries {
        check_contraction(scop, &plan, array, kept)?;
    }
    Ok(CheckedPlan(plan))
}

fn require(holds: bool, rule: &str) -> Result<(), Violation> {
    if holds {
        Ok(())
    } else {
        Err(Violation::Malformed(rule.into()))
    }
}

fn check_sharing(scop: &Scop, plan: &Plan) -> Result<(), Violation> {
    for id in scop.statement_ids() {
        let threaded = plan
            .tree
            .path(id)
            .into_iter()
            .filter(|node| node.is_threaded())
            .collect_vec();
        require(
            threaded.len() == usize::from(plan.sharing.contains_key(&id)),
            "threads cannot nest",
        )?;
        if plan
            .sharing
            .get(&id)
            .is_some_and(|sharing| sharing.reductions.contains(&id))
        {
            let statement = &scop.statements[id];
            let array = statement
                .reduction(&scop.operations)
                .map(|reduction| statement.accesses[reduction.write].array);
            let inside = threaded[0]
                .statements()
                .into_iter()
                .flat_map(|id| &scop.statements[id].accesses);
            let is_alone = inside.filter(|access| Some(access.array) == array).count() == 2;
            let is_plain =
                matches!(threaded[0], Tree::Loop(inner) if inner.mode == Mode::Sequential);
            require(
                is_alone && is_plain,
                "partial results must be all that a plain loop sees of their array",
            )?;
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct EnclosingLoop<'t> {
    schedule: &'t ScheduleDim,
    is_jammed: bool,
}

/// The pairs of one dependence that no enclosing loop carries.
struct Pairs<'a> {
    scop: &'a Scop,
    dependence: &'a Dependence,
    vars: Vec<Var>,
    uncarried: Set,
    has_partials: bool,
}

impl<'a> Pairs<'a> {
    fn new(scop: &'a Scop, dependence: &'a Dependence) -> isl::Result<Self> {
        Ok(Pairs {
            scop,
            dependence,
            vars: dependence.vars(scop),
            uncarried: dependence.pairs()?,
            has_partials: false,
        })
    }

    fn along(&self, schedule: &ScheduleDim) -> Expr {
        distance(schedule, self.dependence.source, self.dependence.target)
    }

    fn keep(&mut self, condition: &Cond) -> isl::Result<()> {
        self.uncarried = self
            .scop
            .spaces
            .restrict(&self.uncarried, &self.vars, condition)?;
        Ok(())
    }

    fn forbid(&self, condition: Cond) -> Result<(), Violation> {
        let offenders = self
            .scop
            .spaces
            .restrict(&self.uncarried, &self.vars, &condition)?;
        if offenders.is_empty()? {
            return Ok(());
        }
        let [first, second] =
            [self.dependence.source, self.dependence.target].map(|id| &self.scop.statements[id]);
        let point = offenders.sample_point()?;
        let coordinates = |range: std::ops::Range<usize>| -> isl::Result<String> {
            let values: Vec<_> = range
                .map(|dim| point.get_coordinate_val(isl::Dim::Set, dim))
                .try_collect()?;
            Ok(values.iter().join(", "))
        };
        let (before, after) = (
            coordinates(0..first.loops.len())?,
            coordinates(first.loops.len()..self.vars.len())?,
        );
        let example = format!("{}[{before}] and {}[{after}]", first.name, second.name);
        Err(Violation::Dependence {
            first: first.name.clone(),
            second: second.name.clone(),
            example,
        })
    }

    fn require_forward(&self, schedule: &ScheduleDim) -> Result<(), Violation> {
        self.forbid(Cond::lt(self.along(schedule), 0))
    }

    fn require_zero_distance(&self, schedule: &ScheduleDim) -> Result<(), Violation> {
        self.forbid(!Cond::zero(self.along(schedule)))
    }

    /// `outer` holds the loops around `tree`, outermost first.
    fn check<'t>(
        mut self,
        tree: &'t Tree,
        outer: &mut Vec<EnclosingLoop<'t>>,
    ) -> Result<(), Violation> {
        let (source, target) = (self.dependence.source, self.dependence.target);
        let inner = match tree {
            // The copies of a jammed loop run in order.
            Tree::Statement(_) => {
                let jammed = outer.iter().filter(|around| around.is_jammed);
                return self.forbid(Cond::all(
                    jammed.map(|around| Cond::zero(self.along(around.schedule))),
                ));
            }
            Tree::Sequence(children) => {
                let [first, second] =
                    [source, target].map(|id| children.iter().position(|child| child.contains(id)));
                match first {
                    Some(child) if first == second => &children[child],
                    _ if first < second => return Ok(()),
                    _ => return self.forbid(Cond::TRUE),
                }
            }
            Tree::Loop(inner) => {
                let independent = (inner.threads && !self.has_partials)
                    || matches!(inner.mode, Mode::Vector { .. });
                if independent {
                    self.require_zero_distance(&inner.schedule)?;
                } else if self.dependence.kind != DependenceKind::Reduction {
                    self.require_forward(&inner.schedule)?;
                }
                let is_jammed = matches!(inner.mode, Mode::Jammed { .. });
                if !is_jammed && !independent {
                    self.keep(&Cond::zero(self.along(&inner.schedule)))?;
                    if self.uncarried.is_empty()? {
                        return Ok(());
                    }
                }
                outer.push(EnclosingLoop {
                    schedule: &inner.schedule,
                    is_jammed,
                });
                &inner.body
            }
            Tree::Tiles(tiles) => {
                tiles
                    .dims
                    .iter()
                    .try_for_each(|dim| self.require_forward(&dim.schedule))?;
                if let TileThreads::Along(dim) = tiles.threads {
                    self.require_zero_distance(&tiles.dims[dim].schedule)?;
                }
                &tiles.body
            }
            Tree::Kernel(kernel) => {
                self.check_kernel(
                    kernel,
                    &outer.iter().map(|around| around.schedule).collect_vec(),
                )?;
                &kernel.edge
            }
        };
        self.check(inner, outer)
    }

    fn check_kernel(&self, kernel: &Kernel, outer: &[&ScheduleDim]) -> Result<(), Violation> {
        let Dependence {
            source,
            target,
            source_access,
            target_access,
            ..
        } = *self.dependence;
        let band = kernel.band();
        band.iter()
            .try_for_each(|schedule| self.require_forward(schedule))?;
        if kernel.threads {
            self.require_zero_distance(band[1])?;
        }
        let from_main = kernel.main.contains(&source);
        if !kernel.main.contains(&target) || (from_main && kernel.columns.is_none()) {
            return Ok(());
        }
        // The register tile runs its full range, the depths at which all its cells have an instance, for all cells at
        // once. A pair is at risk only if both its depths lie in the full range of one tile. Where tiles start is not
        // known here, but then the cell of each instance must also be covered at the other's depth. Swapping the two
        // depths gives those points. A source whose cell is not active lies outside the register tile, and says nothing
        // about the range.
        let schedules = || outer.iter().chain(&band);
        let mut first = schedules()
            .map(|schedule| schedule[&source].clone())
            .collect_vec();
        let mut second = schedules()
            .map(|schedule| schedule[&target].at_target())
            .collect_vec();
        let depth = first.len() - 1;
        std::mem::swap(&mut first[depth], &mut second[depth]);
        let in_full_range = kernel
            .covers(&second)
            .and((!kernel.is_active(&first)).or(kernel.covers(&first)));
        let accesses = &self.scop.statements[target].accesses;
        let one_accumulator = from_main
            && accesses[source_access].same_element(&accesses[target_access])
            && !kernel.depth[&target]
                .vars()
                .into_iter()
                .any(|var| accesses[target_access].uses(var));
        let same_position = Cond::all(
            band[..band.len() - 1]
                .iter()
                .map(|schedule| Cond::zero(self.along(schedule))),
        );
        self.forbid(if one_accumulator {
            in_full_range.and(!same_position)
        } else {
            in_full_range
        })
    }
}

fn check_kernels<'t>(
    scop: &Scop,
    dependences: &Dependences,
    tree: &'t Tree,
    outer: &mut Vec<&'t ScheduleDim>,
) -> Result<(), Violation> {
    let depth = outer.len();
    match tree {
        Tree::Loop(inner) => {
            let holds_tiles = inner
                .body
                .any(&|node| matches!(node, Tree::Tiles(_) | Tree::Kernel(_)));
            require(
                inner.mode == Mode::Sequential || !holds_tiles,
                "tiles cannot lie in a vectorized or jammed loop",
            )?;
            outer.push(&inner.schedule);
        }
        Tree::Tiles(tiles) => {
            let is_simple = tiles
                .dims
                .iter()
                .all(|dim| tiles.body.can_be_cut_along(scop, outer, &dim.schedule));
            require(is_simple, "tiles must cut a kernel's statements alike")?;
        }
        Tree::Kernel(kernel) => {
            check_kernel_shape(scop, kernel, outer)?;
            for &access in kernel.columns.iter().flat_map(|columns| &columns.packed) {
                check_packing(scop, dependences, kernel, outer, access)?;
            }
        }
        _ => {}
    }
    tree.children()
        .iter()
        .try_for_each(|child| check_kernels(scop, dependences, child, outer))?;
    outer.truncate(depth);
    Ok(())
}

/// The main statements do the same thing, and cover the stated domain exactly once.
fn check_kernel_shape(
    scop: &Scop,
    kernel: &Kernel,
    outer: &[&ScheduleDim],
) -> Result<(), Violation> {
    let vars = (0..outer.len() + kernel.band().len())
        .map(frame)
        .collect_vec();
    let point = vars.iter().map(|&var| Expr::from(var)).collect_vec();
    let mut uncovered = scop.spaces.restrict(
        &scop.spaces.universe(vars.len())?,
        &vars,
        &kernel.covers(&point),
    )?;
    let mut bodies = Vec::new();
    for id in &kernel.main {
        let statement = &scop.statements[*id];
        let schedules = outer
            .iter()
            .copied()
            .chain(kernel.band())
            .map(|schedule| schedule[id].clone())
            .collect_vec();
        let counters = invert(statement, &schedules, &point).ok_or(Violation::Malformed(
            "a kernel must fix all iterators".into(),
        ))?;
        let in_frame = |expr: &Expr| expr.substitute(&|var| counters.get(&var).cloned());
        let place = |id: &AccessId| {
            let access = &statement.accesses[*id];
            (
                *id,
                access.array,
                access
                    .subscripts
                    .iter()
                    .flatten()
                    .map(in_frame)
                    .collect_vec(),
            )
        };
        bodies.push(
            statement
                .body
                .iter()
                .map(|node| node.map(place, in_frame, |id| id))
                .collect::<Vec<Node<_>>>(),
        );
        let image = scop
            .spaces
            .relation(&statement.domain, &statement.counters(), &schedules)?
            .range()?;
        require(
            image.is_subset(&uncovered)?,
            "a kernel's statements must not overlap",
        )?;
        uncovered = uncovered.subtract(image)?;
    }
    require(
        bodies.iter().all_equal(),
        "a kernel's statements must be alike",
    )?;
    require(
        uncovered.intersect_params(&scop.context)?.is_empty()?,
        "a kernel must not add instances",
    )
}

fn check_packing(
    scop: &Scop,
    dependences: &Dependences,
    kernel: &Kernel,
    outer: &[&ScheduleDim],
    read: AccessId,
) -> Result<(), Violation> {
    let is_read = |id: StmtId, access: AccessId| {
        let accesses = &scop.statements[id].accesses;
        kernel.main.contains(&id)
            && !accesses[access].writes()
            && accesses[access].same_element(&accesses[read])
    };
    let inside = dependences.0.iter().filter(|dependence| {
        kernel.edge.contains(dependence.source) && kernel.edge.contains(dependence.target)
    });
    let writers = |dependence: &Dependence, first: usize, count: usize| -> isl::Result<Set> {
        let mut pairs = Pairs::new(scop, dependence)?;
        pairs.keep(&Cond::all(
            outer
                .iter()
                .map(|schedule| Cond::zero(pairs.along(schedule))),
        ))?;
        pairs.uncarried.project_out(isl::Dim::Set, first, count)
    };
    let depth = |id: StmtId| scop.statements[id].loops.len();
    for after in inside
        .clone()
        .filter(|dependence| is_read(dependence.source, dependence.source_access))
    {
        let overwriting = writers(after, 0, depth(after.source))?;
        for before in inside.clone().filter(|dependence| {
            dependence.source == after.target
                && is_read(dependence.target, dependence.target_access)
        }) {
            let feeding = writers(before, depth(before.source), depth(before.target))?;
            require(
                overwriting.is_disjoint(&feeding)?,
                "a packed value changes between its reads",
            )?;
        }
    }
    Ok(())
}

/// A dimension can go if, from the root down to a loop over exactly that subscript, every node keeps
/// all accesses to one cell together.
fn check_contraction(
    scop: &Scop,
    plan: &Plan,
    array: ArrayId,
    kept: &[usize],
) -> Result<(), Violation> {
    let (tree, is_per_thread) = (&plan.tree, plan.per_thread.contains(&array));
    let users = scop
        .statement_ids()
        .filter(|&id| scop.statements[id].touches(array))
        .collect_vec();
    let accesses = users
        .iter()
        .flat_map(|&id| &scop.statements[id].accesses)
        .filter(|access| access.array == array);
    let array_rank = scop.arrays[array].extents.len();
    let private = accesses.map(|access| {
        access
            .subscripts
            .as_ref()
            .map(|all| &all[..all.len() - array_rank])
    });
    let Ok(Some(subscripts)) = { private }.all_equal_value() else {
        return require(
            users.is_empty(),
            "a temporary must be private to the same loops everywhere",
        );
    };
    let keeps_cells_together = |schedule: &ScheduleDim| {
        let indexes_cells = |var: &Var| !var.is_counter() || subscripts.contains(&Expr::from(*var));
        users.iter().map(|id| schedule.get(id)).all_equal()
            && schedule[&users[0]].vars().iter().all(indexes_cells)
    };
    let mut needed: Vec<usize> = (0..subscripts.len() + array_rank).collect();
    // Where threads share the array, the subscripts that tell them apart must stay.
    let mut on_threads: Vec<Var> = Vec::new();
    let mut stays_on_thread = false;
    for node in tree
        .path(users[0])
        .into_iter()
        .take_while(|node| users.iter().all(|&id| node.contains(id)))
    {
        let threaded = node.threaded_dims();
        stays_on_thread |= !threaded.is_empty()
            && threaded
                .iter()
                .all(|schedule| keeps_cells_together(schedule));
        on_threads.extend(
            threaded
                .iter()
                .filter(|_| !is_per_thread)
                .flat_map(|schedule| schedule[&users[0]].vars()),
        );
        match node {
            Tree::Loop(inner) if keeps_cells_together(&inner.schedule) => {
                let counters = inner.schedule[&users[0]]
                    .vars()
                    .into_iter()
                    .filter(|var| var.is_counter())
                    .collect_vec();
                // Only a register has a copy for each lane and each jammed iteration.
                let is_alone = inner.mode == Mode::Sequential
                    && !counters.iter().any(|var| on_threads.contains(var));
                if (kept.is_empty() || is_alone) && inner.schedule[&users[0]].is_linear() {
                    needed.retain(|&dim| {
                        subscripts
                            .get(dim)
                            .is_none_or(|subscript| counters != subscript.vars())
                    });
                }
            }
            Tree::Tiles(tiles)
                if tiles
                    .dims
                    .iter()
                    .all(|dim| keeps_cells_together(&dim.schedule)) => {}
            Tree::Sequence(_) => {}
            _ => break,
        }
    }
    require(
        stays_on_thread || !is_per_thread,
        "a thread's own temporary must not outlive its iteration",
    )?;
    require(
        needed.iter().all(|dim| kept.contains(dim)),
        "cells of a temporary that are live together share storage",
    )
}
