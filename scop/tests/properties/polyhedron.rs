//! A `Polyhedron` may hold more than the integer points, but never fewer.

use itertools::iproduct;
use lory_scop::{Cond, Expr, Minimum, Polyhedron, Var};
use proptest::prelude::*;

use crate::{Linear, N, Point, TRIALS, VARS, X, Y, at};

const REACH: i128 = 4;

/// Within a cube, constraints that are zero, if so marked, or at least zero.
#[derive(Clone, Debug)]
struct ConstraintSystem(Vec<(Linear, bool)>);

impl ConstraintSystem {
    fn any() -> impl Strategy<Value = ConstraintSystem> {
        prop::collection::vec((Linear::any(), prop::bool::weighted(0.2)), 0..5)
            .prop_map(ConstraintSystem)
    }

    fn polyhedron(&self) -> Polyhedron {
        let cube = VARS.map(|var| Cond::between(-REACH, &var.into(), REACH));
        let constraints = self.0.iter().map(|&(linear, is_zero)| {
            if is_zero {
                Cond::zero(linear.expr())
            } else {
                Cond::non_negative(linear.expr())
            }
        });
        Polyhedron::new(&Cond::all(constraints.chain(cube)))
    }

    fn points(&self) -> Vec<Point> {
        let inside = |point: &Point| {
            self.0.iter().all(|&(linear, is_zero)| {
                if is_zero {
                    linear.value(*point) == 0
                } else {
                    linear.value(*point) >= 0
                }
            })
        };
        iproduct!(-REACH..=REACH, -REACH..=REACH, -REACH..=REACH)
            .map(Point::from)
            .filter(inside)
            .collect()
    }
}

#[test]
fn empty_is_a_proof() {
    TRIALS.check(ConstraintSystem::any(), |system, census| {
        prop_assert!(!system.polyhedron().is_provably_empty() || system.points().is_empty());
        census.note("proved empty", system.polyhedron().is_provably_empty());
        census.note("has points", !system.points().is_empty());
        Ok(())
    });
}

#[test]
fn implied_and_excluded_are_proofs() {
    TRIALS.check(
        (ConstraintSystem::any(), Linear::any()),
        |(system, linear), census| {
            let (polyhedron, points) = (system.polyhedron(), system.points());
            let values = || points.iter().map(|&point| linear.value(point));
            prop_assert!(
                !polyhedron.implies(&Cond::le(0, linear.expr()))
                    || values().all(|value| value >= 0)
            );
            prop_assert!(
                !polyhedron.implies(&Cond::zero(linear.expr())) || values().all(|value| value == 0)
            );
            prop_assert!(
                !polyhedron.excludes(&Cond::zero(linear.expr()))
                    || values().all(|value| value != 0)
            );
            let has_points = !points.is_empty();
            census.note(
                "implied inequality",
                has_points && polyhedron.implies(&Cond::le(0, linear.expr())),
            );
            census.note(
                "excluded equality",
                has_points && polyhedron.excludes(&Cond::zero(linear.expr())),
            );
            // A random equality is hardly ever implied, so try the negations of the system's own constraints too.
            for (constraint, _) in &system.0 {
                let is_implied = polyhedron.implies(&Cond::zero(-constraint.expr()));
                prop_assert!(
                    !is_implied || points.iter().all(|&point| constraint.value(point) == 0)
                );
                census.note("implied equality", has_points && is_implied);
            }
            Ok(())
        },
    );
}

#[test]
fn no_point_is_below_the_minimum() {
    TRIALS.check(
        (ConstraintSystem::any(), Linear::any()),
        |(system, linear), census| {
            let least = system
                .points()
                .into_iter()
                .map(|point| linear.value(point))
                .min();
            match system.polyhedron().minimum(&linear.expr()) {
                Minimum::Empty => prop_assert_eq!(least, None),
                Minimum::AtLeast(bound) => {
                    prop_assert!(least.is_none_or(|least| i128::from(bound) <= least))
                }
                Minimum::Unbounded => prop_assert!(false, "a cube is bounded"),
            }
            let minimum = system.polyhedron().minimum(&linear.expr());
            census.note("empty", minimum == Minimum::Empty);
            census.note(
                "attained",
                matches!(minimum, Minimum::AtLeast(bound) if least == Some(bound.into())),
            );
            Ok(())
        },
    );
}

#[test]
fn a_shadow_covers_every_point() {
    TRIALS.check(ConstraintSystem::any(), |system, census| {
        let points = system.points();
        for limit in system.polyhedron().project(&|var| var != Y).inequalities() {
            prop_assert!(
                !limit.uses(Y) && points.iter().all(|&point| limit.evaluate(&at(point)) >= 0)
            );
        }
        let limits = system.polyhedron().project(&|var| var != Y).inequalities();
        census.note(
            "slanted limit",
            !points.is_empty() && limits.iter().any(|limit| limit.uses(X) && limit.uses(N)),
        );
        Ok(())
    });
}

#[test]
fn extremes_hold_for_each_parameter() {
    TRIALS.check(
        (
            prop::array::uniform2(ConstraintSystem::any()),
            Linear::any(),
        ),
        |(systems, linear), census| {
            let pieces = systems.each_ref().map(ConstraintSystem::polyhedron);
            let Some((low, high)) = Polyhedron::extremes(&pieces, &linear.expr(), &Var::is_param)
            else {
                // Every bound of an empty piece is redundant, so none may be left.
                prop_assert!(systems.iter().any(|system| system.points().is_empty()));
                return Ok(());
            };
            prop_assert!(!low.has_counters() && !high.has_counters());
            for point in systems.iter().flat_map(ConstraintSystem::points) {
                prop_assert!(
                    (low.evaluate(&at(point))..=high.evaluate(&at(point)))
                        .contains(&linear.value(point))
                );
            }
            census.note(
                "two pieces",
                systems.iter().all(|system| !system.points().is_empty()),
            );
            census.note("parametric", low.uses(N) || high.uses(N));
            Ok(())
        },
    );
}

/// Safe answers alone would allow one that proves nothing.
#[test]
fn answers_are_exact_on_a_triangle() {
    let (x, y, n) = (Expr::from(X), Expr::from(Y), Expr::from(N));
    let triangle = Polyhedron::new(&Cond::between(0, &y, &x - 1).and(Cond::lt(&x, &n)));
    assert!(triangle.implies(&Cond::le(2, &n)) && !triangle.implies(&Cond::le(3, &n)));
    assert!(triangle.excludes(&Cond::equal(&x, &y)));
    assert_eq!(triangle.minimum(&(&x - &y)), Minimum::AtLeast(1));
    assert_eq!(triangle.minimum(&-&x), Minimum::Unbounded);
    assert_eq!(
        Polyhedron::extremes(&[triangle], &(x + y), &Var::is_param),
        Some((1.into(), n * 2 - 3))
    );
}

#[test]
fn parity_makes_a_set_empty() {
    assert!(
        Polyhedron::new(&Cond::equal(Expr::from(X) * 2, Expr::from(Y) * 4 + 1)).is_provably_empty()
    );
}
