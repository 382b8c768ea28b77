//! Writes out the loops whose iterations advance together, as vectors and as unrolled copies.
//!
//! Where the copies disagree on the bounds of an inner loop, they share the range that all of them have,
//! and each runs the rest of its range alone.

use std::collections::HashMap;

use itertools::Itertools;
use lory_scop::plan::Mode;
use lory_scop::{Cond, Expr, LocalId, Node, NodeId, Scop, Var};

use super::addresses;
use crate::Target;
use crate::code::{Code, Combine, For, Parallelism, Place, Register, RegisterId, Run};

/// One of the iterations that advance together, or a vector of them.
#[derive(Clone)]
struct Replica {
    values: HashMap<Var, Expr>,
    registers: HashMap<RegisterId, RegisterId>,
    active: Cond,
}

#[derive(Clone)]
struct Group {
    copies: Vec<Replica>,
    lanes: u32,
    in_loop: Cond,
    /// This is a short stretch, so its code should be short too.
    is_ragged: bool,
}

struct Expander<'a> {
    scop: &'a Scop,
    registers: &'a mut Vec<Register>,
    target: Target,
    next_local: usize,
}

pub fn expand(code: &Code, scop: &Scop, registers: &mut Vec<Register>, target: Target) -> Code {
    let copy = Replica {
        values: HashMap::new(),
        registers: HashMap::new(),
        active: Cond::TRUE,
    };
    let group = Group {
        copies: vec![copy],
        lanes: 1,
        in_loop: Cond::TRUE,
        is_ragged: false,
    };
    Expander {
        scop,
        registers,
        target,
        next_local: code.unused_local(),
    }
    .code(code, &group)
}

impl Replica {
    fn expr(&self, expr: &Expr) -> Expr {
        expr.substitute(&|var| self.values.get(&var).cloned())
    }

    fn cond(&self, condition: &Cond) -> Cond {
        condition.map(&mut |expr| self.expr(expr))
    }

    fn place(&self, place: &Place) -> Place {
        match place {
            Place::Register(id) => Place::Register(*self.registers.get(id).unwrap_or(id)),
            _ => place.map(&|expr| self.expr(expr)),
        }
    }

    fn under(&self, condition: Cond) -> Replica {
        Replica {
            active: self.active.clone().and(condition),
            ..self.clone()
        }
    }

    /// The part of its condition that is the same in all lanes, and the rest.
    fn split_active(&self) -> (Cond, Cond) {
        let (mask, uniform): (Vec<Cond>, Vec<Cond>) = self
            .active
            .conjuncts()
            .iter()
            .cloned()
            .partition(|part| part.uses(Var::Lane));
        (Cond::all(uniform), Cond::all(mask))
    }
}

impl Group {
    fn with(&self, copies: impl IntoIterator<Item = Replica>) -> Group {
        Group {
            copies: copies.into_iter().collect(),
            in_loop: self.in_loop.clone(),
            ..*self
        }
    }

    fn is_plain(&self) -> bool {
        self.lanes == 1 && self.copies.len() == 1 && !self.is_ragged
    }

    fn last_lane(&self) -> Expr {
        i128::from(self.lanes - 1).into()
    }

    fn over_lanes(&self, expr: &Expr) -> (Expr, Expr) {
        expr.range_over(Var::Lane, &0.into(), &self.last_lane())
    }

    /// Each copy once for each of `count` consecutive vectors of `inner`'s iterations.
    fn unrolled(&self, inner: &For, lanes: u32, count: u32) -> Group {
        let lane = if lanes > 1 {
            Expr::from(Var::Lane)
        } else {
            Expr::default()
        };
        let copies = itertools::iproduct!(&self.copies, 0..count).map(|(copy, index)| {
            let mut copy = copy.clone();
            copy.values.insert(
                Var::Local(inner.var),
                (&lane + i128::from(index * lanes)) * inner.step + inner.var,
            );
            copy
        });
        Group {
            lanes: self.lanes * lanes,
            ..self.with(copies)
        }
    }
}

impl Expander<'_> {
    fn name(&mut self, value: Expr, code: &mut Vec<Code>) -> Expr {
        if value.size() <= 1 && value.is_linear() {
            return value;
        }
        self.next_local += 1;
        code.push(Code::Let(LocalId(self.next_local - 1), value));
        LocalId(self.next_local - 1).into()
    }

    fn code(&mut self, code: &Code, group: &Group) -> Code {
        match code {
            Code::Block(parts) => Code::block(parts.iter().map(|part| self.code(part, group))),
            // One prefetch serves all lanes. Only tiles, kernels and threads have the others, outside lockstep.
            Code::Let(..) | Code::Set(..) | Code::Prefetch(_) => code.clone(),
            Code::Combine(step) => Code::Combine(Box::new(Combine {
                to: group.copies[0].place(&step.to),
                ..(**step).clone()
            })),
            Code::If(condition, then, otherwise) => {
                match group
                    .copies
                    .iter()
                    .map(|copy| copy.cond(condition))
                    .all_equal_value()
                {
                    Ok(shared) if !shared.uses(Var::Lane) => {
                        Code::either(shared, self.code(then, group), self.code(otherwise, group))
                    }
                    _ => Code::block(
                        [(then, condition.clone()), (otherwise, !condition.clone())].map(
                            |(side, holds)| {
                                self.code(
                                    side,
                                    &group.with(
                                        group
                                            .copies
                                            .iter()
                                            .map(|copy| copy.under(copy.cond(&holds))),
                                    ),
                                )
                            },
                        ),
                    ),
                }
            }
            Code::Declare(declared, body) => {
                let (mut group, mut fresh) = (group.clone(), Vec::new());
                for copy in &mut group.copies {
                    for &id in declared {
                        fresh.push(RegisterId(self.registers.len()));
                        copy.registers.insert(id, RegisterId(self.registers.len()));
                        self.registers.push(Register {
                            ty: self.registers[id].ty,
                            lanes: self.registers[id].lanes * group.lanes,
                        });
                    }
                }
                Code::declare(fresh, self.code(body, &group))
            }
            Code::Run(run) => Code::block(
                group
                    .copies
                    .iter()
                    .map(|copy| Expander::run(run, copy, group)),
            ),
            Code::For(inner) => self.split_loop(inner, group),
        }
    }

    fn run(run: &Run, copy: &Replica, group: &Group) -> Code {
        let place_of = |place: &Place| copy.place(place);
        let body = run
            .body
            .iter()
            .map(|node| node.map(place_of, |expr| copy.expr(expr), |id| id))
            .collect();
        let ((uniform, active), instance) = (
            copy.split_active(),
            run.instance.iter().map(|value| copy.expr(value)).collect(),
        );
        Code::when(
            uniform,
            Code::Run(Run {
                statement: run.statement,
                instance,
                body,
                lanes: run.lanes * group.lanes,
                in_loop: group.in_loop.clone(),
                active,
                used: copy.cond(&run.used),
            }),
        )
    }

    /// Splits off the iterations of `inner` that not all copies have.
    fn split_loop(&mut self, inner: &For, group: &Group) -> Code {
        let shared = |bound: &Expr| {
            group
                .copies
                .iter()
                .map(|copy| copy.expr(bound))
                .all_equal_value()
                .ok()
                .filter(|bound| !bound.uses(Var::Lane))
        };
        let (first, last) = (shared(&inner.first), shared(&inner.last));
        let all_active = Cond::all(group.copies.iter().map(|copy| {
            copy.active
                .throughout(Var::Lane, &0.into(), &group.last_lane())
        }));
        if let (Some(first), Some(last), true) = (&first, &last, all_active.is_true()) {
            return self.shared_loop(inner, first.clone(), last.clone(), group);
        }
        if inner.step != 1 && first.is_none() {
            let on_step = Cond::zero((Expr::from(inner.var) - &inner.first).modulo(inner.step));
            return self.split_loop(
                &For {
                    step: 1,
                    body: Code::when(on_step, inner.body.clone()),
                    ..inner.clone()
                },
                group,
            );
        }
        if group.is_ragged {
            return self.each_alone(inner, group, None, None);
        }
        let mut parts = Vec::new();
        let latest_first = Expr::greatest(
            group
                .copies
                .iter()
                .map(|copy| group.over_lanes(&copy.expr(&inner.first)).1),
        )
        .unwrap_or_default();
        let earliest_last = Expr::least(
            group
                .copies
                .iter()
                .map(|copy| group.over_lanes(&copy.expr(&inner.last)).0),
        )
        .unwrap_or_default();
        let start = self.name(latest_first, &mut parts);
        let count = Expr::select(
            all_active.clone(),
            Expr::max_of((earliest_last - &start).floor_div(inner.step) + 1, 0.into()),
            0.into(),
        );
        let end = self.name(&start + count * inner.step, &mut parts);
        parts.extend(
            first
                .is_none()
                .then(|| self.each_alone(inner, group, None, Some(&start - 1))),
        );
        parts.push(self.shared_loop(
            inner,
            start,
            &end - 1,
            &group.with(group.copies.iter().map(|copy| Replica {
                active: Cond::TRUE,
                ..copy.clone()
            })),
        ));
        parts.extend(
            (last.is_none() || !all_active.is_true())
                .then(|| self.each_alone(inner, group, Some(end), None)),
        );
        Code::block(parts)
    }

    /// Each copy runs its own iterations between `from` and `until`.
    fn each_alone(
        &mut self,
        inner: &For,
        group: &Group,
        from: Option<Expr>,
        until: Option<Expr>,
    ) -> Code {
        let alone = |copy: &Replica| {
            let (first, last, (uniform, mask)) = (
                copy.expr(&inner.first),
                copy.expr(&inner.last),
                copy.split_active(),
            );
            let in_bounds = [Cond::le(&first, inner.var), Cond::le(inner.var, &last)]
                .into_iter()
                .filter(|bound| bound.uses(Var::Lane));
            let single = Group {
                is_ragged: true,
                ..group.with([Replica {
                    active: mask.and(Cond::all(in_bounds)),
                    ..copy.clone()
                }])
            };
            let first = from.clone().unwrap_or_else(|| group.over_lanes(&first).0);
            let last = Expr::least(until.clone().into_iter().chain([group.over_lanes(&last).1]))
                .unwrap_or_default();
            Code::when(
                uniform,
                For::new(
                    inner.var,
                    first,
                    last,
                    inner.step,
                    self.code(&inner.body, &single),
                )
                .into(),
            )
        };
        Code::block(group.copies.iter().map(alone))
    }

    /// All copies run `inner` from `first` to `last`.
    fn shared_loop(&mut self, inner: &For, first: Expr, last: Expr, group: &Group) -> Code {
        let (lanes, copies) = match inner.mode {
            _ if group.is_ragged => (1, 1),
            Mode::Vector { lanes, copies }
                if group.lanes == 1 && writes_by_lane(&inner.body, inner.var) =>
            {
                (lanes, copies)
            }
            Mode::Jammed { copies } => (1, copies),
            _ => (1, 1),
        };
        if lanes * copies == 1 {
            let body = self.code(&inner.body, group);
            let parallelism = if group.is_plain() {
                inner.parallelism
            } else {
                Parallelism::None
            };
            // LLVM's vectorizer would compute in every lane what a guard skips.
            let may_raise =
                |code: &Code| matches!(code, Code::If(..)) && code.may_raise(&self.scop.operations);
            let is_guarded = inner.is_innermost() && body.any(&may_raise);
            let is_short =
                (&last - &first).as_constant().is_some_and(|span| span < 8) && !group.is_ragged;
            let would_scatter =
                self.target.has_avx512 && !is_short && addresses::stores_down_columns(inner);
            return For {
                parallelism,
                threads: inner.threads.clone(),
                chunk_last: inner.chunk_last,
                is_final: inner.is_final
                    || is_guarded
                    || would_scatter
                    || !(group.is_plain() || is_short),
                ..For::new(inner.var, first, last, inner.step, body)
            }
            .into();
        }
        let mut parts = Vec::new();
        let masks = lanes > 1
            && self.has_masks(&inner.body)
            && !addresses::scatters(self.scop, inner, self.target);
        let mut start = first.clone();
        let masked = |this: &mut Self, first: &Expr, last: &Expr| {
            let in_loop = Cond::le(Expr::from(Var::Lane) * inner.step + inner.var, last);
            let body = this.code(
                &inner.body,
                &Group {
                    in_loop,
                    ..group.unrolled(inner, lanes, 1)
                },
            );
            Code::from(For::new(
                inner.var,
                first,
                last,
                i128::from(lanes) * inner.step,
                body,
            ))
        };
        let in_copy = |expr: &Expr| group.copies[0].expr(expr);
        if masks
            && let Some(count) =
                addresses::before_alignment(self.scop, inner, [&start, &last], lanes, &in_copy)
        {
            let aligned = self.name(&start + count, &mut parts);
            parts.push(masked(self, &start, &(&aligned - 1)));
            start = aligned;
        }
        // The widest strips first, then single vectors where the rest cannot be masked.
        for count in [
            Some(copies),
            (copies > 1 && lanes > 1 && !masks).then_some(1),
        ]
        .into_iter()
        .flatten()
        {
            let stride = i128::from(lanes * count) * inner.step;
            let strips = Expr::max_of((&last - &start + inner.step).floor_div(stride), 0.into());
            let body = self.code(&inner.body, &group.unrolled(inner, lanes, count));
            // Threads need the strips.
            let crowds = match inner.mode {
                Mode::Jammed { .. } if inner.threads.is_none() => {
                    addresses::crowds_cache(self.scop, &body, inner.var)
                }
                _ => Cond::FALSE,
            };
            let strip_fits = match inner.mode {
                Mode::Jammed { .. } => {
                    Cond::between(&first, &inner.var.into(), &(&last - stride + inner.step))
                }
                _ => Cond::TRUE,
            };
            let end = self.name(
                &start + Expr::select(crowds, 0.into(), strips) * stride,
                &mut parts,
            );
            parts.push(
                For {
                    threads: inner.threads.clone().filter(|_| count == copies),
                    strip_fits,
                    ..For::new(inner.var, start, &end - 1, stride, body)
                }
                .into(),
            );
            start = end;
        }
        parts.push(match masks {
            true => masked(self, &start, &last),
            false => For::new(
                inner.var,
                start,
                last,
                inner.step,
                self.code(&inner.body, group),
            )
            .into(),
        });
        Code::block(parts)
    }

    fn has_masks(&self, body: &Code) -> bool {
        let is_maskable = |run: &Run, index: usize| {
            self.target
                .has_masks(Node::type_of(&run.body, NodeId(index), &self.scop.operations).bytes())
        };
        body.runs().all(|run| {
            run.body.iter().enumerate().all(|(index, node)| {
                node.place().is_none_or(|place| {
                    matches!(place, Place::Register(_)) || is_maskable(run, index)
                })
            })
        })
    }
}

/// Whether each iteration of the loop over `var` writes places of its own. isl can reduce a subscript
/// to a constant where a statement runs in only one iteration.
fn writes_by_lane(body: &Code, var: LocalId) -> bool {
    let declared = body
        .walk()
        .filter_map(|code| {
            if let Code::Declare(registers, _) = code {
                Some(registers)
            } else {
                None
            }
        })
        .flatten()
        .collect_vec();
    body.runs()
        .flat_map(|run| &run.body)
        .filter(|node| node.is_store())
        .filter_map(Node::place)
        .all(|place| match place {
            Place::Register(id) => declared.contains(&id),
            _ => place.exprs().iter().any(|expr| expr.uses(Var::Local(var))),
        })
}
