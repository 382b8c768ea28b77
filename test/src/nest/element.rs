//! The types of a kernel's data.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Element {
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    Bool,
    /// The signed types are only stored: their values are extended, and computed with as unsigned.
    I8,
    I16,
    U128,
    /// These four are `unsigned _BitInt`s, whose storage has padding.
    U7,
    U24,
    U37,
    U100,
    F16,
    /// `long double`
    F80,
}

impl Element {
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64 | Self::F80)
    }

    pub fn is_usual(self) -> bool {
        matches!(
            self,
            Self::U8 | Self::U16 | Self::U32 | Self::U64 | Self::F32 | Self::F64
        )
    }

    /// Whether all its bits count, and any bits are a value. Only then can it be seen as another type.
    pub fn is_dense(self) -> bool {
        self.is_usual() || matches!(self, Self::I8 | Self::I16 | Self::U128 | Self::F16)
    }

    /// On a 64-bit target.
    pub fn bytes(self) -> i64 {
        match self {
            Self::Bool | Self::U7 | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U24 | Self::U32 | Self::F32 => 4,
            Self::U37 | Self::U64 | Self::F64 => 8,
            Self::U100 | Self::U128 | Self::F80 => 16,
        }
    }

    /// The type to compute in. C would promote the narrow ones to `int`, which can overflow.
    pub fn promoted(self) -> Self {
        if matches!(
            self,
            Self::Bool | Self::U8 | Self::I8 | Self::U16 | Self::I16
        ) {
            Self::U32
        } else {
            self
        }
    }

    /// As the prelude's typedefs have it.
    pub fn name(self) -> String {
        if self == Self::Bool {
            "flag".into()
        } else {
            format!("{self:?}").to_lowercase()
        }
    }

    /// Of a float's literals and built-in functions. The C library has none for `_Float16`.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::F16 | Self::F32 => "f",
            Self::F80 => "l",
            _ => "",
        }
    }
}
