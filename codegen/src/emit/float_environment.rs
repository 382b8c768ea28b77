//! Carries a thread's floating-point environment: its modes to the workers, and their flags back.
//!
//! On x86-64 and AArch64 a saved environment is a word with the flags and a word with modes. Elsewhere it is
//! libm's `fenv_t`. Inline assembly is no way, since flang has no assembler.

use llvm::{Op, Value};
use lory_scop::{Node, NodeId, OperationClass, Type};

use super::Emitter;
use crate::Architecture;
use crate::code::Place;

/// Twice the largest `fenv_t` of glibc and musl, which is that of x86.
const ENVIRONMENT_BYTES: u32 = 64;
const MODES_OFFSET: i64 = 8;
/// The same bits in MXCSR and in the x87 status word.
const X86_FLAGS: i64 = 0x3f;
/// The flags of the x87 status word, with its summaries of them.
const X87_EXCEPTION_BITS: i64 = 0x80ff;
/// What `llvm.get.fpenv` gives on x86: the x87 control word comes first, and then the status word.
const X86_ENVIRONMENT_BITS: u32 = 256;
const X87_STATUS_OFFSET: i64 = 4;
/// The cumulative exception bits of FPSR.
const AARCH64_FLAGS: i64 = 0x9f;
/// `fetestexcept` ignores the bits that are no flags.
const ALL_FLAGS: i64 = -1;

/// A stack slot for an environment.
#[derive(Clone, Copy)]
pub struct Environment<'ir>(Value<'ir>);

impl<'ir> Emitter<'_, 'ir> {
    pub(super) fn environment_slot(&self) -> Environment<'ir> {
        Environment(self.ir.stack_slot(
            self.frame.entry,
            self.ir.int_type(8),
            ENVIRONMENT_BYTES,
            Some(16),
        ))
    }

    pub(super) fn save_environment(&self, Environment(slot): Environment<'ir>) {
        let (ir, modes) = (self.ir, self.ir.offset(slot, self.index(MODES_OFFSET)));
        match self.target.architecture {
            Architecture::X86_64 => {
                ir.intrinsic("llvm.x86.sse.stmxcsr", &[], &[slot]);
                if self.may_use_x87() {
                    let (x87, word) = (self.x87_environment(), ir.int_type(32));
                    ir.store(ir.load(word, x87, 4, None), modes, 4, None);
                    // `fetestexcept` reports the flags of both units as one, so those of the x87 move to MXCSR.
                    let status =
                        ir.load(word, ir.offset(x87, self.index(X87_STATUS_OFFSET)), 4, None);
                    self.update_word(
                        slot,
                        Op::Or,
                        ir.binary(Op::And, status, self.int32(X86_FLAGS)),
                    );
                }
            }
            Architecture::AArch64 => {
                let read = |name| ir.intrinsic(name, &[], &[]).expect("it has a value");
                ir.store(
                    ir.resize(read("llvm.aarch64.get.fpsr"), ir.int_type(32), false),
                    slot,
                    4,
                    None,
                );
                ir.store(read("llvm.aarch64.get.fpcr"), modes, 8, None);
            }
            Architecture::Other => _ = self.ask_libm("fegetenv", slot),
        }
    }

    pub(super) fn restore_environment(&self, Environment(slot): Environment<'ir>) {
        let (ir, modes) = (self.ir, self.ir.offset(slot, self.index(MODES_OFFSET)));
        match self.target.architecture {
            Architecture::X86_64 => {
                if self.may_use_x87() {
                    // The rest describes this thread's register stack, and must stay.
                    let (x87, whole) = (self.x87_environment(), ir.int_type(X86_ENVIRONMENT_BITS));
                    ir.store(ir.load(ir.int_type(32), modes, 4, None), x87, 4, None);
                    let status = ir.offset(x87, self.index(X87_STATUS_OFFSET));
                    self.update_word(status, Op::And, self.int32(!X87_EXCEPTION_BITS));
                    ir.intrinsic("llvm.set.fpenv", &[whole], &[ir.load(whole, x87, 4, None)]);
                }
                ir.intrinsic("llvm.x86.sse.ldmxcsr", &[], &[slot]);
            }
            Architecture::AArch64 => {
                let status = ir.resize(
                    ir.load(ir.int_type(32), slot, 4, None),
                    ir.int_type(64),
                    false,
                );
                ir.intrinsic("llvm.aarch64.set.fpsr", &[], &[status]);
                ir.intrinsic(
                    "llvm.aarch64.set.fpcr",
                    &[],
                    &[ir.load(ir.int_type(64), modes, 8, None)],
                );
            }
            Architecture::Other => _ = self.ask_libm("fesetenv", slot),
        }
    }

    /// The x87's environment is slow to reach, and on x86-64 only `long double` and libm compute there.
    fn may_use_x87(&self) -> bool {
        let operations = &self.scop.operations;
        let is_opaque = |body: &[Node<Place>], index: usize| {
            !matches!(body[index], Node::Store { .. } | Node::Touch { .. })
                && matches!(
                    Node::type_of(body, NodeId(index), operations),
                    Type::Opaque { .. }
                )
        };
        operations.iter().any(|operation| {
            operation.class == OperationClass::Call || operation.sub_region.is_some()
        }) || self
            .ast
            .code
            .runs()
            .any(|run| (0..run.body.len()).any(|index| is_opaque(&run.body, index)))
    }

    /// A slot with the current one.
    fn x87_environment(&self) -> Value<'ir> {
        let (ir, Environment(slot)) = (self.ir, self.environment_slot());
        let whole = ir.intrinsic("llvm.get.fpenv", &[ir.int_type(X86_ENVIRONMENT_BITS)], &[]);
        ir.store(whole.expect("it has a value"), slot, 4, None);
        slot
    }

    /// Those of this thread, in 32 bits.
    pub(super) fn raised_flags(&self) -> Value<'ir> {
        let mask = match self.target.architecture {
            Architecture::X86_64 => X86_FLAGS,
            Architecture::AArch64 => AARCH64_FLAGS,
            Architecture::Other => return self.ask_libm("fetestexcept", self.int32(ALL_FLAGS)),
        };
        let (ir, current) = (self.ir, self.environment_slot());
        self.save_environment(current);
        ir.binary(
            Op::And,
            ir.load(ir.int_type(32), current.0, 4, None),
            self.int32(mask),
        )
    }

    pub(super) fn raise_flags(&self, flags: Value<'ir>) {
        if let Architecture::Other = self.target.architecture {
            // An old flag, raised again, would trap if its exception has been unmasked since.
            self.ask_libm(
                "feraiseexcept",
                self.ir
                    .binary(Op::And, flags, self.ir.not(self.raised_flags())),
            );
            return;
        }
        let current = self.environment_slot();
        self.save_environment(current);
        self.update_word(current.0, Op::Or, flags);
        self.restore_environment(current);
    }

    fn update_word(&self, address: Value<'ir>, op: Op, operand: Value<'ir>) {
        let ir = self.ir;
        ir.store(
            ir.binary(op, ir.load(ir.int_type(32), address, 4, None), operand),
            address,
            4,
            None,
        );
    }

    fn ask_libm(&self, function: &str, argument: Value<'ir>) -> Value<'ir> {
        self.ir
            .call(function, Some(self.ir.int_type(32)), &[argument], 1)
            .expect("it has a value")
    }
}
