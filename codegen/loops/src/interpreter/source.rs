//! Runs the model in the source's order. It shares no code with the AST or with lowering.

use std::collections::HashMap;

use itertools::Itertools;
use lory_scop::{
    Access, ArrayId, Cond, LocalId, Node, NodeId, ParamId, Scop, Statement, Storage, Var,
};

use super::fault::Fault;
use super::integers::Integers;
use super::terms::{Term, Terms};

/// What the source does to the memory that outlives the region.
#[derive(Default)]
pub struct Effects {
    /// All that it touches.
    pub elements: Vec<Element>,
    /// The position of each in `elements`.
    pub positions: HashMap<Location, usize>,
    /// The model's live-out values, in order.
    pub results: Vec<Term>,
}

pub struct Element {
    pub name: String,
    pub initial: Term,
    pub last: Term,
    pub is_written: bool,
}

/// An address in the source's memory. What different pointers lead to does not overlap.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub pointer: ParamId,
    /// If `pointer` is a table, the offsets that lead from it to the row pointer.
    pub entries: Vec<i128>,
    pub offset: i128,
}

struct Instance<'s> {
    statement: &'s Statement,
    counters: Vec<i128>,
}

pub fn run(scop: &Scop, params: &[i128], terms: &mut Terms) -> Result<Effects, Fault> {
    let mut instances = Vec::new();
    for statement in &scop.statements {
        let points = points(scop, statement, params)?.into_iter();
        instances.extend(points.map(|counters| Instance {
            statement,
            counters,
        }));
    }
    instances.sort_by(|a, b| {
        let common = a.statement.common_depth(b.statement);
        let by_counters = a.counters[..common].cmp(&b.counters[..common]);
        by_counters.then(a.statement.position.cmp(&b.statement.position))
    });
    let mut runner = Runner {
        scop,
        terms,
        integers: Integers::new(params),
        effects: Effects::default(),
        temporaries: HashMap::new(),
        latest: HashMap::new(),
    };
    for instance in &instances {
        runner.instance(instance)?;
    }
    let latest = |array| runner.latest.get(array).copied().unwrap_or(Term::UNDEFINED);
    Ok(Effects {
        results: scop
            .results
            .iter()
            .map(|result| latest(&result.array))
            .collect(),
        ..runner.effects
    })
}

/// The domain of `statement`, by trying each point of the box around it.
fn points(scop: &Scop, statement: &Statement, params: &[i128]) -> Result<Vec<Vec<i128>>, Fault> {
    let (mut spaces, mut integers) = (scop.spaces.clone(), Integers::new(params));
    let counters = statement.counters();
    let sizes = spaces
        .params()
        .map(|param| Cond::equal(param, integers.value(&param.into())));
    let domain = spaces.restrict(&statement.domain, &counters, &Cond::all(sizes))?;
    if domain.is_empty()? {
        return Ok(Vec::new());
    }
    let (mut sides, mut is_at_point) = (Vec::new(), Cond::TRUE);
    for (dim, &counter) in counters.iter().enumerate() {
        let first = domain.clone().dim_min_val(dim)?.to_i64()?;
        let last = domain.clone().dim_max_val(dim)?.to_i64()?;
        sides.push(i128::from(first)..=i128::from(last));
        spaces.declare(Var::Local(LocalId(dim)), &format!("c{dim}"))?;
        is_at_point = is_at_point.and(Cond::equal(counter, LocalId(dim)));
    }
    let is_inside = spaces.condition(
        &spaces
            .restrict(&domain, &counters, &is_at_point)?
            .params()?,
    )?;
    let points = sides.into_iter().multi_cartesian_product().filter(|point| {
        for (dim, &value) in point.iter().enumerate() {
            integers.set_local(LocalId(dim), value);
        }
        integers.holds(&is_inside)
    });
    Ok(points.collect())
}

struct Runner<'r, 'a> {
    scop: &'r Scop,
    terms: &'r mut Terms<'a>,
    integers: Integers<'r>,
    effects: Effects,
    /// The cells of the arrays that end with the region, and the last value that each of those arrays got.
    temporaries: HashMap<(ArrayId, Vec<i128>), Term>,
    latest: HashMap<ArrayId, Term>,
}

impl Runner<'_, '_> {
    fn instance(
        &mut self,
        Instance {
            statement,
            counters,
        }: &Instance,
    ) -> Result<(), Fault> {
        for (&id, &value) in statement.loops.iter().zip(counters) {
            self.integers.set_counter(id, value);
        }
        let mut values: Vec<Term> = Vec::with_capacity(statement.body.len());
        for node in &statement.body {
            let of = |id: &NodeId| values[id.0];
            let is_skipped = node
                .guard()
                .is_some_and(|guard| !self.terms.is_true(of(&guard)));
            let value = match node {
                _ if is_skipped => Term::UNDEFINED,
                Node::Input(value, _) => self.terms.input(*value),
                Node::Index(expr, ty) => self.terms.integer(self.integers.value(expr), *ty),
                Node::Load { place, .. } => *self.cell(&statement.accesses[*place])?,
                Node::Store { place, value, .. } => {
                    let access = &statement.accesses[*place];
                    *self.cell(access)? = of(value);
                    self.latest.insert(access.array, of(value));
                    Term::UNDEFINED
                }
                Node::Touch { .. } => return Err(Fault::Unsupported("a call's accesses".into())),
                Node::Apply {
                    operation,
                    operands,
                    ..
                } => self
                    .terms
                    .apply(*operation, operands.iter().map(of).collect())?,
                Node::Select {
                    condition,
                    then,
                    otherwise,
                } => of(if self.terms.is_true(of(condition)) {
                    then
                } else {
                    otherwise
                }),
                Node::Equal(a, b) => self.terms.equal(of(a), of(b)),
                Node::Reinterpret(bits, ty) => self.terms.reinterpret(of(bits), *ty),
            };
            values.push(value);
        }
        Ok(())
    }

    fn cell(&mut self, access: &Access) -> Result<&mut Term, Fault> {
        let array = &self.scop.arrays[access.array];
        let subscripts = (access.subscripts.as_ref())
            .ok_or_else(|| Fault::Unsupported("a subscript that depends on data".into()))?;
        let subscripts = subscripts
            .iter()
            .map(|expr| self.integers.value(expr))
            .collect_vec();
        let entries = (array.table_levels().iter().zip(&subscripts))
            .map(|(level, &subscript)| level.entry(&subscript.into()).constant_term())
            .collect();
        let pointer = match array.storage {
            Storage::Memory { base } | Storage::Rows { table: base, .. } => base,
            _ => {
                let cell = self.temporaries.entry((access.array, subscripts));
                return Ok(cell.or_insert(Term::UNDEFINED));
            }
        };
        let steps = array.strides.iter().rev().zip(subscripts.iter().rev());
        let offset = steps
            .map(|(stride, count)| self.integers.value(stride) * count)
            .sum();
        let Effects {
            elements,
            positions,
            ..
        } = &mut self.effects;
        let position = *positions
            .entry(Location {
                pointer,
                entries,
                offset,
            })
            .or_insert_with(|| {
                let name = format!("{}[{}]", array.name, subscripts.iter().join("]["));
                let initial = self.terms.initial(&name);
                elements.push(Element {
                    name,
                    initial,
                    last: initial,
                    is_written: false,
                });
                elements.len() - 1
            });
        elements[position].is_written |= access.writes();
        Ok(&mut elements[position].last)
    }
}
