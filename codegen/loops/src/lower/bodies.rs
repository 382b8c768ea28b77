//! Turns a statement's nodes into typed instructions. A value that is the same in all lanes stays a scalar, and a
//! test of data becomes a branch if it is a scalar and a mask if it is a vector.

use std::ops::Range;

use itertools::Itertools;
use lory_scop::{
    FloatExceptions, LocalId, Node, NodeId, Operation, OperationId, Type, Var, needed_under,
};

use super::accesses;
use super::context::Context;
use super::idle_lanes::{self, Argument, Idleness};
use crate::ir::{
    Access, Apply, Body, Form, Guard, Instruction, Lanes, Mask, Op, Operand, Segment, Shape,
    ValueType,
};
use crate::place::{Place, RegisterId, Registers};
use crate::run::Run;

/// `jammed_in` is the variable of the loop around, if `run` is one of several scalar copies in it.
pub fn typed_body(
    run: &Run,
    context: Context,
    registers: &Registers,
    jammed_in: Option<LocalId>,
) -> Body {
    let mut typer = Typer {
        run,
        context,
        registers,
        jammed_in,
        instructions: Vec::with_capacity(run.body.len()),
    };
    let guards = needed_under(&run.body, &context.scop.operations);
    let computed = (0..run.body.len())
        .filter(|&index| !matches!(run.body[index], Node::Input(..)))
        .collect_vec();
    let mut segments = Vec::new();
    for alike in computed.chunk_by(|&a, &b| guards[a] == guards[b]) {
        let range = alike[0]..alike[alike.len() - 1] + 1;
        typer.unguarded_until(range.start);
        segments.push(typer.segment(range, guards[alike[0]]));
    }
    typer.unguarded_until(run.body.len());
    Body {
        statement: run.statement,
        instance: run.instance.clone(),
        lanes: run.lanes,
        in_loop: run.in_loop.clone(),
        active: run.active.clone(),
        used: run.used.clone(),
        is_skipped_if_idle: !run.active.is_true(),
        instructions: typer.instructions,
        segments,
    }
}

struct Typer<'a> {
    run: &'a Run,
    context: Context<'a>,
    registers: &'a Registers,
    jammed_in: Option<LocalId>,
    /// For the nodes so far.
    instructions: Vec<Instruction>,
}

/// What a node's segment means for it.
#[derive(Clone, Copy)]
struct Surroundings {
    segment_start: usize,
    /// The node's guard, if that is a vector.
    guard: Option<NodeId>,
    /// A branch on a scalar guard skips the segment.
    is_branched: bool,
}

fn with_value(op: Op, element: Type, lanes: u32) -> Instruction {
    let ty = Some(ValueType { element, lanes });
    Instruction { op, ty }
}

fn without_value(op: Op) -> Instruction {
    Instruction { op, ty: None }
}

impl Typer<'_> {
    fn ty(&self, id: NodeId) -> ValueType {
        self.instructions[id.0].ty.expect("an operand has a value")
    }

    fn widest(&self, ids: &[NodeId]) -> u32 {
        ids.iter().map(|&id| self.ty(id).lanes).max().unwrap_or(1)
    }

    /// Adds the inputs between two segments.
    fn unguarded_until(&mut self, end: usize) {
        self.segment(self.instructions.len()..end, None);
    }

    /// Adds the nodes of `range`, which are only needed where `test` holds. They are skipped where it holds in no
    /// lane, as in the source, so that a rare case costs little.
    fn segment(&mut self, range: Range<usize>, test: Option<NodeId>) -> Segment {
        let nodes = &self.run.body[range.clone()];
        let vector_test = test.filter(|&test| self.ty(test).lanes > 1);
        let writes_array =
            |node: &Node<Place>| node.is_store() && node.place().and_then(Place::array).is_some();
        let is_guarded = |node: &Node<Place>| node.guard().is_some();
        let guard = match (test, vector_test) {
            (_, Some(test)) if nodes.iter().any(writes_array) => Guard::UnlessAny(test),
            (Some(test), None) if nodes.iter().any(is_guarded) => Guard::Unless(test),
            _ => Guard::Never,
        };
        for node in nodes {
            let around = Surroundings {
                segment_start: range.start,
                guard: vector_test.filter(|_| is_guarded(node)),
                is_branched: matches!(guard, Guard::Unless(_)),
            };
            self.instructions.push(self.instruction(node, around));
        }
        Segment { range, guard }
    }

    fn instruction(&self, node: &Node<Place>, around: Surroundings) -> Instruction {
        match *node {
            Node::Input(value, ty) => with_value(Op::Input(value), ty, 1),
            Node::Index(ref expr, ty) => {
                let lanes = if expr.uses(Var::Lane) {
                    self.run.lanes
                } else {
                    1
                };
                with_value(Op::Index(expr.clone()), ty, lanes)
            }
            Node::Load {
                place: Place::Register(id),
                ..
            } => with_value(
                Op::Read(id),
                self.registers[id].ty,
                self.registers[id].lanes,
            ),
            Node::Store {
                place: Place::Register(id),
                value,
                ..
            } => without_value(self.write(id, value, around)),
            Node::Load {
                ref place,
                ty,
                address,
                ..
            } => self.load(place, ty, address, around),
            Node::Store {
                ref place,
                value,
                address,
                ..
            } => without_value(self.store(place, value, address, around)),
            Node::Touch { ref place, .. } => without_value(Op::Touch(place.clone())),
            Node::Apply {
                operation,
                ref operands,
                guard,
            } => self.apply(operation, operands, guard, around),
            Node::Select {
                condition,
                then,
                otherwise,
            } => {
                let op = Op::Select {
                    condition,
                    then,
                    otherwise,
                };
                let lanes = self.widest(&[condition, then, otherwise]);
                with_value(op, self.ty(then).element, lanes)
            }
            Node::Equal(a, b) => with_value(Op::Equal(a, b), Type::BOOL, self.widest(&[a, b])),
            Node::Reinterpret(bits, ty) => {
                with_value(Op::Reinterpret(bits), ty, self.ty(bits).lanes)
            }
        }
    }

    /// The lanes that run, and in which the node's guard holds.
    fn running(&self, around: Surroundings) -> Mask {
        let all_run = self.run.in_loop.is_true() && self.run.active.is_true();
        Mask {
            lanes: if all_run { Lanes::All } else { Lanes::Running },
            guard: around.guard,
        }
    }

    fn write(&self, register: RegisterId, value: NodeId, around: Surroundings) -> Op {
        let lanes = if self.run.active.is_true() {
            Lanes::All
        } else {
            Lanes::Active
        };
        // Where jammed copies each store neighbouring elements, LLVM would pack their recurrences into vectors,
        // whose shuffles lengthen each step.
        let stores = || self.run.written_places().filter_map(Place::array).count();
        let may_be_float = matches!(self.ty(value).element, Type::Float(_) | Type::Opaque { .. });
        Op::Write {
            register,
            value,
            mask: Mask {
                lanes,
                guard: around.guard,
            },
            is_fenced: self.jammed_in.is_some() && may_be_float && stores() >= 2,
        }
    }

    fn load(
        &self,
        place: &Place,
        ty: Type,
        address: Option<NodeId>,
        around: Surroundings,
    ) -> Instruction {
        let address_varies = address.is_some_and(|address| self.ty(address).lanes > 1);
        let varies = self.run.lanes > 1 && (address_varies || place.uses(Var::Lane));
        // Some lane runs, so an element that all lanes share is safe to load.
        let mask = if varies || around.guard.is_some() {
            self.running(around)
        } else {
            Mask::default()
        };
        let shape = match address {
            _ if !varies => Shape::Scalar,
            Some(_) => Shape::ByLane,
            None => accesses::load_shape(self.context, place, ty, mask),
        };
        let op = Op::Load(Access {
            address,
            shape,
            mask,
            keeps_scalar: accesses::keeps_scalar(self.context.target, place, ty, self.jammed_in),
            ..Access::scalar(place.clone(), ty)
        });
        with_value(op, ty, if varies { self.run.lanes } else { 1 })
    }

    fn store(
        &self,
        place: &Place,
        value: NodeId,
        address: Option<NodeId>,
        around: Surroundings,
    ) -> Op {
        let (context, ty) = (self.context, self.ty(value));
        let shape = match address {
            _ if self.run.lanes == 1 => Shape::Scalar,
            Some(_) => Shape::ByLane,
            None => accesses::store_shape(context, place, ty.element),
        };
        let mut access = Access {
            address,
            shape,
            mask: self.running(around),
            ..Access::scalar(place.clone(), ty.element)
        };
        access.hides_mask = accesses::hides_mask(context.target, &access, self.run.lanes);
        let is_choice = Node::chooses(&self.run.body, value, &context.scop.operations);
        Op::Store {
            value,
            is_fenced: is_choice && accesses::fences_stored_choice(context.target, ty),
            access,
        }
    }

    /// `guard` is the node's, whether it has become a mask or a branch.
    fn apply(
        &self,
        id: OperationId,
        operands: &[NodeId],
        guard: Option<NodeId>,
        around: Surroundings,
    ) -> Instruction {
        let operations = &self.context.scop.operations;
        let operation = &operations[id];
        let argument = |&operand: &NodeId| {
            let is_arithmetic = match &self.run.body[operand.0] {
                node @ Node::Apply { operation, .. } => {
                    node.guard() == guard && operations[*operation].passes_nans_on()
                }
                _ => false,
            };
            Argument {
                ty: self.ty(operand),
                is_silenced: is_arithmetic && operand.0 >= around.segment_start,
            }
        };
        let arguments = operands.iter().map(argument).collect_vec();
        let (form, mask, lanes) = if around.guard.is_some() || self.widest(operands) > 1 {
            let mask = self.running(around);
            let form = vector_form(operation, &arguments, mask, self.run.lanes);
            (form, mask, self.run.lanes)
        } else {
            (Form::Scalar, Mask::default(), 1)
        };
        let idleness = self.idleness(mask).filter(|_| form != Form::Scalar);
        let operand = |(position, &value)| Operand {
            value,
            fill: idleness.and_then(|idleness| {
                idle_lanes::fill(
                    self.context.target,
                    operation,
                    &arguments,
                    position,
                    idleness,
                )
            }),
        };
        let apply = Apply {
            operation: id,
            operands: operands.iter().enumerate().map(operand).collect(),
            form,
            mask,
            pin: idle_lanes::pin(operation, &arguments).filter(|_| around.is_branched),
        };
        with_value(Op::Apply(apply), operation.ty, lanes)
    }

    fn idleness(&self, mask: Mask) -> Option<Idleness> {
        if mask.guard.is_some() {
            Some(Idleness::Guarded)
        } else if !mask.is_full() {
            Some(Idleness::OutsideDomain)
        } else {
            (!self.run.used.is_true()).then_some(Idleness::Padding)
        }
    }
}

fn vector_form(operation: &Operation, arguments: &[Argument], mask: Mask, lanes: u32) -> Form {
    let needs_mask = !mask.is_full() && !operation.speculatable;
    // Two floats fill only half of the smallest register of most targets, and the other half would compute on
    // whatever it holds.
    let is_half_register = lanes == 2
        && operation.ty.bytes() <= 4
        && arguments
            .iter()
            .all(|argument| argument.ty.element == Type::Float(32));
    let may_raise = operation.exceptions != FloatExceptions::Never;
    match (needs_mask, operation.widens) {
        _ if operation.is_libm_sqrt => Form::LibmSqrt,
        (false, true) if is_half_register && may_raise => Form::Doubled,
        (false, true) => Form::Vector,
        (false, false) => Form::EachLane,
        // Only a division widens and can trap.
        (true, true) if matches!(operation.ty, Type::Int(_)) => Form::MaskedDivision,
        (true, _) => Form::MaskedLanes {
            is_rare: mask.guard.is_some(),
        },
    }
}
