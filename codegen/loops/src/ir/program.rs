//! A region in the loop IR, and its loops.

use lory_scop::{Assumption, Cond, LocalId, ParamId};

use super::body::Body;
use crate::code;
use crate::layout::Layout;
use crate::place::{LiveOut, RegisterId, Registers};
use crate::settings::Scheduling;

pub type Code = code::Code<Execution, Body>;
pub type For = code::For<Execution, Body>;

#[derive(Clone, Debug)]
pub struct Program {
    pub code: Code,
    /// What the run-time check tests.
    pub assumptions: Vec<Assumption>,
    /// The parameters that the check computes for `code`, in order.
    pub params: Vec<ParamId>,
    pub layout: Layout,
    /// The scratch buffer of the calling thread, and that of each worker. Zero where none is needed.
    pub callers_scratch_bytes: u32,
    pub workers_scratch_bytes: u32,
    pub registers: Registers,
    /// The registers that live throughout the region.
    pub outer_registers: Vec<RegisterId>,
    pub results: Vec<LiveOut>,
    /// Workers need the x87's environment too, which is slow to reach.
    pub may_use_x87: bool,
}

impl Program {
    pub fn threaded_loops(&self) -> impl Iterator<Item = &Threaded> {
        let loops = self.code.loops();
        loops.filter_map(|inner| inner.notes.threads.as_ref())
    }
}

/// How a loop runs.
#[derive(Clone, Debug, Default)]
pub struct Execution {
    pub hint: Hint,
    /// The body gets the counter as a value of which ScalarEvolution knows nothing.
    pub hides_counter: bool,
    pub threads: Option<Threaded>,
}

/// What LLVM is told of a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hint {
    #[default]
    None,
    /// No two iterations touch the same memory, unless both read it.
    Independent,
    /// It is to be neither vectorized nor unrolled.
    Final,
    /// Like `Final`, and its back edge has a high branch weight, so that its accumulators are the last to be spilled.
    Hot,
}

#[derive(Clone, Debug)]
pub struct Threaded {
    /// The sizes at which threads pay. At others, the calling thread does all the work.
    pub is_worth: Cond,
    pub scheduling: Scheduling,
    /// The body runs once for each thread's chunk of iterations: from the loop's variable to this one.
    pub chunk_last: Option<LocalId>,
    /// The outer registers that the loop only reads. Each worker gets a copy. An outer register that the loop writes is
    /// not copied, since only one thread touches it.
    pub copied_registers: Vec<RegisterId>,
    pub may_set_errno: bool,
}
