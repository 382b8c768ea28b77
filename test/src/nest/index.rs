//! Integer expressions over loop counters and sizes: bounds, subscripts and affine conditions.

use std::ops::{Add, Mul, Sub};

use super::tree::Access;

pub const COUNTER_NAMES: [&str; 9] = ["i", "j", "k", "l", "t", "u", "ii", "jj", "kk"];
pub const SIZE_NAMES: [&str; 3] = ["n", "m", "p"];

/// Outside its loop a counter stands for zero, so any loop can be replaced by its body.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counter(pub usize);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size(pub usize);

pub const I: Counter = Counter(0);
pub const J: Counter = Counter(1);
pub const K: Counter = Counter(2);
pub const L: Counter = Counter(3);
pub const T: Counter = Counter(4);
pub const U: Counter = Counter(5);
/// For the starts of blocks.
pub const BLOCK_COUNTERS: [Counter; 3] = [Counter(6), Counter(7), Counter(8)];
pub const N: Size = Size(0);
pub const M: Size = Size(1);
pub const P: Size = Size(2);

/// A constant plus multiples of distinct atoms.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Index {
    pub terms: Vec<(i64, Atom)>,
    pub constant: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Atom {
    Counter(Counter),
    Size(Size),
    Min(Index, Index),
    Max(Index, Index),
    /// By a run-time factor.
    Scaled(Index, Size),
    /// Truncates, as in C. The divisor is positive, here and below.
    Quotient(Index, i64),
    Remainder(Index, i64),
    /// The remainder of an integer that is read from memory.
    Data(Access, i64),
}

impl Index {
    pub fn coefficient(&self, counter: Counter) -> i64 {
        self.terms
            .iter()
            .find(|(_, atom)| *atom == Atom::Counter(counter))
            .map_or(0, |term| term.0)
    }

    pub fn is_linear(&self) -> bool {
        self.terms
            .iter()
            .all(|(_, atom)| matches!(atom, Atom::Counter(_) | Atom::Size(_)))
    }
}

pub fn min(a: impl Into<Index>, b: impl Into<Index>) -> Index {
    Atom::Min(a.into(), b.into()).into()
}

pub fn max(a: impl Into<Index>, b: impl Into<Index>) -> Index {
    Atom::Max(a.into(), b.into()).into()
}

/// The nearest index from 0 to `size - 1`.
pub fn clamp(index: impl Into<Index>, size: Size) -> Index {
    min(max(index, 0), size - 1)
}

pub fn scaled(index: impl Into<Index>, factor: Size) -> Index {
    Atom::Scaled(index.into(), factor).into()
}

pub fn quotient(dividend: impl Into<Index>, divisor: i64) -> Index {
    Atom::Quotient(dividend.into(), divisor).into()
}

pub fn remainder(dividend: impl Into<Index>, divisor: i64) -> Index {
    Atom::Remainder(dividend.into(), divisor).into()
}

impl From<i64> for Index {
    fn from(constant: i64) -> Self {
        Self {
            terms: Vec::new(),
            constant,
        }
    }
}

impl From<Atom> for Index {
    fn from(atom: Atom) -> Self {
        Self {
            terms: vec![(1, atom)],
            constant: 0,
        }
    }
}

impl From<Counter> for Index {
    fn from(counter: Counter) -> Self {
        Atom::Counter(counter).into()
    }
}

impl From<Size> for Index {
    fn from(size: Size) -> Self {
        Atom::Size(size).into()
    }
}

impl From<&Index> for Index {
    fn from(index: &Index) -> Self {
        index.clone()
    }
}

/// `sum + factor * addend`, with like terms merged.
fn add_multiple(mut sum: Index, factor: i64, addend: Index) -> Index {
    sum.constant += factor * addend.constant;
    for (coefficient, atom) in addend.terms {
        match sum.terms.iter_mut().find(|term| term.1 == atom) {
            Some(term) => term.0 += factor * coefficient,
            None => sum.terms.push((factor * coefficient, atom)),
        }
    }
    sum.terms.retain(|term| term.0 != 0);
    sum
}

macro_rules! index_arithmetic {
    ($($left:ty),*) => {$(
        impl<Right: Into<Index>> Add<Right> for $left {
            type Output = Index;
            fn add(self, right: Right) -> Index {
                add_multiple(self.into(), 1, right.into())
            }
        }

        impl<Right: Into<Index>> Sub<Right> for $left {
            type Output = Index;
            fn sub(self, right: Right) -> Index {
                add_multiple(self.into(), -1, right.into())
            }
        }

        impl Mul<i64> for $left {
            type Output = Index;
            fn mul(self, factor: i64) -> Index {
                add_multiple(Index::default(), factor, self.into())
            }
        }
    )*};
}

index_arithmetic!(Index, &Index, Counter, Size);
