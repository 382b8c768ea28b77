//! Loads from before the region that a hoisted load would only repeat. LLVM often moves some reads of a
//! descriptor out of a nest and not others, which would make two arrays of one.

use std::collections::{HashMap, HashSet};

use llvm::{BlockId, Function, Opcode, ValueId, ValueType};

use crate::screen::{Role, role};

/// How many blocks between the dominators are searched for writes.
const MAX_BLOCKS: usize = 64;

/// What a load reads: a value of type `ty`, `offset` bytes from `pointer`.
#[derive(PartialEq, Eq, Hash)]
pub struct Location {
    pub pointer: ValueId,
    pub offset: i128,
    pub ty: ValueType,
}

pub type EarlierLoads = HashMap<Location, ValueId>;

/// The loads that always run before the end of `last`, with no write to memory after them.
pub fn find(function: &Function, last: BlockId) -> EarlierLoads {
    let is_quiet = |value: &ValueId| {
        matches!(
            role(function, *value),
            Ok(Role::Pure | Role::Load | Role::Marker)
        )
    };
    let (mut found, mut seen, mut block) = (EarlierLoads::new(), HashSet::new(), last);
    loop {
        for &value in function[block].instructions.iter().rev() {
            if !is_quiet(&value) {
                return found;
            }
            // The other types are known by their size alone, so two of them could be mixed up.
            let has_known_type = !matches!(function[value].ty, ValueType::Other { .. });
            if matches!(function[value].opcode, Opcode::Load { .. }) && has_known_type {
                let (pointer, offset) = strip_offsets(function, function[value].operands[0]);
                let ty = function[value].ty;
                found.insert(
                    Location {
                        pointer,
                        offset,
                        ty,
                    },
                    value,
                );
            }
        }
        let Some(dominator) = function[block].dominator else {
            return found;
        };
        let mut between = function[block].predecessors.clone();
        while let Some(other) = between.pop() {
            if other != dominator && seen.insert(other) {
                if seen.len() > MAX_BLOCKS || !function[other].instructions.iter().all(is_quiet) {
                    return found;
                }
                between.extend(&function[other].predecessors);
            }
        }
        block = dominator;
    }
}

/// `pointer` as another pointer and a constant offset from it.
pub fn strip_offsets(function: &Function, pointer: ValueId) -> (ValueId, i128) {
    match &function[pointer].opcode {
        Opcode::Address { offset, scaled } if scaled.is_empty() => {
            let (base, inner) = strip_offsets(function, function[pointer].operands[0]);
            (base, inner + i128::from(*offset))
        }
        _ => (pointer, 0),
    }
}
