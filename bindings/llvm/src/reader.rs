//! Copies LLVM's IR into a [`Function`].
//!
//! SAFETY, for the whole file: every raw handle comes from the host's function, which does not change
//! while it is read.

use std::collections::{HashMap, HashSet};
use std::ffi::c_void;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};

use crate::function::*;
use crate::{Host, ffi};

/// Values above this size are never copied about.
const MAX_VALUE_BYTES: u64 = 256;

struct Reader<'h> {
    host: &'h ffi::Host,
    function: Function,
    value_ids: HashMap<LLVMValueRef, ValueId>,
    block_ids: HashMap<LLVMBasicBlockRef, BlockId>,
}

pub(crate) fn name_of(value: LLVMValueRef) -> String {
    let mut size = 0;
    let data = unsafe { LLVMGetValueName2(value, &mut size) };
    String::from_utf8_lossy(if size == 0 {
        &[]
    } else {
        unsafe { std::slice::from_raw_parts(data.cast(), size) }
    })
    .into()
}

fn successors(block: LLVMBasicBlockRef) -> Vec<LLVMBasicBlockRef> {
    unsafe {
        let terminator = LLVMGetBasicBlockTerminator(block);
        (0..LLVMGetNumSuccessors(terminator))
            .map(|index| LLVMGetSuccessor(terminator, index))
            .collect()
    }
}

fn reverse_post_order(entry: LLVMBasicBlockRef) -> Vec<LLVMBasicBlockRef> {
    let (mut order, mut seen) = (Vec::new(), HashSet::from([entry]));
    let mut stack = vec![(entry, successors(entry))];
    while let Some((block, pending)) = stack.last_mut() {
        match pending.pop() {
            Some(next) if seen.insert(next) => stack.push((next, successors(next))),
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

fn instructions(block: LLVMBasicBlockRef) -> impl Iterator<Item = LLVMValueRef> {
    let present = |instruction: LLVMValueRef| (!instruction.is_null()).then_some(instruction);
    let first = present(unsafe { LLVMGetFirstInstruction(block) });
    std::iter::successors(first, move |&instruction| {
        present(unsafe { LLVMGetNextInstruction(instruction) })
    })
}

pub(crate) fn read(host: &Host) -> Function {
    let raw = host.raw();
    let raw_blocks = reverse_post_order(unsafe { LLVMGetEntryBasicBlock(raw.function) });
    let block_ids = raw_blocks
        .iter()
        .enumerate()
        .map(|(index, &block)| (block, BlockId(index)))
        .collect();
    let function = Function {
        name: host.name(),
        values: vec![],
        blocks: vec![],
        loops: vec![],
        raw_values: vec![],
        packed_products: Default::default(),
        vector_widths: Default::default(),
        raw_blocks,
    };
    let mut reader = Reader {
        host: raw,
        function,
        value_ids: HashMap::new(),
        block_ids,
    };
    for index in 0..unsafe { LLVMCountParams(raw.function) } {
        reader.id(unsafe { LLVMGetParam(raw.function, index) });
    }
    reader.read_blocks();
    reader.read_values();
    reader.read_loops();
    reader.function
}

fn value_type(facts: &ffi::Value) -> ValueType {
    let bytes = facts.bytes as u32;
    match facts {
        ffi::Value { is_void: true, .. } => ValueType::Void,
        _ if !facts.is_sized || facts.bytes == 0 || facts.bytes > MAX_VALUE_BYTES => {
            ValueType::Unsized
        }
        ffi::Value {
            is_int: true, bits, ..
        } => ValueType::Int(*bits),
        ffi::Value {
            is_float: true,
            bits,
            ..
        } => ValueType::Float(*bits),
        ffi::Value {
            is_pointer: true, ..
        } => ValueType::Pointer { bytes },
        _ => ValueType::Other { bytes },
    }
}

fn comparison(predicate: &str) -> Comparison {
    match predicate {
        "eq" => Comparison::Equal,
        "ne" => Comparison::NotEqual,
        _ => Comparison::Less {
            signed: predicate.starts_with('s'),
            or_equal: predicate.ends_with('e'),
            swapped: predicate.contains('g'),
        },
    }
}

impl Reader<'_> {
    fn id(&mut self, value: LLVMValueRef) -> ValueId {
        *self.value_ids.entry(value).or_insert_with(|| {
            self.function.raw_values.push(value);
            ValueId(self.function.raw_values.len() - 1)
        })
    }

    fn read_blocks(&mut self) {
        for (index, raw) in self.function.raw_blocks.clone().into_iter().enumerate() {
            let name = name_of(unsafe { LLVMBasicBlockAsValue(raw) });
            let block = BlockInfo {
                name: if name.is_empty() {
                    format!("bb{index}")
                } else {
                    name
                },
                instructions: instructions(raw)
                    .map(|instruction| self.id(instruction))
                    .collect(),
                successors: successors(raw)
                    .iter()
                    .map(|block| self.block_ids[block])
                    .collect(),
                predecessors: Vec::new(),
                dominator: self
                    .block_ids
                    .get(&unsafe { ffi::lory_immediate_dominator(self.host, raw) })
                    .copied(),
                innermost_loop: None,
            };
            self.function.blocks.push(block);
        }
        for block in (0..self.function.blocks.len()).map(BlockId) {
            for successor in self.function[block].successors.clone() {
                let predecessors = &mut self.function.blocks[successor.0].predecessors;
                if predecessors.last() != Some(&block) {
                    predecessors.push(block);
                }
            }
        }
    }

    fn read_values(&mut self) {
        // Operands join the list as they are met.
        while let Some(&raw) = self.function.raw_values.get(self.function.values.len()) {
            let value = self.read_value(raw);
            self.function.values.push(value);
        }
        let values = (0..self.function.values.len()).map(ValueId);
        let fused: HashSet<ValueId> = values.clone().filter_map(|sum| self.fuse(sum)).collect();
        for user in values.filter(|user| !fused.contains(user)) {
            for operand in self.function[user].operands.clone() {
                self.function.values[operand.0].users.push(user);
            }
        }
    }

    /// Makes `sum` a [`Opcode::FusedSum`] if it is one, and returns its product.
    fn fuse(&mut self, sum: ValueId) -> Option<ValueId> {
        let (info, raw) = (&self.function[sum], self.function.raw_values[sum.0]);
        let side = info
            .flags
            .contracts
            .then(|| unsafe { ffi::lory_fused_operand(raw) })?;
        let side = usize::try_from(side).ok()?;
        let (product, term) = (info.operands[side], info.operands[1 - side]);
        let mnemonic = match (info.mnemonic.as_str(), side) {
            ("fadd", _) => "fmadd",
            (_, 0) => "fmsub",
            _ => "fnmadd",
        };
        self.function.values[sum.0] = ValueInfo {
            opcode: Opcode::FusedSum { product },
            mnemonic: mnemonic.into(),
            operands: [&self.function[product].operands[..], &[term]].concat(),
            ..info.clone()
        };
        Some(product)
    }

    fn read_value(&mut self, raw: LLVMValueRef) -> ValueInfo {
        let mut facts = ffi::Value::default();
        unsafe { ffi::lory_describe(self.host, raw, &mut facts) };
        let is_instruction = !unsafe { LLVMIsAInstruction(raw) }.is_null();
        let block =
            is_instruction.then(|| self.block_ids[&unsafe { LLVMGetInstructionParent(raw) }]);
        let name = facts.opcode.read();
        let opcode = match name.as_str() {
            _ if facts.is_constant_int => Opcode::ConstantInt(facts.constant),
            _ if facts.significant_bits != u32::MAX => Opcode::ConstantFloat {
                significant_bits: facts.significant_bits,
            },
            _ if facts.is_constant_memory => Opcode::ConstantMemory,
            "getelementptr" if facts.is_pointer => self.address(raw),
            _ if is_instruction => self.opcode(raw, &name, &facts),
            _ if unsafe { LLVMIsAArgument(raw) }.is_null() => Opcode::Constant,
            _ => Opcode::Argument(self.function.values.len()),
        };
        let operands = self.operands(raw, &opcode, is_instruction);
        let widens = facts.widens
            && !(name == "call" && unsafe { ffi::lory_has_variable_scalar_operand(raw) });
        let ffi::Value {
            no_signed_wrap,
            non_negative,
            disjoint,
            reassociable,
            speculatable,
            optional_flags,
            ..
        } = facts;
        let flags = Flags {
            no_signed_wrap,
            non_negative,
            disjoint,
            reassociable,
            speculatable,
            widens,
            is_vector: facts.is_vector,
            has_fma: facts.has_fma,
            contracts: facts.contracts,
            precision: facts.precision,
            thread_bound: facts.thread_bound,
            optional_flags,
        };
        let mnemonic = format!("{name} {}{}", facts.predicate.read(), facts.callee.read())
            .trim_end()
            .into();
        ValueInfo {
            opcode,
            mnemonic,
            ty: value_type(&facts),
            operands,
            users: Vec::new(),
            block,
            flags,
        }
    }

    fn operands(
        &mut self,
        raw: LLVMValueRef,
        opcode: &Opcode,
        is_instruction: bool,
    ) -> Vec<ValueId> {
        let count = match opcode {
            Opcode::Call(call) if !call.callee.is_empty() => unsafe { LLVMGetNumOperands(raw) - 1 },
            _ if is_instruction || matches!(opcode, Opcode::Address { .. }) => unsafe {
                LLVMGetNumOperands(raw)
            },
            _ => 0,
        };
        let is_phi = matches!(opcode, Opcode::Phi(_));
        let reached = |&index: &u32| {
            !is_phi
                || self
                    .block_ids
                    .contains_key(&unsafe { LLVMGetIncomingBlock(raw, index) })
        };
        let operands = (0..count as u32)
            .filter(reached)
            .map(|index| unsafe { LLVMGetOperand(raw, index) });
        let values: Vec<_> = operands
            .filter(|&operand| unsafe { LLVMValueIsBasicBlock(operand) } == 0)
            .collect();
        values.into_iter().map(|operand| self.id(operand)).collect()
    }

    fn address(&mut self, raw: LLVMValueRef) -> Opcode {
        extern "C" fn collect(terms: *mut c_void, index: LLVMValueRef, scale: i64) {
            unsafe { &mut *terms.cast::<Vec<(LLVMValueRef, i64)>>() }.push((index, scale));
        }
        let mut terms: Vec<(LLVMValueRef, i64)> = Vec::new();
        if !unsafe { ffi::lory_address_terms(self.host, raw, (&raw mut terms).cast(), collect) } {
            return Opcode::Other;
        }
        let scaled = terms[1..]
            .iter()
            .map(|&(index, scale)| (self.id(index), scale))
            .collect();
        Opcode::Address {
            offset: terms[0].1,
            scaled,
        }
    }

    fn opcode(&mut self, raw: LLVMValueRef, name: &str, facts: &ffi::Value) -> Opcode {
        match name {
            "phi" => {
                let blocks = (0..unsafe { LLVMCountIncoming(raw) })
                    .map(|index| unsafe { LLVMGetIncomingBlock(raw, index) });
                Opcode::Phi(
                    blocks
                        .filter_map(|block| self.block_ids.get(&block).copied())
                        .collect(),
                )
            }
            "add" => Opcode::Add,
            "sub" => Opcode::Sub,
            "mul" => Opcode::Mul,
            "shl" => Opcode::Shl,
            "lshr" => Opcode::LShr,
            "ashr" => Opcode::AShr,
            "sdiv" => Opcode::SDiv,
            "udiv" => Opcode::UDiv,
            "srem" => Opcode::SRem,
            "urem" => Opcode::URem,
            "and" => Opcode::And,
            "or" => Opcode::Or,
            "xor" => Opcode::Xor,
            "trunc" => Opcode::Trunc,
            "zext" => Opcode::ZExt,
            "sext" => Opcode::SExt,
            "ptrtoint" => Opcode::PtrToInt,
            "freeze" => Opcode::Freeze,
            "select" => Opcode::Select,
            "icmp" => Opcode::Compare(comparison(&facts.predicate.read())),
            "extractvalue" if facts.simple => Opcode::ExtractField(facts.field),
            "load" if facts.simple => Opcode::Load { align: facts.align },
            "store" if facts.simple => Opcode::Store { align: facts.align },
            "call" => Opcode::Call(Call {
                callee: facts.callee.read(),
                library: facts.library,
                simple: facts.simple,
                returns: facts.returns,
                reads_arguments: facts.reads_arguments,
                writes_arguments: facts.writes_arguments,
                writes_errno: facts.writes_errno,
                reads_other: facts.reads_other,
                writes_other: facts.writes_other,
                keeps_state: facts.keeps_state,
            }),
            "alloca" => Opcode::Alloca,
            "br" => Opcode::Branch,
            "switch" => {
                let cases = 1..unsafe { LLVMGetNumSuccessors(raw) };
                Opcode::Switch(
                    cases
                        .map(|index| self.id(unsafe { ffi::lory_case_value(raw, index) }))
                        .collect(),
                )
            }
            "invoke" => Opcode::Invoke,
            "unreachable" => Opcode::Unreachable,
            _ if facts.speculatable => Opcode::Arithmetic,
            _ => Opcode::Other,
        }
    }

    fn read_loops(&mut self) {
        extern "C" fn collect(names: *mut c_void, name: &ffi::Text) {
            unsafe { &mut *names.cast::<Vec<String>>() }.push(name.read());
        }
        let function = &mut self.function;
        // In reverse post-order, a header comes before the other blocks of its loop.
        for (index, &raw) in function.raw_blocks.iter().enumerate() {
            let loop_of = |header| {
                self.block_ids
                    .get(&header)
                    .and_then(|id| function.blocks[id.0].innermost_loop)
            };
            let header = unsafe { ffi::lory_loop_header(self.host, raw) };
            let mut innermost = loop_of(header);
            if header == raw {
                let parent = loop_of(unsafe { ffi::lory_parent_loop_header(self.host, raw) });
                let mut properties: Vec<String> = Vec::new();
                unsafe {
                    ffi::lory_loop_properties(self.host, raw, (&raw mut properties).cast(), collect)
                };
                innermost = Some(NaturalLoopId(function.loops.len()));
                if let Some(parent) = parent {
                    function.loops[parent.0].children.extend(innermost);
                }
                function.loops.push(NaturalLoop {
                    header: BlockId(index),
                    parent,
                    children: vec![],
                    blocks: vec![],
                    properties,
                });
            }
            function.blocks[index].innermost_loop = innermost;
            while let Some(id) = innermost {
                function.loops[id.0].blocks.push(BlockId(index));
                innermost = function.loops[id.0].parent;
            }
        }
    }
}
