//! The nodes of a statement. In vector code, a value that is the same in all lanes stays a scalar.

use itertools::Itertools;
use llvm::{FloatPredicate, IntPredicate, Op, Value};
use lory_scop::{Cond, Node, NodeId, Operation, Type};

use super::control::RARELY;
use super::memory::Operand;
use super::{Emitter, source};
use crate::code::{Place, Run};

impl<'ir> Emitter<'_, 'ir> {
    pub(super) fn run(&mut self, run: &Run) {
        let ir = self.ir;
        ir.take_location(source(self.scop.statements[run.statement].origin));
        self.lane = Some(if run.lanes > 1 {
            ir.int_vector(ir.int_type(64), 0..run.lanes.into())
        } else {
            self.index(0)
        });
        let mut mask_of = |condition: &Cond| (!condition.is_true()).then(|| self.condition(condition));
        let (in_loop, active) = (mask_of(&run.in_loop), mask_of(&run.active));
        let mask = self.both(in_loop, active);
        match mask.filter(|_| active.is_some()) {
            // What all lanes share is computed without a mask, which is only safe if one of them runs.
            Some(lanes) => drop(self.when(self.any_lane(lanes), None, |this| this.nodes(run, mask, active))),
            None => self.nodes(run, mask, active),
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

    /// `active` is the part of `mask` that registers must respect.
    fn nodes(&mut self, run: &Run, mask: Option<Value<'ir>>, active: Option<Value<'ir>>) {
        let mut values: Vec<Option<Value<'ir>>> = Vec::new();
        for node in &run.body {
            let value = |id: &NodeId| values[id.0].expect("an operand has a value");
            let guard = node.guard().as_ref().map(value);
            let result = match node {
                Node::Input(input, _) => Some(self.ir.source_value(source(*input))),
                Node::Index(expr, ty) => Some(self.typed(expr, *ty)),
                Node::Load { place: Place::Register(id), .. } => Some(self.read_register(*id)),
                Node::Store { place: Place::Register(id), value: stored, .. } => {
                    self.write_register(*id, self.kept_scalar(run, value(stored)), self.both(active, guard));
                    None
                }
                Node::Load { place, ty, address, .. } => {
                    let target =
                        Operand { place, ty: *ty, address: address.as_ref().map(value), lanes: run.lanes };
                    Some(self.load(
                        target,
                        self.both(
                            mask.filter(|_| {
                                target.varies() || guard.is_some_and(|guard| guard.is_vector_value())
                            }),
                            guard,
                        ),
                    ))
                }
                Node::Store { place, value: stored, address, .. } => {
                    let ty = Node::type_of(&run.body, *stored, &self.scop.operations);
                    self.store(
                        Operand { place, ty, address: address.as_ref().map(value), lanes: run.lanes },
                        value(stored),
                        self.both(mask, guard),
                    );
                    None
                }
                Node::Touch { .. } => None,
                Node::Apply { operation, operands, .. } => {
                    let operands = operands.iter().map(value).collect_vec();
                    // In scalar code, a vector is one of the source's own.
                    let varies = run.lanes > 1
                        && operands.iter().chain(&guard).any(|operand| operand.is_vector_value());
                    let (operation, mask) =
                        (&self.scop.operations[*operation], self.both(mask.filter(|_| varies), guard));
                    Some(if varies {
                        self.apply_to_lanes(operation, &operands, run.lanes, mask, guard.is_some())
                    } else {
                        self.apply_once(operation, &operands, mask)
                    })
                }
                Node::Select { condition, then, otherwise } => {
                    Some(self.select(value(condition), value(then), value(otherwise)))
                }
                Node::Equal(a, b) => {
                    let [a, b] = self.alike([value(a), value(b)]);
                    Some(self.ir.compare(IntPredicate::EQ, a, b))
                }
                Node::Reinterpret(bits, ty) => {
                    let op = if matches!(ty, Type::Pointer { .. }) { Op::IntToPtr } else { Op::BitCast };
                    Some(self.ir.cast(op, value(bits), self.ty(*ty, self.ir.lanes(value(bits)))))
                }
            };
            values.push(result);
        }
    }

    fn apply_once(
        &mut self,
        operation: &Operation,
        operands: &[Value<'ir>],
        guard: Option<Value<'ir>>,
    ) -> Value<'ir> {
        if let Some(guard) = guard.filter(|_| !operation.speculatable) {
            return self.value_when(guard, None, self.ty(operation.ty, 1).const_zero(), |this| {
                this.apply_once(operation, operands, None)
            });
        }
        if let Some(part) = &operation.sub_region {
            return self.sub_region_part(operation, part, operands);
        }
        let result = self.ir.repeat(source(operation.template), operands, 1).unwrap_or(self.truth(false));
        operation.field.map_or(result, |field| self.ir.field(result, field))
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
        let wide = |this: &Self| operands.iter().map(|&operand| this.widened(operand, lanes)).collect_vec();
        let in_lane = |this: &mut Self, lane: Value<'ir>| {
            let own = operands
                .iter()
                .map(|&operand| if operand.is_vector_value() { ir.extract(operand, lane) } else { operand })
                .collect_vec();
            this.apply_once(operation, &own, None)
        };
        match mask.filter(|_| !operation.speculatable) {
            // The library is only needed to set `errno`.
            _ if operation.is_libm_sqrt => {
                let operand = wide(self)[0];
                let is_negative = self
                    .both(mask, Some(ir.compare_floats(FloatPredicate::OLT, operand, ty.const_zero())))
                    .expect("one is there");
                let roots = ir.intrinsic("llvm.sqrt", &[ty], &[operand]).expect("it has a value");
                self.in_some_lanes(is_negative, RARELY, roots, in_lane)
            }
            None if operation.widens => {
                ir.repeat(source(operation.template), &wide(self), lanes).expect("it has a value")
            }
            // Only a division widens and can trap, and ones are harmless to it.
            Some(mask) if operation.widens && matches!(operation.ty, Type::Int(_)) => {
                let one = ir.int(self.ty(operation.ty, 1), 1);
                ir.repeat(
                    source(operation.template),
                    &wide(self).into_iter().map(|operand| self.select(mask, operand, one)).collect_vec(),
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
                        ir.store(ir.insert(ir.load(ty, slot, 1, None), value, lane), slot, 1, None);
                    });
                },
            );
            this.finalize(latch);
            ir.load(ty, slot, 1, None)
        })
    }
}
