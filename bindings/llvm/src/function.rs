//! An owned copy of a function's IR, with its loops and dominators.

use std::ops::Index;

use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueId(pub usize);

/// Blocks are numbered in reverse post-order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NaturalLoopId(pub usize);

/// Names a block across edits that delete none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct BlockHandle(pub(crate) LLVMBasicBlockRef);

/// Describes the IR as it was when copied, so it must be dropped with the analysis result that holds it.
/// Blocks that cannot be reached are left out.
pub struct Function {
    pub name: String,
    pub values: Vec<ValueInfo>,
    pub blocks: Vec<BlockInfo>,
    /// Outer loops come before the loops in them.
    pub loops: Vec<NaturalLoop>,
    pub(crate) raw_values: Vec<LLVMValueRef>,
    pub(crate) raw_blocks: Vec<LLVMBasicBlockRef>,
    pub(crate) packed_products: std::cell::OnceCell<crate::rehearsal::Instructions>,
    pub(crate) vector_widths: std::cell::OnceCell<crate::rehearsal::Widths>,
}

#[derive(Clone, Debug)]
pub struct ValueInfo {
    pub opcode: Opcode,
    /// As LLVM prints it, with the predicate or callee.
    pub mnemonic: String,
    pub ty: ValueType,
    /// Without blocks, and without a callee that is known.
    pub operands: Vec<ValueId>,
    pub users: Vec<ValueId>,
    /// Only instructions have one.
    pub block: Option<BlockId>,
    pub flags: Flags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ValueType {
    Void,
    Int(u32),
    Float(u32),
    /// In the default address space.
    Pointer {
        bytes: u32,
    },
    Other {
        bytes: u32,
    },
    /// Scalable, huge, or without a size.
    Unsized,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    pub no_signed_wrap: bool,
    pub non_negative: bool,
    pub disjoint: bool,
    pub reassociable: bool,
    pub speculatable: bool,
    /// It has a vector form.
    pub widens: bool,
    pub is_vector: bool,
    /// A product, sum or `llvm.fmuladd` that may be fused, of a type that the target has FMA for.
    pub has_fma: bool,
    /// The back end may fuse this product or sum, and the user has not allowed just any rounding.
    pub contracts: bool,
    pub precision: Precision,
    /// It may give something else on another thread.
    pub thread_bound: bool,
    /// All flags such as `nuw`, `exact` and `nnan`, to be compared only.
    pub optional_flags: u32,
}

/// How the target treats an instruction's floating-point values.
#[repr(u8)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Precision {
    #[default]
    Exact,
    /// They live in wider registers, and are rounded wherever the back end happens to store them.
    Excess,
    /// The vector unit flushes denormals to zero, and the scalar one does not.
    FlushedInVectors,
}

/// What TargetLibraryInfo knows a callee to be.
#[repr(u8)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Library {
    #[default]
    None,
    SquareRoot,
    /// `exp` or `exp2`.
    Exponential,
    /// Any other function from numbers to a floating-point number.
    Math,
    Other,
}

/// A comparison's first operand less its second, over the iterations of a loop, and modulo 2^32.
#[derive(Clone, Copy, Debug)]
pub struct Gap {
    pub step: i64,
    /// In the first iteration, if it is a constant there.
    pub first: Option<i64>,
    pub last: Option<i64>,
    pub max_trips: Option<u32>,
}

/// How the target's back end and vectorizer treat products that are added.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Fusion {
    /// A product with several uses is never fused.
    pub needs_single_use: bool,
    /// Copies of a product that must stay apart get an `llvm.arithmetic.fence`.
    pub has_fence: bool,
    /// LLVM vectorizes sums in their order, and then rounds each product by itself.
    pub ordered_reductions: bool,
    pub scalable_vectors: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Opcode {
    Argument(usize),
    ConstantInt(i64),
    /// A `float` or `double`, with the length of its significand from the highest set bit to the lowest.
    ConstantFloat {
        significant_bits: u32,
    },
    /// A global whose contents are known and never change.
    ConstantMemory,
    /// Any other global or constant.
    Constant,
    /// The blocks that the operands come from.
    Phi(Vec<BlockId>),
    Add,
    Sub,
    Mul,
    Shl,
    LShr,
    AShr,
    SDiv,
    UDiv,
    SRem,
    URem,
    And,
    Or,
    Xor,
    Trunc,
    ZExt,
    SExt,
    PtrToInt,
    Freeze,
    Select,
    Compare(Comparison),
    /// A `getelementptr`: the first operand, plus a number of bytes.
    Address {
        offset: i64,
        scaled: Vec<(ValueId, i64)>,
    },
    ExtractField(u32),
    Load {
        align: u32,
    },
    /// The value, then the address.
    Store {
        align: u32,
    },
    Call(Call),
    /// An `fadd` or `fsub` with the product that the back end would fuse into it. The operands are the two
    /// factors and the other term. The product has no user, and counts as no user of its factors.
    FusedSum {
        product: ValueId,
    },
    /// Any other instruction that only computes a value.
    Arithmetic,
    Alloca,
    /// With a condition, the first successor is taken where it is true.
    Branch,
    /// The case constants, in the order of the successors after the default.
    Switch(Vec<ValueId>),
    /// Its first successor is the normal one.
    Invoke,
    Unreachable,
    /// Volatile and atomic accesses, and everything else.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    /// `swapped` compares the second operand with the first.
    Less {
        signed: bool,
        or_equal: bool,
        swapped: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// An intrinsic's name has no type suffix. Empty for an indirect call.
    pub callee: String,
    pub library: Library,
    /// It may be copied and moved: no inline assembly, `convergent`, `strictfp`, `volatile` or bundle.
    pub simple: bool,
    /// It neither throws nor hangs.
    pub returns: bool,
    pub reads_arguments: bool,
    pub writes_arguments: bool,
    pub writes_errno: bool,
    pub reads_other: bool,
    pub writes_other: bool,
    /// All the other memory that it touches is `errno`, or variables that only calls can reach.
    pub keeps_state: bool,
}

#[derive(Clone, Debug)]
pub struct BlockInfo {
    pub name: String,
    pub instructions: Vec<ValueId>,
    pub successors: Vec<BlockId>,
    /// Each once.
    pub predecessors: Vec<BlockId>,
    pub dominator: Option<BlockId>,
    pub innermost_loop: Option<NaturalLoopId>,
}

#[derive(Clone, Debug)]
pub struct NaturalLoop {
    pub header: BlockId,
    pub parent: Option<NaturalLoopId>,
    pub children: Vec<NaturalLoopId>,
    /// Those of inner loops too.
    pub blocks: Vec<BlockId>,
    /// The names in its `llvm.loop` metadata.
    pub properties: Vec<String>,
}

impl Index<ValueId> for Function {
    type Output = ValueInfo;
    fn index(&self, id: ValueId) -> &ValueInfo {
        &self.values[id.0]
    }
}

impl Index<BlockId> for Function {
    type Output = BlockInfo;
    fn index(&self, id: BlockId) -> &BlockInfo {
        &self.blocks[id.0]
    }
}

impl Index<NaturalLoopId> for Function {
    type Output = NaturalLoop;
    fn index(&self, id: NaturalLoopId) -> &NaturalLoop {
        &self.loops[id.0]
    }
}

impl ValueInfo {
    pub fn callee(&self) -> &str {
        if let Opcode::Call(call) = &self.opcode {
            &call.callee
        } else {
            ""
        }
    }

    pub fn constant(&self) -> Option<i64> {
        if let Opcode::ConstantInt(value) = self.opcode {
            Some(value)
        } else {
            None
        }
    }

    /// For a phi, each block that it can be reached from, with the value.
    pub fn incoming(&self) -> impl Iterator<Item = (BlockId, ValueId)> {
        let blocks = if let Opcode::Phi(blocks) = &self.opcode {
            &blocks[..]
        } else {
            &[]
        };
        blocks.iter().copied().zip(self.operands.iter().copied())
    }

    pub fn is_phi(&self) -> bool {
        matches!(self.opcode, Opcode::Phi(_))
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self.ty, ValueType::Pointer { .. })
    }
}

impl Function {
    pub fn loop_ids(&self) -> impl Iterator<Item = NaturalLoopId> + use<> {
        (0..self.loops.len()).map(NaturalLoopId)
    }

    pub fn outermost_loops(&self) -> impl Iterator<Item = NaturalLoopId> {
        self.loop_ids().filter(|&id| self[id].parent.is_none())
    }

    pub fn handle(&self, block: BlockId) -> BlockHandle {
        BlockHandle(self.raw_blocks[block.0])
    }

    pub fn block_at(&self, handle: BlockHandle) -> Option<BlockId> {
        self.raw_blocks
            .iter()
            .position(|&raw| raw == handle.0)
            .map(BlockId)
    }

    pub fn block_of(&self, instruction: ValueId) -> BlockId {
        self[instruction]
            .block
            .expect("an instruction is in a block")
    }

    pub fn terminator(&self, block: BlockId) -> ValueId {
        *self[block]
            .instructions
            .last()
            .expect("a block ends in a terminator")
    }

    pub fn phis(&self, block: BlockId) -> impl Iterator<Item = ValueId> {
        self[block]
            .instructions
            .iter()
            .copied()
            .take_while(|&id| self[id].is_phi())
    }

    pub fn dominates(&self, ancestor: BlockId, block: BlockId) -> bool {
        std::iter::successors(Some(block), |&block| self[block].dominator)
            .find(|&block| block <= ancestor)
            == Some(ancestor)
    }

    /// The loops around `block`, innermost first.
    pub fn loops_around(&self, block: BlockId) -> impl Iterator<Item = NaturalLoopId> {
        std::iter::successors(self[block].innermost_loop, |&id| self[id].parent)
    }

    pub fn loop_contains(&self, outer: NaturalLoopId, block: BlockId) -> bool {
        self.loops_around(block).any(|id| id == outer)
    }

    pub fn loop_headed_by(&self, block: BlockId) -> Option<NaturalLoopId> {
        self[block]
            .innermost_loop
            .filter(|&id| self[id].header == block)
    }

    /// The blocks outside the loop that jump to its header.
    pub fn entries(&self, id: NaturalLoopId) -> impl Iterator<Item = BlockId> {
        self[self[id].header]
            .predecessors
            .iter()
            .copied()
            .filter(move |&from| !self.loop_contains(id, from))
    }

    pub fn latches(&self, id: NaturalLoopId) -> impl Iterator<Item = BlockId> {
        self[self[id].header]
            .predecessors
            .iter()
            .copied()
            .filter(move |&block| self.loop_contains(id, block))
    }

    /// One for a loop with no loop in it.
    pub fn nest_depth(&self, id: NaturalLoopId) -> usize {
        1 + self[id]
            .children
            .iter()
            .map(|&child| self.nest_depth(child))
            .max()
            .unwrap_or(0)
    }
}
