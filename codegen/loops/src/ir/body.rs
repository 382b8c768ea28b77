//! The typed instructions of one statement.

use std::ops::Range;

use lory_scop::{Cond, Expr, IrValue, NodeId, OperationId, StmtId, Type};

use crate::place::{Place, RegisterId};

/// One instance of a statement, or one in each lane.
#[derive(Clone, Debug)]
pub struct Body {
    pub statement: StmtId,
    /// The statement's iterators; empty for code that only moves its data.
    pub instance: Vec<Expr>,
    pub lanes: u32,
    /// The lanes that are within their loop, of which there is at least one.
    pub in_loop: Cond,
    /// The lanes that run, among those `in_loop`.
    pub active: Cond,
    /// The lanes whose results are used. The others access memory all the same, but raise no exception.
    pub used: Cond,
    /// A branch skips the body if no lane runs. That is needed because values common to all lanes have no mask.
    pub is_skipped_if_idle: bool,
    /// A `NodeId` is a position in these.
    pub instructions: Vec<Instruction>,
    /// The segments cover all instructions but the inputs, in order.
    pub segments: Vec<Segment>,
}

/// Consecutive instructions that are needed under one test of data.
#[derive(Clone, Debug)]
pub struct Segment {
    pub range: Range<usize>,
    pub guard: Guard,
}

/// When a segment is skipped. Its values are zero then.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    Never,
    /// Unless this scalar is true.
    Unless(NodeId),
    /// Unless this vector is true in some lane that runs. The instructions have it in their masks too.
    UnlessAny(NodeId),
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    /// Nothing if it has no value.
    pub ty: Option<ValueType>,
}

/// In vector code, a value that is the same in all lanes stays a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueType {
    pub element: Type,
    pub lanes: u32,
}

/// Where an operation has a vector operand, its scalar ones stand for all lanes.
#[derive(Clone, Debug)]
pub enum Op {
    /// A value from before the region, or a constant.
    Input(IrValue),
    /// An integer or address, cut to the type's width.
    Index(Expr),
    Read(RegisterId),
    Write {
        register: RegisterId,
        value: NodeId,
        mask: Mask,
        /// A floating-point scalar passes an arithmetic fence, so that LLVM does not pack it into a vector.
        is_fenced: bool,
    },
    Load(Access),
    Store {
        access: Access,
        value: NodeId,
        /// A vector of words passes an arithmetic fence, so that LLVM does not make the store a masked one.
        is_fenced: bool,
    },
    /// Does nothing: says that the next call or sub-region may touch the place.
    Touch(Place),
    Apply(Apply),
    Select {
        condition: NodeId,
        then: NodeId,
        otherwise: NodeId,
    },
    Equal(NodeId, NodeId),
    /// The bits of an integer.
    Reinterpret(NodeId),
}

/// The lanes in which an instruction takes effect: those of `lanes` in which `guard` is true.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mask {
    pub lanes: Lanes,
    pub guard: Option<NodeId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lanes {
    #[default]
    All,
    /// The body's `active` ones. A register need not keep the lanes that are past the end of their loop.
    Active,
    /// Those that are both `in_loop` and `active`.
    Running,
}

impl Mask {
    pub fn is_full(self) -> bool {
        self == Mask::default()
    }
}

/// The address, shape and mask of a load or store.
#[derive(Clone, Debug)]
pub struct Access {
    pub place: Place,
    /// Of one element.
    pub ty: Type,
    /// For a place that depends on data.
    pub address: Option<NodeId>,
    pub shape: Shape,
    pub mask: Mask,
    /// LLVM must not merge this load with others into a gather.
    pub keeps_scalar: bool,
    /// LLVM must not find out that this store's mask is constant.
    pub hides_mask: bool,
}

impl Access {
    /// To one element, without a condition.
    pub fn scalar(place: Place, ty: Type) -> Access {
        Access {
            place,
            ty,
            address: None,
            shape: Shape::Scalar,
            mask: Mask::default(),
            keeps_scalar: false,
            hides_mask: false,
        }
    }
}

/// The machine accesses that reach the lanes' elements. Strides count elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// All lanes have the same element. Under a mask, a branch skips it if no lane is on.
    Scalar,
    Consecutive,
    /// Consecutive from the last lane's element on, and a shuffle.
    Reversed,
    /// One access over `stride` times the lanes, whose mask leaves out the gaps, and a shuffle.
    MaskedStride(u32),
    /// One load from the first lane's element to the last one's, gaps included, and a shuffle.
    WideStride(u32),
    /// A scalar access for each lane.
    ByLane,
}

#[derive(Clone, Debug)]
pub struct Apply {
    pub operation: OperationId,
    pub operands: Vec<Operand>,
    pub form: Form,
    pub mask: Mask,
    /// Keeps LLVM from moving the operation above the branch around it.
    pub pin: Option<Pin>,
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub value: NodeId,
    /// What it holds in the lanes that are masked or not `used`, so that they raise no exception.
    pub fill: Option<Fill>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    Zero,
    /// A quiet NaN, by setting all bits.
    Nan,
    /// A quiet NaN, by a select.
    SelectedNan,
}

/// Keeps an operation under its branch, by making one operand depend on a volatile load. The variant says which
/// operands qualify. Emission picks the one with the fewest lanes that LLVM has not folded to a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pin {
    FloatOperand,
    AnyOperand,
}

/// How an operation covers the lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Once, for all of them.
    Scalar,
    /// As one vector operation, also in masked lanes.
    Vector,
    /// A vector operation on two `float`s, repeated as four so that no lane of the register computes on garbage.
    Doubled,
    /// A vector division, with ones for the operands of masked lanes.
    MaskedDivision,
    /// A vector square root, and then libm's `sqrt` in the lanes that give a NaN, to set `errno`.
    LibmSqrt,
    /// Once for each lane, unrolled.
    EachLane,
    /// In a loop over the lanes of the mask. `is_rare` says that seldom any is on.
    MaskedLanes { is_rare: bool },
}

impl Op {
    pub fn access(&self) -> Option<&Access> {
        match self {
            Op::Load(access) | Op::Store { access, .. } => Some(access),
            _ => None,
        }
    }

    pub fn mask(&self) -> Mask {
        match self {
            Op::Load(access) | Op::Store { access, .. } => access.mask,
            Op::Write { mask, .. } | Op::Apply(Apply { mask, .. }) => *mask,
            _ => Mask::default(),
        }
    }

    /// Every value that it uses.
    pub fn operands(&self) -> Vec<NodeId> {
        let mut operands = match self {
            Op::Input(_) | Op::Index(_) | Op::Read(_) | Op::Load(_) | Op::Touch(_) => Vec::new(),
            Op::Write { value, .. } | Op::Store { value, .. } | Op::Reinterpret(value) => {
                vec![*value]
            }
            Op::Apply(apply) => apply.operands.iter().map(|operand| operand.value).collect(),
            Op::Select {
                condition,
                then,
                otherwise,
            } => vec![*condition, *then, *otherwise],
            Op::Equal(a, b) => vec![*a, *b],
        };
        operands.extend(self.access().and_then(|access| access.address));
        operands.extend(self.mask().guard);
        operands
    }
}
