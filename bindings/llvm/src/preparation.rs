//! What the edits before detection need. The safety argument is `host`'s.

use std::collections::BTreeSet;

use inkwell::llvm_sys::core::{
    LLVMGetFirstUse, LLVMGetPoison, LLVMInstructionEraseFromParent, LLVMReplaceAllUsesWith,
    LLVMTypeOf,
};

use crate::{BlockId, Function, Host, Opcode, ValueId, ffi};

/// A load or store of an integer that holds several fields.
pub struct PackedAccess {
    pub access: ValueId,
    pub fields: Vec<Field>,
}

pub struct Field {
    /// What is cut out of the loaded integer, or put into the stored one.
    pub value: ValueId,
    /// In bits from the least significant one.
    pub shift: u32,
}

impl Host {
    /// Replaces each access by one for each field. They are all loads, or all stores. `function` is used up.
    pub fn split_accesses(&self, function: Function, accesses: &[PackedAccess]) {
        let raw = |value: ValueId| function.raw_values[value.0];
        for PackedAccess { access, fields } in accesses {
            match function[*access].opcode {
                Opcode::Load { .. } => (fields.iter()).for_each(|field| unsafe {
                    ffi::lory_load_field(raw(*access), raw(field.value), field.shift)
                }),
                Opcode::Store { .. } => unsafe {
                    (fields.iter()).for_each(|field| {
                        ffi::lory_store_field(raw(*access), raw(field.value), field.shift)
                    });
                    ffi::lory_erase_store(raw(*access));
                },
                _ => panic!("only a load or store has fields"),
            }
        }
        unsafe { ffi::lory_invalidate_analyses(self.raw()) }
    }

    /// Replaces each `zext` by a `sext`, and drops the flags that might then make its listed users poison. `function` is
    /// used up.
    pub fn extend_signs(&self, function: Function, extensions: &[(ValueId, BTreeSet<ValueId>)]) {
        let raw = |value: ValueId| function.raw_values[value.0];
        for &user in extensions.iter().flat_map(|(_, users)| users) {
            assert!(function[user].block.is_some());
            unsafe { ffi::lory_drop_poison_flags(raw(user)) }
        }
        for &(extension, _) in extensions {
            assert!(function[extension].opcode == Opcode::ZExt);
            unsafe { ffi::lory_extend_sign(raw(extension)) }
        }
        unsafe { ffi::lory_invalidate_analyses(self.raw()) }
    }

    /// Whether `value` is a phi that advances by a fixed step in its loop, by ScalarEvolution.
    pub fn is_induction(&self, function: &Function, value: ValueId) -> bool {
        function[value].is_phi()
            && unsafe { ffi::lory_is_induction(self.raw(), function.raw_values[value.0]) }
    }

    /// Whether `from` first branches to `side` in the iteration in which its loop's latch ends the loop.
    pub fn is_last_iteration(&self, function: &Function, from: BlockId, side: BlockId) -> bool {
        unsafe {
            ffi::lory_is_last_iteration(
                self.raw(),
                function.raw_blocks[from.0],
                function.raw_blocks[side.0],
            )
        }
    }

    /// Splits the loop of `from` into a loop without `side` and its last iteration. `from` must dominate the
    /// latch, and be the only way to `side`.
    pub fn peel_last_iteration(&self, function: Function, from: BlockId, side: BlockId) {
        assert!(
            self.is_last_iteration(&function, from, side) && function[side].predecessors == [from]
        );
        unsafe {
            ffi::lory_peel_last_iteration(
                self.raw(),
                function.raw_blocks[from.0],
                function.raw_blocks[side.0],
            )
        }
    }

    /// Erases `calls` in order, each of which may by then be used only in dead blocks. `function` is used up.
    pub fn erase_calls(&self, function: Function, calls: &[ValueId]) {
        assert!(calls.iter().collect::<BTreeSet<_>>().len() == calls.len());
        for &call in calls {
            assert!(!function[call].callee().is_empty());
            let raw = function.raw_values[call.0];
            unsafe {
                if !LLVMGetFirstUse(raw).is_null() {
                    LLVMReplaceAllUsesWith(raw, LLVMGetPoison(LLVMTypeOf(raw)));
                }
                LLVMInstructionEraseFromParent(raw);
            }
        }
        unsafe { ffi::lory_invalidate_analyses(self.raw()) }
    }

    /// Moves each of `phis` to a stack slot. They are erased, so `function` is used up.
    pub fn demote_phis(&self, function: Function, phis: &BTreeSet<ValueId>) {
        for &phi in phis {
            assert!(function[phi].is_phi());
            unsafe { ffi::lory_demote_phi(function.raw_values[phi.0]) }
        }
    }
}
