//! Tests of a problem's size, in terms of statements, and what they ask of the parameters.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use lory_scop::{
    Array, Assumption, AssumptionReason, Cond, Expr, Polyhedron, Scop, Statement, StmtId, Test,
    Threshold, Var,
};

use crate::names::{Affine, IteratorName, StatementName};
use crate::steps::Refusal;
use crate::syntax::{Parsed, Words};

/// Products of such numbers still fit the run-time check.
const MAX_COUNT: i128 = 1 << 31;
const MAX_BYTES: i128 = 1 << 41;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    /// `length S1 i0 >= 16`: how many values a function of the iterators spans.
    AtLeast(Length, i128),
    /// `length S1 i3 <= 5`
    AtMost(Length, i128),
    /// `instances S1 >= 4096`, or `instances S1 i1 i2 >= 4096`: the points of the box around all or some iterators.
    Instances(StatementName, Vec<IteratorName>, i128),
    /// `instances S1 per row >= 64`: the statement's instances for each row of the arrays that are reached through two
    /// or more levels of pointers. The run-time check has to sort those rows.
    PerRow(StatementName, i128),
    /// `bytes > 1048576`: what the region touches of its arrays.
    Bytes(i128),
    /// `threads`: some node has enough work for its threads.
    Threads,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Length(StatementName, Affine);

/// One of these must hold.
pub type Requirement = Vec<Size>;

/// How many values `expr` spans, in terms of the parameters.
pub fn extent(pieces: &[Polyhedron], expr: &Expr) -> Expr {
    Polyhedron::extremes(pieces, expr, &Var::is_param)
        .map_or(Expr::from(1), |(low, high)| high - low + 1)
}

/// The condition that the box around some `counters` of a statement holds `least` instances.
pub fn has_instances(
    scop: &Scop,
    statement: &Statement,
    counters: &[Var],
    least: i128,
) -> isl::Result<Cond> {
    let pieces = scop.polyhedra(statement)?;
    // Capped, so that the product cannot overflow and fail the check.
    let capped = |product: Expr, &counter: &Var| {
        Expr::min_of(product * extent(&pieces, &counter.into()), least.into())
    };
    Ok(Cond::le(least, counters.iter().fold(Expr::from(1), capped)))
}

fn nested_rows(scop: &Scop) -> Expr {
    let nested = (scop.arrays.iter()).filter(|array| array.table_levels().len() > 1);
    nested.map(Array::row_count).sum()
}

impl Length {
    fn of(scop: &Scop, id: StmtId, along: &Expr) -> Length {
        Length(StatementName(id), Affine::of(&scop.statements[id], along))
    }

    fn value(&self, scop: &Scop) -> Result<Expr, Refusal> {
        let Length(name, along) = self;
        let pieces = scop.polyhedra(name.statement(scop)?)?;
        Ok(extent(&pieces, &along.expr(scop, *name)?))
    }
}

impl Size {
    pub fn at_least(scop: &Scop, id: StmtId, along: &Expr, least: i128) -> Size {
        Size::AtLeast(Length::of(scop, id, along), least)
    }

    pub fn at_most(scop: &Scop, id: StmtId, along: &Expr, most: i128) -> Size {
        Size::AtMost(Length::of(scop, id, along), most)
    }

    pub fn instances(scop: &Scop, id: StmtId, dims: &[usize], least: i128) -> Size {
        let is_whole = dims.len() == scop.statements[id].loops.len();
        let some = dims.iter().copied().map(IteratorName).filter(|_| !is_whole);
        Size::Instances(StatementName(id), some.collect(), least)
    }

    /// Nothing if the region has no table of tables.
    pub fn per_row(scop: &Scop, id: StmtId, least: i128) -> Option<Size> {
        (!nested_rows(scop).is_zero()).then_some(Size::PerRow(StatementName(id), least))
    }

    /// The same test, after each iterator of its statement has been replaced by what `restate` makes of it.
    pub fn restated(self, scop: &Scop, restate: &dyn Fn(StmtId, &Expr) -> Expr) -> Size {
        let length = |Length(name, along): Length| {
            let along = along.expr(scop, name).expect("it was made from this model");
            Length::of(scop, name.0, &restate(name.0, &along))
        };
        match self {
            Size::AtLeast(old, least) => Size::AtLeast(length(old), least),
            Size::AtMost(old, most) => Size::AtMost(length(old), most),
            other => other,
        }
    }

    pub fn test(&self, scop: &Scop, threads_pay: &Cond) -> Result<Cond, Refusal> {
        Ok(match self {
            Size::AtLeast(length, least) => Cond::le(*least, length.value(scop)?),
            Size::AtMost(length, most) => Cond::le(length.value(scop)?, *most),
            Size::Instances(name, iterators, least) => {
                let statement = name.statement(scop)?;
                let counters = match &iterators[..] {
                    [] => statement.counters(),
                    some => (some.iter().map(|one| one.counter(scop, *name))).try_collect()?,
                };
                has_instances(scop, statement, &counters, *least)?
            }
            Size::PerRow(name, least) => {
                let statement = name.statement(scop)?;
                let pieces = scop.polyhedra(statement)?;
                let times =
                    |product: Expr, counter: Var| product * extent(&pieces, &counter.into());
                let instances = statement.counters().into_iter().fold(Expr::from(1), times);
                Cond::le(nested_rows(scop) * *least, instances)
            }
            Size::Bytes(bytes) => Cond::lt(*bytes, scop.touched_bytes()),
            Size::Threads => threads_pay.clone(),
        })
    }

    pub(crate) fn parse(words: &mut Words) -> Parsed<Size> {
        if words.accept("length") {
            let length = Length(StatementName::parse(words)?, Affine::parse(words)?);
            if words.accept("<=") {
                return Ok(Size::AtMost(length, words.number(0..=MAX_COUNT)?));
            }
            words.expect(">=")?;
            Ok(Size::AtLeast(length, words.number(0..=MAX_COUNT)?))
        } else if words.accept("instances") {
            let name = StatementName::parse(words)?;
            if words.accept("per") {
                words.expect("row")?;
                words.expect(">=")?;
                return Ok(Size::PerRow(name, words.number(0..=MAX_COUNT)?));
            }
            let iterators = (words.peek() != ">=").then(|| IteratorName::parse_list(words));
            let iterators = iterators.transpose()?.unwrap_or_default();
            words.expect(">=")?;
            Ok(Size::Instances(
                name,
                iterators,
                words.number(0..=MAX_COUNT)?,
            ))
        } else if words.accept("bytes") {
            words.expect(">")?;
            Ok(Size::Bytes(words.number(0..=MAX_BYTES)?))
        } else if words.accept("threads") {
            Ok(Size::Threads)
        } else {
            Err(words.expected("'length', 'instances', 'bytes' or 'threads'"))
        }
    }
}

impl Display for Size {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Size::AtLeast(Length(name, along), least) => {
                write!(out, "length {name} {along} >= {least}")
            }
            Size::AtMost(Length(name, along), most) => {
                write!(out, "length {name} {along} <= {most}")
            }
            Size::Instances(name, iterators, least) => {
                let iterators = iterators.iter().map(|one| format!(" {one}")).join("");
                write!(out, "instances {name}{iterators} >= {least}")
            }
            Size::PerRow(name, least) => write!(out, "instances {name} per row >= {least}"),
            Size::Bytes(bytes) => write!(out, "bytes > {bytes}"),
            Size::Threads => write!(out, "threads"),
        }
    }
}

/// Whether `requirement` can be dropped: one of its alternatives is `length >= 0`, or follows from another requirement
/// in `all`.
pub fn is_redundant(requirement: &Requirement, all: &[Requirement]) -> bool {
    requirement.iter().any(|size| {
        let Size::AtLeast(length, least) = size else {
            return false;
        };
        let asks_more = |other: &Requirement| {
            let is_enough = |most: &i128| most > least || (most == least && requirement.len() > 1);
            matches!(&other[..], [Size::AtLeast(same, most)] if same == length && is_enough(most))
        };
        *least == 0 || all.iter().any(asks_more)
    })
}

/// The requirements as assumptions for the run-time check, one for each conjunct. If one is always false, it is the
/// only result.
pub fn assumptions(
    scop: &Scop,
    requirements: &[Requirement],
    threads_pay: &Cond,
) -> Result<Vec<Assumption>, Refusal> {
    let mut tests = Vec::new();
    for requirement in requirements {
        let each = requirement.iter().map(|size| size.test(scop, threads_pay));
        tests.push(Cond::any(each.collect::<Result<Vec<_>, _>>()?));
    }
    let threshold = |(requirement, _): (&Requirement, _)| match requirement[..] {
        [Size::Instances(_, _, least)] => Some(Threshold::Instances(least as u32)),
        [Size::Bytes(bytes), ..] => Some(Threshold::Data((bytes >> 10) as u32)),
        [Size::Threads] => Some(Threshold::WorkForThreads),
        _ => None,
    };
    let assumption = |test: &Cond| {
        let sources = requirements.iter().zip(&tests).rev();
        let mut sources = sources.filter(|(_, whole)| whole.conjuncts().contains(test));
        Assumption {
            reason: AssumptionReason::WorthIt(
                sources.find_map(threshold).unwrap_or(Threshold::LoopLength),
            ),
            test: Test::Holds(test.clone()),
        }
    };
    let all = Cond::all(tests.iter().cloned());
    Ok(all.conjuncts().iter().map(assumption).collect())
}
