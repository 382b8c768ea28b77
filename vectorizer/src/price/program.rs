//! The cycles of the vector code, instruction by instruction.

use itertools::Itertools;
use lory_cost::Machine;
use lory_scop::Type;

use super::{INTEGER_DIVISION_CYCLES, Unit, Work, operation_work};
use crate::code::{
    Account, AccountId, Instruction, Op as Code, Program, Repeats, Value, ValueType,
};
use crate::operators::{Arithmetic, Cast};

/// Added to each iteration of a vector loop, since the prices of the shortest bodies differ by less than their error.
const CAUTION_CYCLES: f64 = 0.15;
const ALLOCATION_CYCLES: f64 = 100.0;

#[derive(Clone, Copy, Debug)]
pub struct Price {
    pub per_iteration: f64,
    pub per_run: f64,
    /// Of one iteration, if nothing had to wait.
    pub busy: f64,
}

pub fn of_program(program: &Program, machine: &Machine) -> Price {
    let pricer = Pricer { program, machine };
    let mut work = vec![Work::default(); program.accounts.len()];
    let mut is_fixed = vec![false; program.instructions.len()];
    let is_sunk = program.sunk_instructions();
    for (index, instruction) in program.instructions.iter().enumerate() {
        // LLVM hoists what does not change, such as a scalar's splat.
        let is_outside = |&operand: &Value| {
            is_fixed[operand.0] || program.instructions[operand].account != instruction.account
        };
        let is_hoisted = matches!(
            instruction.op,
            Code::Splat | Code::Constant(_) | Code::LaneNumbers(_)
        ) && instruction.operands.iter().all(is_outside);
        is_fixed[index] = is_hoisted;
        if !is_hoisted && !is_sunk[index] {
            pricer.each_use(instruction, &mut |unit, amount| {
                work[instruction.account.0].add(unit, amount * instruction.frequency)
            });
        }
    }
    for (account, spills) in pricer.spills(&is_fixed).into_iter().enumerate() {
        work[account].add(Unit::Store, spills);
        work[account].add(Unit::Load, spills);
    }
    let total = |least: fn(&Account) -> f64| {
        let (mut cycles, mut per_iteration) = (vec![0.0; work.len()], CAUTION_CYCLES);
        for (index, account) in program.accounts.iter().enumerate().rev() {
            cycles[index] += work[index].cycles(least(account));
            match (account.repeats, account.parent) {
                (Repeats::Every(lanes), _) => per_iteration += cycles[index] / f64::from(lanes),
                (Repeats::Times(times), Some(AccountId(parent))) => {
                    cycles[parent] += times * cycles[index]
                }
                (_, None) => {}
            }
        }
        (per_iteration, cycles[0])
    };
    let (per_iteration, per_run) = total(|account| account.least_cycles);
    Price {
        per_iteration,
        per_run,
        busy: total(|_| 0.0).0,
    }
}

struct Pricer<'a> {
    program: &'a Program,
    machine: &'a Machine,
}

impl Pricer<'_> {
    fn type_of(&self, value: Value) -> ValueType {
        self.program.instructions[value]
            .ty
            .expect("an operand has a value")
    }

    /// A mask is as wide as the numbers that it comes from, which are taken to have 32 bits.
    fn registers(&self, ty: ValueType) -> f64 {
        let bytes = if ty.element == Type::BOOL {
            4
        } else {
            ty.element.bytes()
        };
        (bytes * ty.lanes)
            .div_ceil(self.machine.vector_bytes)
            .into()
    }

    fn each_use(&self, instruction: &Instruction, uses: &mut dyn FnMut(Unit, f64)) {
        let types = instruction
            .operands
            .iter()
            .map(|&operand| self.type_of(operand))
            .chain(instruction.ty)
            .collect_vec();
        let lanes = types.iter().map(|ty| ty.lanes).max().unwrap_or(1);
        let registers = types
            .iter()
            .map(|&ty| self.registers(ty))
            .fold(1.0, f64::max);
        let plain = if lanes > 1 {
            Unit::Vector
        } else {
            Unit::Scalar
        };
        match &instruction.op {
            Code::Binary(operator) if lanes > 1 => uses(
                plain,
                registers * vector_instructions(*operator, types[0].element, lanes, self.machine),
            ),
            Code::Binary(operator) if operator.divides() => {
                match self.program.instructions[instruction.operands[1]].op {
                    Code::Constant(_) => uses(plain, 2.0),
                    _ => uses(Unit::Divider, INTEGER_DIVISION_CYCLES),
                }
            }
            Code::Cast(Cast::Truncate | Cast::Extend(_)) if lanes > 1 => {
                uses(Unit::Shuffle, registers)
            }
            Code::Binary(_)
            | Code::Compare(_)
            | Code::Select
            | Code::Pin
            | Code::Any
            | Code::Branch { .. } => uses(plain, registers),
            Code::FillWithNans | Code::FillWithZeros => uses(plain, registers),
            Code::Offset if lanes > 1 => uses(plain, registers),
            Code::Repeat(id) | Code::LibmSqrt(id) => {
                let operation = &self.program.operations[*id];
                let (unit, amount) = operation_work(operation, lanes);
                let is_scalarized = lanes > 1
                    && !self.machine.masked_bytes
                    && operation.name.contains("to")
                    && types.iter().any(|ty| ty.element == Type::INDEX);
                match unit {
                    Unit::Stall => uses(unit, amount),
                    _ if is_scalarized => uses(Unit::Shuffle, 2.0 * f64::from(lanes)),
                    _ => uses(unit, amount * registers),
                }
                uses(plain, if operation.is_libm_sqrt { 3.0 } else { 0.0 });
            }
            // Only AVX-512 moves bytes from one half of a register to the other in one instruction.
            Code::Shuffle(_) | Code::Insert(_)
                if types[0].element.bytes() == 1
                    && types[0].element != Type::BOOL
                    && !self.machine.masked_bytes =>
            {
                uses(Unit::Shuffle, 2.0 * registers)
            }
            Code::Splat | Code::Insert(1..) | Code::Extract(1..) => uses(Unit::Shuffle, 1.0),
            Code::Shuffle(order)
                if order.iter().tuple_windows().all(|(a, b)| a + 1 == *b)
                    && order[0] % order.len() as u32 == 0 =>
            {
                uses(plain, 0.5)
            }
            Code::Shuffle(_)
                if instruction.operands.len() == 1 && types[0].lanes != types[1].lanes =>
            {
                uses(Unit::Shuffle, 1.5 * registers)
            }
            Code::Shuffle(_) => uses(
                Unit::Shuffle,
                if types[0].lanes == types[types.len() - 1].lanes && instruction.operands.len() == 1
                {
                    2.0
                } else {
                    1.0
                } * registers,
            ),
            Code::Load { .. } | Code::Store { .. } => {
                let is_store = instruction.ty.is_none();
                let ty = instruction.ty.unwrap_or_else(|| types[1]);
                let (bytes, is_masked) = (
                    ty.element.bytes(),
                    instruction.operands.len() > 1 + usize::from(is_store),
                );
                let each = match is_masked {
                    true => {
                        self.machine
                            .access_costs(bytes, self.machine.lanes(bytes), is_store)
                            .masked
                    }
                    false => 1.0,
                };
                uses(
                    if is_store { Unit::Store } else { Unit::Load },
                    each * self.registers(ty),
                );
            }
            Code::AreApart { are_written } => uses(
                Unit::Scalar,
                20.0 * are_written.len() as f64 * (are_written.len() as f64).log2(),
            ),
            Code::Allocate(_) => uses(Unit::Stall, ALLOCATION_CYCLES),
            _ => {}
        }
    }

    /// For each account, the registers' worth of vectors that are made while all registers are taken.
    fn spills(&self, is_fixed: &[bool]) -> Vec<f64> {
        let instructions = &self.program.instructions;
        let mut last_use: Vec<usize> = (0..instructions.len()).collect();
        for (index, instruction) in instructions.iter().enumerate() {
            let own = instruction
                .operands
                .iter()
                .filter(|&&operand| instructions[operand].account == instruction.account);
            own.for_each(|operand| last_use[operand.0] = index);
        }
        let (mut spills, mut freed) = (
            vec![0.0; self.program.accounts.len()],
            vec![0.0; instructions.len()],
        );
        let mut taken = 0.0;
        for (index, instruction) in instructions.iter().enumerate() {
            taken -= freed[index];
            // The back end loads a value where it is first needed.
            let is_computed = !is_fixed[index] && !matches!(instruction.op, Code::Load { .. });
            if let Some(ty) = instruction
                .ty
                .filter(|ty| ty.lanes > 1 && is_computed && last_use[index] > index)
            {
                let size = self.registers(ty);
                if taken + size > f64::from(self.machine.vector_registers)
                    && last_use[index] > index + 2
                {
                    spills[instruction.account.0] += size * instruction.frequency;
                } else {
                    taken += size;
                    freed[last_use[index]] += size;
                }
            }
        }
        spills
    }
}

/// For one register of integers.
fn vector_instructions(operator: Arithmetic, element: Type, lanes: u32, machine: &Machine) -> f64 {
    match (operator, element.bytes()) {
        (_, 8..) if operator.divides() => 4.0 * f64::from(lanes.min(4)),
        _ if operator.divides() => 6.0,
        // Before AVX-512, it takes three products of halves, three shifts and two additions.
        (Arithmetic::Mul, 8..) if !machine.masked_bytes => 8.0,
        (Arithmetic::Mul, 1 | 8..) => 4.0,
        (_, 8..) if operator.picks_an_operand() => 2.0,
        _ => 1.0,
    }
}
