//! The declarations of `bridge/`.

use std::ffi::c_void;

use inkwell::llvm_sys::prelude::*;

use crate::{Fusion, Library, Precision};

/// Borrowed text. What the bridge returns lasts until its next call, and this crate copies it at once.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Text<'a> {
    data: *const u8,
    size: usize,
    owner: std::marker::PhantomData<&'a str>,
}

impl<'a> Text<'a> {
    pub fn new(text: &'a str) -> Self {
        Text {
            data: text.as_ptr(),
            size: text.len(),
            owner: std::marker::PhantomData,
        }
    }

    pub fn read(&self) -> String {
        if self.size == 0 {
            return String::new();
        }
        // SAFETY: the text is still borrowed, or the bridge has only just returned it.
        String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(self.data, self.size) })
            .into_owned()
    }
}

impl Default for Text<'_> {
    fn default() -> Self {
        Text::new("")
    }
}

#[repr(C)]
pub struct Host {
    pub function: LLVMValueRef,
    analyses: *mut c_void,
}

#[repr(C)]
#[derive(Default)]
pub struct Value {
    pub opcode: Text<'static>,
    pub callee: Text<'static>,
    pub predicate: Text<'static>,
    pub constant: i64,
    pub bytes: u64,
    pub bits: u32,
    pub align: u32,
    pub field: u32,
    pub optional_flags: u32,
    pub significant_bits: u32,
    pub library: Library,
    pub precision: Precision,
    pub is_int: bool,
    pub is_float: bool,
    pub is_pointer: bool,
    pub is_void: bool,
    pub is_sized: bool,
    pub is_vector: bool,
    pub is_constant_int: bool,
    pub is_constant_memory: bool,
    pub no_signed_wrap: bool,
    pub non_negative: bool,
    pub disjoint: bool,
    pub reassociable: bool,
    pub simple: bool,
    pub speculatable: bool,
    pub widens: bool,
    pub has_fma: bool,
    pub contracts: bool,
    pub thread_bound: bool,
    pub returns: bool,
    pub reads_arguments: bool,
    pub writes_arguments: bool,
    pub writes_errno: bool,
    pub reads_other: bool,
    pub writes_other: bool,
    pub keeps_state: bool,
}

#[repr(C)]
#[derive(Default)]
pub struct Location {
    pub file: Text<'static>,
    pub directory: Text<'static>,
    pub line: u32,
    pub column: u32,
}

type V = LLVMValueRef;
type B = LLVMBasicBlockRef;

#[repr(C)]
#[derive(Default)]
pub struct Gap {
    pub step: i64,
    pub ends: [i64; 2],
    pub max_trips: u32,
    pub has_end: [bool; 2],
}

unsafe extern "C" {
    pub fn lory_case_value(switch: LLVMValueRef, successor: u32) -> LLVMValueRef;
    pub fn lory_describe(host: &Host, value: V, out: &mut Value);
    pub fn lory_address_terms(
        host: &Host,
        value: V,
        context: *mut c_void,
        term: extern "C" fn(*mut c_void, V, i64),
    ) -> bool;
    pub fn lory_demangle(symbol: &Text, name: &mut Text);
    pub fn lory_source_name(value: V, out: &mut Text);
    pub fn lory_spelling(value: V, out: &mut Text);

    pub fn lory_loop_depth(host: &Host) -> u32;
    pub fn lory_loop_header(host: &Host, block: B) -> B;
    pub fn lory_parent_loop_header(host: &Host, header: B) -> B;
    pub fn lory_loop_properties(
        host: &Host,
        header: B,
        context: *mut c_void,
        property: extern "C" fn(*mut c_void, &Text),
    );
    pub fn lory_constant_trip_count(host: &Host, header: B) -> u32;
    pub fn lory_max_trip_count(host: &Host, header: B) -> u32;
    pub fn lory_window_trip_count(host: &Host, header: B) -> u32;
    pub fn lory_gap(host: &Host, header: B, compare: V, out: &mut Gap) -> bool;
    pub fn lory_fusion(host: &Host, out: &mut Fusion);
    pub fn lory_signed_range(host: &Host, value: V, low: &mut i64, high: &mut i64);
    pub fn lory_immediate_dominator(host: &Host, block: B) -> B;
    pub fn lory_may_alias(host: &Host, a: V, b: V) -> bool;
    pub fn lory_types_may_alias(host: &Host, a: V, b: V) -> bool;
    pub fn lory_object_size(host: &Host, pointer: V) -> u64;
    pub fn lory_may_write(host: &Host, writer: V, access: V) -> bool;
    pub fn lory_is_readable(host: &Host, pointer: V, bytes: u64, block: B) -> bool;
    pub fn lory_location(host: &Host, instruction: V, out: &mut Location);
    pub fn lory_loop_location(host: &Host, header: B, out: &mut Location);
    pub fn lory_inlined_from(host: &Host, header: B, out: &mut Text);
    pub fn lory_remarks_wanted(host: &Host) -> bool;
    pub fn lory_remark(host: &Host, kind: u32, name: &Text, header: B, message: &Text);
    pub fn lory_diagnose(host: &Host, is_error: bool, message: &Text);
    pub fn lory_trace_begin(name: &Text) -> *mut c_void;
    pub fn lory_trace_end(entry: *mut c_void);

    pub fn lory_repeat(
        builder: LLVMBuilderRef,
        template: V,
        operands: *const V,
        count: usize,
        lanes: u32,
    ) -> V;
    pub fn lory_fused_operand(sum: V) -> i32;
    pub fn lory_has_variable_scalar_operand(call: V) -> bool;
    pub fn lory_masked_load(
        builder: LLVMBuilderRef,
        ty: LLVMTypeRef,
        address: V,
        align: u32,
        mask: V,
    ) -> V;
    pub fn lory_masked_store(
        builder: LLVMBuilderRef,
        value: V,
        address: V,
        align: u32,
        mask: V,
    ) -> V;
    pub fn lory_take_location(builder: LLVMBuilderRef, from: V);
    pub fn lory_alias_scopes(builder: LLVMBuilderRef, scopes: *mut LLVMMetadataRef, count: usize);
    pub fn lory_set_alias_scope(
        access: V,
        scope: LLVMMetadataRef,
        others: *const LLVMMetadataRef,
        count: usize,
    );
    pub fn lory_access_group(context: LLVMContextRef) -> LLVMMetadataRef;
    pub fn lory_set_access_group(access: V, group: LLVMMetadataRef);
    pub fn lory_add_loop_property(latch: B, name: &Text, number: i32, group: LLVMMetadataRef);
    pub fn lory_set_branch_weights(branch: V, taken: u32, not_taken: u32);
    pub fn lory_split_edges(from: *const B, count: usize, to: B) -> B;
    pub fn lory_split_before(first: V);
    pub fn lory_merge_values(original: V, block: B, twin: V);
    pub fn lory_drop_lifetime_markers(slot: V);
    pub fn lory_delete_blocks_after(last: B);

    pub fn lory_is_induction(host: &Host, phi: V) -> bool;
    pub fn lory_demote_phi(phi: V);
    pub fn lory_load_field(whole: V, field: V, shift: u32);
    pub fn lory_store_field(whole: V, field: V, shift: u32);
    pub fn lory_erase_store(store: V);
    pub fn lory_drop_poison_flags(instruction: V);
    pub fn lory_extend_sign(extension: V);
    pub fn lory_is_last_iteration(host: &Host, from: B, side: B) -> bool;
    pub fn lory_peel_last_iteration(host: &Host, from: B, side: B);
    pub fn lory_run_at_load(function: V);
    pub fn lory_remove_loop_properties(host: &Host, marker: &Text, property: &Text) -> bool;
    pub fn lory_invalidate_analyses(host: &Host);
    pub fn lory_run_at_exit(function: V);

    pub fn lory_openmp_location(builder: LLVMBuilderRef) -> V;
    pub fn lory_openmp_microtask(builder: LLVMBuilderRef) -> V;

    pub fn lory_verify(function: V) -> bool;
}
