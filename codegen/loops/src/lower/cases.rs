//! A copy of a program for each value of a parameter, with the loops that this makes short unrolled in full.
//!
//! ```text
//! for (e) for (i = 0; i < n; i++) S(e, i);    ->    if (n == 2) for (e) { S(e, 0); S(e, 1); }
//!                                                   else if (n == 3) ...
//! ```
//!
//! LLVM's own unroller runs only after its vectorizers, which need the straight code.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use itertools::Itertools;
use lory_scop::{Cond, Expr, ParamId, Var};

use crate::ir::{Code, For, Program};

/// The instructions of one unrolled loop. Two loops of a 9 x 9 product fit; a third would gain nothing, and the time of
/// the SLP vectorizer grows faster than its input.
const MAX_UNROLLED_SIZE: usize = 400;

type Constants = BTreeMap<Var, Expr>;

/// The run-time check must keep `param` among `values`.
pub fn unroll_cases(program: Program, param: ParamId, values: RangeInclusive<i128>) -> Program {
    let add_case = |others, value: i128| {
        let known = Constants::from([(Var::Param(param), value.into())]);
        Code::either(
            Cond::equal(param, value),
            unrolled(&program.code, &known),
            others,
        )
    };
    let code = values.rev().fold(Code::NOTHING, add_case);
    let params = program
        .params
        .iter()
        .copied()
        .chain([param])
        .sorted()
        .dedup();
    Program {
        code,
        params: params.collect(),
        ..program
    }
}

fn unrolled(code: &Code, known: &Constants) -> Code {
    match code {
        Code::For(inner) => {
            let rolled = For {
                first: folded(&inner.first, known),
                last: folded(&inner.last, known),
                ..(**inner).clone()
            };
            copies(&rolled, known).unwrap_or_else(|| {
                let body = unrolled(&rolled.body, known);
                For { body, ..rolled }.into()
            })
        }
        Code::If(condition, then, otherwise) => Code::either(
            condition.map(&mut |expr| folded(expr, known)),
            unrolled(then, known),
            unrolled(otherwise, known),
        ),
        other => (other.clone()).map_children(&mut |child| unrolled(&child, known)),
    }
}

/// The iterations of `inner`, one after the other. Nothing unless they are few, and hold no loop.
fn copies(inner: &For, known: &Constants) -> Option<Code> {
    let (first, count) = (inner.first.as_constant()?, inner.trip_count()?);
    let is_simple = |code: &Code| !matches!(code, Code::Set(..));
    if inner.notes.threads.is_some() || !inner.body.walk().all(is_simple) {
        return None;
    }
    let (mut parts, mut size) = (Vec::new(), 0);
    for value in (0..count).map(|iteration| Expr::from(first + iteration * inner.step)) {
        let mut known = known.clone();
        known.insert(Var::Local(inner.var), value.clone());
        let body = unrolled(&inner.body, &known);
        size += 1 + body.runs().map(|run| run.instructions.len()).sum::<usize>();
        if size > MAX_UNROLLED_SIZE || body.loops().next().is_some() {
            return None;
        }
        parts.extend([Code::Let(inner.var, value), body]);
    }
    Some(Code::block(parts))
}

fn folded(expr: &Expr, known: &Constants) -> Expr {
    expr.substitute(&|var| known.get(&var).cloned())
}
