//! Runs a statement's instructions. Each takes effect in all its lanes before the next one starts.

use itertools::Itertools;
use lory_scop::NodeId;

use super::fault::Fault;
use super::memory::Purpose;
use super::state::State;
use super::terms::Term;
use crate::ir::{Access, Apply, Body, Guard, Instruction, Lanes, Mask, Op, Shape};

pub fn run(state: &mut State, body: &Body) -> Result<(), Fault> {
    let lane_state = |lane| {
        state.integers.lane = lane;
        let is_active = state.integers.holds(&body.active);
        LaneState {
            is_active,
            is_running: is_active && state.integers.holds(&body.in_loop),
            is_used: state.integers.holds(&body.used),
        }
    };
    let lanes = (0..body.lanes).map(lane_state).collect_vec();
    if body.is_skipped_if_idle && !lanes.iter().any(|lane| lane.is_running) {
        return Ok(());
    }
    let initial = |instruction: &Instruction| match instruction.op {
        Op::Input(value) => vec![state.terms.input(value)],
        _ => vec![Term::UNDEFINED],
    };
    let values = body.instructions.iter().map(initial).collect();
    let mut runner = Runner {
        state,
        body,
        lanes,
        values,
    };
    for segment in &body.segments {
        let is_taken = match segment.guard {
            Guard::Never => true,
            Guard::Unless(guard) => runner.is_true(guard, 0),
            Guard::UnlessAny(guard) => runner.is_any_on(Mask {
                lanes: Lanes::Running,
                guard: Some(guard),
            }),
        };
        for index in segment.range.clone().filter(|_| is_taken) {
            runner.values[index] = runner.instruction(&body.instructions[index])?;
        }
    }
    Ok(())
}

struct LaneState {
    is_active: bool,
    is_running: bool,
    is_used: bool,
}

struct Runner<'r, 'a> {
    state: &'r mut State<'a>,
    body: &'r Body,
    lanes: Vec<LaneState>,
    /// For each instruction, one term for all lanes, or one for each.
    values: Vec<Vec<Term>>,
}

impl Runner<'_, '_> {
    fn value(&self, id: NodeId, lane: u32) -> Term {
        match self.values[id.0][..] {
            [scalar] => scalar,
            ref vector => vector[lane as usize],
        }
    }

    fn is_true(&mut self, id: NodeId, lane: u32) -> bool {
        let test = self.value(id, lane);
        self.state.terms.is_true(test)
    }

    fn is_on(&mut self, mask: Mask, lane: u32) -> bool {
        let is_among = match mask.lanes {
            Lanes::All => true,
            Lanes::Active => self.lanes[lane as usize].is_active,
            Lanes::Running => self.lanes[lane as usize].is_running,
        };
        is_among && mask.guard.is_none_or(|guard| self.is_true(guard, lane))
    }

    fn is_any_on(&mut self, mask: Mask) -> bool {
        (0..self.body.lanes).any(|lane| self.is_on(mask, lane))
    }

    fn instruction(&mut self, instruction: &Instruction) -> Result<Vec<Term>, Fault> {
        let lanes = match (&instruction.op, instruction.ty) {
            (_, Some(ty)) => ty.lanes,
            (Op::Write { register, .. }, _) => self.state.program.registers[*register].lanes,
            _ => self.body.lanes,
        };
        (0..lanes)
            .map(|lane| self.in_lane(instruction, lane))
            .collect()
    }

    fn in_lane(&mut self, instruction: &Instruction, lane: u32) -> Result<Term, Fault> {
        let is_on = match instruction.op.access() {
            Some(access) if access.shape == Shape::Scalar => self.is_any_on(access.mask),
            _ => self.is_on(instruction.op.mask(), lane),
        };
        let ty = || instruction.ty.expect("it has a value").element;
        Ok(match instruction.op {
            _ if !is_on => Term::UNDEFINED,
            Op::Input(value) => self.state.terms.input(value),
            Op::Index(ref expr) => {
                self.state.integers.lane = lane;
                self.state
                    .terms
                    .integer(self.state.integers.value(expr), ty())
            }
            Op::Read(register) => self.state.register(register, lane),
            Op::Write {
                register, value, ..
            } => {
                let value = self.value(value, lane);
                self.state.set_register(register, lane, value);
                Term::UNDEFINED
            }
            Op::Load(ref access) => *self.cell(access, lane, Purpose::Load)?,
            Op::Store {
                ref access, value, ..
            } => {
                *self.cell(access, lane, Purpose::Store)? = self.value(value, lane);
                Term::UNDEFINED
            }
            Op::Touch(_) => return Err(Fault::Unsupported("a call's accesses".into())),
            Op::Apply(ref apply) => self.apply(apply, lane)?,
            Op::Select {
                condition,
                then,
                otherwise,
            } => {
                let chosen = if self.is_true(condition, lane) {
                    then
                } else {
                    otherwise
                };
                self.value(chosen, lane)
            }
            Op::Equal(a, b) => {
                let (a, b) = (self.value(a, lane), self.value(b, lane));
                self.state.terms.equal(a, b)
            }
            Op::Reinterpret(bits) => {
                let bits = self.value(bits, lane);
                self.state.terms.reinterpret(bits, ty())
            }
        })
    }

    fn apply(&mut self, apply: &Apply, lane: u32) -> Result<Term, Fault> {
        let is_filled = apply.operands.iter().any(|operand| operand.fill.is_some());
        if is_filled && !self.lanes[lane as usize].is_used {
            return Ok(Term::UNDEFINED);
        }
        let operands = apply
            .operands
            .iter()
            .map(|operand| self.value(operand.value, lane));
        let operands = operands.collect();
        self.state.terms.apply(apply.operation, operands)
    }

    /// The element that `lane` accesses. As in the emitted code, a vector access evaluates its subscripts in one lane
    /// and reaches the others by its shape, so a wrong shape shows.
    fn cell(&mut self, access: &Access, lane: u32, purpose: Purpose) -> Result<&mut Term, Fault> {
        let last = self.body.lanes - 1;
        let (known_lane, elements) = match access.shape {
            Shape::Scalar => (0, 0),
            Shape::ByLane => (lane, 0),
            Shape::Consecutive => (0, lane),
            Shape::Reversed => (last, last - lane),
            Shape::MaskedStride(stride) | Shape::WideStride(stride) => (0, lane * stride),
        };
        self.state.integers.lane = known_lane;
        self.state
            .cell(&access.place, access.ty, elements.into(), purpose)
    }
}
