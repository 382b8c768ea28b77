//! The shape of a kernel's domain, in terms of its band: row, column and depth.

use isl::{Error, Result};
use itertools::Itertools;
use lory_schedule::plan::{Kernel, Tree, invert};
use lory_scop::{Cond, Expr, Polyhedron, Var};

use crate::ast::builder::Builder;
use crate::ast::scope::{Scope, Span};
use crate::run::Run;

/// Placeholders for the dimensions of a band that has columns. In one that has none, the depth is the second.
pub const ROW: Var = Var::Symbol(0);
pub const COLUMN: Var = Var::Symbol(1);
pub const DEPTH: Var = Var::Symbol(2);

/// A kernel's band, within the loops and tiles around it.
pub struct Band<'k> {
    pub kernel: &'k Kernel,
    /// The first main statement's iterators, in terms of the placeholders.
    counters: Vec<Expr>,
    /// In the same terms, the expressions that are at least zero at each instance.
    limits: Vec<Expr>,
}

fn at_point(expr: &Expr, point: &[Expr]) -> Expr {
    expr.substitute(&|var| match var {
        Var::Symbol(dim) => Some(point[dim].clone()),
        _ => None,
    })
}

/// Fills in the placeholders of an expression.
pub fn at<R, C, D>(row: R, column: C, depth: D) -> impl Fn(&Expr) -> Expr
where
    R: Into<Expr>,
    C: Into<Expr>,
    D: Into<Expr>,
{
    let point = [row.into(), column.into(), depth.into()];
    move |expr| at_point(expr, &point)
}

impl<'k> Band<'k> {
    pub fn new(builder: &Builder, kernel: &'k Kernel, scope: &Scope) -> Self {
        let id = kernel.main[0];
        let statement = &builder.scop.statements[id];
        let path = builder.plan.tree.path(id);
        let around = path.into_iter().filter_map(|node| match node {
            Tree::Loop(inner) => Some(&inner.schedule),
            _ => None,
        });
        let dims = around
            .take(scope.frame.len())
            .chain(kernel.band())
            .map(|dim| dim[&id].clone())
            .collect_vec();
        let symbols = (0..kernel.band().len()).map(|dim| Expr::from(Var::Symbol(dim)));
        let point = scope.frame.iter().cloned().chain(symbols).collect_vec();
        let counters =
            invert(statement, &dims, &point).expect("the checker has inverted the schedule");
        let in_tiles = scope
            .limits(id)
            .map(&mut |expr| expr.substitute(&|var| counters.get(&var).cloned()));
        let as_limits = |condition: &Cond| match condition {
            Cond::NonNegative(expr) => vec![expr.clone()],
            Cond::Zero(expr) => vec![expr.clone(), -expr],
            _ => vec![Expr::from(-1)],
        };
        let domain = kernel.covers(&point).and(in_tiles);
        Band {
            kernel,
            limits: domain.conjuncts().iter().flat_map(as_limits).collect(),
            counters: statement
                .counters()
                .iter()
                .map(|counter| counters[counter].clone())
                .collect(),
        }
    }

    /// The main statements' instance at a point of the band.
    pub fn instance(&self, builder: &Builder, point: &[Expr]) -> Run {
        let counters = self.counters.iter().map(|counter| at_point(counter, point));
        builder.instance(self.kernel.main[0], counters.collect())
    }

    fn depth(&self) -> Var {
        Var::Symbol(self.kernel.band().len() - 1)
    }

    fn limits_across(&self) -> impl Iterator<Item = &Expr> {
        self.limits.iter().filter(|limit| !limit.uses(self.depth()))
    }

    fn limits_of_depth(&self) -> impl Iterator<Item = &Expr> {
        self.limits.iter().filter(|limit| limit.uses(self.depth()))
    }

    /// The condition that `position` is *active*: it meets the domain's constraints that do not involve the depth.
    /// `position` is a row, and a column if the band has columns.
    pub fn is_active(&self, position: &[Expr]) -> Cond {
        let limits = self.limits_across();
        Cond::all(limits.map(|limit| Cond::non_negative(at_point(limit, position))))
    }

    /// That every point of a box is active. The domain is convex, so the corners tell.
    pub fn is_full(&self, sides: &[&Span]) -> Cond {
        let ends = sides
            .iter()
            .map(|side| [&side.first, &side.last].map(Expr::from));
        let corners = ends.multi_cartesian_product();
        Cond::all(corners.map(|corner| self.is_active(&corner)))
    }

    /// The depths at which every point of a box has an instance.
    pub fn common_depths(&self, sides: &[&Span], within: &Span) -> Span {
        let (mut lows, mut highs) = (vec![within.first.clone()], vec![within.last.clone()]);
        for limit in self.limits_of_depth() {
            let tightest_corner = sides.iter().enumerate().map(|(dim, side)| {
                if limit.coefficient(Var::Symbol(dim)) < 0 {
                    side.last.clone()
                } else {
                    side.first.clone()
                }
            });
            let rest = at_point(limit, &tightest_corner.chain([0.into()]).collect_vec());
            if limit.coefficient(self.depth()) > 0 {
                lows.push(-rest)
            } else {
                highs.push(rest)
            }
        }
        Span {
            first: Expr::greatest(lows).unwrap_or_default(),
            last: Expr::least(highs).unwrap_or_default(),
        }
    }

    /// Whether the columns of an instance depend on its row, as in a triangle.
    pub fn is_slanted(&self) -> bool {
        self.limits_across()
            .any(|limit| limit.uses(ROW) && limit.uses(COLUMN))
    }

    /// Whether the depths of an instance depend on its row or column.
    pub fn is_ragged(&self) -> bool {
        let is_across = |var| matches!(var, Var::Symbol(_)) && var != self.depth();
        self.limits_of_depth()
            .any(|limit| limit.mentions(&is_across))
    }

    /// The rows and columns of the box around a tile's active points, and the condition that there are any.
    pub fn active_box(&self, scope: &Scope, tile: [Span; 2]) -> Result<([Span; 2], Cond)> {
        let unknowns = scope.unused_locals::<2>().map(Var::Local);
        let is_known = |var| !unknowns.contains(&var);
        let position = unknowns.map(Expr::from);
        let in_tile = tile.iter().zip(&position);
        let in_tile = Cond::all(in_tile.map(|(side, coordinate)| side.contains(coordinate)));
        let active = Polyhedron::new(&self.is_active(&position).and(in_tile));
        let side = |coordinate: &Expr| {
            Polyhedron::extremes(std::slice::from_ref(&active), coordinate, &is_known)
                .map(|(first, last)| Span { first, last })
                .ok_or(Error::Failed("a tile has no bound".into()))
        };
        let sides = [side(&position[0])?, side(&position[1])?];
        Ok((sides, active.project(&is_known).condition()))
    }
}
