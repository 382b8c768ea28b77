//! What the cost model needs to know of a statement's domain: how long each dimension is, and which of them a
//! loop cannot scan without a guard.

use itertools::Itertools;
use lory_schedule::extent;
use lory_scop::{Cond, Expr, Minimum, Polyhedron, Statement, Var};

use crate::ShortLoops;
use crate::dims::Dims;

/// The length that is guessed for a loop that indexes nothing, such as time steps, or that slides a window.
const NOMINAL_STEPS: f64 = 64.0;

/// The width that is guessed for the border at which a window is cut off.
const BORDER: f64 = 2.0;

#[derive(Clone, Debug)]
pub struct DomainProfile {
    pub pieces: Vec<Polyhedron>,
    /// How many values each dimension is taken to have.
    pub extents: Vec<f64>,
    /// For each dimension whose extent is a guess, what it is at run time.
    pub unknown_extents: Vec<Option<Expr>>,
    /// Dimensions that are short only once all those outside them are fixed, as `j` is in `i - 1 <= j <= i + 1`.
    pub windows: Dims,
    /// Dimensions of unknown extent that are guessed to be short.
    pub guessed_short: Dims,
    /// The dimensions in `guessed_short` that cover only the border of an image, where a window is cut off.
    pub borders: Dims,
    /// Dimensions that run over the taps of a filter, as `u` does in `out[x] += w[u] * in[x + u]`.
    pub taps: Dims,
    /// For each dimension, the others that its bounds depend on.
    pub coupled: Vec<Dims>,
    /// The dimensions along which the domain has holes, as a checkerboard has.
    pub irregular: Dims,
    /// The share of the bounding box that it fills.
    pub density: f64,
    /// The dimensions that an outer one cuts to a triangle.
    pub slanted: Dims,
    counters: Vec<Var>,
    /// Expressions that are at least zero in all pieces.
    constraints: Vec<Expr>,
}

impl DomainProfile {
    /// `indexing` has the dimensions along which some array access moves, and `nominal` is the guess for their unknown
    /// extents. `seen` has the trip counts from a run-time profile or a window, which override any guess.
    pub fn new(
        statement: &Statement,
        pieces: Vec<Polyhedron>,
        indexing: Dims,
        nominal: f64,
        short: &ShortLoops,
        seen: &[Option<u64>],
    ) -> DomainProfile {
        let counters = statement.counters();
        let all_constraints = pieces
            .iter()
            .flat_map(Polyhedron::inequalities)
            .unique()
            .collect_vec();
        let constraint_dims = all_constraints
            .iter()
            .map(|constraint| Dims::used_by(constraint, &counters))
            .collect_vec();
        let coupled_with = |dim: usize| {
            let bounding = constraint_dims
                .iter()
                .copied()
                .filter(|dims| dims.contains(dim));
            Dims::union(bounding) - Dims::only(dim)
        };
        let coupled = (0..counters.len()).map(coupled_with).collect_vec();
        let (constraints, partial): (Vec<Expr>, Vec<Expr>) =
            all_constraints.into_iter().partition(|constraint| {
                let is_shared = || {
                    pieces
                        .iter()
                        .all(|piece| piece.implies(&Cond::non_negative(constraint.clone())))
                };
                !constraint.mentions(&|var| matches!(var, Var::Symbol(_)))
                    && (pieces.len() == 1 || is_shared())
            });
        let irregular = Dims::union(
            partial
                .iter()
                .map(|constraint| Dims::used_by(constraint, &counters)),
        );

        let (mut extents, mut unknown_extents) = (Vec::new(), Vec::new());
        let [mut windows, mut guessed_short, mut borders] = [Dims::NONE; 3];
        // For each dimension, the rank of the simplex that it ends: 3 for `k` in `k < j < i`, which fills a sixth of its box.
        let mut ranks = vec![1; counters.len()];
        let taps: Dims = (counters.iter())
            .positions(|&counter| slides_window(statement, counter))
            .collect();
        for (dim, &counter) in counters.iter().enumerate() {
            let whole = constant_extent(&pieces, counter, &Var::is_param);
            let local = constant_extent(&pieces, counter, &|var| {
                var.is_param() || counters[..dim].contains(&var)
            });
            let is_long = indexing.contains(dim) && !taps.contains(dim);
            let guess = if is_long { nominal } else { NOMINAL_STEPS };
            let is_cut_by_window = is_long && whole.is_none() && coupled[dim].intersects(taps);
            if is_cut_by_window && pieces.iter().all(|piece| is_border(piece, counter)) {
                extents.push(BORDER);
                unknown_extents.push(None);
                guessed_short.insert(dim);
                borders.insert(dim);
                continue;
            }
            let is_window = local.is_some_and(|local| local * 2.0 < whole.unwrap_or(guess));
            let known = if is_window { local } else { whole };
            // A constant in `known` may be only an upper bound, as where the size of an array bounds a loop.
            let at_run_time = (!is_window).then(|| match &pieces[..] {
                // The interior of an image is short only where the image is.
                [piece] if is_cut_by_window => {
                    own_extent(piece, counter).unwrap_or_else(|| extent(&pieces, &counter.into()))
                }
                _ => extent(&pieces, &counter.into()),
            });
            let unknown = at_run_time.filter(|extent| extent.as_constant().is_none());
            let by_role = unknown.as_ref().and(short.get(&statement.loops[dim]));
            let most = by_role.map_or(f64::INFINITY, |&length| length as f64);
            let guessed = known.unwrap_or(guess).min(most);
            extents.push(
                unknown
                    .as_ref()
                    .and(seen[dim])
                    .map_or(guessed, |trips| trips as f64),
            );
            unknown_extents.push(unknown);
            if is_window {
                windows.insert(dim);
            } else if by_role.is_some() {
                guessed_short.insert(dim);
            } else if coupled[dim].intersects(Dims::outermost(dim) - windows) && guess == nominal {
                let outer = (coupled[dim] - windows).iter().filter(|&outer| outer < dim);
                ranks[dim] += outer.map(|outer| ranks[outer]).max().unwrap_or(0);
            }
        }
        let with_diagonal = |(&rank, extent): (&u32, &f64)| {
            (f64::from(rank).recip() * (1.0 + f64::from(rank - 1) / extent.max(1.0))).min(1.0)
        };
        let density = ranks.iter().zip(&extents).map(with_diagonal).product();
        let slanted = ranks.iter().positions(|&rank| rank > 1).collect();
        DomainProfile {
            pieces,
            extents,
            unknown_extents,
            windows,
            guessed_short,
            borders,
            taps,
            coupled,
            irregular,
            density,
            slanted,
            counters,
            constraints,
        }
    }

    /// The share of the values of the dimensions other than `free` for which the domain has points.
    pub fn density_outside(&self, free: Dims) -> f64 {
        let in_simplex =
            |&dim: &usize| self.slanted.contains(dim) || self.coupled[dim].intersects(self.slanted);
        let fixed = (Dims::outermost(self.extents.len()) - free).iter();
        let orders: usize = (1..=fixed.filter(in_simplex).count()).product();
        (orders as f64).recip().max(self.density)
    }

    /// The dimensions that a guard must test to pick this domain out of a loop that also scans `other`.
    pub fn guarded_within(&self, other: &DomainProfile) -> Dims {
        let is_implied = |constraint: &Expr| {
            other.constraints.contains(constraint)
                || other
                    .pieces
                    .iter()
                    .all(|piece| piece.implies(&Cond::non_negative(constraint.clone())))
        };
        let tested = self
            .constraints
            .iter()
            .filter(|constraint| constraint.has_counters() && !is_implied(constraint));
        Dims::union(tested.map(|constraint| Dims::used_by(constraint, &self.counters)))
    }

    /// Whether both have the same points, in whichever loops.
    pub fn has_same_bounds(&self, other: &DomainProfile) -> bool {
        let renamed = |var: Var| {
            Some(Expr::from(
                *other
                    .counters
                    .get(self.counters.iter().position(|&own| own == var)?)?,
            ))
        };
        self.counters.len() == other.counters.len()
            && (self.irregular | other.irregular).is_empty()
            && (self
                .constraints
                .iter()
                .map(|constraint| constraint.substitute(&renamed))
                .sorted())
            .eq(other.constraints.iter().cloned().sorted())
    }

    pub fn has_same_constraints(&self, other: &DomainProfile) -> bool {
        self.constraints == other.constraints
    }
}

/// Whether `counter` is added to an outer one in a subscript, as a filter's tap is, and is never the
/// subscript of a write.
fn slides_window(statement: &Statement, counter: Var) -> bool {
    let is_added = |subscript: &Expr| {
        subscript.uses(counter) && subscript.mentions(&|var| var.is_counter() && var < counter)
    };
    let mut subscripts = statement
        .accesses
        .iter()
        .flat_map(|access| access.subscripts.iter().flatten());
    subscripts.any(is_added)
        && !statement
            .accesses
            .iter()
            .any(|access| access.writes() && access.uses(counter))
}

/// The number of values between the own bounds of `counter`. Nothing unless those are one lower and one upper bound,
/// both with a unit coefficient.
fn own_extent(piece: &Polyhedron, counter: Var) -> Option<Expr> {
    let (first, second) = piece.own_bounds(counter).collect_tuple()?;
    (first.coefficient(counter) * second.coefficient(counter) == -1).then(|| first + second + 1)
}

/// Whether the other counters keep `counter` in a range that does not grow with its own bounds, as `x + u < r` keeps
/// `x < width` near the left edge.
fn is_border(piece: &Polyhedron, counter: Var) -> bool {
    let sizes = piece
        .own_bounds(counter)
        .flat_map(|bound| bound.vars())
        .filter(|var| var.is_param())
        .collect_vec();
    let bounds = (!sizes.is_empty()).then(|| piece.bounds(&counter.into(), &Var::is_param));
    bounds.flatten().is_some_and(|bounds| {
        itertools::iproduct!(&bounds.lower, &bounds.upper)
            .any(|(low, high)| !(high - low).mentions(&|var| sizes.contains(&var)))
    })
}

/// The most values that `counter` takes while the variables that `fixed` accepts stand still.
fn constant_extent(
    pieces: &[Polyhedron],
    counter: Var,
    fixed: &dyn Fn(Var) -> bool,
) -> Option<f64> {
    let of_piece = |piece: &Polyhedron| {
        let Some(bounds) = piece.bounds(&counter.into(), fixed) else {
            return Some(1);
        };
        let length = |(low, high): (&Expr, &Expr)| match (high - low).as_constant().map_or_else(
            || piece.minimum(&(low - high)),
            |span| Minimum::AtLeast(-span as i64),
        ) {
            Minimum::AtLeast(negated) => Some(1 - negated),
            _ => None,
        };
        itertools::iproduct!(&bounds.lower, &bounds.upper)
            .filter_map(length)
            .min()
    };
    pieces
        .iter()
        .map(of_piece)
        .try_fold(1, |most, extent| Some(extent?.max(most)))
        .map(|extent| extent as f64)
}
