//! Bounds and operations as a C programmer would write them.

use itertools::Itertools;
use lory_scop::{Atom, Expr};

/// Drops the terms of a nested minimum or maximum that another one makes needless.
pub fn without_repeats(bound: &Expr) -> Expr {
    fn gather(expr: &Expr, is_minimum: bool, terms: &mut Vec<Expr>) {
        match (only_atom(expr), is_minimum) {
            (Some(Atom::Min(a, b)), true) | (Some(Atom::Max(a, b)), false) => {
                gather(a, is_minimum, terms);
                gather(b, is_minimum, terms);
            }
            _ => terms.push(without_repeats(expr)),
        }
    }
    let Some(atom @ (Atom::Min(..) | Atom::Max(..))) = only_atom(bound) else {
        return bound.clone();
    };
    let (is_minimum, mut terms) = (matches!(atom, Atom::Min(..)), Vec::new());
    gather(bound, is_minimum, &mut terms);
    let beats = |a: &Expr, b: &Expr| {
        (a - b)
            .as_constant()
            .is_some_and(|gap| gap != 0 && (gap < 0) == is_minimum)
    };
    let kept = terms
        .iter()
        .filter(|term| !terms.iter().any(|other| beats(other, term)))
        .unique()
        .cloned();
    kept.reduce(if is_minimum {
        Expr::min_of
    } else {
        Expr::max_of
    })
    .unwrap_or_default()
}

fn only_atom(expr: &Expr) -> Option<&Atom> {
    let [term] = expr.terms() else { return None };
    term.factors
        .iter()
        .exactly_one()
        .ok()
        .filter(|_| term.coefficient == 1)
}

/// Without the parentheses that `applied` puts around a whole value.
pub fn ungrouped(text: &str) -> &str {
    text.strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'))
        .unwrap_or(text)
}

/// `name` is an instruction's mnemonic, with its predicate or callee.
pub fn applied(name: &str, operands: &[&str]) -> String {
    let (opcode, detail) = name.split_once(' ').unwrap_or((name, ""));
    let infix = match (opcode, detail.get(detail.len().saturating_sub(2)..)) {
        ("add" | "fadd", _) => "+",
        ("sub" | "fsub", _) => "-",
        ("mul" | "fmul", _) => "*",
        ("sdiv" | "udiv" | "fdiv", _) => "/",
        ("srem" | "urem", _) => "%",
        ("shl", _) => "<<",
        ("ashr" | "lshr", _) => ">>",
        ("and", _) => "&",
        ("or", _) => "|",
        ("xor", _) => "^",
        ("icmp" | "fcmp", Some("lt")) => "<",
        ("icmp" | "fcmp", Some("le")) => "<=",
        ("icmp" | "fcmp", Some("gt")) => ">",
        ("icmp" | "fcmp", Some("ge")) => ">=",
        ("icmp" | "fcmp", Some("eq")) => "==",
        ("icmp" | "fcmp", Some("ne")) => "!=",
        _ => "",
    };
    let function = if opcode == "call" { detail } else { name }.trim_start_matches("llvm.");
    match (function, operands) {
        (_, [a, b]) if !infix.is_empty() => format!("({a} {infix} {b})"),
        ("fmuladd", [a, b, c]) => format!("({c} + {a} * {b})"),
        ("select", [test, a, b]) => format!("({test} ? {a} : {b})"),
        ("fneg", [a]) => format!("-{a}"),
        ("zext" | "sext" | "trunc" | "fpext" | "fptrunc" | "sitofp" | "uitofp" | "freeze", [a]) => {
            (*a).into()
        }
        _ => format!(
            "{function}({})",
            operands
                .iter()
                .map(|operand| ungrouped(operand))
                .format(", ")
        ),
    }
}
