//! The statements and values of a kernel, with shorthands that let generators read like the loops they make.

use std::ops::{Add, Div, Mul, Sub};

use super::index::{Counter, Index};
use super::{ArrayId, Element, Kernel, ScalarId};

#[derive(Clone, Debug)]
pub enum Statement {
    /// The value is computed in the type of the place.
    Assign(Place, Value),
    Loop(Loop),
    If(Condition, Vec<Statement>, Vec<Statement>),
    /// Leaves the kernel unless the condition holds. `Kernel::returns_early` says how.
    Assert(Condition),
    /// Exchanges the pointers of two arrays of one shape.
    Swap(ArrayId, ArrayId),
    /// `memset` along the last dimension.
    Clear {
        start: Access,
        count: Index,
    },
    /// `memcpy` or `memmove` along the last dimension, between arrays of one element type.
    Copy {
        to: Access,
        from: Access,
        count: Index,
    },
}

/// Visits values from `lower` up to, but without, `upper`.
#[derive(Clone, Debug)]
pub struct Loop {
    pub counter: Counter,
    pub lower: Index,
    pub upper: Index,
    pub step: i64,
    /// The step of a rising loop over blocks, in place of `step`. It is positive, and depends on the sizes alone.
    pub block_size: Option<Index>,
    /// Prints as `for (rest = length; rest; rest -= MIN(chunk, rest), i++)`. Only a loop from 0 to a size can.
    pub takes_chunks: bool,
    /// Each trip declares this local array anew, cleared and of variable length.
    pub declares: Option<ArrayId>,
    /// Starts at `upper - 1`.
    pub descending: bool,
    /// Walks its arrays with pointers where it can, rather than with subscripts.
    pub bumps_pointers: bool,
    pub body: Vec<Statement>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    pub array: ArrayId,
    pub subscripts: Vec<Index>,
    /// The member, where the array holds records.
    pub field: usize,
    pub view: Option<View>,
}

/// An element's memory, seen as another type. A wider one reaches into the next elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct View {
    pub element: Element,
    /// In bytes.
    pub offset: i64,
}

pub const FIELD_NAMES: [&str; 3] = ["x", "y", "z"];

#[derive(Clone, Debug)]
pub enum Place {
    Scalar(ScalarId),
    Element(Access),
}

#[derive(Clone, Debug)]
pub enum Value {
    Read(Place),
    /// That many sixteenths as a float, so that products of constants are exact whether fused or not.
    /// As an integer, the number itself.
    Sixteenths(u32),
    /// A factor that is known only at run time.
    Alpha,
    Index(Index),
    Unary(Unary, Box<Value>),
    Binary(Binary, Box<Value>, Box<Value>),
    Select(Box<Condition>, Box<Value>, Box<Value>),
}

/// Each operation has a meaning for floats and one for integers.
#[derive(Clone, Copy, Debug)]
pub enum Unary {
    /// `sqrt`, which may set `errno`; or a right shift.
    Root,
    /// `fabs`, or the complement.
    Magnitude,
}

#[derive(Clone, Copy, Debug)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    /// An integer divisor is first made odd.
    Divide,
    Min,
    Max,
    /// The absolute difference, or exclusive or.
    Difference,
}

#[derive(Clone, Debug)]
pub enum Condition {
    Affine(Index, Relation, Index),
    /// The first value is less than the second, in this type.
    Less(Element, Value, Value),
    And(Box<Condition>, Box<Condition>),
    Or(Box<Condition>, Box<Condition>),
}

#[derive(Clone, Copy, Debug)]
pub enum Relation {
    Less,
    AtMost,
    Equal,
    Unequal,
}

impl Loop {
    pub fn new(
        counter: Counter,
        lower: impl Into<Index>,
        upper: impl Into<Index>,
        body: Vec<Statement>,
    ) -> Self {
        let (lower, upper) = (lower.into(), upper.into());
        Self {
            counter,
            lower,
            upper,
            step: 1,
            block_size: None,
            takes_chunks: false,
            declares: None,
            descending: false,
            bumps_pointers: false,
            body,
        }
    }

    /// The accesses that go through a pointer, each with the dimension along which it moves.
    pub fn bumped_accesses(&self, kernel: &Kernel) -> Vec<(&Access, usize)> {
        let mut accesses = Vec::new();
        if self.bumps_pointers && self.step == 1 && !self.descending {
            for statement in &self.body {
                if let Statement::Assign(place, value) = statement {
                    accesses.extend(place.access());
                    value.collect_unconditional_reads(&mut accesses);
                }
            }
        }
        let mut bumped = Vec::new();
        for access in accesses {
            let Access {
                subscripts, array, ..
            } = access;
            let mut moving =
                (0..subscripts.len()).filter(|&d| subscripts[d].coefficient(self.counter) != 0);
            if let (Some(dimension), None) = (moving.next(), moving.next())
                && subscripts[dimension].coefficient(self.counter) == 1
                && dimension + 2 >= subscripts.len()
                && subscripts.iter().all(Index::is_linear)
                && kernel.array(*array).storage.is_flat()
                && !bumped.contains(&(access, dimension))
            {
                bumped.push((access, dimension));
            }
        }
        bumped
    }
}

impl Place {
    pub fn access(&self) -> Option<&Access> {
        match self {
            Self::Scalar(_) => None,
            Self::Element(access) => Some(access),
        }
    }
}

impl Value {
    pub fn unary(self, operation: Unary) -> Self {
        Self::Unary(operation, Box::new(self))
    }

    fn collect_unconditional_reads<'a>(&'a self, reads: &mut Vec<&'a Access>) {
        match self {
            Self::Read(place) => reads.extend(place.access()),
            Self::Unary(_, operand) => operand.collect_unconditional_reads(reads),
            Self::Binary(_, left, right) => {
                left.collect_unconditional_reads(reads);
                right.collect_unconditional_reads(reads);
            }
            Self::Sixteenths(_) | Self::Alpha | Self::Index(_) | Self::Select(..) => {}
        }
    }
}

impl Binary {
    pub fn of(self, left: impl Into<Value>, right: impl Into<Value>) -> Value {
        Value::Binary(self, Box::new(left.into()), Box::new(right.into()))
    }
}

impl Relation {
    pub fn of(self, left: impl Into<Index>, right: impl Into<Index>) -> Condition {
        Condition::Affine(left.into(), self, right.into())
    }
}

impl Condition {
    pub fn and(self, other: Self) -> Self {
        Self::And(Box::new(self), Box::new(other))
    }

    pub fn select(self, then: impl Into<Value>, otherwise: impl Into<Value>) -> Value {
        Value::Select(
            Box::new(self),
            Box::new(then.into()),
            Box::new(otherwise.into()),
        )
    }

    pub fn guard(self, body: Vec<Statement>) -> Statement {
        Statement::If(self, body, Vec::new())
    }
}

impl ArrayId {
    pub fn access(self, subscripts: Vec<Index>) -> Access {
        Access {
            array: self,
            subscripts,
            field: 0,
            view: None,
        }
    }

    pub fn at(self, subscripts: Vec<Index>) -> Place {
        Place::Element(self.access(subscripts))
    }
}

/// `at!(a, I, J + 1)` is the place `a[i][j + 1]`.
macro_rules! at {
    ($array:expr, $($subscript:expr),+) => {
        $array.at(vec![$($crate::nest::index::Index::from($subscript)),+])
    };
}
pub(super) use at;

pub fn up(
    counter: Counter,
    lower: impl Into<Index>,
    upper: impl Into<Index>,
    body: Vec<Statement>,
) -> Statement {
    Statement::Loop(Loop::new(counter, lower, upper, body))
}

pub fn down(
    counter: Counter,
    lower: impl Into<Index>,
    upper: impl Into<Index>,
    body: Vec<Statement>,
) -> Statement {
    Statement::Loop(Loop {
        descending: true,
        ..Loop::new(counter, lower, upper, body)
    })
}

pub fn set(place: &Place, value: impl Into<Value>) -> Statement {
    Statement::Assign(place.clone(), value.into())
}

/// `place = place OPERATION value`
pub fn update(place: &Place, operation: Binary, value: impl Into<Value>) -> Statement {
    set(place, operation.of(place, value))
}

impl From<Place> for Value {
    fn from(place: Place) -> Self {
        Self::Read(place)
    }
}

impl From<&Place> for Value {
    fn from(place: &Place) -> Self {
        Self::Read(place.clone())
    }
}

macro_rules! value_arithmetic {
    ($($trait:ident $method:ident $operation:ident),*) => {$(
        value_arithmetic!(@for Value, $trait $method $operation);
        value_arithmetic!(@for Place, $trait $method $operation);
        value_arithmetic!(@for &Place, $trait $method $operation);
    )*};
    (@for $left:ty, $trait:ident $method:ident $operation:ident) => {
        impl<Right: Into<Value>> $trait<Right> for $left {
            type Output = Value;
            fn $method(self, right: Right) -> Value {
                Binary::$operation.of(self, right)
            }
        }
    };
}

value_arithmetic!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);
