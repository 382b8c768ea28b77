//! Set algebra against brute force on a small grid.

use std::collections::BTreeSet;

use isl::{Ctx, Dim, Error, Result, Set};
use lory_properties::Trials;
use proptest::collection::vec;
use proptest::prelude::*;

const TRIALS: Trials = Trials {
    cases: 256,
    least: 15,
};
const RADIUS: i32 = 3;

type Points = BTreeSet<(i32, i32)>;

/// The points of the grid with `a x + b y + c >= 0` for each `(a, b, c)`, and `x + y` a multiple of the stride.
#[derive(Clone, Debug)]
struct Shape {
    half_planes: Vec<(i32, i32, i32)>,
    stride: i32,
}

fn shape() -> impl Strategy<Value = Shape> {
    (vec((-3..=3, -3..=3, -2..=6), 0..4), 1..=3).prop_map(|(half_planes, stride)| Shape {
        half_planes,
        stride,
    })
}

fn grid() -> impl Iterator<Item = (i32, i32)> {
    (-RADIUS..=RADIUS).flat_map(|x| (-RADIUS..=RADIUS).map(move |y| (x, y)))
}

impl Shape {
    fn points(&self) -> Points {
        let inside = |x, y| {
            self.half_planes
                .iter()
                .all(|(a, b, c)| a * x + b * y + c >= 0)
        };
        grid()
            .filter(|&(x, y)| inside(x, y) && (x + y) % self.stride == 0)
            .collect()
    }

    fn set(&self, ctx: &Ctx) -> Result<Set> {
        let cuts = self
            .half_planes
            .iter()
            .map(|(a, b, c)| format!(" and {a}x + {b}y + {c} >= 0"));
        let (cuts, stride) = (cuts.collect::<String>(), self.stride);
        let text = format!(
            "{{ [x, y] : -{RADIUS} <= x, y <= {RADIUS} and (x + y) mod {stride} = 0{cuts} }}"
        );
        Set::read_from_str(ctx, &text)
    }
}

fn points(set: &Set) -> Result<Points> {
    let mut points = Points::new();
    for (x, y) in grid() {
        if !set
            .clone()
            .fix_si(Dim::Set, 0, x)?
            .fix_si(Dim::Set, 1, y)?
            .is_empty()?
        {
            points.insert((x, y));
        }
    }
    Ok(points)
}

#[test]
fn operations_match_brute_force() {
    TRIALS.check((shape(), shape()), |(a, b), census| {
        let ctx = Ctx::new();
        {
            let (left, right) = (a.set(&ctx)?, b.set(&ctx)?);
            let (a, b) = (a.points(), b.points());
            prop_assert_eq!(left.is_subset(&right)?, a.is_subset(&b));
            prop_assert_eq!(left.count_val()?.to_i64()?, a.len() as i64);
            prop_assert_eq!(points(&left.clone().intersect(&right)?)?, &a & &b);
            prop_assert_eq!(points(&left.clone().union(&right)?.coalesce()?)?, &a | &b);
            prop_assert_eq!(points(&left.subtract(right)?)?, &a - &b);
        }
        prop_assert_eq!(ctx.live_objects(), 0);
        let (a, b) = (a.points(), b.points());
        census.note("subset", !a.is_empty() && a.is_subset(&b));
        census.note(
            "overlap",
            !a.is_disjoint(&b) && !a.is_subset(&b) && !b.is_subset(&a),
        );
        Ok(())
    });
}

#[test]
fn a_budget_never_changes_an_answer() {
    TRIALS.check((shape(), shape(), 1..300u64), |(a, b, budget), census| {
        let ctx = Ctx::new();
        let (left, right) = (a.set(&ctx)?, b.set(&ctx)?);
        let expected = a.points().is_subset(&b.points());
        ctx.set_budget(budget);
        let answer = left.is_subset(&right);
        prop_assert!(
            answer == Ok(expected) || answer == Err(Error::Budget),
            "{:?}",
            answer
        );
        ctx.set_budget(0);
        prop_assert_eq!(left.is_subset(&right)?, expected);
        census.note("within the budget", answer.is_ok());
        census.note("beyond the budget", answer.is_err());
        Ok(())
    });
}
