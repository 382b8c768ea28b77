//! The code of a vector loop and its check: typed instructions in a row, with labels and mutable variables.
//!
//! Each instruction stands for one of LLVM's, or for a few fixed ones. So emission decides nothing, and the price
//! of a plan is that of the code that will run.

mod builder;
mod registers;
mod shuffles;

use lory_scop::{IrValue, Operation, OperationId, Type, index_type};

pub(crate) use self::builder::{Builder, Loop, Odds};
use crate::operators::{Arithmetic, Cast, Predicate};

index_type!(
    /// The result of the instruction with this index.
    Value => Instruction
);
index_type!(Variable);
index_type!(Label);
index_type!(AccountId => Account);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueType {
    pub element: Type,
    pub lanes: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Stands in for a dead instruction, so that the others keep their indices.
    Nothing,
    Input(IrValue),
    /// The bits of a scalar.
    Constant(i64),
    /// The constant vector `<n, n + 1, n + 2, ...>`.
    LaneNumbers(u32),
    /// The fewest iterations for which a run repays its check. Only the price can tell, so it becomes a constant last.
    ShortestRun,
    Binary(Arithmetic),
    Compare(Predicate),
    Cast(Cast),
    Offset,
    Select,
    Freeze,
    /// The same integer, of which ScalarEvolution knows nothing.
    Opaque,
    /// The same floating-point value, which LLVM does not rewrite together with its users.
    Fence,
    /// One of the source's instructions, on these operands.
    Repeat(OperationId),
    /// A vector square root, and then libm's `sqrt` in the lanes of the mask that give a NaN.
    LibmSqrt(OperationId),
    /// The first operand, with a quiet NaN in the lanes that the second leaves off. LLVM cannot see through it.
    FillWithNans,
    FillWithZeros,
    /// The same value, which LLVM can neither know nor have before this point.
    Pin,
    Splat,
    /// Whether a mask has a lane on.
    Any,
    /// Of one vector, or of two of one length.
    Shuffle(Vec<u32>),
    Extract(u32),
    Insert(u32),
    /// From an address, perhaps under a mask. A stable one reads memory that the loop does not write.
    Load {
        align: u32,
        is_stable: bool,
    },
    /// To an address, of a value, perhaps under a mask.
    Store {
        align: u32,
    },
    Get(Variable),
    Set(Variable),
    /// The address of so many bytes on the stack.
    Buffer(u32),
    /// A stack buffer that inactive lanes load from or store to. Its address is opaque to LLVM.
    Spare {
        bytes: u32,
        is_zeroed: bool,
    },
    /// Allocates as many bytes on the heap as the operand says. Goes to the label if that fails.
    Allocate(Label),
    Free,
    ErrnoAddress,
    /// Whether no written range meets another. The operands are the start and the end of each.
    AreApart {
        are_written: Vec<bool>,
    },
    Label(Label),
    Jump(Label),
    Branch {
        targets: [Label; 2],
        weights: Option<(u32, u32)>,
        is_latch: bool,
    },
    /// Runs one iteration of the source's loop, which reads and updates the states' variables. It may take any exit.
    ScalarIteration,
    /// Goes on in the source's loop, from the states' variables.
    Resume,
    /// Takes the exit of the source's latch, with the results' variables.
    Finish,
    /// For tracing and profiles.
    Report(Milestone),
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    pub operands: Vec<Value>,
    pub ty: Option<ValueType>,
    pub(crate) account: AccountId,
    /// How often it is expected to run, for each time that its account does.
    pub(crate) frequency: f64,
}

/// A part of the code that is priced as one: a loop's body without the loops in it, or what runs once for a run.
#[derive(Clone, Copy, Debug)]
pub struct Account {
    pub(crate) parent: Option<AccountId>,
    pub(crate) repeats: Repeats,
    /// The cycles that latency or memory ask for, however few instructions there are.
    pub(crate) least_cycles: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Repeats {
    /// For each time that its parent runs.
    Times(f64),
    /// Once for so many iterations of the run.
    Every(u32),
}

/// The check and the vector loops of one source loop. On entry, the variables of `states` hold the phis' initial values.
#[derive(Clone, Debug)]
pub struct Program {
    pub instructions: Vec<Instruction>,
    pub variables: Vec<ValueType>,
    pub labels: usize,
    pub operations: Vec<Operation>,
    /// The phis of the source's header.
    pub states: Vec<(IrValue, Variable)>,
    /// The source's values that are used after its latch's exit.
    pub results: Vec<(IrValue, Variable)>,
    pub(crate) accounts: Vec<Account>,
}

impl Op {
    /// Two with the same operands have the same value.
    fn is_pure(&self) -> bool {
        !self.has_effects()
            && !matches!(
                self,
                Op::Load {
                    is_stable: false,
                    ..
                } | Op::Get(_)
                    | Op::Set(_)
            )
            && !matches!(
                self,
                Op::Repeat(_) | Op::LibmSqrt(_) | Op::Pin | Op::Buffer(_)
            )
    }

    fn has_effects(&self) -> bool {
        use Op::*;
        matches!(
            self,
            Store { .. }
                | Allocate(_)
                | Free
                | Label(_)
                | Jump(_)
                | Branch { .. }
                | ScalarIteration
                | Resume
                | Finish
                | Report(_)
        )
    }
}

impl Program {
    pub fn has(&self, op: &Op) -> bool {
        self.instructions
            .iter()
            .any(|instruction| instruction.op == *op)
    }

    /// The source's values that it takes from before the loop.
    pub fn inputs(&self) -> impl Iterator<Item = IrValue> {
        self.instructions
            .iter()
            .filter_map(|instruction| match instruction.op {
                Op::Input(value) => Some(value),
                _ => None,
            })
    }

    /// For each instruction: whether it is in a loop, and only code after all loops needs it. LLVM moves it there.
    pub(crate) fn sunk_instructions(&self) -> Vec<bool> {
        let mut is_sunk = vec![true; self.instructions.len()];
        for (index, instruction) in self.instructions.iter().enumerate().rev() {
            let is_in_loop = self.accounts[instruction.account].parent.is_some();
            is_sunk[index] &= is_in_loop && instruction.op.is_pure();
            if is_in_loop && !is_sunk[index] {
                instruction
                    .operands
                    .iter()
                    .for_each(|operand| is_sunk[operand.0] = false);
            }
        }
        is_sunk
    }

    pub(crate) fn without_dead_code(mut self) -> Program {
        let mut sets = vec![Vec::new(); self.variables.len()];
        let mut pending = Vec::new();
        for (index, instruction) in self.instructions.iter().enumerate() {
            match &instruction.op {
                Op::Set(variable) => sets[variable.0].push(Value(index)),
                Op::Repeat(id) | Op::LibmSqrt(id) if self.operations[*id].has_effects => {
                    pending.push(Value(index))
                }
                op if op.has_effects() => pending.push(Value(index)),
                _ => {}
            }
        }
        for (_, variable) in self.states.iter().chain(&self.results) {
            pending.append(&mut sets[variable.0]);
        }
        let mut is_live = vec![false; self.instructions.len()];
        while let Some(value) = pending.pop() {
            if !std::mem::replace(&mut is_live[value.0], true) {
                pending.extend(&self.instructions[value].operands);
                if let Op::Get(variable) = self.instructions[value].op {
                    pending.append(&mut sets[variable.0]);
                }
            }
        }
        for (instruction, _) in self
            .instructions
            .iter_mut()
            .zip(is_live)
            .filter(|(_, is_live)| !is_live)
        {
            (instruction.op, instruction.ty) = (Op::Nothing, None);
            instruction.operands.clear();
        }
        self
    }
}

/// A point in a run of the vector code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Milestone {
    CheckPassed,
    /// The vector loops after a passed check have ended.
    RunEnded,
    CheckFailed,
}
