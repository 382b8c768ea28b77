//! The arrays of a region, and the elements that each instruction touches.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use llvm::ValueId;
use lory_scop::{Access, Array, ArrayId, Cond, LoopId, Storage};

pub struct Layout {
    pub arrays: Vec<Array>,
    /// The reads and then the writes of each instruction that touches memory.
    pub memory_accesses: BTreeMap<ValueId, Vec<MemoryAccess>>,
    /// The calls that may set `errno`.
    pub errno_calls: Vec<ValueId>,
    pub inexact: HashMap<ArrayId, Inexact>,
    pub byte_strided_loops: BTreeSet<LoopId>,
}

/// One access of the source. It has several cases where its pointer depends on the iteration.
#[derive(Clone, Debug)]
pub struct MemoryAccess {
    pub cases: Vec<AccessCase>,
    /// Where the subscripts depend on data, the pointer to compute.
    pub pointer: Option<ValueId>,
}

/// What an access touches in the iterations in which `when` holds.
#[derive(Clone, Debug)]
pub struct AccessCase {
    pub when: Cond,
    pub access: Access,
}

/// The access that leaves an array without subscripts.
#[derive(Clone, Copy)]
pub struct Inexact {
    pub instruction: ValueId,
    /// The part of its address that is not affine.
    pub cause: ValueId,
}

/// An instruction that touches an array.
#[derive(Clone, Copy)]
pub struct Accessor {
    pub instruction: ValueId,
    pub writes: bool,
}

impl Layout {
    /// The accesses of all instructions, each with its instruction.
    pub fn all_accesses(&self) -> impl Iterator<Item = (ValueId, &MemoryAccess)> {
        let by_instruction = self.memory_accesses.iter();
        by_instruction.flat_map(|(&instruction, all)| all.iter().map(move |one| (instruction, one)))
    }

    pub fn accessors(&self, array: ArrayId) -> impl Iterator<Item = Accessor> {
        self.all_accesses()
            .flat_map(move |(instruction, memory_access)| {
                let cases = memory_access.cases.iter();
                cases
                    .filter(move |case| case.access.array == array)
                    .map(move |case| Accessor {
                        instruction,
                        writes: case.access.writes(),
                    })
            })
    }

    pub fn is_written(&self, array: ArrayId) -> bool {
        self.accessors(array).any(|accessor| accessor.writes)
    }

    /// The arrays whose rows are reached through a table of pointers.
    pub fn row_arrays(&self) -> impl Iterator<Item = ArrayId> {
        (0..self.arrays.len())
            .map(ArrayId)
            .filter(|&id| matches!(self.arrays[id].storage, Storage::Rows { .. }))
    }
}
