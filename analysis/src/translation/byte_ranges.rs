//! How far an access can go when its subscripts depend on data.

use llvm::{Function, Host, Opcode, ValueId};

/// A wider range would overlap its neighbours in memory, and the alias check would always fail.
const MAX_BYTES: i128 = 1 << 20;

/// An access of `bytes` bytes through `pointer`, whose subscripts depend on data.
pub struct InexactAccess {
    pub instruction: ValueId,
    pub pointer: Option<ValueId>,
    pub bytes: u32,
}

/// The first offset from `base` that the `accesses` may touch, and the one after the last.
pub fn byte_range(
    host: &Host,
    function: &Function,
    base: ValueId,
    accesses: impl Iterator<Item = InexactAccess>,
) -> Option<(i128, i128)> {
    if let Some(bytes) = host.object_size(function, base) {
        return Some((0, bytes.into()));
    }
    let mut range = (i128::MAX, i128::MIN);
    for InexactAccess {
        instruction,
        pointer,
        bytes,
    } in accesses
    {
        if let Opcode::Call(_) = function[instruction].opcode {
            return None;
        }
        let (low, high) = offsets(host, function, base, pointer?)?;
        range = (range.0.min(low), range.1.max(high + i128::from(bytes)));
    }
    (range.0 < range.1 && range.1 - range.0 <= MAX_BYTES).then_some(range)
}

/// The least and greatest offset of `pointer` from `base`, by the ranges of its indices, such as a
/// byte that picks an entry of a table.
fn offsets(
    host: &Host,
    function: &Function,
    base: ValueId,
    mut pointer: ValueId,
) -> Option<(i128, i128)> {
    let (mut low, mut high) = (0i128, 0i128);
    while pointer != base {
        let Opcode::Address { offset, scaled } = &function[pointer].opcode else {
            return None;
        };
        (low, high) = (low + i128::from(*offset), high + i128::from(*offset));
        for &(index, scale) in scaled {
            let (first, last) = host.signed_range(function, index)?;
            let [a, b] = [first, last].map(|end| i128::from(end) * i128::from(scale));
            (low, high) = (low.checked_add(a.min(b))?, high.checked_add(a.max(b))?);
        }
        if low < -MAX_BYTES || high > MAX_BYTES {
            return None;
        }
        pointer = function[pointer].operands[0];
    }
    Some((low, high))
}
