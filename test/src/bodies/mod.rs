//! Random loop bodies, which combine the idioms of the body vectorizer.
//!
//! No kernel states how large its arrays are: `harness.h` finds what each call touches. Integer arithmetic is unsigned,
//! every variable has an initial value, and each statement holds the guards that it needs. So any subset of the
//! statements is free of undefined behaviour, which lets the shrinker drop them at will.

mod builder;
mod expressions;
mod generate;
mod idiom;
mod inner_loops;
pub mod print;
mod simplify;
mod statements;
mod subscripts;

use std::collections::BTreeSet;

pub use self::generate::program;
pub use self::idiom::Idiom;

#[derive(Clone)]
pub struct Program {
    pub kernels: Vec<Kernel>,
}

#[derive(Clone)]
pub struct Kernel {
    /// Makes its names unique in the program, and seeds its calls.
    number: u32,
    data_seed: u32,
    /// The C type of its counter and sizes.
    counter: &'static str,
    passing: Passing,
    /// A multiply and an add may be fused.
    contracts: bool,
    arrays: Vec<Array>,
    variables: Vec<Variable>,
    /// The heads of the loops around the body, outermost first.
    loops: Vec<String>,
    loop_idioms: BTreeSet<Idiom>,
    body: Vec<Statement>,
}

impl Kernel {
    pub fn name(&self) -> String {
        format!("kernel{}", self.number)
    }

    pub fn idioms(&self) -> BTreeSet<Idiom> {
        let in_body = self.body.iter().flat_map(|statement| &statement.idioms);
        in_body.chain(&self.loop_idioms).copied().collect()
    }
}

/// How a kernel gets its arrays and sizes.
#[derive(Clone, Copy, PartialEq)]
enum Passing {
    Arguments,
    /// No call overlaps these.
    RestrictArguments,
    Global,
    Structure,
}

impl Passing {
    /// What stands before the name of an array or a size.
    fn prefix(self, kernel_number: u32) -> String {
        match self {
            Self::Arguments | Self::RestrictArguments => String::new(),
            Self::Global => format!("global{kernel_number}."),
            Self::Structure => "p->".into(),
        }
    }
}

/// C text. With children, it is the head of a block.
#[derive(Clone)]
struct Statement {
    text: String,
    children: Option<Vec<Statement>>,
    /// Only a statement of the body itself has these, for all that is in it.
    idioms: BTreeSet<Idiom>,
}

impl Statement {
    fn line(text: String) -> Self {
        Self {
            text,
            children: None,
            idioms: BTreeSet::new(),
        }
    }

    fn block(head: String, children: Vec<Statement>) -> Self {
        Self {
            children: Some(children),
            ..Self::line(head)
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Scalar {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
}

impl Scalar {
    fn name(self) -> &'static str {
        match self {
            Self::U8 => "u8",
            Self::I8 => "i8",
            Self::U16 => "u16",
            Self::I16 => "i16",
            Self::U32 => "u32",
            Self::I32 => "int",
            Self::U64 => "u64",
            Self::I64 => "int64_t",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The type in which its arithmetic cannot overflow.
    fn promoted(self) -> Self {
        match self {
            Self::F32 | Self::F64 => self,
            Self::U64 | Self::I64 => Self::U64,
            _ => Self::U32,
        }
    }

    /// The suffix of its literals and of its functions in libm.
    fn suffix(self) -> &'static str {
        if self == Self::F32 { "f" } else { "" }
    }
}

#[derive(Clone)]
struct Array {
    name: String,
    /// More than one make a structure.
    fields: Vec<Scalar>,
    content: Content,
    is_written: bool,
}

/// `harness.h` says what each holds.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Content {
    Data,
    Hazards,
    Indices,
    Sentinels,
    Offsets,
}

#[derive(Clone)]
struct Variable {
    name: String,
    scalar: Scalar,
    initial: String,
    storage: Storage,
}

#[derive(Clone, Copy, PartialEq)]
enum Storage {
    /// Declared in the body.
    Temporary,
    /// Declared before the loops, and saved after them.
    Carried,
    LocalArray(u32),
    /// Longer than any inner loop.
    GlobalArray,
}
