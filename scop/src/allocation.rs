//! Arrays that only the new code has.

use crate::{Access, AccessKind, Array, ArrayId, Expr, Storage, Type};

/// Where an allocated array lives while its region runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allocation {
    /// In the frame, if that stays under a page.
    Stack,
    Heap,
}

impl Array {
    /// A dense array with the first and last subscripts `extents`. Nothing if its size overflows for certain.
    pub fn allocated(
        name: String,
        ty: Type,
        allocation: Allocation,
        extents: Vec<(Expr, Expr)>,
    ) -> Option<Array> {
        let (mut strides, mut bytes) = (Vec::new(), Expr::from(i128::from(ty.bytes())));
        for (first, last) in extents.iter().rev() {
            strides.insert(0, bytes.clone());
            bytes = bytes * Expr::max_of(last - first + 1, 1.into());
            i64::try_from(bytes.content()).ok()?;
        }
        Some(Array {
            name,
            storage: Storage::Allocated { ty, allocation },
            strides,
            unit: ty.bytes(),
            extents,
        })
    }

    pub fn allocation(&self) -> Option<Allocation> {
        if let Storage::Allocated { allocation, .. } = self.storage {
            Some(allocation)
        } else {
            None
        }
    }

    /// The size of an allocated array.
    pub fn allocated_bytes(&self) -> Expr {
        match self.strides.first().zip(self.extents.first()) {
            Some((stride, (first, last))) => stride * Expr::max_of(last - first + 1, 1.into()),
            None => i128::from(self.unit).into(),
        }
    }
}

impl Access {
    /// An access to one element of an allocated array, made by every instance of its statement.
    pub fn allocated(array: ArrayId, kind: AccessKind, subscripts: Vec<Expr>, ty: Type) -> Access {
        let align = 1 << ty.bytes().trailing_zeros().min(3);
        Access {
            array,
            kind,
            subscripts: Some(subscripts),
            ty,
            align,
            domain: None,
        }
    }
}
