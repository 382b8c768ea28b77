//! What a script calls statements, loops and affine functions. Names go by position, so that neither debug
//! information nor a renamed variable changes them.
//!
//! `S1` is the model's second statement, and `i0` the iterator of its outermost loop in the source. `S1.i0` is the loop
//! that runs along that iterator, wherever it now is.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use lory_scop::{Expr, Scop, Statement, StmtId, Var};

use crate::plan::ScheduleDim;
use crate::steps::Refusal;
use crate::syntax::{Parsed, Words};

/// The largest coefficient or constant that a script may use. The limit keeps loop bounds from overflowing.
pub const MAX_FACTOR: i128 = 1 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StatementName(pub StmtId);

/// Names one of a statement's iterators by the depth of its loop in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IteratorName(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoopName(pub StatementName, pub IteratorName);

/// Such as `i1 + 2*i0 + 1`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Affine {
    terms: Vec<(IteratorName, i128)>,
    constant: i128,
}

/// A schedule dimension for a list of statements: one function for all, or one for each in parentheses.
#[derive(Clone, Debug)]
pub struct Dimension(Vec<Affine>);

fn numbered(words: &mut Words, prefix: char) -> Option<usize> {
    words.take(|word| Some(word.strip_prefix(prefix)?.parse::<u16>().ok()?.into()))
}

/// One or more of what `take` takes, each once.
fn distinct<T: Copy + Eq + std::hash::Hash + Display>(
    words: &mut Words,
    first: T,
    take: impl Fn(&mut Words) -> Option<T>,
) -> Parsed<Vec<T>> {
    let all = std::iter::successors(Some(first), |_| take(words)).collect_vec();
    match all.iter().duplicates().next() {
        Some(twice) => Err(format!("{twice} is named twice")),
        None => Ok(all),
    }
}

impl StatementName {
    fn take(words: &mut Words) -> Option<Self> {
        numbered(words, 'S').map(|index| StatementName(StmtId(index)))
    }

    pub fn parse(words: &mut Words) -> Parsed<Self> {
        Self::take(words).ok_or_else(|| words.expected("a statement such as S0"))
    }

    pub fn parse_list(words: &mut Words) -> Parsed<Vec<Self>> {
        let first = Self::parse(words)?;
        distinct(words, first, Self::take)
    }

    pub fn statement(self, scop: &Scop) -> Result<&Statement, Refusal> {
        let found = scop.statements.get(self.0.0);
        found.ok_or_else(|| format!("the region has no statement {self}").into())
    }

    pub fn ids(names: &[Self], scop: &Scop) -> Result<Vec<StmtId>, Refusal> {
        (names
            .iter()
            .map(|name| name.statement(scop).and(Ok(name.0))))
        .collect()
    }

    pub fn list(ids: &[StmtId]) -> Vec<Self> {
        ids.iter().copied().map(StatementName).collect()
    }
}

impl IteratorName {
    fn take(words: &mut Words) -> Option<Self> {
        numbered(words, 'i').map(IteratorName)
    }

    pub fn parse(words: &mut Words) -> Parsed<Self> {
        Self::take(words).ok_or_else(|| words.expected("an iterator such as i0"))
    }

    pub fn parse_list(words: &mut Words) -> Parsed<Vec<Self>> {
        let first = Self::parse(words)?;
        distinct(words, first, Self::take)
    }

    pub fn counter(self, scop: &Scop, of: StatementName) -> Result<Var, Refusal> {
        let found = of.statement(scop)?.loops.get(self.0);
        (found.map(|&id| Var::Counter(id)))
            .ok_or_else(|| format!("{of} has no iterator {self}").into())
    }
}

impl LoopName {
    pub fn parse(words: &mut Words) -> Parsed<Self> {
        let statement = StatementName::parse(words)?;
        words.expect(".")?;
        Ok(LoopName(statement, IteratorName::parse(words)?))
    }
}

impl Affine {
    /// `expr` is linear in the iterators of `statement`, and has no parameter.
    pub fn of(statement: &Statement, expr: &Expr) -> Affine {
        let counters = statement.counters().into_iter().enumerate();
        let terms = counters.map(|(depth, var)| (IteratorName(depth), expr.coefficient(var)));
        Affine {
            terms: terms.filter(|&(_, factor)| factor != 0).collect(),
            constant: expr.constant_term(),
        }
    }

    pub fn parse(words: &mut Words) -> Parsed<Affine> {
        let (mut sum, mut is_negative) = (Affine::default(), words.accept("-"));
        loop {
            let sign = if is_negative { -1 } else { 1 };
            if words.peek().starts_with(|c: char| c.is_ascii_digit()) {
                let number = sign * words.number(0..=MAX_FACTOR)?;
                match words.accept("*") {
                    true => sum.terms.push((IteratorName::parse(words)?, number)),
                    false => sum.constant += number,
                }
            } else {
                sum.terms.push((IteratorName::parse(words)?, sign));
            }
            is_negative = words.accept("-");
            if !is_negative && !words.accept("+") {
                break;
            }
        }
        match sum.terms.iter().map(|term| term.0).duplicates().next() {
            Some(twice) => Err(format!("{twice} is named twice in one sum")),
            None => Ok(sum),
        }
    }

    pub fn expr(&self, scop: &Scop, of: StatementName) -> Result<Expr, Refusal> {
        let mut terms = self.terms.iter();
        terms.try_fold(Expr::from(self.constant), |sum, &(iterator, factor)| {
            Ok(sum + Expr::from(iterator.counter(scop, of)?) * factor)
        })
    }
}

impl Dimension {
    pub fn of(scop: &Scop, statements: &[StmtId], schedule: &ScheduleDim) -> Dimension {
        let of_statement = |id: &StmtId| Affine::of(&scop.statements[*id], &schedule[id]);
        let each = statements.iter().map(of_statement).collect_vec();
        Dimension(match each.iter().all_equal_value() {
            Ok(one) => vec![one.clone()],
            Err(_) => each,
        })
    }

    pub fn parse(words: &mut Words) -> Parsed<Dimension> {
        if !words.accept("(") {
            return Ok(Dimension(vec![Affine::parse(words)?]));
        }
        let each = words.separated(",", Affine::parse)?;
        words.expect(")")?;
        Ok(Dimension(each))
    }

    pub fn schedule(&self, scop: &Scop, of: &[StatementName]) -> Result<ScheduleDim, Refusal> {
        let (given, wanted) = (self.0.len(), of.len());
        if given != 1 && given != wanted {
            return Err(format!("{self} has {given} functions for {wanted} statements").into());
        }
        let pairs = of.iter().zip(self.0.iter().cycle());
        (pairs.map(|(&name, affine)| Ok((name.0, affine.expr(scop, name)?)))).collect()
    }
}

impl Display for StatementName {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "S{}", self.0.0)
    }
}

impl Display for IteratorName {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "i{}", self.0)
    }
}

impl Display for LoopName {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{}.{}", self.0, self.1)
    }
}

impl Display for Affine {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let term = |&(iterator, factor): &(IteratorName, i128)| match factor.abs() {
            1 => (factor, iterator.to_string()),
            size => (factor, format!("{size}*{iterator}")),
        };
        let has_constant = self.constant != 0 || self.terms.is_empty();
        let constant = has_constant.then(|| (self.constant, self.constant.abs().to_string()));
        for (index, (value, text)) in self.terms.iter().map(term).chain(constant).enumerate() {
            let sign = match (index, value < 0) {
                (0, false) => "",
                (0, true) => "-",
                (_, false) => " + ",
                (_, true) => " - ",
            };
            write!(out, "{sign}{text}")?;
        }
        Ok(())
    }
}

impl Display for Dimension {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match &self.0[..] {
            [one] => one.fmt(out),
            each => write!(out, "({})", each.iter().format(", ")),
        }
    }
}
