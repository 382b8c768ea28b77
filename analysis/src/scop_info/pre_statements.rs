//! Pre-statements: the statements of a region before scalars have arrays and pointers have one target.

use std::rc::Rc;

use isl::Set;
use llvm::{BlockId, ValueId};
use lory_scop::{Node, Type};

use crate::operations::Operations;
use crate::translation::{Domain, MemoryAccess};

/// A scalar that crosses statements, by its position in [`PreStatements::temporaries`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Temporary(pub usize);

#[derive(Clone, Copy)]
pub struct TemporaryInfo {
    /// The value that the temporary first stood for.
    pub value: ValueId,
    pub ty: Type,
}

#[derive(Clone, Copy)]
pub struct TemporaryAccess {
    pub temporary: Temporary,
    pub writes: bool,
}

/// A value that is used after the region, and the temporary that holds it then.
pub struct LiveOut {
    pub value: ValueId,
    pub temporary: Temporary,
}

/// What a pre-statement reads or writes.
#[derive(Clone, Debug)]
pub enum Cell {
    /// `domain` is where the access can happen, if that is less than the pre-statement's.
    Memory {
        memory_access: Rc<MemoryAccess>,
        domain: Option<Set>,
    },
    Temporary(Temporary),
}

/// A place in the source, and the iterations in which it is passed.
#[derive(Clone, Debug)]
pub struct Placement {
    pub block: BlockId,
    /// The number of the instruction, in the order of one iteration.
    pub position: usize,
    pub domain: Domain,
}

/// Where a pre-statement runs, in the CFG in which each if-converted zone is one block, its anchor. See `Predication`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProgramPoint {
    Start,
    Block(BlockId),
    Edge(BlockId, BlockId),
    End,
}

pub struct PreStatement {
    pub placement: Placement,
    pub point: ProgramPoint,
    pub body: Vec<Node<Cell>>,
    pub origin: ValueId,
}

pub struct PreStatements {
    /// In source order.
    pub list: Vec<PreStatement>,
    pub temporaries: Vec<TemporaryInfo>,
    pub live_outs: Vec<LiveOut>,
    pub operations: Operations,
}

impl PreStatement {
    /// The reads and writes of temporaries, in order.
    pub fn temporaries(&self) -> impl DoubleEndedIterator<Item = TemporaryAccess> {
        self.body.iter().filter_map(|node| match node.place()? {
            &Cell::Temporary(temporary) => Some(TemporaryAccess {
                temporary,
                writes: node.is_store(),
            }),
            Cell::Memory { .. } => None,
        })
    }
}

impl PreStatements {
    pub fn is_live_out(&self, temporary: Temporary) -> bool {
        self.live_outs
            .iter()
            .any(|live_out| live_out.temporary == temporary)
    }
}
