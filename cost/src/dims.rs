//! Sets of a statement's dimensions, numbered from its outermost loop. In loops over `i`, `j` and `k`, the access
//! `a[i][k]` moves along `{0, 2}`.

use std::ops::{BitAnd, BitOr, Sub};

use itertools::Itertools;
use lory_scop::{Expr, StmtId, Var};

/// One dimension of one statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StatementDim {
    pub id: StmtId,
    pub dim: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Dims(u32);

impl Dims {
    pub const NONE: Dims = Dims(0);

    pub fn only(dim: usize) -> Dims {
        Dims(1 << dim)
    }

    pub fn outermost(count: usize) -> Dims {
        (0..count).collect()
    }

    /// The dimensions whose counters occur in `expr`.
    pub fn used_by(expr: &Expr, counters: &[Var]) -> Dims {
        counters.iter().positions(|&var| expr.uses(var)).collect()
    }

    pub fn union(sets: impl IntoIterator<Item = Dims>) -> Dims {
        sets.into_iter().fold(Dims::NONE, Dims::bitor)
    }

    pub fn contains(self, dim: usize) -> bool {
        self.intersects(Dims::only(dim))
    }

    pub fn intersects(self, other: Dims) -> bool {
        !(self & other).is_empty()
    }

    pub fn is_subset(self, other: Dims) -> bool {
        (self - other).is_empty()
    }

    pub fn is_empty(self) -> bool {
        self == Dims::NONE
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn insert(&mut self, dim: usize) {
        *self = *self | Dims::only(dim);
    }

    pub fn remove(&mut self, dim: usize) {
        *self = *self - Dims::only(dim);
    }

    /// The outermost first.
    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..u32::BITS as usize).filter(move |&dim| self.contains(dim))
    }
}

impl FromIterator<usize> for Dims {
    fn from_iter<I: IntoIterator<Item = usize>>(dims: I) -> Dims {
        Dims::union(dims.into_iter().map(Dims::only))
    }
}

impl BitOr for Dims {
    type Output = Dims;

    fn bitor(self, other: Dims) -> Dims {
        Dims(self.0 | other.0)
    }
}

impl BitAnd for Dims {
    type Output = Dims;

    fn bitand(self, other: Dims) -> Dims {
        Dims(self.0 & other.0)
    }
}

impl Sub for Dims {
    type Output = Dims;

    fn sub(self, other: Dims) -> Dims {
        Dims(self.0 & !other.0)
    }
}
