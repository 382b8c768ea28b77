//! Where generated code keeps a value: in an array, a register or the scratch buffer.

use lory_scop::{ArrayId, Expr, IrValue, Type, Var, index_type};

index_type!(RegisterId);

/// A variable that holds a scalar or a vector. LLVM maps it to a machine register.
#[derive(Clone, Copy, Debug)]
pub struct Register {
    pub ty: Type,
    pub lanes: u32,
    pub role: Role,
}

/// Why a register exists. Only the printer and the tests ask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is one of the model's temporaries.
    Temporary,
    /// It holds an operand of a register tile along the depth.
    Accumulator,
    /// It stands for an element throughout a loop.
    Promoted,
    /// It has what an earlier access of the same iteration loaded or stored.
    Forwarded,
    /// It has such a value from the iteration before.
    Carried,
}

/// A value that is used after the region, and the register that has it at the region's end.
#[derive(Clone, Copy, Debug)]
pub struct LiveOut {
    pub value: IrValue,
    pub register: RegisterId,
}

/// All registers of one region.
#[derive(Clone, Debug, Default)]
pub struct Registers(Vec<Register>);

impl Registers {
    pub fn add(&mut self, ty: Type, lanes: u32, role: Role) -> RegisterId {
        self.0.push(Register { ty, lanes, role });
        RegisterId(self.0.len() - 1)
    }

    pub fn get(&self, id: RegisterId) -> Option<Register> {
        self.0.get(id.0).copied()
    }
}

impl std::ops::Index<RegisterId> for Registers {
    type Output = Register;

    fn index(&self, id: RegisterId) -> &Register {
        &self.0[id.0]
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Element {
        array: ArrayId,
        subscripts: Vec<Expr>,
        /// A byte and a word that start at one address are different elements.
        ty: Type,
        align: u32,
    },
    /// An element whose subscripts depend on data. The load or store has its address as an operand.
    Anywhere {
        array: ArrayId,
        align: u32,
    },
    Register(RegisterId),
    /// In the thread's scratch buffer, and aligned like its type.
    Scratch {
        offset: Expr,
    },
}

impl Place {
    pub fn array(&self) -> Option<ArrayId> {
        match self {
            Place::Element { array, .. } | Place::Anywhere { array, .. } => Some(*array),
            _ => None,
        }
    }

    pub fn register(&self) -> Option<RegisterId> {
        match self {
            Place::Register(id) => Some(*id),
            _ => None,
        }
    }

    /// The subscripts, or the offset in the scratch buffer.
    pub fn exprs(&self) -> &[Expr] {
        match self {
            Place::Element { subscripts, .. } => subscripts,
            Place::Scratch { offset } => std::slice::from_ref(offset),
            _ => &[],
        }
    }

    pub fn uses(&self, var: Var) -> bool {
        self.exprs().iter().any(|expr| expr.uses(var))
    }

    /// The alignment of an access of type `ty`.
    pub fn align(&self, ty: Type) -> u32 {
        match self {
            Place::Element { align, .. } | Place::Anywhere { align, .. } => *align,
            _ => ty.bytes(),
        }
    }

    pub fn map(&self, change: &dyn Fn(&Expr) -> Expr) -> Place {
        match self {
            Place::Element {
                array,
                subscripts,
                ty,
                align,
            } => Place::Element {
                array: *array,
                subscripts: subscripts.iter().map(change).collect(),
                ty: *ty,
                align: *align,
            },
            Place::Scratch { offset } => Place::Scratch {
                offset: change(offset),
            },
            other => other.clone(),
        }
    }

    pub fn with(&self, var: Var, value: &Expr) -> Place {
        self.map(&|expr| expr.with(var, value))
    }

    pub fn is_same_element(&self, other: &Place) -> bool {
        let (Place::Element { ty: a, .. }, Place::Element { ty: b, .. }) = (self, other) else {
            return false;
        };
        a == b && self.array() == other.array() && self.exprs() == other.exprs()
    }
}
