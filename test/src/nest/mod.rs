//! Random loop nests, as trees that print as C.
//!
//! A kernel never states how large its arrays are: [`layout`] derives that from the subscripts that its
//! calls reach. Integer arithmetic is unsigned, and no float becomes an integer. So any tree is free of
//! undefined behaviour, which lets generators and the shrinker change trees at will.

mod element;
pub mod generate;
mod index;
mod layout;
pub mod print;
mod simplify;
mod tree;

use itertools::Itertools;

use self::element::Element;
use self::index::SIZE_NAMES;
use self::layout::{Layout, Unfit};
use self::tree::Statement;

#[derive(Clone, Debug)]
pub struct Kernel {
    /// The generator that made it.
    family: &'static str,
    purpose: Purpose,
    index_type: IndexType,
    size_source: SizeSource,
    /// Its loops count from an origin that each call gives, and not from zero.
    has_origin: bool,
    /// A failed assertion returns, rather than calling a function that does not.
    returns_early: bool,
    /// A multiply and an add may be fused.
    contracts: bool,
    /// Only where no call overlaps its arrays.
    restrict: bool,
    arrays: Vec<Array>,
    scalars: Vec<Scalar>,
    body: Vec<Statement>,
    calls: Vec<Call>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Purpose {
    /// Many small and awkward calls, whose results are compared.
    Checking,
    /// One call of a realistic size.
    Timing,
}

/// A kernel, and array sizes under which it is valid.
#[derive(Clone, Debug)]
pub struct ValidKernel {
    kernel: Kernel,
    layout: Layout,
}

impl ValidKernel {
    fn new(kernel: &Kernel) -> Result<Self, Unfit> {
        Ok(Self {
            layout: Layout::of(kernel)?,
            kernel: kernel.clone(),
        })
    }

    pub fn family(&self) -> &'static str {
        self.kernel.family
    }

    /// Those of the first call, as in `n = 9, m = 80, p = 3`.
    pub fn describe_sizes(&self) -> String {
        SIZE_NAMES
            .iter()
            .zip(self.kernel.sizes(0))
            .map(|(name, size)| format!("{name} = {size}"))
            .join(", ")
    }

    /// Of all arrays in the first call.
    pub fn bytes(&self) -> i64 {
        self.layout.bytes
    }

    /// The kernels that are one step simpler, the boldest steps first. Invalid ones are `None`, so
    /// that skipping ahead is cheap.
    pub fn simpler(&self, skip: usize) -> impl Iterator<Item = Option<Self>> + use<> {
        self.kernel
            .simpler()
            .into_iter()
            .skip(skip)
            .map(|kernel| Self::new(&kernel).ok())
    }
}

impl Kernel {
    fn array(&self, id: ArrayId) -> &Array {
        &self.arrays[id.0]
    }

    /// The call whose sizes `call` runs with.
    fn sizing_call(&self, call: usize) -> usize {
        if self.size_source == SizeSource::Constants {
            0
        } else {
            call
        }
    }

    fn sizes(&self, call: usize) -> Sizes {
        self.calls[self.sizing_call(call)].sizes
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ArrayId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ScalarId(usize);

#[derive(Clone, Debug)]
struct Array {
    element: Element,
    rank: usize,
    storage: Storage,
    /// A matrix whose diagonal starts out large, so that it factorizes to finite numbers.
    dominant: bool,
    /// The array whose extents it has: itself, or the one that it is swapped with.
    shape: ArrayId,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Storage {
    /// `T a[][40]`
    Fixed,
    /// `T a[][n]`
    VariableLength,
    /// `a[i * n + j]`
    Flat,
    /// `a[i * lda + j]`, or `a[i * inc]` for a vector.
    Leading,
    /// `a->data[i * a->stride + j]`
    View,
    /// A flat array behind a global pointer.
    GlobalPointer,
    /// `a[i * n + j].y`
    Records,
    /// `T **a` or `T ***a`; not for vectors.
    Rows,
    /// A global array of fixed size.
    Global,
    /// A scratch vector on the kernel's stack.
    Local,
}

impl Storage {
    fn has_stride(self) -> bool {
        matches!(self, Self::Leading | Self::View)
    }

    /// Whether the kernel holds a plain pointer to the elements.
    fn is_flat(self) -> bool {
        matches!(
            self,
            Self::Flat | Self::Leading | Self::View | Self::GlobalPointer
        )
    }

    fn is_pointer(self) -> bool {
        !matches!(self, Self::Global | Self::Local)
    }
}

#[derive(Clone, Debug)]
struct Scalar {
    element: Element,
    /// Whether its last value is stored where the caller sees it.
    escapes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum IndexType {
    Int,
    Long,
    Unsigned,
    SizeT,
}

impl IndexType {
    fn signed(self) -> Self {
        match self {
            Self::Int | Self::Unsigned => Self::Int,
            Self::Long | Self::SizeT => Self::Long,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum SizeSource {
    Parameters,
    Struct,
    Globals,
    /// The first call's sizes, as literals.
    Constants,
}

type Sizes = [i64; SIZE_NAMES.len()];

#[derive(Clone, Debug)]
struct Call {
    sizes: Sizes,
    /// Added to strides. Below zero rows overlap, and row pointers repeat.
    slack: i64,
    overlap: Option<Overlap>,
    /// Whether a page that faults follows each array, rather than coming before it.
    guards_end: bool,
    origin: Origin,
}

/// Where counters start. No loop goes further than a few thousand from there.
#[derive(Clone, Copy, Debug)]
enum Origin {
    Zero,
    /// For an unsigned type, just below where its top bit turns on.
    Negative,
    NearLeast,
    NearGreatest,
    /// The run-time check takes no size past 2^40.
    NearLimitOfCheck,
}

/// `second` starts inside the memory of `first`, or just after it. They have one element type.
#[derive(Clone, Copy, Debug)]
struct Overlap {
    first: ArrayId,
    second: ArrayId,
    offset: Offset,
}

#[derive(Clone, Copy, Debug)]
enum Offset {
    FromStart(i64),
    BeforeEnd(i64),
}
