//! However an `Expr` or a `Cond` is simplified, it keeps the value of the formula that it came from.

use lory_properties::Census;
use lory_scop::{Cond, Expr, Names, Spaces, Var};
use proptest::prelude::*;

use crate::{Linear, N, Point, TRIALS, VARS, X, Y, at};

#[derive(Clone, Copy, Debug)]
enum Operator {
    Add,
    Subtract,
    Min,
    Max,
    Multiply,
}

#[derive(Clone, Debug)]
enum Formula {
    Linear(Linear),
    Binary(Operator, Box<[Formula; 2]>),
    Floor(Box<Formula>, i128),
    Ceiling(Box<Formula>, i128),
    Modulo(Box<Formula>, i128),
    /// The second if the first is negative, or else the third.
    Select(Box<[Formula; 3]>),
}

impl Formula {
    fn expr(&self) -> Expr {
        match self {
            Formula::Linear(linear) => linear.expr(),
            Formula::Binary(operator, operands) => {
                let [a, b] = operands.each_ref().map(Formula::expr);
                match operator {
                    Operator::Add => a + b,
                    Operator::Subtract => a - b,
                    Operator::Min => Expr::min_of(a, b),
                    Operator::Max => Expr::max_of(a, b),
                    Operator::Multiply => a * b,
                }
            }
            Formula::Floor(a, divisor) => a.expr().floor_div(*divisor),
            Formula::Ceiling(a, divisor) => a.expr().ceil_div(*divisor),
            Formula::Modulo(a, divisor) => a.expr().modulo(*divisor),
            Formula::Select(parts) => Expr::select(
                Cond::lt(parts[0].expr(), 0),
                parts[1].expr(),
                parts[2].expr(),
            ),
        }
    }

    /// Counts the outermost operation.
    fn note_operations(&self, census: &Census) {
        census.note(
            "product",
            matches!(self, Formula::Binary(Operator::Multiply, _)),
        );
        census.note(
            "extreme",
            matches!(self, Formula::Binary(Operator::Min | Operator::Max, _)),
        );
        census.note("floor", matches!(self, Formula::Floor(..)));
        census.note("ceiling", matches!(self, Formula::Ceiling(..)));
        census.note("modulo", matches!(self, Formula::Modulo(..)));
        census.note("select", matches!(self, Formula::Select(_)));
    }

    fn value(&self, point: Point) -> i128 {
        match self {
            Formula::Linear(linear) => linear.value(point),
            Formula::Binary(operator, operands) => {
                let [a, b] = operands.each_ref().map(|operand| operand.value(point));
                match operator {
                    Operator::Add => a + b,
                    Operator::Subtract => a - b,
                    Operator::Min => a.min(b),
                    Operator::Max => a.max(b),
                    Operator::Multiply => a * b,
                }
            }
            Formula::Floor(a, divisor) => a.value(point).div_euclid(*divisor),
            Formula::Ceiling(a, divisor) => -(-a.value(point)).div_euclid(*divisor),
            Formula::Modulo(a, divisor) => a.value(point).rem_euclid(*divisor),
            Formula::Select(parts) => {
                parts[if parts[0].value(point) < 0 { 1 } else { 2 }].value(point)
            }
        }
    }
}

const OPERATORS: &[Operator] = &[
    Operator::Add,
    Operator::Subtract,
    Operator::Min,
    Operator::Max,
    Operator::Multiply,
];

fn formula_of(operators: &'static [Operator]) -> impl Strategy<Value = Formula> {
    let constant = (-9..=9i128).prop_map(|value| Linear([0; 3], value));
    let leaf = prop_oneof![3 => Linear::any(), 1 => constant].prop_map(Formula::Linear);
    leaf.prop_recursive(3, 10, 2, move |inner| {
        let division = prop::sample::select(&[Formula::Floor, Formula::Ceiling, Formula::Modulo][..]);
        prop_oneof![
            3 => (prop::sample::select(operators), prop::array::uniform2(inner.clone()))
                .prop_map(|(operator, operands)| Formula::Binary(operator, operands.into())),
            2 => (division, inner.clone(), 1..=6i128).prop_map(|(make, a, divisor)| make(a.into(), divisor)),
            1 => prop::array::uniform3(inner).prop_map(|parts| Formula::Select(parts.into())),
        ]
    })
}

fn formula() -> impl Strategy<Value = Formula> {
    formula_of(OPERATORS)
}

fn affine() -> impl Strategy<Value = Formula> {
    formula_of(&OPERATORS[..4])
}

fn point() -> impl Strategy<Value = Point> {
    prop::array::uniform3(-7..=7i128)
}

fn condition() -> impl Strategy<Value = Cond> {
    let comparison = (affine(), 0..3).prop_map(|(formula, kind)| match kind {
        0 => Cond::non_negative(formula.expr()),
        1 => Cond::zero(formula.expr()),
        _ => !Cond::zero(formula.expr()),
    });
    let any = prop::collection::vec(comparison, 1..3).prop_map(Cond::any);
    prop::collection::vec(any, 1..3).prop_map(Cond::all)
}

fn holds(condition: &Cond, point: Point) -> bool {
    condition
        .map(&mut |expr| expr.evaluate(&at(point)).into())
        .as_constant()
        .expect("no variable is left")
}

#[test]
fn simplifying_keeps_the_value() {
    TRIALS.check((formula(), point()), |(formula, point), census| {
        prop_assert_eq!(formula.expr().evaluate(&at(point)), formula.value(point));
        formula.note_operations(census);
        Ok(())
    });
}

#[test]
fn equal_polynomials_compare_equal() {
    TRIALS.check(prop::array::uniform3(formula()), |parts, census| {
        let [a, b, c] = parts.each_ref().map(Formula::expr);
        prop_assert_eq!((&a + &b) * &c, &c * &b + &a * &c);
        prop_assert_eq!(&a + &b - &a, b.clone());
        prop_assert_eq!(Expr::min_of(a.clone(), b.clone()), Expr::min_of(b, a));
        parts[0].note_operations(census);
        Ok(())
    });
}

#[test]
fn substituting_is_evaluating_first() {
    TRIALS.check(
        (formula(), affine(), point()),
        |(outer, inner, point), census| {
            let moved = [inner.value(point), point[1], point[2]];
            prop_assert_eq!(
                outer.expr().with(X, &inner.expr()).evaluate(&at(point)),
                outer.value(moved)
            );
            outer.note_operations(census);
            census.note(
                "changes the value",
                outer.value(moved) != outer.value(point),
            );
            Ok(())
        },
    );
}

#[test]
fn a_slope_is_the_step_everywhere() {
    TRIALS.check((formula(), point()), |(formula, point), census| {
        let step = formula.value([point[0] + 1, point[1], point[2]]) - formula.value(point);
        prop_assert!(
            formula
                .expr()
                .slope(X)
                .is_none_or(|slope| slope.evaluate(&at(point)) == step)
        );
        let slope = formula.expr().slope(X);
        census.note(
            "constant",
            step != 0
                && slope
                    .as_ref()
                    .is_some_and(|slope| slope.as_constant().is_some()),
        );
        census.note("none", slope.is_none());
        Ok(())
    });
}

#[test]
fn a_range_holds_every_value() {
    TRIALS.check(
        (affine(), point(), 0..6i128),
        |(formula, [x, y, n], length), census| {
            let (least, greatest) = formula
                .expr()
                .range_over(X, &x.into(), &(x + length).into());
            prop_assert!(!least.uses(X) && !greatest.uses(X));
            let range = least.evaluate(&at([0, y, n]))..=greatest.evaluate(&at([0, y, n]));
            prop_assert!((x..=x + length).all(|x| range.contains(&formula.value([x, y, n]))));
            census.note(
                "of a formula that is not linear",
                range.start() < range.end() && !formula.expr().is_linear(),
            );
            Ok(())
        },
    );
}

#[test]
fn connectives_are_boolean() {
    TRIALS.check(
        (condition(), condition(), point()),
        |(a, b, point), census| {
            let (first, second) = (holds(&a, point), holds(&b, point));
            prop_assert_eq!(holds(&!a.clone(), point), !first);
            prop_assert_eq!(holds(&a.clone().and(b.clone()), point), first && second);
            prop_assert_eq!(holds(&a.or(b), point), first || second);
            for truths in itertools::iproduct!([false, true], [false, true]) {
                census.note(&format!("{truths:?}"), truths == (first, second));
            }
            Ok(())
        },
    );
}

#[test]
fn throughout_implies_each_value() {
    TRIALS.check(
        (condition(), point(), 0..4i128),
        |(condition, [x, y, n], length), census| {
            let claimed = holds(
                &condition.throughout(X, &x.into(), &(x + length).into()),
                [0, y, n],
            );
            prop_assert!(!claimed || (x..=x + length).all(|x| holds(&condition, [x, y, n])));
            census.note(
                "claimed of several values",
                claimed && length > 0 && condition.with(X, &0.into()) != condition,
            );
            census.note("not claimed", !claimed);
            Ok(())
        },
    );
}

#[test]
fn isl_gives_the_same_value() {
    TRIALS.check((affine(), point()), |(formula, point), census| {
        let spaces = Spaces::new(&isl::Ctx::new())?;
        let here = Cond::all(
            VARS.into_iter()
                .zip(point)
                .map(|(var, value)| Cond::equal(var, value)),
        );
        let only = spaces.restrict(&spaces.universe(3)?, &VARS, &here)?;
        let differs = !Cond::equal(formula.expr(), formula.value(point));
        prop_assert!(!only.is_empty()? && spaces.restrict(&only, &VARS, &differs)?.is_empty()?);
        census.note("not linear", !formula.expr().is_linear());
        Ok(())
    });
}

#[test]
fn a_slope_may_be_symbolic_but_not_vary() {
    let (x, n) = (Expr::from(X), Expr::from(N));
    assert_eq!((&x * &n + Y).slope(X), Some(n));
    assert_eq!((&x * &x).slope(X), None);
    assert_eq!(x.floor_div(2).slope(X), None);
}

#[test]
fn expressions_print_as_c() {
    struct Letters;
    impl Names for Letters {
        fn var(&self, var: Var) -> String {
            ["x", "y", "n"][at([0, 1, 2])(var) as usize].into()
        }
    }
    let (x, n) = (Expr::from(X), Expr::from(N));
    assert_eq!(Letters.expr(&(&n - &x * 2 - 1)), "n - 2 * x - 1");
    assert_eq!(
        Letters.expr(&(&x * 4 + &n * 2 + 1).floor_div(4)),
        "x + floord(n, 2)"
    );
    assert_eq!(
        Letters.cond(&Cond::le(&x, 5).and(Cond::le(Y, n).or(Cond::zero(x)))),
        "x <= 5 && (n >= y || x == 0)"
    );
}
