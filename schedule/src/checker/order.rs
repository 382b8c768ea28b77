//! Proves the order of a plan against the dependences.
//!
//! Each dependence is a set of pairs of instances, which is taken down the plan's tree. A loop must have no pair at a
//! negative distance. It carries those at a positive one, and its body is left with those at distance zero. For
//! `a[i][j] = a[i - 1][j + 1]`, an outer loop over `i` carries every pair, so the loop over `j` may be vectorized. An
//! outer loop over `j` has them at distance -1, and is refused.

use isl::Set;
use itertools::Itertools;
use lory_scop::dependences::{Dependence, DependenceKind, Dependences};
use lory_scop::{Cond, Expr, Scop, Var};

use super::{BrokenDependence, Violation};
use crate::plan::{Kernel, Mode, Plan, ScheduleDim, TileThreads, Tree, distance};

pub fn check(scop: &Scop, dependences: &Dependences, plan: &Plan) -> Result<(), Violation> {
    dependences.0.iter().try_for_each(|dependence| {
        let has_partials = dependence.kind == DependenceKind::Reduction
            && plan.partials().contains(&dependence.source);
        let pairs = Pairs {
            has_partials,
            ..Pairs::new(scop, dependence)?
        };
        pairs.check(&plan.tree, &mut Vec::new())
    })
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
        let Dependence {
            source,
            target,
            kind,
            array,
            ..
        } = *self.dependence;
        Err(Violation::Dependence(Box::new(BrokenDependence {
            kind,
            array,
            names: [first.name.clone(), second.name.clone()],
            instances: [(source, before), (target, after)],
        })))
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
        let schedules = || outer.iter().chain(&band);
        let first = schedules().map(|schedule| schedule[&source].clone());
        let second = schedules().map(|schedule| schedule[&target].at_target());
        let in_full_range =
            may_share_full_range(kernel, &first.collect_vec(), &second.collect_vec());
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

/// The condition that some register tile may have `second` in its full range, without `first` running before that
/// range. Both are points of the kernel's frame.
///
/// A cell is one row and column of a tile. The full range is the depths at which the box around the tile's active cells
/// lies within the domain's bounds on the depth. Where tiles start is not known here, but the tile's box contains the
/// box that the two cells span, or just the second cell if the first is not active. The bounds are linear, so it is
/// enough to test the corners of this smaller box.
fn may_share_full_range(kernel: &Kernel, first: &[Expr], second: &[Expr]) -> Cond {
    let depth = second.len() - 1;
    let cell = depth + 1 - kernel.band().len()..depth;
    let has_both_depths = |first_is_active: bool| {
        let ends = |dim: usize| match dim == depth || (first_is_active && cell.contains(&dim)) {
            true => vec![first[dim].clone(), second[dim].clone()],
            false => vec![second[dim].clone()],
        };
        let corners = (0..=depth).map(ends).multi_cartesian_product();
        Cond::all(corners.map(|corner| kernel.has_depth(&corner)))
    };
    has_both_depths(false).and((!kernel.is_active(first)).or(has_both_depths(true)))
}
