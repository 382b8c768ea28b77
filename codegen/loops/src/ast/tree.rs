//! The AST: loops that still say how the plan wants them run.

use lory_schedule::plan::{Mode, ScheduleDim, Sharing};
use lory_scop::{Assumption, LocalId, StmtId, Test};

use crate::code;
use crate::layout::Layout;
use crate::place::{LiveOut, Registers};
use crate::run::Run;

pub type Code = code::Code<Planned, Run>;
pub type For = code::For<Planned, Run>;

#[derive(Clone, Debug)]
pub struct Ast {
    pub(crate) code: Code,
    /// The run condition.
    pub assumptions: Vec<Assumption>,
    pub(crate) layout: Layout,
    pub(crate) registers: Registers,
    pub(crate) results: Vec<LiveOut>,
}

impl Ast {
    pub fn needs_heap(&self) -> bool {
        let sorts_rows =
            |assumption: &Assumption| matches!(assumption.test, Test::RowsApart { .. });
        !self.layout.fits_in_frame()
            || !self.layout.heap_bytes.is_zero()
            || !self.layout.per_thread.is_empty()
            || self.assumptions.iter().any(sorts_rows)
    }
}

/// What the plan says of a loop. By default it is a sequential one that only moves data.
#[derive(Clone, Debug)]
pub struct Planned {
    pub scans: Scans,
    pub mode: Mode,
    pub parallelism: Parallelism,
    pub threads: Option<OnThreads>,
    /// LLVM should neither vectorize nor unroll it.
    pub is_final: bool,
}

impl Default for Planned {
    fn default() -> Self {
        Planned {
            scans: Scans::Nothing,
            mode: Mode::Sequential,
            parallelism: Parallelism::None,
            threads: None,
            is_final: true,
        }
    }
}

impl Planned {
    /// For a loop that moves data in vectors.
    pub fn vector(lanes: u32) -> Planned {
        Planned {
            mode: Mode::Vector { lanes, copies: 1 },
            ..Planned::default()
        }
    }
}

/// The schedule dimension that a loop runs along.
#[derive(Clone, Debug, PartialEq)]
pub enum Scans {
    Nothing,
    Points(ScheduleDim),
    Tiles(ScheduleDim),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parallelism {
    None,
    /// Only the updates of reductions cross its iterations.
    Reduction,
    Full,
}

#[derive(Clone, Debug)]
pub struct OnThreads {
    pub sharing: Sharing,
    /// The reductions that get partial results.
    pub partials: Vec<StmtId>,
    /// The body runs once for each thread's chunk of iterations: from the loop's variable to this one.
    pub chunk_last: Option<LocalId>,
}

impl From<&Sharing> for OnThreads {
    fn from(sharing: &Sharing) -> Self {
        OnThreads {
            sharing: sharing.clone(),
            partials: Vec::new(),
            chunk_last: None,
        }
    }
}
