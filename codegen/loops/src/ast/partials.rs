//! Cuts a threaded loop that carries reductions into a fixed number of slices. Each slice has partial
//! results of its own, and those are combined in order, so the bits do not depend on the threads.

use itertools::Itertools;
use lory_scop::plan::reduction_slices;
use lory_scop::{Expr, LocalId, Node, ReductionOperator, StmtId, Type, Var};

use super::Builder;
use crate::code::{Code, Combine, For, Parallelism, Place, Run};

/// The partial results of one statement.
struct Partials {
    statement: StmtId,
    operator: ReductionOperator,
    ty: Type,
    /// What the statement updates. It has a variable for each subscript that moves within the loop.
    whole: Place,
    /// The position of each such subscript, its variable, and its first and last value.
    moving: Vec<(usize, LocalId, (Expr, Expr))>,
}

impl Partials {
    fn for_each_cell(&self, body: Code) -> Code {
        let around = |body, (_, var, (first, last)): &(usize, LocalId, (Expr, Expr))| {
            For::new(*var, first, last, 1, body).into()
        };
        self.moving.iter().rfold(body, around)
    }
}

impl Builder<'_> {
    /// The variables from `unused` on are free.
    pub(super) fn slice_reductions(&mut self, code: Code, unused: usize) -> Code {
        match code {
            Code::For(inner)
                if inner
                    .threads
                    .as_ref()
                    .is_some_and(|sharing| !sharing.reductions.is_empty()) =>
            {
                self.sliced(*inner, unused)
            }
            other => other.map_children(&mut |child| self.slice_reductions(child, unused)),
        }
    }

    fn partials(&self, inner: &For, statement: StmtId, unused: usize) -> Option<Partials> {
        let model = &self.scop.statements[statement];
        let reduction = model.reduction(&self.scop.operations)?;
        let runs = inner.body.runs().filter(|run| run.statement == statement);
        let stores = runs
            .flat_map(|run| &run.body)
            .filter(|node| node.is_store());
        let places = stores.filter_map(Node::place).collect_vec();
        let (mut whole, mut moving) = ((*places.first()?).clone(), Vec::new());
        if let Place::Element {
            array, subscripts, ..
        } = &mut whole
        {
            for (dim, subscript) in subscripts.iter_mut().enumerate() {
                let changes =
                    subscript.mentions(&|var| matches!(var, Var::Local(id) if id >= inner.var));
                if changes || places.iter().any(|other| other.exprs()[dim] != *subscript) {
                    let var = LocalId(unused + moving.len());
                    moving.push((dim, var, self.storage.arrays[*array].extents[dim].clone()));
                    *subscript = var.into();
                }
            }
        }
        let ty = model.accesses[reduction.write].ty;
        Some(Partials {
            statement,
            operator: reduction.operator,
            ty,
            whole,
            moving,
        })
    }

    fn sliced(&mut self, inner: For, unused: usize) -> Code {
        let (slice, length) = (LocalId(unused), LocalId(unused + 1));
        let statements = inner.threads.iter().flat_map(|sharing| &sharing.reductions);
        let all = statements
            .filter_map(|&id| self.partials(&inner, id, unused + 2))
            .collect_vec();
        let slices = reduction_slices(all.iter().any(|partials| !partials.moving.is_empty()));
        let (mut body, mut clear, mut combine) = (inner.body.clone(), Vec::new(), Vec::new());
        for partials in &all {
            let extents = partials
                .moving
                .iter()
                .map(|(_, _, extent)| extent.clone())
                .collect();
            let array = self.storage.allocate_partials(partials.ty, slices, extents);
            let partial = |of: &Place| {
                let cell = partials
                    .moving
                    .iter()
                    .map(|(dim, ..)| of.exprs()[*dim].clone());
                Place::Element {
                    array,
                    subscripts: [slice.into()].into_iter().chain(cell).collect(),
                    ty: partials.ty,
                    align: 1,
                }
            };
            body = redirected(body, partials, &partial);
            let step = |from, to| {
                partials.for_each_cell(Code::Combine(Box::new(Combine {
                    operator: partials.operator,
                    ty: partials.ty,
                    from,
                    to,
                })))
            };
            clear.push(step(None, partial(&partials.whole)));
            combine.push(step(Some(partial(&partials.whole)), partials.whole.clone()));
        }
        let first = &inner.first + Expr::from(slice) * length;
        let last = Expr::min_of(&first + length - 1, inner.last.clone());
        let trips = (&inner.last - &inner.first).floor_div(inner.step) + 1;
        let within_slice = For {
            first,
            last,
            threads: None,
            body,
            ..inner.clone()
        };
        let each_slice = |body| For::new(slice, 0, slices - 1, 1, body);
        let shared = each_slice(Code::block(clear.into_iter().chain([within_slice.into()])));
        Code::block([
            Code::Let(
                length,
                Expr::max_of(trips.ceil_div(slices), 1.into()) * inner.step,
            ),
            For {
                threads: inner.threads,
                parallelism: Parallelism::Full,
                ..shared
            }
            .into(),
            each_slice(Code::block(combine)).into(),
        ])
    }
}

fn redirected(code: Code, partials: &Partials, partial: &dyn Fn(&Place) -> Place) -> Code {
    match code {
        Code::Run(run) if run.statement == partials.statement => {
            let is_target = |place: &Place| {
                *place == partials.whole
                    || place
                        .array()
                        .is_some_and(|id| Some(id) == partials.whole.array())
            };
            let place_of = |place: &Place| {
                if is_target(place) {
                    partial(place)
                } else {
                    place.clone()
                }
            };
            Code::Run(Run {
                body: run
                    .body
                    .iter()
                    .map(|node| node.map(place_of, Expr::clone, |id| id))
                    .collect(),
                ..run
            })
        }
        other => other.map_children(&mut |child| redirected(child, partials, partial)),
    }
}
