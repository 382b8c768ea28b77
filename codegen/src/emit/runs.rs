//! The nodes of a statement. In vector code, a value that is the same in all lanes stays a scalar.

use std::ops::Range;

use itertools::Itertools;
use llvm::{FloatPredicate, IntPredicate, Op, Value};
use lory_scop::{Cond, Node, NodeId, Operation, Type, needed_under};

use super::control::RARELY;
use super::idle_lanes::{Argument, Predicate};
use super::memory::Operand;
use super::{Emitter, source};
use crate::code::{Place, Run};

/// The lanes in which a node takes effect. Nothing stands for all.
#[derive(Clone, Copy)]
struct Masks<'ir> {
    memory: Option<Value<'ir>>,
    registers: Option<Value<'ir>>,
    /// Of those in `memory`, the ones that may raise floating-point exceptions.
    used: Option<Value<'ir>>,
}

/// Consecutive nodes of a run that are needed under one guard.
struct Stretch<'r, 'ir> {
    run: &'r Run,
    nodes: Range<usize>,
    masks: Masks<'ir>,
    /// What is left of the guard to respect, where no branch has settled it.
    guard: Option<Value<'ir>>,
    is_branched: bool,
}

type Values<'ir> = Vec<Option<Value<'ir>>>;

impl<'ir> Emitter<'_, 'ir> {
    pub(super) fn run(&mut self, run: &Run) {
        let ir = self.ir;
        ir.take_location(source(self.scop.statements[run.statement].origin));
        self.lane = Some(if run.lanes > 1 {
            ir.int_vector(ir.int_type(64), 0..run.lanes.into())
        } else {
            self.index(0)
        });
        let mut mask_of =
            |condition: &Cond| (!condition.is_true()).then(|| self.condition(condition));
        let [in_loop, active, used] = [&run.in_loop, &run.active, &run.used].map(&mut mask_of);
        let masks = Masks {
            memory: self.both(in_loop, active),
            registers: active,
            used,
        };
        match masks.memory.filter(|_| active.is_some()) {
            // What all lanes share is computed without a mask, which is only safe if one of them runs.
            Some(lanes) => {
                self.when(self.any_lane(lanes), None, |this| this.nodes(run, masks));
            }
            None => self.nodes(run, masks),
        }
        self.lane = None;
    }

    /// `second` may be poison where `first` is false.
    fn both(&self, first: Option<Value<'ir>>, second: Option<Value<'ir>>) -> Option<Value<'ir>> {
        first
            .zip(second)
            .map(|(first, second)| self.select(first, second, self.truth(false)))
            .or(first)
            .or(second)
    }

    fn nodes(&mut self, run: &Run, masks: Masks<'ir>) {
        let input = |node: &Node<Place>| match node {
            Node::Input(input, _) => Some(self.ir.source_value(source(*input))),
            _ => None,
        };
        let mut values: Values<'ir> = run.body.iter().map(input).collect();
        let guards = needed_under(&run.body, &self.scop.operations);
        let computed = (0..run.body.len())
            .filter(|&index| values[index].is_none())
            .collect_vec();
        for alike in computed.chunk_by(|&a, &b| guards[a] == guards[b]) {
            let guard = guards[alike[0]].map(|guard| values[guard.0].expect("a guard has a value"));
            let nodes = alike[0]..alike[alike.len() - 1] + 1;
            self.branch_around(
                Stretch {
                    run,
                    nodes,
                    masks,
                    guard,
                    is_branched: false,
                },
                &mut values,
            );
        }
    }

    /// Skips a stretch where its guard holds in no lane, as the source does, so that a rare case costs little.
    fn branch_around(&mut self, stretch: Stretch<'_, 'ir>, values: &mut Values<'ir>) {
        let Some(guard) = stretch.guard else {
            return self.stretch(&stretch, values);
        };
        let nodes = &stretch.run.body[stretch.nodes.clone()];
        let stores = nodes
            .iter()
            .any(|node| node.is_store() && node.place().and_then(Place::array).is_some());
        let (condition, stretch) = match guard.is_vector_value() {
            true if !stores => return self.stretch(&stretch, values),
            true => (
                self.any_lane(
                    self.both(stretch.masks.memory, Some(guard))
                        .unwrap_or(guard),
                ),
                stretch,
            ),
            false if nodes.iter().all(|node| node.guard().is_none()) => {
                return self.stretch(
                    &Stretch {
                        guard: None,
                        ..stretch
                    },
                    values,
                );
            }
            false => (
                guard,
                Stretch {
                    guard: None,
                    is_branched: true,
                    ..stretch
                },
            ),
        };
        let new = stretch
            .nodes
            .clone()
            .filter(|&index| values[index].is_none())
            .collect_vec();
        let [taken, skipped] = self.when(condition, None, |this| this.stretch(&stretch, values));
        for index in new {
            let merged = |value: Value<'ir>| {
                self.ir.phi(
                    value.get_type(),
                    &[(value, taken), (value.get_type().const_zero(), skipped)],
                )
            };
            values[index] = values[index].map(merged);
        }
    }

    fn stretch(&mut self, stretch: &Stretch<'_, 'ir>, values: &mut Values<'ir>) {
        for index in stretch.nodes.clone() {
            values[index] =
                values[index].or_else(|| self.node(stretch, &stretch.run.body[index], values));
        }
    }

    fn node(
        &mut self,
        stretch: &Stretch<'_, 'ir>,
        node: &Node<Place>,
        values: &Values<'ir>,
    ) -> Option<Value<'ir>> {
        let Stretch { run, masks, .. } = *stretch;
        let value = |id: &NodeId| values[id.0].expect("an operand has a value");
        let guard = stretch.guard.filter(|_| node.guard().is_some());
        match node {
            Node::Input(..) | Node::Touch { .. } => None,
            Node::Index(expr, ty) => Some(self.typed(expr, *ty)),
            Node::Load {
                place: Place::Register(id),
                ..
            } => Some(self.read_register(*id)),
            Node::Store {
                place: Place::Register(id),
                value: stored,
                ..
            } => {
                self.write_register(
                    *id,
                    self.kept_scalar(run, value(stored)),
                    self.both(masks.registers, guard),
                );
                None
            }
            Node::Load {
                place, ty, address, ..
            } => {
                let target = Operand {
                    place,
                    ty: *ty,
                    address: address.as_ref().map(value),
                    lanes: run.lanes,
                };
                let mask = masks.memory.filter(|_| target.varies() || guard.is_some());
                Some(self.load(target, self.both(mask, guard)))
            }
            Node::Store {
                place,
                value: stored,
                address,
                ..
            } => {
                let ty = Node::type_of(&run.body, *stored, &self.scop.operations);
                let target = Operand {
                    place,
                    ty,
                    address: address.as_ref().map(value),
                    lanes: run.lanes,
                };
                let is_choice = Node::chooses(&run.body, *stored, &self.scop.operations);
                let stored = if is_choice {
                    self.stored_whole(value(stored))
                } else {
                    value(stored)
                };
                self.store(target, stored, self.both(masks.memory, guard));
                None
            }
            Node::Apply {
                operation,
                operands,
                ..
            } => {
                let argument = |id: &NodeId| {
                    let is_arithmetic = matches!(&run.body[id.0], Node::Apply { operation, guard, .. }
                        if *guard == node.guard() && self.scop.operations[*operation].passes_nans_on());
                    Argument {
                        value: value(id),
                        is_silenced: is_arithmetic && stretch.nodes.contains(&id.0),
                    }
                };
                let arguments = operands.iter().map(argument).collect_vec();
                Some(self.apply(
                    stretch,
                    &self.scop.operations[*operation],
                    &arguments,
                    guard,
                ))
            }
            Node::Select {
                condition,
                then,
                otherwise,
            } => Some(self.select(value(condition), value(then), value(otherwise))),
            Node::Equal(a, b) => {
                let [a, b] = self.alike([value(a), value(b)]);
                Some(self.ir.compare(IntPredicate::EQ, a, b))
            }
            Node::Reinterpret(bits, ty) => {
                let op = if matches!(ty, Type::Pointer { .. }) {
                    Op::IntToPtr
                } else {
                    Op::BitCast
                };
                Some(
                    self.ir
                        .cast(op, value(bits), self.ty(*ty, self.ir.lanes(value(bits)))),
                )
            }
        }
    }

    fn apply(
        &mut self,
        stretch: &Stretch<'_, 'ir>,
        operation: &Operation,
        arguments: &[Argument<'ir>],
        guard: Option<Value<'ir>>,
    ) -> Value<'ir> {
        let Stretch {
            run,
            masks,
            is_branched,
            ..
        } = *stretch;
        // In scalar code, a vector is one of the source's own.
        let varies = run.lanes > 1
            && (guard.is_some()
                || arguments
                    .iter()
                    .any(|argument| argument.value.is_vector_value()));
        if !varies {
            let operands = self.silenced(
                operation,
                arguments,
                Predicate {
                    lanes: None,
                    is_branched,
                    has_real_data: false,
                    may_be_empty: false,
                },
            );
            return self.apply_once(operation, &operands);
        }
        let mask = self.both(masks.memory, guard);
        let lanes = self
            .both(masks.used, mask)
            .map(|mask| self.widened(mask, run.lanes));
        let operands = self.silenced(
            operation,
            arguments,
            Predicate {
                lanes,
                is_branched,
                has_real_data: mask.is_none(),
                may_be_empty: guard.is_some(),
            },
        );
        self.apply_to_lanes(operation, &operands, run.lanes, mask, guard.is_some())
    }

    fn apply_once(&mut self, operation: &Operation, operands: &[Value<'ir>]) -> Value<'ir> {
        if let Some(part) = &operation.sub_region {
            return self.sub_region_part(operation, part, operands);
        }
        let result = self
            .ir
            .repeat(source(operation.template), operands, 1)
            .unwrap_or(self.truth(false));
        operation
            .field
            .map_or(result, |field| self.ir.field(result, field))
    }

    fn apply_to_lanes(
        &mut self,
        operation: &Operation,
        operands: &[Value<'ir>],
        lanes: u32,
        mask: Option<Value<'ir>>,
        is_guarded: bool,
    ) -> Value<'ir> {
        let (ir, ty) = (self.ir, self.ty(operation.ty, lanes));
        let wide = |this: &Self| {
            operands
                .iter()
                .map(|&operand| this.widened(operand, lanes))
                .collect_vec()
        };
        let in_lane = |this: &mut Self, lane: Value<'ir>| {
            let own = operands
                .iter()
                .map(|&operand| {
                    if operand.is_vector_value() {
                        ir.extract(operand, lane)
                    } else {
                        operand
                    }
                })
                .collect_vec();
            this.apply_once(operation, &own)
        };
        match mask.filter(|_| !operation.speculatable) {
            // The library is only needed to set `errno`.
            _ if operation.is_libm_sqrt => {
                let roots = ir
                    .intrinsic("llvm.sqrt", &[ty], &wide(self))
                    .expect("it has a value");
                // Comparing the operand with zero, as LLVM would without the fence, signals on a NaN.
                let roots = self.fenced(roots);
                let is_nan = ir.compare_floats(FloatPredicate::UNO, roots, roots);
                self.in_some_lanes(
                    self.both(mask, Some(is_nan)).expect("one is there"),
                    RARELY,
                    roots,
                    in_lane,
                )
            }
            None if operation.widens => self.in_whole_registers(operation, &wide(self), lanes),
            // Only a division widens and can trap, and ones are harmless to it.
            Some(mask) if operation.widens && matches!(operation.ty, Type::Int(_)) => {
                let one = ir.int(self.ty(operation.ty, 1), 1);
                ir.repeat(
                    source(operation.template),
                    &wide(self)
                        .into_iter()
                        .map(|operand| self.select(mask, operand, one))
                        .collect_vec(),
                    lanes,
                )
                .expect("it has a value")
            }
            Some(mask) => self.in_some_lanes(
                self.widened(mask, lanes),
                RARELY.filter(|_| is_guarded),
                ty.const_zero(),
                in_lane,
            ),
            None => self.in_all_lanes(ty, lanes, in_lane),
        }
    }

    /// A vector of the values that `each` gives for one lane after another.
    pub(super) fn in_all_lanes(
        &mut self,
        ty: llvm::Type<'ir>,
        lanes: u32,
        each: impl Fn(&mut Self, Value<'ir>) -> Value<'ir>,
    ) -> Value<'ir> {
        (0..lanes).fold(ty.const_zero(), |vector, lane| {
            let lane = self.index(lane.into());
            self.ir.insert(vector, each(self, lane), lane)
        })
    }

    /// `initial`, with what `each` gives in the lanes of `mask`. It is a loop, to be short.
    pub(super) fn in_some_lanes(
        &mut self,
        mask: Value<'ir>,
        odds: Option<(u32, u32)>,
        initial: Value<'ir>,
        each: impl FnOnce(&mut Self, Value<'ir>) -> Value<'ir>,
    ) -> Value<'ir> {
        let (ir, ty) = (self.ir, initial.get_type());
        self.value_when(self.any_lane(mask), odds, initial, |this| {
            let slot = ir.stack_slot(this.frame.entry, ty, 1, None);
            ir.store(initial, slot, 1, None);
            let latch = this.count(
                this.index(0),
                this.index((ir.lanes(mask) - 1).into()),
                this.index(1),
                |this, lane| {
                    this.when(ir.extract(mask, lane), None, |this| {
                        let value = each(this, lane);
                        ir.store(
                            ir.insert(ir.load(ty, slot, 1, None), value, lane),
                            slot,
                            1,
                            None,
                        );
                    });
                },
            );
            this.finalize(latch);
            ir.load(ty, slot, 1, None)
        })
    }
}
