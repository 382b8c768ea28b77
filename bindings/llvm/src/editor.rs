//! Builds instructions. Scalars and vectors are treated alike, so callers need not tell them apart.
//!
//! SAFETY, for the whole file: an `Editor` borrows its host, and every value, type and block carries that
//! lifetime, so all raw handles are live and of one context.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::basic_block::BasicBlock;
use inkwell::builder::{Builder, BuilderError};
use inkwell::context::{AsContextRef, ContextRef};
use inkwell::intrinsics::Intrinsic;
use inkwell::llvm_sys::LLVMAtomicOrdering;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMBuilderRef, LLVMMetadataRef, LLVMTypeRef, LLVMValueRef};
use inkwell::module::{Linkage, Module};
use inkwell::types::{AsTypeRef, BasicType, BasicTypeEnum, VectorType};
use inkwell::values::{AsValueRef, BasicValue, BasicValueEnum, FunctionValue};
use inkwell::{AddressSpace, FloatPredicate, IntPredicate};

use crate::editing::Pending;
use crate::{BlockId, Function, Host, Op, ValueId, ffi};

pub type Value<'ir> = BasicValueEnum<'ir>;
pub type Type<'ir> = BasicTypeEnum<'ir>;
pub type Block<'ir> = BasicBlock<'ir>;

/// An alias scope or an access group.
#[derive(Clone, Copy)]
pub struct Metadata(pub(crate) LLVMMetadataRef);

pub struct Editor<'ir> {
    pub(crate) source: &'ir Function,
    pub(crate) function: FunctionValue<'ir>,
    pub(crate) context: ContextRef<'ir>,
    pub(crate) module: ManuallyDrop<Module<'ir>>,
    pub(crate) builder: Builder<'ir>,
    pub(crate) pending: RefCell<Pending>,
}

unsafe extern "C" {
    fn lory_identity(operator: &ffi::Text, ty: LLVMTypeRef) -> LLVMValueRef;
    fn lory_bit_width(ty: LLVMTypeRef) -> u32;
}

pub(crate) fn built<T>(result: Result<T, BuilderError>) -> T {
    result.expect("the builder has a position and well-typed operands")
}

pub(crate) fn wrap<'ir>(raw: LLVMValueRef) -> Value<'ir> {
    unsafe { BasicValueEnum::new(raw) }
}

impl<'ir> Editor<'ir> {
    /// `source` is the copy of the host's function that values and blocks are named by.
    pub fn new(host: &'ir Host, source: &'ir Function) -> Self {
        let function = host.function();
        let module =
            ManuallyDrop::new(unsafe { Module::new(LLVMGetGlobalParent(function.as_value_ref())) });
        let context = module.get_context();
        Editor {
            source,
            function,
            context,
            module,
            builder: context.create_builder(),
            pending: RefCell::default(),
        }
    }

    fn raw(&self) -> LLVMBuilderRef {
        self.builder.as_mut_ptr()
    }

    pub(crate) fn raw_source(&self, id: ValueId) -> LLVMValueRef {
        self.source.raw_values[id.0]
    }

    pub(crate) fn source_instruction(&self, id: ValueId) -> LLVMValueRef {
        assert!(self.source[id].block.is_some());
        self.raw_source(id)
    }

    pub fn source_value(&self, id: ValueId) -> Value<'ir> {
        wrap(self.raw_source(id))
    }

    pub fn source_block(&self, id: BlockId) -> Block<'ir> {
        unsafe { BasicBlock::new(self.source.raw_blocks[id.0]) }.expect("a block")
    }

    pub fn int_type(&self, bits: u32) -> Type<'ir> {
        unsafe { BasicTypeEnum::new(LLVMIntTypeInContext(self.context.as_ctx_ref(), bits)) }
    }

    pub fn float_type(&self, bits: u32) -> Type<'ir> {
        if bits == 32 {
            self.context.f32_type().into()
        } else {
            self.context.f64_type().into()
        }
    }

    pub fn pointer_type(&self) -> Type<'ir> {
        self.context.ptr_type(AddressSpace::default()).into()
    }

    /// The element type itself for one lane.
    pub fn vector_type(&self, element: Type<'ir>, lanes: u32) -> Type<'ir> {
        if lanes == 1 {
            element
        } else {
            unsafe { BasicTypeEnum::new(LLVMVectorType(element.as_type_ref(), lanes)) }
        }
    }

    pub fn lanes(&self, value: Value<'ir>) -> u32 {
        if let Type::VectorType(vector) = value.get_type() {
            vector.get_size()
        } else {
            1
        }
    }

    pub fn is_constant(&self, value: Value<'ir>) -> bool {
        unsafe { LLVMIsConstant(value.as_value_ref()) != 0 }
    }

    pub fn element_type(&self, value: Value<'ir>) -> Type<'ir> {
        if let Type::VectorType(vector) = value.get_type() {
            vector.get_element_type()
        } else {
            value.get_type()
        }
    }

    /// Of any width, or a vector of such.
    pub fn is_float(&self, value: Value<'ir>) -> bool {
        self.element_type(value).is_float_type()
    }

    /// The same bits as integers, for integers, `float`s and `double`s.
    pub fn as_bits(&self, value: Value<'ir>) -> Option<Value<'ir>> {
        let element = self.element_type(value);
        if element.is_int_type() {
            return Some(value);
        }
        let bits = [32, 64]
            .into_iter()
            .find(|&bits| element == self.float_type(bits))?;
        Some(self.cast(
            Op::BitCast,
            value,
            self.vector_type(self.int_type(bits), self.lanes(value)),
        ))
    }

    pub fn int(&self, ty: Type<'ir>, value: i64) -> Value<'ir> {
        let ty = ty.into_int_type();
        ty.const_int(
            value as u64 & (u64::MAX >> 64u32.saturating_sub(ty.get_bit_width())),
            false,
        )
        .into()
    }

    /// The value of type `ty` that `operator` ignores. That is an instruction's mnemonic, or an intrinsic.
    pub fn identity(&self, operator: &str, ty: Type<'ir>) -> Value<'ir> {
        let identity = unsafe { lory_identity(&ffi::Text::new(operator), ty.as_type_ref()) };
        assert!(!identity.is_null(), "{operator} has an identity");
        wrap(identity)
    }

    /// A number or a vector of numbers as one integer.
    pub fn bits(&self, value: Value<'ir>) -> Value<'ir> {
        self.cast(
            Op::BitCast,
            value,
            self.int_type(unsafe { lory_bit_width(value.get_type().as_type_ref()) }),
        )
    }

    pub fn int_vector(&self, element: Type<'ir>, values: impl Iterator<Item = i64>) -> Value<'ir> {
        VectorType::const_vector(
            &values
                .map(|value| self.int(element, value))
                .collect::<Vec<_>>(),
        )
        .into()
    }

    pub fn text(&self, text: &str) -> Value<'ir> {
        built(self.builder.build_global_string_ptr(text, "lory.text"))
            .as_pointer_value()
            .into()
    }

    /// A new variable of the module, which starts as zero.
    pub fn global(&self, ty: Type<'ir>, name: &str) -> Value<'ir> {
        self.pending.borrow_mut().uses_libraries = true;
        let global = self.module.add_global(ty, None, name);
        global.set_linkage(Linkage::Internal);
        global.set_initializer(&ty.const_zero());
        global.as_pointer_value().into()
    }

    /// The address of a new constant that is zero.
    pub fn zero_in_memory(&self, ty: Type<'ir>) -> Value<'ir> {
        let global = self.module.add_global(ty, None, "lory.zero");
        global.set_linkage(Linkage::Private);
        global.set_constant(true);
        global.set_initializer(&ty.const_zero());
        global.as_pointer_value().into()
    }

    pub fn binary(&self, op: Op, a: Value<'ir>, b: Value<'ir>) -> Value<'ir> {
        built(self.builder.build_binop(op, a, b, ""))
    }

    pub fn add_no_wrap(&self, a: Value<'ir>, b: Value<'ir>) -> Value<'ir> {
        built(
            self.builder
                .build_int_nsw_add(a.into_int_value(), b.into_int_value(), ""),
        )
        .into()
    }

    pub fn cast(&self, op: Op, value: Value<'ir>, ty: Type<'ir>) -> Value<'ir> {
        built(self.builder.build_cast(op, value, ty, ""))
    }

    pub fn resize(&self, value: Value<'ir>, ty: Type<'ir>, signed: bool) -> Value<'ir> {
        wrap(unsafe {
            LLVMBuildIntCast2(
                self.raw(),
                value.as_value_ref(),
                ty.as_type_ref(),
                signed.into(),
                c"".as_ptr(),
            )
        })
    }

    pub fn compare(&self, predicate: IntPredicate, a: Value<'ir>, b: Value<'ir>) -> Value<'ir> {
        wrap(unsafe {
            LLVMBuildICmp(
                self.raw(),
                predicate.into(),
                a.as_value_ref(),
                b.as_value_ref(),
                c"".as_ptr(),
            )
        })
    }

    pub fn compare_floats(
        &self,
        predicate: FloatPredicate,
        a: Value<'ir>,
        b: Value<'ir>,
    ) -> Value<'ir> {
        wrap(unsafe {
            LLVMBuildFCmp(
                self.raw(),
                predicate.into(),
                a.as_value_ref(),
                b.as_value_ref(),
                c"".as_ptr(),
            )
        })
    }

    pub fn select(
        &self,
        condition: Value<'ir>,
        then: Value<'ir>,
        otherwise: Value<'ir>,
    ) -> Value<'ir> {
        let [condition, then, otherwise] =
            [condition, then, otherwise].map(|value| value.as_value_ref());
        wrap(unsafe { LLVMBuildSelect(self.raw(), condition, then, otherwise, c"".as_ptr()) })
    }

    pub fn not(&self, value: Value<'ir>) -> Value<'ir> {
        wrap(unsafe { LLVMBuildNot(self.raw(), value.as_value_ref(), c"".as_ptr()) })
    }

    pub fn freeze(&self, value: Value<'ir>) -> Value<'ir> {
        wrap(unsafe { LLVMBuildFreeze(self.raw(), value.as_value_ref(), c"".as_ptr()) })
    }

    /// The same integer, which LLVM cannot take for a constant.
    pub fn opaque(&self, value: Value<'ir>) -> Value<'ir> {
        let ty = value.get_type().fn_type(&[value.get_type().into()], false);
        let nothing = self.context.create_inline_asm(
            ty,
            String::new(),
            "=r,0".into(),
            false,
            false,
            None,
            false,
        );
        let call = built(
            self.builder
                .build_indirect_call(ty, nothing, &[value.into()], ""),
        );
        // The value zero of `memory` is `none`.
        for name in ["memory", "nounwind", "willreturn"] {
            let attribute = self
                .context
                .create_enum_attribute(Attribute::get_named_enum_kind_id(name), 0);
            call.add_attribute(AttributeLoc::Function, attribute);
        }
        call.try_as_basic_value().basic().expect("it has a value")
    }

    /// May leave the object that `pointer` is in.
    pub fn offset(&self, pointer: Value<'ir>, bytes: Value<'ir>) -> Value<'ir> {
        let (byte, mut index) = (self.int_type(8).as_type_ref(), bytes.as_value_ref());
        wrap(unsafe {
            LLVMBuildGEP2(
                self.raw(),
                byte,
                pointer.as_value_ref(),
                &mut index,
                1,
                c"".as_ptr(),
            )
        })
    }

    pub fn splat(&self, value: Value<'ir>, lanes: u32) -> Value<'ir> {
        let empty = self
            .vector_type(value.get_type(), lanes)
            .into_vector_type()
            .get_poison()
            .into();
        self.shuffle(
            self.insert(empty, value, self.int(self.int_type(32), 0)),
            (0..lanes).map(|_| 0),
        )
    }

    pub fn shuffle(&self, vector: Value<'ir>, lanes: impl Iterator<Item = i64>) -> Value<'ir> {
        let (vector, order) = (
            vector.into_vector_value(),
            self.int_vector(self.int_type(32), lanes),
        );
        let unused = vector.get_type().get_poison();
        built(
            self.builder
                .build_shuffle_vector(vector, unused, order.into_vector_value(), ""),
        )
        .into()
    }

    /// Lanes past those of `low` come from `high`.
    pub fn shuffle_pair(
        &self,
        low: Value<'ir>,
        high: Value<'ir>,
        lanes: impl Iterator<Item = i64>,
    ) -> Value<'ir> {
        let order = self
            .int_vector(self.int_type(32), lanes)
            .into_vector_value();
        built(self.builder.build_shuffle_vector(
            low.into_vector_value(),
            high.into_vector_value(),
            order,
            "",
        ))
        .into()
    }

    pub fn extract(&self, vector: Value<'ir>, lane: Value<'ir>) -> Value<'ir> {
        built(self.builder.build_extract_element(
            vector.into_vector_value(),
            lane.into_int_value(),
            "",
        ))
    }

    pub fn insert(&self, vector: Value<'ir>, element: Value<'ir>, lane: Value<'ir>) -> Value<'ir> {
        built(self.builder.build_insert_element(
            vector.into_vector_value(),
            element,
            lane.into_int_value(),
            "",
        ))
        .into()
    }

    pub fn field(&self, structure: Value<'ir>, index: u32) -> Value<'ir> {
        wrap(unsafe {
            LLVMBuildExtractValue(self.raw(), structure.as_value_ref(), index, c"".as_ptr())
        })
    }

    /// A stack slot at the start of `block`, for `count` values.
    pub fn stack_slot(
        &self,
        block: Block<'ir>,
        ty: Type<'ir>,
        count: u32,
        align: Option<u32>,
    ) -> Value<'ir> {
        let builder = self.context.create_builder();
        match block.get_first_instruction() {
            Some(first) => builder.position_before(&first),
            None => builder.position_at_end(block),
        }
        let slot = built(builder.build_alloca(
            if count == 1 {
                ty
            } else {
                ty.array_type(count).into()
            },
            "",
        ));
        if let Some(align) = align {
            unsafe { LLVMSetAlignment(slot.as_value_ref(), align) }
        }
        slot.into()
    }

    /// With a mask, and a gather if `address` is a vector.
    pub fn load(
        &self,
        ty: Type<'ir>,
        address: Value<'ir>,
        align: u32,
        mask: Option<Value<'ir>>,
    ) -> Value<'ir> {
        if mask.is_some() || address.is_vector_value() {
            let mask = mask.map_or(std::ptr::null_mut(), |mask| mask.as_value_ref());
            return wrap(unsafe {
                ffi::lory_masked_load(
                    self.raw(),
                    ty.as_type_ref(),
                    address.as_value_ref(),
                    align,
                    mask,
                )
            });
        }
        let load = built(
            self.builder
                .build_load(ty, address.into_pointer_value(), ""),
        );
        unsafe { LLVMSetAlignment(load.as_value_ref(), align) };
        load
    }

    /// A load that LLVM neither moves nor sees through.
    pub fn load_volatile(&self, ty: Type<'ir>, address: Value<'ir>) -> Value<'ir> {
        let load = built(
            self.builder
                .build_load(ty, address.into_pointer_value(), ""),
        );
        unsafe { LLVMSetVolatile(load.as_value_ref(), 1) };
        load
    }

    /// Keeps the vectorizers from combining a naturally aligned scalar `load` with others. It becomes an
    /// unordered atomic, which is the same machine instruction.
    pub fn keep_scalar(&self, load: Value<'ir>) {
        unsafe {
            LLVMSetOrdering(
                load.as_value_ref(),
                LLVMAtomicOrdering::LLVMAtomicOrderingUnordered,
            )
        };
    }

    /// With a mask, and a scatter if `address` is a vector.
    pub fn store(
        &self,
        value: Value<'ir>,
        address: Value<'ir>,
        align: u32,
        mask: Option<Value<'ir>>,
    ) {
        if mask.is_some() || address.is_vector_value() {
            let mask = mask.map_or(std::ptr::null_mut(), |mask| mask.as_value_ref());
            unsafe {
                ffi::lory_masked_store(
                    self.raw(),
                    value.as_value_ref(),
                    address.as_value_ref(),
                    align,
                    mask,
                )
            };
        } else {
            let store = built(
                self.builder
                    .build_store(address.into_pointer_value(), value),
            );
            unsafe { LLVMSetAlignment(store.as_value_ref(), align) };
        }
    }

    /// Stores the integer `value` and returns the old one, atomically.
    pub fn exchange(&self, address: Value<'ir>, value: Value<'ir>) -> Value<'ir> {
        let (op, order) = (
            inkwell::AtomicRMWBinOp::Xchg,
            inkwell::AtomicOrdering::Monotonic,
        );
        built(self.builder.build_atomicrmw(
            op,
            address.into_pointer_value(),
            value.into_int_value(),
            order,
        ))
        .into()
    }

    /// The source instruction `template` on other operands, which are vectors if `lanes` is above one.
    pub fn repeat(
        &self,
        template: ValueId,
        operands: &[Value<'ir>],
        lanes: u32,
    ) -> Option<Value<'ir>> {
        assert!(
            operands.len() == self.source[template].operands.len()
                && (lanes == 1 || self.source[template].flags.widens)
        );
        let operands: Vec<_> = operands.iter().map(AsValueRef::as_value_ref).collect();
        let original = self.source_instruction(template);
        let copy = unsafe {
            ffi::lory_repeat(
                self.raw(),
                original,
                operands.as_ptr(),
                operands.len(),
                lanes,
            )
        };
        (self.source[template].ty != crate::ValueType::Void).then(|| wrap(copy))
    }

    pub fn intrinsic(
        &self,
        name: &str,
        overloads: &[Type<'ir>],
        arguments: &[Value<'ir>],
    ) -> Option<Value<'ir>> {
        let callee =
            Intrinsic::find(name).and_then(|found| found.get_declaration(&self.module, overloads));
        let arguments: Vec<_> = arguments.iter().map(|&argument| argument.into()).collect();
        built(
            self.builder
                .build_call(callee.expect("a known intrinsic"), &arguments, ""),
        )
        .try_as_basic_value()
        .basic()
    }

    pub fn phi(&self, ty: Type<'ir>, incoming: &[(Value<'ir>, Block<'ir>)]) -> Value<'ir> {
        let phi = built(self.builder.build_phi(ty, "")).as_basic_value();
        incoming
            .iter()
            .for_each(|&(value, block)| self.add_incoming(phi, value, block));
        phi
    }

    pub fn add_incoming(&self, phi: Value<'ir>, value: Value<'ir>, block: Block<'ir>) {
        assert!(
            phi.as_instruction_value()
                .is_some_and(|instruction| instruction.get_opcode() == Op::Phi)
        );
        unsafe {
            LLVMAddIncoming(
                phi.as_value_ref(),
                &mut value.as_value_ref(),
                &mut block.as_mut_ptr(),
                1,
            )
        }
    }

    /// A new block at the end of the function.
    pub fn block(&self, name: &str) -> Block<'ir> {
        self.context.append_basic_block(self.function, name)
    }

    pub fn current_block(&self) -> Block<'ir> {
        self.builder
            .get_insert_block()
            .expect("the builder has a position")
    }

    pub fn last_block(&self) -> Block<'ir> {
        self.function
            .get_last_basic_block()
            .expect("the function has a body")
    }

    /// Goes on in `block`, and moves it to the end so that blocks stay in the order of their code.
    pub fn enter(&self, block: Block<'ir>) {
        block
            .move_after(self.last_block())
            .expect("both blocks are in the function");
        self.builder.position_at_end(block);
    }

    /// Goes on at the end of `block`, where it stands.
    pub fn resume(&self, block: Block<'ir>) {
        self.builder.position_at_end(block);
    }

    pub fn jump(&self, target: Block<'ir>) {
        built(self.builder.build_unconditional_branch(target));
    }

    /// `weights` are the odds of the two sides.
    pub fn branch(
        &self,
        condition: Value<'ir>,
        then: Block<'ir>,
        otherwise: Block<'ir>,
        weights: Option<(u32, u32)>,
    ) {
        let branch = built(self.builder.build_conditional_branch(
            condition.into_int_value(),
            then,
            otherwise,
        ));
        if let Some((taken, not_taken)) = weights {
            unsafe { ffi::lory_set_branch_weights(branch.as_value_ref(), taken, not_taken) }
        }
    }
}
