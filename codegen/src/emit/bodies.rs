//! The instructions of one statement, with their masks and the branches around them.

use itertools::Itertools;
use llvm::{IntPredicate, Op as Opcode, Value};
use lory_loops::ir::{Access, Apply, Body, Form, Guard, Instruction, Lanes, Mask, Op, Segment};
use lory_scop::{Cond, NodeId, Type};

use super::accesses::Accessor;
use super::builder::{Builder, source};
use super::context::Context;
use super::control::when;
use super::frame::Frame;
use super::idle_lanes;
use super::lanes::{alike, any_lane, blend, both, widened};
use super::operations::Repeater;

pub fn emit<'ir>(frame: &mut Frame<'_, 'ir>, context: Context, body: &Body) {
    let ir = frame.ir;
    ir.take_location(source(context.scop.statements[body.statement].origin));
    frame.integers.lane = Some(match body.lanes {
        1 => ir.index(0),
        lanes => ir.int_vector(ir.int_type(64), 0..lanes.into()),
    });
    let mask_of = |lanes: &Cond| (!lanes.is_true()).then(|| frame.integers.condition(lanes));
    let [in_loop, active, used] = [&body.in_loop, &body.active, &body.used].map(mask_of);
    let running = both(ir, in_loop, active);
    let input = |instruction: &Instruction| match instruction.op {
        Op::Input(value) => Some(ir.source_value(source(value))),
        _ => None,
    };
    let mut emitter = BodyEmitter {
        frame,
        context,
        body,
        running,
        active,
        used,
        values: body.instructions.iter().map(input).collect(),
    };
    let mut segments = || {
        body.segments
            .iter()
            .for_each(|segment| emitter.segment(segment))
    };
    match running.filter(|_| body.is_skipped_if_idle) {
        Some(running) => _ = when(ir, any_lane(ir, running), segments),
        None => segments(),
    }
    frame.integers.lane = None;
}

struct BodyEmitter<'f, 'a, 'ir> {
    frame: &'f mut Frame<'a, 'ir>,
    context: Context<'f>,
    body: &'f Body,
    /// The body's masks. Nothing stands for all lanes.
    running: Option<Value<'ir>>,
    active: Option<Value<'ir>>,
    used: Option<Value<'ir>>,
    /// Of the inputs, and of the other instructions so far.
    values: Vec<Option<Value<'ir>>>,
}

impl<'a, 'ir> BodyEmitter<'_, 'a, 'ir> {
    fn value(&self, id: NodeId) -> Value<'ir> {
        self.values[id.0].expect("the verifier has found each operand's value")
    }

    fn mask(&self, mask: Mask) -> Option<Value<'ir>> {
        let lanes = match mask.lanes {
            Lanes::All => None,
            Lanes::Active => self.active,
            Lanes::Running => self.running,
        };
        both(
            self.frame.ir,
            lanes,
            mask.guard.map(|guard| self.value(guard)),
        )
    }

    fn segment(&mut self, segment: &Segment) {
        let ir = self.frame.ir;
        let computed = segment
            .range
            .clone()
            .filter(|&index| self.values[index].is_none());
        let computed = computed.collect_vec();
        let condition = match segment.guard {
            Guard::Never => return self.instructions(&computed),
            Guard::Unless(guard) => self.value(guard),
            Guard::UnlessAny(guard) => {
                let mask = both(ir, self.running, Some(self.value(guard)));
                any_lane(ir, mask.expect("one is there"))
            }
        };
        let join = when(ir, condition, || self.instructions(&computed));
        for index in computed {
            let or_zero = |value: Value<'ir>| join.merge(ir, value, value.get_type().const_zero());
            self.values[index] = self.values[index].map(or_zero);
        }
    }

    fn instructions(&mut self, indices: &[usize]) {
        for &index in indices {
            self.values[index] = self.instruction(&self.body.instructions[index]);
        }
    }

    fn instruction(&mut self, instruction: &Instruction) -> Option<Value<'ir>> {
        let ir = self.frame.ir;
        let ty = || instruction.ty.expect("the verifier has found a type");
        Some(match instruction.op {
            Op::Input(_) | Op::Touch(_) => return None,
            Op::Index(ref expr) => self.frame.integers.typed(expr, ty().element),
            Op::Read(register) => self.frame.registers.read(register),
            Op::Write {
                register,
                value,
                mask,
                is_fenced,
            } => {
                let mut value = self.value(value);
                // Only LLVM knows whether an opaque type is a floating-point one.
                if is_fenced && value.is_float_value() {
                    value = ir.fenced(value);
                }
                self.frame.registers.write(register, value, self.mask(mask));
                return None;
            }
            Op::Load(ref access) => self.accessor(access).load(),
            Op::Store {
                ref access,
                value,
                is_fenced,
            } => {
                let mut value = self.value(value);
                if is_fenced {
                    value = fenced_words(ir, value);
                }
                self.accessor(access).store(value);
                return None;
            }
            Op::Apply(ref apply) => self.apply(apply),
            Op::Select {
                condition,
                then,
                otherwise,
            } => blend(
                ir,
                self.value(condition),
                self.value(then),
                self.value(otherwise),
            ),
            Op::Equal(a, b) => {
                let [a, b] = alike(ir, [self.value(a), self.value(b)]);
                ir.compare(IntPredicate::EQ, a, b)
            }
            Op::Reinterpret(bits) => {
                let cast = match ty().element {
                    Type::Pointer { .. } => Opcode::IntToPtr,
                    _ => Opcode::BitCast,
                };
                ir.cast(cast, self.value(bits), ir.ty(ty().element, ty().lanes))
            }
        })
    }

    fn accessor<'s>(&'s mut self, access: &'s Access) -> Accessor<'s, 'a, 'ir> {
        Accessor {
            address: access.address.map(|address| self.value(address)),
            mask: self.mask(access.mask),
            lanes: self.body.lanes,
            frame: self.frame,
            access,
        }
    }

    fn apply(&self, apply: &Apply) -> Value<'ir> {
        let (ir, lanes, mask) = (self.frame.ir, self.body.lanes, self.mask(apply.mask));
        let busy_lanes = match apply.form {
            Form::Scalar => None,
            _ => both(ir, self.used, mask).map(|mask| widened(ir, mask, lanes)),
        };
        let values = apply
            .operands
            .iter()
            .map(|operand| self.value(operand.value));
        let operands = idle_lanes::silenced(self.frame, apply, values.collect(), busy_lanes);
        let repeater = Repeater {
            ir,
            target: self.context.target,
            operation: &self.context.scop.operations[apply.operation],
        };
        repeater.in_form(apply.form, &operands, lanes, mask)
    }
}

/// Passes a vector of 32- or 64-bit numbers through an arithmetic fence. An opaque value that is no such vector
/// stays as it is.
fn fenced_words<'ir>(ir: Builder<'_, 'ir>, value: Value<'ir>) -> Value<'ir> {
    let (element, lanes) = (ir.element_type(value), ir.lanes(value));
    let has_width = |&bits: &u32| [ir.int_type(bits), ir.float_type(bits)].contains(&element);
    let Some(bits) = [32, 64].into_iter().find(has_width).filter(|_| lanes > 1) else {
        return value;
    };
    let floats = ir.cast(Opcode::BitCast, value, ir.ty(Type::Float(bits), lanes));
    ir.cast(Opcode::BitCast, ir.fenced(floats), value.get_type())
}
