//! The operations that the vectorizer understands, and so can build without an instruction to copy.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Add,
    Sub,
    Mul,
    Shl,
    LShr,
    AShr,
    SDiv,
    UDiv,
    SRem,
    URem,
    And,
    Or,
    Xor,
    SMin,
    SMax,
    UMin,
    UMax,
    /// Both saturating operations are unsigned.
    SaturatingAdd,
    SaturatingMul,
    FloatAdd,
    FloatMul,
}

impl Arithmetic {
    pub fn divides(self) -> bool {
        matches!(self, Self::SDiv | Self::UDiv | Self::SRem | Self::URem)
    }

    /// On two integers of `bits`, before the result is cut to those. Nothing where it is not defined.
    pub fn of(self, a: i64, b: i64, bits: u32) -> Option<i64> {
        let [x, y] = [a, b].map(|value| Signedness::Unsigned.extended(value, bits) as u64);
        let shift = u32::try_from(b).ok().filter(|&shift| shift < bits);
        Some(match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::Shl => a << shift?,
            Self::LShr => (x >> shift?).cast_signed(),
            Self::AShr => a >> shift?,
            Self::SDiv => a.checked_div(b)?,
            Self::SRem => a.checked_rem(b)?,
            Self::UDiv => x.checked_div(y)?.cast_signed(),
            Self::URem => x.checked_rem(y)?.cast_signed(),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::SMin => a.min(b),
            Self::SMax => a.max(b),
            Self::UMin => x.min(y).cast_signed(),
            Self::UMax => x.max(y).cast_signed(),
            _ => return None,
        })
    }

    pub fn picks_an_operand(self) -> bool {
        matches!(self, Self::SMin | Self::SMax | Self::UMin | Self::UMax)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Predicate {
    Equal,
    NotEqual,
    Less(Signedness),
    AtMost(Signedness),
}

impl Predicate {
    /// Of two integers of `bits`.
    pub fn holds(self, a: i64, b: i64, bits: u32) -> bool {
        match self {
            Self::Equal => a == b,
            Self::NotEqual => a != b,
            Self::Less(signedness) => signedness.extended(a, bits) < signedness.extended(b, bits),
            Self::AtMost(signedness) => {
                signedness.extended(a, bits) <= signedness.extended(b, bits)
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signedness {
    Signed,
    Unsigned,
}

impl Signedness {
    /// The least and the greatest number of `bits` bits.
    pub fn range(self, bits: u32) -> [i64; 2] {
        match self {
            Signedness::Signed => [i64::MIN >> (64 - bits), i64::MAX >> (64 - bits)],
            Signedness::Unsigned => [0, (u64::MAX >> (64 - bits)).cast_signed()],
        }
    }

    /// The number that an integer of `bits` stands for, given with its sign extended.
    pub fn extended(self, value: i64, bits: u32) -> i128 {
        match self {
            Signedness::Signed => value.into(),
            Signedness::Unsigned => i128::from(value).rem_euclid(1 << bits),
        }
    }

    pub fn min_and_max(self) -> [Arithmetic; 2] {
        match self {
            Signedness::Signed => [Arithmetic::SMin, Arithmetic::SMax],
            Signedness::Unsigned => [Arithmetic::UMin, Arithmetic::UMax],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cast {
    Truncate,
    Extend(Signedness),
    /// The same bits as another type.
    Bits,
    /// A pointer as a 64-bit integer.
    Address,
}
