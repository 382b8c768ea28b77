//! Vectorization and unroll-and-jam. Both run several iterations of a loop through its body together, statement by
//! statement: as the lanes of vectors, as unrolled copies, or as both.
//!
//! Where those iterations disagree on the bounds of an inner loop, they share the range that all of them have,
//! and each copy runs the rest of its range alone. Jamming `i` by two:
//!
//! ```text
//! for (i = 0; i < n; i++)          for (i = 0; i + 1 < n; i += 2) {
//!   for (j = 0; j <= i; j++)         for (j = 0; j <= i; j++) { S(i, j); S(i + 1, j); }
//!     S(i, j);                       for (j = i + 1; j <= i + 1; j++) S(i + 1, j);
//!                                  }
//!                                  // and the last i, if n is odd
//! ```
//!
//! A condition on which they disagree becomes a branch for each copy, and a mask for its lanes.

use itertools::Itertools;
use lory_schedule::plan::Mode;
use lory_scop::{Cond, Expr, LocalId, Var};

use super::addresses;
use super::context::Context;
use super::expanded::{Code, Expanded, For};
use super::interior::Interior;
use super::replicas::{Activity, Group, Replica};
use crate::ast::tree::{self as ast, Parallelism};
use crate::code::Combine;
use crate::place::{Place, RegisterId, Registers};
use crate::run::Run;

/// LLVM may unroll a loop of at most this many iterations, whatever is around it.
const SHORT_LOOP: i128 = 8;

pub fn vectorize_and_unroll(code: &ast::Code, context: Context, registers: &mut Registers) -> Code {
    let mut expander = Expander {
        context,
        registers,
        next_local: code.unused_local(),
    };
    expander.code(code, &Group::single())
}

struct Expander<'a> {
    context: Context<'a>,
    registers: &'a mut Registers,
    next_local: LocalId,
}

/// A loop that all copies of `group` run from `first` to `last`.
struct SharedLoop<'l> {
    planned: &'l ast::For,
    first: Expr,
    last: Expr,
    group: &'l Group,
}

impl Expander<'_> {
    /// Appends to `code` a `Let` for `value` and returns its variable. A value that is trivial to compute is returned
    /// as is.
    fn name(&mut self, value: Expr, code: &mut Vec<Code>) -> Expr {
        if value.size() <= 1 && value.is_linear() {
            return value;
        }
        let var = self.next_local;
        self.next_local.0 += 1;
        code.push(Code::Let(var, value));
        var.into()
    }

    fn code(&mut self, code: &ast::Code, group: &Group) -> Code {
        match code {
            ast::Code::Block(parts) => Code::block(parts.iter().map(|part| self.code(part, group))),
            // Only tiles, kernels and threads name variables, and no loop around those is unrolled.
            ast::Code::Let(var, value) => Code::Let(*var, value.clone()),
            ast::Code::Set(var, value) => Code::Set(*var, value.clone()),
            // One prefetch serves all lanes.
            ast::Code::Prefetch(place) => Code::Prefetch(place.clone()),
            ast::Code::Combine(step) => Code::Combine(Box::new(Combine {
                to: group.copies[0].place(&step.to),
                ..(**step).clone()
            })),
            ast::Code::If(condition, then, otherwise) => match group.shared_cond(condition) {
                Some(shared) => {
                    Code::either(shared, self.code(then, group), self.code(otherwise, group))
                }
                None => Code::block([
                    self.code(then, &group.under(condition)),
                    self.code(otherwise, &group.under(&!condition.clone())),
                ]),
            },
            ast::Code::Declare(declared, body) => self.declare(declared, body, group.clone()),
            ast::Code::Run(run) => {
                Code::block(group.copies.iter().map(|copy| replicate(run, copy, group)))
            }
            ast::Code::For(inner) => self.split_loop(inner, group),
        }
    }

    fn declare(&mut self, declared: &[RegisterId], body: &ast::Code, mut group: Group) -> Code {
        let mut fresh = Vec::new();
        for copy in &mut group.copies {
            for &id in declared {
                let register = self.registers[id];
                let private =
                    self.registers
                        .add(register.ty, register.lanes * group.lanes, register.role);
                copy.registers.insert(id, private);
                fresh.push(private);
            }
        }
        Code::declare(fresh, self.code(body, &group))
    }

    /// Splits off the iterations of `inner` that not all copies and lanes have.
    fn split_loop(&mut self, inner: &ast::For, group: &Group) -> Code {
        let (first, last) = (
            group.shared_expr(&inner.first),
            group.shared_expr(&inner.last),
        );
        let all_active = group.all_active();
        if let (Some(first), Some(last), true) = (&first, &last, all_active.is_true()) {
            return self.shared_loop(&SharedLoop {
                planned: inner,
                first: first.clone(),
                last: last.clone(),
                group,
            });
        }
        if inner.step != 1 && first.is_none() {
            // Strided copies that start at different values may share no iteration. So the loop gets step 1, and each
            // copy tests for its own values.
            let on_step = Cond::zero((Expr::from(inner.var) - &inner.first).modulo(inner.step));
            let dense = ast::For {
                step: 1,
                body: ast::Code::when(on_step, inner.body.clone()),
                ..inner.clone()
            };
            return self.split_loop(&dense, group);
        }
        if group.is_ragged {
            return self.each_alone(inner, group, None, None);
        }
        let copies = || group.copies.iter();
        let firsts = copies().map(|copy| group.greatest_in_lanes(&copy.expr(&inner.first)));
        let lasts = copies().map(|copy| group.least_in_lanes(&copy.expr(&inner.last)));
        let earliest_last = Expr::least(lasts).unwrap_or_default();
        let mut code = Vec::new();
        let start = self.name(Expr::greatest(firsts).unwrap_or_default(), &mut code);
        let count = Expr::max_of((earliest_last - &start).floor_div(inner.step) + 1, 0.into());
        let count = Expr::select(all_active.clone(), count, 0.into());
        let end = self.name(&start + count * inner.step, &mut code);
        if first.is_none() {
            code.push(self.each_alone(inner, group, None, Some(&start - 1)));
        }
        code.push(self.shared_loop(&SharedLoop {
            planned: inner,
            first: start,
            last: &end - 1,
            group: &group.with(copies().map(|copy| copy.active_where(Cond::TRUE))),
        }));
        if last.is_none() || !all_active.is_true() {
            code.push(self.each_alone(inner, group, Some(end), None));
        }
        Code::block(code)
    }

    /// One copy after another runs those of its iterations that are between `from` and `until`. Neighbours with the same
    /// iterations stay together.
    fn each_alone(
        &mut self,
        inner: &ast::For,
        group: &Group,
        from: Option<Expr>,
        until: Option<Expr>,
    ) -> Code {
        let iterations = |copy: &Replica| {
            let Activity { uniform, by_lane } = copy.activity();
            (
                copy.expr(&inner.first),
                copy.expr(&inner.last),
                uniform,
                by_lane,
            )
        };
        let alone = |copies: &[Replica]| {
            let (first, last, uniform, by_lane) = iterations(&copies[0]);
            let in_bounds = [Cond::le(&first, inner.var), Cond::le(inner.var, &last)]
                .into_iter()
                .filter(|bound| bound.uses(Var::Lane));
            let is_active = by_lane.and(Cond::all(in_bounds));
            let ragged = Group {
                is_ragged: true,
                ..group.with(
                    copies
                        .iter()
                        .map(|copy| copy.active_where(is_active.clone())),
                )
            };
            let first = from.clone().unwrap_or_else(|| group.least_in_lanes(&first));
            let lasts = until
                .clone()
                .into_iter()
                .chain([group.greatest_in_lanes(&last)]);
            let last = Expr::least(lasts).unwrap_or_default();
            let body = self.code(&inner.body, &ragged);
            Code::when(
                uniform,
                For::new(inner.var, first, last, inner.step, body).into(),
            )
        };
        let alike = group.copies.chunk_by(|a, b| iterations(a) == iterations(b));
        Code::block(alike.map(alone))
    }

    fn shared_loop(&mut self, shared: &SharedLoop) -> Code {
        let (inner, group) = (shared.planned, shared.group);
        let (lanes, copies) = match inner.notes.mode {
            _ if group.is_ragged => (1, 1),
            Mode::Vector { .. } if group.lanes > 1 || !writes_by_lane(inner) => (1, 1),
            mode => mode.lanes_and_copies(),
        };
        if lanes * copies == 1 {
            return self.sequential_loop(shared);
        }
        let has_masks =
            lanes > 1 && self.has_masks(&inner.body) && !addresses::scatters(self.context, inner);
        let (mut code, mut start) = (Vec::new(), shared.first.clone());
        let bounds = [&shared.first, &shared.last];
        let placed = |expr: &Expr| group.copies[0].expr(expr);
        if has_masks
            && let Some(count) =
                addresses::before_alignment(self.context, inner, bounds, lanes, &placed)
        {
            let aligned = self.name(&start + count, &mut code);
            code.push(self.masked_loop(shared, lanes, start, &aligned - 1));
            start = aligned;
        }
        start = self.whole_strips(shared, lanes, copies, start, &mut code);
        if has_masks {
            code.push(self.masked_loop(shared, lanes, start, shared.last.clone()));
        } else {
            if copies > 1 && lanes > 1 {
                start = self.whole_strips(shared, lanes, 1, start, &mut code);
            }
            let body = self.code(&inner.body, group);
            code.push(For::new(inner.var, start, &shared.last, inner.step, body).into());
        }
        Code::block(code)
    }

    fn sequential_loop(&mut self, shared: &SharedLoop) -> Code {
        let (inner, group) = (shared.planned, shared.group);
        let body = self.code(&inner.body, group);
        // LLVM's vectorizer would compute in every lane what a branch skips.
        let operations = &self.context.scop.operations;
        let guards_exception = |code: &Code| {
            matches!(code, Code::If(..)) && code.nodes().any(|node| node.may_raise(operations))
        };
        let is_guarded = inner.is_innermost() && body.walk().any(guards_exception);
        let span = (&shared.last - &shared.first).as_constant();
        let is_short = span.is_some_and(|span| span < SHORT_LOOP) && !group.is_ragged;
        let would_scatter = self.context.target.has_avx512
            && !is_short
            && addresses::stores_apart(self.context.layout, inner);
        let notes = Expanded {
            threads: inner.notes.threads.clone(),
            is_parallel: group.is_single() && inner.notes.parallelism == Parallelism::Full,
            is_final: inner.notes.is_final
                || is_guarded
                || would_scatter
                || !(group.is_single() || is_short),
            strip_fits: Cond::TRUE,
        };
        let sequential = For::new(inner.var, &shared.first, &shared.last, inner.step, body);
        sequential.with_notes(notes).into()
    }

    /// A loop of one vector for each iteration, with a mask for the lanes past `last`.
    fn masked_loop(&mut self, shared: &SharedLoop, lanes: u32, first: Expr, last: Expr) -> Code {
        let inner = shared.planned;
        let group = Group {
            in_loop: Cond::le(Expr::from(Var::Lane) * inner.step + inner.var, &last),
            ..shared.group.unrolled(inner, lanes, 1)
        };
        let body = self.code(&inner.body, &group);
        For::new(inner.var, first, last, i128::from(lanes) * inner.step, body).into()
    }

    /// Adds to `code` a loop from `start` over as many strips of `copies` vectors as fit. Returns where it ends.
    fn whole_strips(
        &mut self,
        shared: &SharedLoop,
        lanes: u32,
        copies: u32,
        start: Expr,
        code: &mut Vec<Code>,
    ) -> Expr {
        let (inner, last) = (shared.planned, &shared.last);
        let stride = i128::from(lanes * copies) * inner.step;
        let mut strips = Expr::max_of((last - &start + inner.step).floor_div(stride), 0.into());
        let strip = shared.group.unrolled(inner, lanes, copies);
        let mut body = self.code(&inner.body, &strip);
        if let Some(interior) = Interior::of(inner).filter(|_| lanes > 1) {
            let is_inside = strip.under(&interior.condition).all_active();
            body = Code::either(is_inside, self.code(&interior.body, &strip), body);
        }
        let mut notes = Expanded::default();
        if inner.notes.mode.lanes_and_copies() == (lanes, copies) {
            notes.threads = inner.notes.threads.clone();
        }
        if let Mode::Jammed { .. } = inner.notes.mode {
            let last_start = last - stride + inner.step;
            notes.strip_fits = Cond::between(&shared.first, &inner.var.into(), last_start);
            // Only the strips go to threads, so a threaded loop keeps them in any case.
            if notes.threads.is_none() {
                let crowds = addresses::crowds_cache(self.context.layout, &body, inner.var);
                strips = Expr::select(crowds, 0.into(), strips);
            }
        }
        let end = self.name(&start + strips * stride, code);
        let over_strips = For::new(inner.var, start, &end - 1, stride, body);
        code.push(over_strips.with_notes(notes).into());
        end
    }

    /// Whether the target can mask every access to memory in `body`.
    fn has_masks(&self, body: &ast::Code) -> bool {
        let context = self.context;
        body.runs().all(|run| {
            let is_in_memory = |place: &Place| place.register().is_none();
            let mut accesses = run
                .nodes()
                .filter(|(_, node)| node.place().is_some_and(is_in_memory));
            accesses.all(|(id, _)| context.target.has_masks(context.type_of(run, id).bytes()))
        })
    }
}

fn replicate(run: &Run, copy: &Replica, group: &Group) -> Code {
    let Activity { uniform, by_lane } = copy.activity();
    let nodes = run.body.iter();
    let nodes =
        nodes.map(|node| node.map(|place| copy.place(place), |expr| copy.expr(expr), |id| id));
    let replica = Run {
        statement: run.statement,
        instance: run.instance.iter().map(|value| copy.expr(value)).collect(),
        body: nodes.collect(),
        lanes: run.lanes * group.lanes,
        in_loop: group.in_loop.clone(),
        active: by_lane,
        used: copy.cond(&run.used),
    };
    Code::when(uniform, Code::Run(replica))
}

/// Whether no two iterations of `inner` write the same place. isl can reduce a subscript to a constant where a
/// statement runs in only one iteration.
fn writes_by_lane(inner: &ast::For) -> bool {
    let private = inner.body.declared_registers().collect_vec();
    inner.body.written_places().all(|place| match place {
        Place::Register(id) => private.contains(id),
        _ => place.uses(Var::Local(inner.var)),
    })
}
