//! Cuts a threaded loop that carries reductions into a fixed number of slices. Each slice has partial
//! results of its own, and those are combined in order, so the bits do not depend on the threads.
//!
//! ```text
//! for (i = 0; i < n; i++)        for (s = 0; s < 64; s++) {    // on threads
//!   sum += a[i];                   partial[s] = 0;
//!                                  for (i in slice s) partial[s] += a[i];
//!                                }
//!                                for (s = 0; s < 64; s++) sum += partial[s];
//! ```

use itertools::Itertools;
use lory_schedule::plan::reduction_slices;
use lory_scop::{ArrayId, Expr, LocalId, ReductionOperator, Scop, StmtId, Type, Var};

use super::placement::Placement;
use super::tree::{Code, For, Parallelism, Planned};
use crate::code::Combine;
use crate::place::Place;
use crate::run::Run;

pub fn slice_reductions(code: Code, scop: &Scop, placement: &mut Placement) -> Code {
    let unused = code.unused_local();
    let mut slicer = Slicer {
        scop,
        placement,
        slice: unused,
        length: LocalId(unused.0 + 1),
    };
    slicer.visit(code)
}

struct Slicer<'a> {
    scop: &'a Scop,
    placement: &'a mut Placement,
    /// The variables for a slice's number and length. Those after `length` are free too.
    slice: LocalId,
    length: LocalId,
}

/// A statement whose updates get partial results.
struct Reduction {
    statement: StmtId,
    operator: ReductionOperator,
    ty: Type,
    /// What the statement updates, with a variable in place of each of `moving`.
    whole: Place,
    moving: Vec<MovingSubscript>,
}

/// A subscript of a reduction's target that changes within the threaded loop.
struct MovingSubscript {
    position: usize,
    var: LocalId,
    extent: (Expr, Expr),
}

impl Reduction {
    /// The cell of `partials` that stands for `element` in `slice`.
    fn partial(&self, partials: ArrayId, slice: LocalId, element: &Place) -> Place {
        let cell = self
            .moving
            .iter()
            .map(|moving| &element.exprs()[moving.position]);
        Place::Element {
            array: partials,
            subscripts: [slice.into()].into_iter().chain(cell.cloned()).collect(),
            ty: self.ty,
            align: 1,
        }
    }

    fn is_target(&self, place: &Place) -> bool {
        *place == self.whole || (place.array().is_some() && place.array() == self.whole.array())
    }

    fn combine_all_cells(&self, from: Option<Place>, to: Place) -> Code {
        let step = Code::Combine(Box::new(Combine {
            operator: self.operator,
            ty: self.ty,
            from,
            to,
        }));
        self.moving.iter().rfold(step, |body, moving| {
            let (first, last) = &moving.extent;
            For::new(moving.var, first, last, 1, body).into()
        })
    }
}

fn carried_reductions(inner: &For) -> &[StmtId] {
    let threads = inner.notes.threads.as_ref();
    threads.map_or(&[], |threads| &threads.partials)
}

impl Slicer<'_> {
    fn visit(&mut self, code: Code) -> Code {
        match code {
            Code::For(inner) if !carried_reductions(&inner).is_empty() => self.sliced(*inner),
            other => other.map_children(&mut |child| self.visit(child)),
        }
    }

    /// Nothing if the statement does not run in `inner`.
    fn reduction(&self, inner: &For, statement: StmtId) -> Option<Reduction> {
        let model = &self.scop.statements[statement];
        let reduction = model.reduction(&self.scop.operations)?;
        let runs = inner.body.runs().filter(|run| run.statement == statement);
        let targets = runs.flat_map(Run::written_places).collect_vec();
        let (mut whole, mut moving) = ((*targets.first()?).clone(), Vec::new());
        if let Place::Element {
            array, subscripts, ..
        } = &mut whole
        {
            let is_defined_inside = |var| matches!(var, Var::Local(id) if id >= inner.var);
            for (position, subscript) in subscripts.iter_mut().enumerate() {
                let differs = |other: &&Place| other.exprs()[position] != *subscript;
                if subscript.mentions(&is_defined_inside) || targets.iter().any(differs) {
                    let var = LocalId(self.length.0 + 1 + moving.len());
                    moving.push(MovingSubscript {
                        position,
                        var,
                        extent: self.placement.layout.arrays[*array].extents[position].clone(),
                    });
                    *subscript = var.into();
                }
            }
        }
        Some(Reduction {
            statement,
            operator: reduction.operator,
            ty: model.accesses[reduction.write].ty,
            whole,
            moving,
        })
    }

    fn sliced(&mut self, mut inner: For) -> Code {
        let (slice, length) = (self.slice, self.length);
        let reductions = carried_reductions(&inner)
            .iter()
            .filter_map(|&id| self.reduction(&inner, id))
            .collect_vec();
        let has_array = |reduction: &Reduction| !reduction.moving.is_empty();
        let slices = reduction_slices(reductions.iter().any(has_array));
        let (mut clear, mut combine) = (Vec::new(), Vec::new());
        for reduction in &reductions {
            let extents = reduction.moving.iter().map(|moving| moving.extent.clone());
            let partials =
                self.placement
                    .allocate_partials(reduction.ty, slices, extents.collect());
            let partial = |element: &Place| reduction.partial(partials, slice, element);
            let redirected = |place: &Place| match reduction.is_target(place) {
                true => partial(place),
                false => place.clone(),
            };
            inner.body = inner
                .body
                .map_runs(&|run| match run.statement == reduction.statement {
                    true => run.map_places(redirected),
                    false => run,
                });
            let whole = &reduction.whole;
            clear.push(reduction.combine_all_cells(None, partial(whole)));
            combine.push(reduction.combine_all_cells(Some(partial(whole)), whole.clone()));
        }
        let trips = (&inner.last - &inner.first).floor_div(inner.step) + 1;
        let slice_length = Expr::max_of(trips.ceil_div(slices), 1.into()) * inner.step;
        let on_threads = Planned {
            threads: inner.notes.threads.take(),
            parallelism: Parallelism::Full,
            ..Planned::default()
        };
        inner.first = &inner.first + Expr::from(slice) * length;
        inner.last = Expr::min_of(&inner.first + length - 1, inner.last);
        let each_slice = |body| For::new(slice, 0, slices - 1, 1, body);
        let compute = Code::block(clear.into_iter().chain([inner.into()]));
        Code::block([
            Code::Let(length, slice_length),
            each_slice(compute).with_notes(on_threads).into(),
            each_slice(Code::block(combine)).into(),
        ])
    }
}
