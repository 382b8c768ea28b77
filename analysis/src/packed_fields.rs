//! Gives each field of a small packed structure an access of its own.
//!
//! A pixel of three bytes that is passed by value becomes an `i24`, which has no vector form:
//!
//! ```text
//! p = load i24 [a]     r = trunc p     g = trunc (p >> 8)     b = trunc (p >> 16)
//! ```
//!
//! The machine needs two loads for such an integer anyway, so the original loops lose nothing by three.

use itertools::Itertools;
use llvm::{Field, Function, Host, Opcode, PackedAccess, ValueId, ValueType};

/// Returns the function as it is afterwards, and whether that is different.
pub fn split_packed_accesses(host: &Host, mut function: Function) -> (Function, bool) {
    let mut has_changed = false;
    // A stored field may be a loaded one, which its own split erases.
    for fields_of in [stored_fields, loaded_fields] {
        let in_loops = function
            .blocks
            .iter()
            .filter(|block| block.innermost_loop.is_some());
        let accesses = (in_loops.flat_map(|block| &block.instructions))
            .filter_map(|&access| {
                Some(PackedAccess {
                    access,
                    fields: fields_of(&function, access)?,
                })
            })
            .collect_vec();
        if !accesses.is_empty() {
            host.split_accesses(function, &accesses);
            (function, has_changed) = (host.read(), true);
        }
    }
    (function, has_changed)
}

/// The bits of an integer of whole bytes that no register has.
fn odd_width(function: &Function, value: ValueId) -> Option<u32> {
    match function[value].ty {
        ValueType::Int(bits @ ..64) if bits % 8 == 0 && !bits.is_power_of_two() => Some(bits),
        _ => None,
    }
}

fn field_width(function: &Function, value: ValueId) -> Option<u32> {
    match function[value].ty {
        ValueType::Int(bits @ (8 | 16 | 32)) => Some(bits),
        _ => None,
    }
}

/// The amount of `shift`, if it is whole bytes.
fn shifted_bits(function: &Function, shift: ValueId) -> Option<u32> {
    match function[function[shift].operands[1]].opcode {
        Opcode::ConstantInt(bits @ 0..64) if bits % 8 == 0 => Some(bits as u32),
        _ => None,
    }
}

/// Nothing unless all uses of the load cut a field out of it.
fn loaded_fields(function: &Function, load: ValueId) -> Option<Vec<Field>> {
    let whole = odd_width(function, load)
        .filter(|_| matches!(function[load].opcode, Opcode::Load { .. }))?;
    let field = |value: ValueId, shift: u32| {
        let fits = shift + field_width(function, value)? <= whole;
        (function[value].opcode == Opcode::Trunc && fits).then_some(Field { value, shift })
    };
    let mut fields = Vec::new();
    for &user in &function[load].users {
        if function[user].opcode == Opcode::LShr {
            let shift = shifted_bits(function, user)?;
            for &value in &function[user].users {
                fields.push(field(value, shift)?);
            }
        } else {
            fields.push(field(user, 0)?);
        }
    }
    (!fields.is_empty()).then_some(fields)
}

/// Nothing unless the stored value is put together from fields, without gaps.
fn stored_fields(function: &Function, store: ValueId) -> Option<Vec<Field>> {
    let Opcode::Store { .. } = function[store].opcode else {
        return None;
    };
    let stored = function[store].operands[0];
    let whole = odd_width(function, stored)?;
    let (mut fields, mut pending) = (Vec::new(), vec![(stored, 0)]);
    while let Some((part, shift)) = pending.pop() {
        let operands = &function[part].operands;
        match function[part].opcode {
            _ if shift >= whole || fields.len() + pending.len() > whole as usize / 8 => {
                return None;
            }
            Opcode::Or => pending.extend(operands.iter().map(|&operand| (operand, shift))),
            Opcode::Shl => pending.push((operands[0], shift + shifted_bits(function, part)?)),
            Opcode::ZExt => fields.push(Field {
                value: operands[0],
                shift,
            }),
            _ => return None,
        }
    }
    fields.sort_by_key(|field| field.shift);
    let end = fields.iter().try_fold(0, |end, field| {
        (field.shift == end).then_some(end + field_width(function, field.value)?)
    })?;
    (end == whole).then_some(fields)
}
