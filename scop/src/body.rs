//! What a statement computes: a list of nodes in execution order, each using only earlier ones.

use crate::{Expr, IrValue, NodeId, OperationId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Int(u32),
    /// 32 or 64 bits.
    Float(u32),
    Pointer {
        bytes: u32,
    },
    /// Any other type, known by a value that has it. It is moved about, but never put in a vector.
    Opaque {
        like: IrValue,
        bytes: u32,
    },
}

impl Type {
    pub const BOOL: Type = Type::Int(1);
    pub const INDEX: Type = Type::Int(64);

    pub fn bytes(self) -> u32 {
        match self {
            Type::Int(bits) | Type::Float(bits) => bits.div_ceil(8),
            Type::Pointer { bytes } | Type::Opaque { bytes, .. } => bytes,
        }
    }

    /// A vector of this type has the layout of an array of it.
    pub fn packs_into_vectors(self) -> bool {
        matches!(
            self,
            Type::Int(8 | 16 | 32 | 64) | Type::Float(_) | Type::Pointer { .. }
        )
    }
}

/// What an operation costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperationClass {
    /// Folds into its user.
    Free,
    Simple,
    Multiply,
    FloatAdd,
    Divide,
    SquareRoot,
    Call,
}

/// Whether an operation can raise a floating-point exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatExceptions {
    Never,
    /// Arithmetic: given a quiet NaN it raises nothing, and returns one.
    QuietOnNan,
    /// Comparisons and conversions: given zeros they raise nothing.
    QuietOnZero,
}

/// An operation as a step of a reduction. `a - b` is an `Add` in which only `a` can hold the running sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accumulation {
    pub operator: ReductionOperator,
    /// The positions of the operands that can be the accumulator.
    pub operands: &'static [usize],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReductionOperator {
    Add,
    Multiply,
    And,
    Or,
    Xor,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
}

/// A sub-region is a loop of the source that depends on data, and that runs whole within a statement.
#[derive(Clone, Debug)]
pub enum SubRegionPart {
    /// Runs the loop whose header holds the operation's template, with the operands in place of `inputs`. The value is
    /// one wide integer: the number of the block that left the loop, then each output, each padded to whole bytes.
    Run {
        inputs: Vec<IrValue>,
        outputs: Vec<IrValue>,
    },
    /// One field of the integer that a `Run` returns, which is the only operand.
    Result { first_bit: u32 },
}

impl SubRegionPart {
    pub const LAST_BLOCK: Type = Type::Int(32);
}

/// An instruction that touches no array, to be repeated on other operands.
#[derive(Clone, Debug)]
pub struct Operation {
    pub name: String,
    pub template: IrValue,
    /// For a call that returns a structure, the one field that is wanted.
    pub field: Option<u32>,
    /// If set, the operation runs or unpacks a sub-region, and does not repeat `template`.
    pub sub_region: Option<SubRegionPart>,
    pub ty: Type,
    pub class: OperationClass,
    /// It has a vector form.
    pub widens: bool,
    /// It neither traps nor has an effect, whatever its operands.
    pub speculatable: bool,
    /// LLVM does not count floating-point exceptions as side effects, but a program may test or trap them.
    pub exceptions: FloatExceptions,
    /// An `llvm.fmuladd` on a target without FMA. A NaN addend then cannot keep the product from raising an exception.
    pub is_unfused: bool,
    /// It may set `errno` or write through its arguments, so it runs even if its value is unused.
    pub has_effects: bool,
    /// It may read a thread-local variable, or ask which thread it is on.
    pub thread_bound: bool,
    /// It is libm's `sqrt`, which is an instruction unless the operand is negative.
    pub is_libm_sqrt: bool,
    /// How it takes part in a reduction, where it may be reassociated.
    pub reduction: Option<Accumulation>,
}

/// `P` says where memory is: an access in the model, an address or register in generated code.
/// A node with a `guard` has an effect and a value only where that node is true.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node<P> {
    /// A value from before the region, or a constant.
    Input(IrValue, Type),
    /// An integer or address that depends on iterators and parameters alone, cut to the type's width.
    Index(Expr, Type),
    /// `address` is set only if the subscripts depend on data.
    Load {
        place: P,
        ty: Type,
        address: Option<NodeId>,
        guard: Option<NodeId>,
    },
    Store {
        place: P,
        value: NodeId,
        address: Option<NodeId>,
        guard: Option<NodeId>,
    },
    /// Has no value: says that the next call or sub-region may read or write `place`.
    Touch {
        place: P,
        writes: bool,
    },
    Apply {
        operation: OperationId,
        operands: Vec<NodeId>,
        guard: Option<NodeId>,
    },
    Select {
        condition: NodeId,
        then: NodeId,
        otherwise: NodeId,
    },
    Equal(NodeId, NodeId),
    /// The bits of an integer, as another type of the same size.
    Reinterpret(NodeId, Type),
}

impl Operation {
    /// Whether a quiet NaN among its operands gives one, and no exception. A call may not: `pow(NaN, 0)` is 1.
    pub fn passes_nans_on(&self) -> bool {
        self.exceptions == FloatExceptions::QuietOnNan && self.class != OperationClass::Call
    }
}

impl<P> Node<P> {
    pub fn place(&self) -> Option<&P> {
        match self {
            Node::Load { place, .. } | Node::Store { place, .. } | Node::Touch { place, .. } => {
                Some(place)
            }
            _ => None,
        }
    }

    /// Whether node `id` compiles to a comparison and a blend: a select, or a minimum or maximum of 64-bit integers.
    /// Narrower integers have vector instructions for those.
    pub fn chooses(body: &[Node<P>], id: NodeId, operations: &[Operation]) -> bool {
        use ReductionOperator::{SignedMax, SignedMin, UnsignedMax, UnsignedMin};
        match &body[id.0] {
            Node::Select { .. } => true,
            Node::Apply {
                operation,
                operands,
                ..
            } => match (&operations[operation.0], &operands[..]) {
                (_, [condition, _, _]) => Node::type_of(body, *condition, operations) == Type::BOOL,
                (
                    Operation {
                        ty: Type::Int(64),
                        reduction: Some(Accumulation { operator, .. }),
                        ..
                    },
                    _,
                ) => {
                    matches!(operator, SignedMin | SignedMax | UnsignedMin | UnsignedMax)
                }
                _ => false,
            },
            _ => false,
        }
    }

    pub fn guard(&self) -> Option<NodeId> {
        match self {
            Node::Load { guard, .. } | Node::Store { guard, .. } | Node::Apply { guard, .. } => {
                *guard
            }
            _ => None,
        }
    }

    pub fn is_store(&self) -> bool {
        matches!(self, Node::Store { .. } | Node::Touch { writes: true, .. })
    }

    /// It must run even if nothing uses its value.
    pub fn has_effects(&self, operations: &[Operation]) -> bool {
        match self {
            Node::Apply { operation, .. } => operations[operation.0].has_effects,
            _ => matches!(self, Node::Store { .. } | Node::Touch { .. }),
        }
    }

    /// It can raise a floating-point exception.
    pub fn may_raise(&self, operations: &[Operation]) -> bool {
        matches!(self, Node::Apply { operation, .. } if operations[operation.0].exceptions != FloatExceptions::Never)
    }

    /// Every node that this one uses.
    pub fn operands(&self) -> Vec<NodeId> {
        let mut operands = Vec::new();
        self.map(
            |_| (),
            Expr::clone,
            |operand| {
                operands.push(operand);
                operand
            },
        );
        operands
    }

    pub fn map<Q>(
        &self,
        mut place_of: impl FnMut(&P) -> Q,
        mut expr_of: impl FnMut(&Expr) -> Expr,
        mut node_of: impl FnMut(NodeId) -> NodeId,
    ) -> Node<Q> {
        match self {
            Node::Input(value, ty) => Node::Input(*value, *ty),
            Node::Index(expr, ty) => Node::Index(expr_of(expr), *ty),
            Node::Load {
                place,
                ty,
                address,
                guard,
            } => Node::Load {
                place: place_of(place),
                ty: *ty,
                address: address.map(&mut node_of),
                guard: guard.map(node_of),
            },
            Node::Store {
                place,
                value,
                address,
                guard,
            } => Node::Store {
                place: place_of(place),
                value: node_of(*value),
                address: address.map(&mut node_of),
                guard: guard.map(node_of),
            },
            Node::Touch { place, writes } => Node::Touch {
                place: place_of(place),
                writes: *writes,
            },
            Node::Apply {
                operation,
                operands,
                guard,
            } => Node::Apply {
                operation: *operation,
                operands: operands.iter().copied().map(&mut node_of).collect(),
                guard: guard.map(node_of),
            },
            Node::Select {
                condition,
                then,
                otherwise,
            } => Node::Select {
                condition: node_of(*condition),
                then: node_of(*then),
                otherwise: node_of(*otherwise),
            },
            Node::Equal(a, b) => Node::Equal(node_of(*a), node_of(*b)),
            Node::Reinterpret(bits, ty) => Node::Reinterpret(node_of(*bits), *ty),
        }
    }

    pub fn renumbered(&self, node_of: impl FnMut(NodeId) -> NodeId) -> Node<P>
    where
        P: Clone,
    {
        self.map(P::clone, Expr::clone, node_of)
    }

    /// The type of node `id`'s value; for a store, of the value that it stores.
    pub fn type_of(body: &[Node<P>], id: NodeId, operations: &[Operation]) -> Type {
        match &body[id.0] {
            Node::Input(_, ty)
            | Node::Index(_, ty)
            | Node::Load { ty, .. }
            | Node::Reinterpret(_, ty) => *ty,
            Node::Apply { operation, .. } => operations[operation.0].ty,
            Node::Store { value, .. } | Node::Select { then: value, .. } => {
                Node::type_of(body, *value, operations)
            }
            Node::Equal(..) | Node::Touch { .. } => Type::BOOL,
        }
    }
}

/// Keeps the nodes that `needed` names and those that they use.
pub fn prune<P: Clone>(
    body: &[Node<P>],
    needed: impl Fn(NodeId, &Node<P>) -> bool,
) -> Vec<Node<P>> {
    let mut live = vec![false; body.len()];
    for (index, node) in body.iter().enumerate().rev() {
        live[index] |= needed(NodeId(index), node);
        if live[index] {
            node.operands()
                .iter()
                .for_each(|operand| live[operand.0] = true);
        }
    }
    let mut renumbered = vec![NodeId(0); body.len()];
    let mut kept = Vec::new();
    for (index, node) in body.iter().enumerate().filter(|(index, _)| live[*index]) {
        renumbered[index] = NodeId(kept.len());
        kept.push(node.renumbered(|operand| renumbered[operand.0]));
    }
    kept
}
