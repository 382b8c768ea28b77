//! The iterations of a vector loop in which no border cuts an inner loop short. All lanes then have the same bounds, so
//! a strip needs no masks and no loops for ragged ends.
//!
//! ```text
//! for (x = 0; x < n; x++)                                 where 2 <= x && x + 3 <= n:
//!   for (u = max(0, 2 - x); u <= min(4, n + 1 - x); u++)    for (u = 0; u <= 4; u++)
//! ```

use lory_scop::{Atom, Cond, Expr, Var};

use crate::ast::tree::{Code, For};

pub struct Interior {
    /// Of one iteration.
    pub condition: Cond,
    /// Where that holds, it does what the loop's body does.
    pub body: Code,
}

impl Interior {
    /// Nothing unless the bounds of inner loops move with `vector`, and all do so only at a border.
    pub fn of(vector: &For) -> Option<Interior> {
        let mut clamps = Clamps {
            counter: Var::Local(vector.var),
            conditions: Vec::new(),
        };
        for inner in vector.body.loops() {
            for bound in [&inner.first, &inner.last] {
                if clamps.find(bound).uses(clamps.counter) {
                    return None;
                }
            }
        }
        let condition = Cond::all(clamps.conditions.iter().cloned());
        let is_testable = condition.as_constant().is_none() && !vector.body.redefines(&condition);
        is_testable.then(|| Interior {
            condition,
            body: clamps.removed_from(vector.body.clone()),
        })
    }
}

/// The minima and maxima of a value that moves with `counter` and one that does not.
struct Clamps {
    counter: Var,
    /// That each takes the one that does not.
    conditions: Vec<Cond>,
}

impl Clamps {
    /// Takes the fixed side of each clamp in `expr` whose condition `accepts` admits, the inner ones first.
    fn resolve(counter: Var, expr: &Expr, accepts: &mut dyn FnMut(Cond) -> bool) -> Expr {
        expr.map_atoms(&mut |atom| {
            let (Atom::Min(a, b) | Atom::Max(a, b)) = atom else {
                return None;
            };
            let [a, b] = [a, b].map(|side| Self::resolve(counter, side, accepts));
            let (fixed, moving) = if a.uses(counter) { (b, a) } else { (a, b) };
            let (condition, whole): (_, fn(Expr, Expr) -> Expr) = match atom {
                Atom::Min(..) => (Cond::le(&fixed, &moving), Expr::min_of),
                _ => (Cond::le(&moving, &fixed), Expr::max_of),
            };
            let is_clamp = moving.uses(counter) && !fixed.uses(counter);
            Some(match is_clamp && accepts(condition) {
                true => fixed,
                false => whole(fixed, moving),
            })
        })
    }

    /// `bound` without its clamps, which are recorded.
    fn find(&mut self, bound: &Expr) -> Expr {
        Self::resolve(self.counter, bound, &mut |condition| {
            self.conditions.push(condition);
            true
        })
    }

    fn removed_from(&self, code: Code) -> Code {
        let mut plain = |expr: &Expr| {
            Self::resolve(self.counter, expr, &mut |condition| {
                self.conditions.contains(&condition)
            })
        };
        let code = match code {
            Code::If(condition, then, otherwise) => {
                Code::If(condition.map(&mut plain), then, otherwise)
            }
            Code::For(inner) => Code::For(Box::new(For {
                first: plain(&inner.first),
                last: plain(&inner.last),
                ..*inner
            })),
            other => other,
        };
        code.map_children(&mut |child| self.removed_from(child))
    }
}
