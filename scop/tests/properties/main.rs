//! Seeded property tests, each against brute force on small inputs.

mod dependences;
mod expr;
mod polyhedron;
mod verifier;

use lory_properties::Trials;
use lory_scop::{Expr, LoopId, ParamId, Var};
use proptest::prelude::*;

/// For the properties whose cases are cheap.
const TRIALS: Trials = Trials {
    cases: 1000,
    least: 20,
};

const X: Var = Var::Counter(LoopId(0));
const Y: Var = Var::Counter(LoopId(1));
const N: Var = Var::Param(ParamId(0));
const VARS: [Var; 3] = [X, Y, N];

/// Values of `VARS`.
type Point = [i128; 3];

fn at(point: Point) -> impl Fn(Var) -> i128 {
    move |var| {
        point[VARS
            .iter()
            .position(|&known| known == var)
            .expect("one of the three variables")]
    }
}

/// Coefficients of `VARS`, and a constant.
#[derive(Clone, Copy, Debug)]
struct Linear(Point, i128);

impl Linear {
    fn any() -> impl Strategy<Value = Linear> {
        (prop::array::uniform3(-3..=3i128), -6..=6i128)
            .prop_map(|(coefficients, constant)| Linear(coefficients, constant))
    }

    fn expr(self) -> Expr {
        VARS.into_iter()
            .zip(self.0)
            .map(|(var, scale)| Expr::from(var) * scale)
            .sum::<Expr>()
            + self.1
    }

    fn value(self, point: Point) -> i128 {
        self.0
            .iter()
            .zip(point)
            .map(|(scale, value)| scale * value)
            .sum::<i128>()
            + self.1
    }
}
