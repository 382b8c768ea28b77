//! Expressions and conditions as C.

use itertools::Itertools;

use crate::{Atom, Cond, Expr, Term, Var};

/// Knows what the variables are called.
pub trait Names {
    fn var(&self, var: Var) -> String;

    fn expr(&self, expr: &Expr) -> String {
        // Added terms go first: `n - i` reads better than `-i + n`.
        let terms = expr
            .terms()
            .iter()
            .sorted_by_key(|term| (term.factors.is_empty(), term.coefficient < 0));
        let mut text = String::new();
        for term in terms {
            text += match (text.is_empty(), term.coefficient < 0) {
                (true, false) => "",
                (true, true) => "-",
                (false, false) => " + ",
                (false, true) => " - ",
            };
            text += &magnitude(self, term);
        }
        if text.is_empty() { "0".into() } else { text }
    }

    fn cond(&self, cond: &Cond) -> String {
        let comparison = |expr: &Expr, relation: &str| {
            let left = expr.filter(|term| term.coefficient > 0 && !term.factors.is_empty());
            if left.is_zero() {
                let constant = expr.constant_term();
                return format!(
                    "{} {} {constant}",
                    self.expr(&(-expr + constant)),
                    relation.replace('>', "<")
                );
            }
            format!(
                "{} {relation} {}",
                self.expr(&left),
                self.expr(&(&left - expr))
            )
        };
        let nested = |part: &Cond| match part {
            Cond::All(_) | Cond::Any(_) => format!("({})", self.cond(part)),
            _ => self.cond(part),
        };
        match cond {
            Cond::NonNegative(expr) => comparison(expr, ">="),
            Cond::Zero(expr) => comparison(expr, "=="),
            Cond::NonZero(expr) => comparison(expr, "!="),
            Cond::All(parts) if parts.is_empty() => "1".into(),
            Cond::Any(parts) if parts.is_empty() => "0".into(),
            Cond::All(parts) => parts.iter().map(nested).join(" && "),
            Cond::Any(parts) => parts.iter().map(nested).join(" || "),
        }
    }
}

fn magnitude<N: Names + ?Sized>(names: &N, term: &Term) -> String {
    let factors = term.factors.iter().map(|atom| match atom {
        Atom::Var(var) => names.var(*var),
        Atom::Min(a, b) => format!("min({}, {})", names.expr(a), names.expr(b)),
        Atom::Max(a, b) => format!("max({}, {})", names.expr(a), names.expr(b)),
        Atom::FloorDiv(a, divisor) => format!("floord({}, {divisor})", names.expr(a)),
        Atom::Select(cond, a, b) => format!(
            "({} ? {} : {})",
            names.cond(cond),
            names.expr(a),
            names.expr(b)
        ),
    });
    let scale = term.coefficient.abs();
    (scale != 1 || term.factors.is_empty())
        .then(|| scale.to_string())
        .into_iter()
        .chain(factors)
        .join(" * ")
}
