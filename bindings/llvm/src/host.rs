//! The function that a pass runs on, and what LLVM's analyses know about it.
//!
//! SAFETY, for the whole file: a `Host` exists only during a call from the pass manager, and a `Function`
//! given to it is a copy of its IR that the pass manager has not yet invalidated.

use std::ffi::{CStr, c_void};
use std::fmt;

use inkwell::attributes::AttributeLoc;
use inkwell::llvm_sys::LLVMOpcode;
use inkwell::llvm_sys::core::*;
use inkwell::values::{AsValueRef, FunctionValue, InstructionValue};

use crate::ffi::{self, Text};
use crate::{
    BlockId, Function, Fusion, Gap, NaturalLoopId, Op, Opcode, ValueId, ValueType, reader,
};

/// Only ever made by the C++ side, and borrowed.
#[repr(transparent)]
pub struct Host(ffi::Host);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// What a relative `file` starts from.
    pub directory: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemarkKind {
    Passed = 0,
    Missed = 1,
    Analysis = 2,
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}:{}", self.file, self.line, self.column)
    }
}

fn located(query: impl FnOnce(&mut ffi::Location)) -> Option<Location> {
    let mut raw = ffi::Location::default();
    query(&mut raw);
    (raw.line != 0).then(|| Location {
        file: raw.file.read(),
        line: raw.line,
        column: raw.column,
        directory: raw.directory.read(),
    })
}

/// Runs `work` as a phase that shows in `-ftime-trace`.
pub fn timed<T>(name: &str, work: impl FnOnce() -> T) -> T {
    struct Phase(*mut c_void);
    impl Drop for Phase {
        fn drop(&mut self) {
            unsafe { ffi::lory_trace_end(self.0) }
        }
    }
    let _phase = Phase(unsafe { ffi::lory_trace_begin(&Text::new(name)) });
    work()
}

impl Host {
    pub(crate) fn raw(&self) -> &ffi::Host {
        &self.0
    }

    pub(crate) fn function(&self) -> FunctionValue<'_> {
        unsafe { FunctionValue::new(self.0.function) }.expect("passes run on functions")
    }

    pub fn name(&self) -> String {
        reader::name_of(self.0.function)
    }

    /// `name` is an attribute that LLVM defines, such as `optnone`.
    pub fn has_attribute(&self, name: &str) -> bool {
        let kind = inkwell::attributes::Attribute::get_named_enum_kind_id(name);
        kind != 0
            && self
                .function()
                .get_enum_attribute(AttributeLoc::Function, kind)
                .is_some()
    }

    /// Of the deepest nest; zero without loops.
    pub fn loop_depth(&self) -> u32 {
        unsafe { ffi::lory_loop_depth(&self.0) }
    }

    fn has_instruction(&self, is_wanted: impl Fn(InstructionValue) -> bool) -> bool {
        (self.function().get_basic_block_iter())
            .any(|block| block.get_instructions().any(&is_wanted))
    }

    /// How many blocks jump to themselves.
    pub fn single_block_loops(&self) -> usize {
        let jumps_back = |block: &inkwell::basic_block::BasicBlock| {
            let targets = block
                .get_terminator()
                .into_iter()
                .flat_map(|end| end.get_operands().flatten());
            targets
                .filter_map(|operand| operand.block())
                .any(|target| target == *block)
        };
        self.function()
            .get_basic_block_iter()
            .filter(jumps_back)
            .count()
    }

    /// Whether another file may call it.
    pub fn is_external(&self) -> bool {
        self.function().get_linkage() == inkwell::module::Linkage::External
    }

    pub fn calls(&self, name: &CStr) -> bool {
        let callee =
            unsafe { LLVMGetNamedFunction(LLVMGetGlobalParent(self.0.function), name.as_ptr()) };
        !callee.is_null()
            && self.has_instruction(|instruction| {
                instruction.get_opcode() == Op::Call
                    && unsafe { LLVMGetCalledValue(instruction.as_value_ref()) } == callee
            })
    }

    /// Whether `value` is a constant with no bit set.
    pub fn is_null(&self, function: &Function, value: ValueId) -> bool {
        unsafe { LLVMIsNull(function.raw_values[value.0]) != 0 }
    }

    /// Whether `pointer` is null, or another constant number.
    pub fn points_nowhere(&self, function: &Function, pointer: ValueId) -> bool {
        let raw = function.raw_values[pointer.0];
        let is_number = || unsafe {
            !LLVMIsAConstantExpr(raw).is_null()
                && LLVMGetConstOpcode(raw) == LLVMOpcode::LLVMIntToPtr
                && !LLVMIsAConstantInt(LLVMGetOperand(raw, 0)).is_null()
        };
        self.is_null(function, pointer) || is_number()
    }

    /// Takes `marker` and `property` from each loop that has the first. Returns whether there was one.
    pub fn remove_loop_properties(&self, marker: &str, property: &str) -> bool {
        unsafe {
            ffi::lory_remove_loop_properties(self.raw(), &Text::new(marker), &Text::new(property))
        }
    }

    /// Whether `value` calls a function that another file may define.
    pub fn calls_other_file(&self, function: &Function, value: ValueId) -> bool {
        matches!(&function[value].opcode, Opcode::Call(call) if !call.callee.is_empty() && call.library == crate::Library::None)
            && unsafe { LLVMIsDeclaration(LLVMGetCalledValue(function.raw_values[value.0])) } != 0
    }

    /// For the queries that follow an edit within one pass.
    pub fn invalidate_analyses(&self) {
        unsafe { ffi::lory_invalidate_analyses(self.raw()) }
    }

    pub fn read(&self) -> Function {
        reader::read(self)
    }

    /// From ScalarEvolution, for an integer of at most 64 bits.
    pub fn signed_range(&self, function: &Function, value: ValueId) -> Option<(i64, i64)> {
        matches!(function[value].ty, ValueType::Int(..=64)).then(|| {
            let (mut low, mut high) = (0, 0);
            unsafe {
                ffi::lory_signed_range(&self.0, function.raw_values[value.0], &mut low, &mut high)
            };
            (low, high)
        })
    }

    /// From ScalarEvolution, if it knows one.
    pub fn max_trip_count(&self, function: &Function, id: NaturalLoopId) -> Option<u32> {
        let header = function.raw_blocks[function[id].header.0];
        Some(unsafe { ffi::lory_max_trip_count(&self.0, header) }).filter(|&count| count > 0)
    }

    /// The most iterations of a loop between clamped ends. It supposes that nothing wraps, and proves nothing.
    pub fn window_trip_count(&self, function: &Function, id: NaturalLoopId) -> Option<u32> {
        let header = function.raw_blocks[function[id].header.0];
        Some(unsafe { ffi::lory_window_trip_count(&self.0, header) }).filter(|&count| count > 0)
    }

    /// From ScalarEvolution, if it is a constant.
    pub fn trip_count(&self, function: &Function, id: NaturalLoopId) -> Option<u32> {
        let header = function.raw_blocks[function[id].header.0];
        Some(unsafe { ffi::lory_constant_trip_count(&self.0, header) }).filter(|&count| count > 0)
    }

    /// From ScalarEvolution, if the gap moves by a constant in loop `id` or in one around it.
    pub fn gap(&self, function: &Function, id: NaturalLoopId, compare: ValueId) -> Option<Gap> {
        assert!(matches!(function[compare].opcode, Opcode::Compare(_)));
        let (header, mut raw) = (
            function.raw_blocks[function[id].header.0],
            ffi::Gap::default(),
        );
        let compare = function.raw_values[compare.0];
        unsafe { ffi::lory_gap(&self.0, header, compare, &mut raw) }.then(|| Gap {
            step: raw.step,
            first: raw.has_end[0].then_some(raw.ends[0]),
            last: raw.has_end[1].then_some(raw.ends[1]),
            max_trips: Some(raw.max_trips).filter(|&count| count > 0),
        })
    }

    pub fn fusion(&self) -> Fusion {
        let mut fusion = Fusion::default();
        unsafe { ffi::lory_fusion(&self.0, &mut fusion) };
        fusion
    }

    /// Whether anything reached from one pointer can overlap anything reached from the other.
    pub fn may_alias(&self, function: &Function, a: ValueId, b: ValueId) -> bool {
        assert!(function[a].is_pointer() && function[b].is_pointer());
        unsafe { ffi::lory_may_alias(&self.0, function.raw_values[a.0], function.raw_values[b.0]) }
    }

    /// Whether two instructions can touch the same bytes, by the language's rules for their types alone.
    pub fn types_may_alias(&self, function: &Function, a: ValueId, b: ValueId) -> bool {
        let is_access = |id: ValueId| {
            matches!(
                function[id].opcode,
                Opcode::Load { .. } | Opcode::Store { .. }
            )
        };
        let (first, second) = (function.raw_values[a.0], function.raw_values[b.0]);
        !is_access(a)
            || !is_access(b)
            || unsafe { ffi::lory_types_may_alias(&self.0, first, second) }
    }

    /// In bytes, for a global or a stack slot.
    pub fn object_size(&self, function: &Function, pointer: ValueId) -> Option<u64> {
        Some(unsafe { ffi::lory_object_size(&self.0, function.raw_values[pointer.0]) })
            .filter(|&bytes| bytes > 0)
    }

    /// Whether the instruction `writer` can change what `access` touches.
    pub fn may_write(&self, function: &Function, writer: ValueId, access: ValueId) -> bool {
        assert!(function[writer].block.is_some() && function[access].block.is_some());
        unsafe {
            ffi::lory_may_write(
                &self.0,
                function.raw_values[writer.0],
                function.raw_values[access.0],
            )
        }
    }

    /// Whether the first `bytes` at `pointer` can be read at the end of `block`, whatever happens later.
    pub fn is_readable(
        &self,
        function: &Function,
        pointer: ValueId,
        bytes: u32,
        block: BlockId,
    ) -> bool {
        let (raw, block) = (function.raw_values[pointer.0], function.raw_blocks[block.0]);
        function[pointer].is_pointer()
            && unsafe { ffi::lory_is_readable(&self.0, raw, bytes.into(), block) }
    }

    /// The variable's name from debug information, or else the value's name in the IR.
    pub fn source_name(&self, function: &Function, value: ValueId) -> Option<String> {
        let mut name = Text::default();
        unsafe { ffi::lory_source_name(function.raw_values[value.0], &mut name) };
        Some(name.read()).filter(|name| !name.is_empty())
    }

    pub fn location(&self, function: &Function, value: ValueId) -> Option<Location> {
        function[value].block?;
        located(|out| unsafe { ffi::lory_location(&self.0, function.raw_values[value.0], out) })
    }

    pub fn loop_location(&self, function: &Function, id: NaturalLoopId) -> Option<Location> {
        located(|out| unsafe {
            ffi::lory_loop_location(&self.0, function.raw_blocks[function[id].header.0], out)
        })
    }

    /// The symbol of the function that the source has a loop in, if that was inlined into this one.
    pub fn inlined_from(&self, function: &Function, id: NaturalLoopId) -> Option<String> {
        let (header, mut name) = (function.raw_blocks[function[id].header.0], Text::default());
        unsafe { ffi::lory_inlined_from(&self.0, header, &mut name) };
        Some(name.read()).filter(|name| !name.is_empty())
    }

    pub fn remarks_wanted(&self) -> bool {
        unsafe { ffi::lory_remarks_wanted(&self.0) }
    }

    /// A remark at the start of loop `at`.
    pub fn remark(
        &self,
        function: &Function,
        at: NaturalLoopId,
        kind: RemarkKind,
        name: &str,
        message: &str,
    ) {
        let header = function.raw_blocks[function[at].header.0];
        unsafe {
            ffi::lory_remark(
                &self.0,
                kind as u32,
                &Text::new(name),
                header,
                &Text::new(message),
            )
        }
    }

    pub fn warn(&self, message: &str) {
        unsafe { ffi::lory_diagnose(&self.0, false, &Text::new(message)) }
    }

    /// Makes the compilation fail.
    pub fn error(&self, message: &str) {
        unsafe { ffi::lory_diagnose(&self.0, true, &Text::new(message)) }
    }

    /// Runs LLVM's verifier, which prints what it finds.
    pub fn is_valid(&self) -> bool {
        unsafe { ffi::lory_verify(self.0.function) }
    }
}
