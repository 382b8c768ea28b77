//! Carries a thread's floating-point environment: its modes to the workers, and their flags back.
//!
//! On x86-64 and AArch64 a saved environment is a word with the flags and a word with modes. Elsewhere it is libm's
//! `fenv_t`. Inline assembly cannot be used, since flang has no assembler.

use llvm::{Op, Value};
use lory_loops::Architecture;

use super::builder::Builder;
use super::context::Context;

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

/// The floating-point unit of the thread that runs the code.
#[derive(Clone, Copy)]
pub struct FloatUnit<'a, 'ir> {
    ir: Builder<'a, 'ir>,
    architecture: Architecture,
    may_use_x87: bool,
}

impl<'a, 'ir> FloatUnit<'a, 'ir> {
    pub fn new(ir: Builder<'a, 'ir>, context: Context) -> Self {
        FloatUnit {
            ir,
            architecture: context.target.architecture,
            may_use_x87: context.program.may_use_x87,
        }
    }

    pub fn slot(&self) -> Environment<'ir> {
        Environment(self.ir.buffer(ENVIRONMENT_BYTES, 16))
    }

    pub fn save(&self, Environment(slot): Environment<'ir>) {
        let (ir, modes) = (self.ir, self.ir.offset(slot, self.ir.index(MODES_OFFSET)));
        match self.architecture {
            Architecture::X86_64 => {
                ir.intrinsic("llvm.x86.sse.stmxcsr", &[], &[slot]);
                if self.may_use_x87 {
                    let (x87, word) = (self.x87_environment(), ir.int_type(32));
                    ir.store(ir.load(word, x87, 4, None), modes, 4, None);
                    // `fetestexcept` reports the flags of both units as one, so those of the x87 move to MXCSR.
                    let status = ir.load(
                        word,
                        ir.offset(x87, self.ir.index(X87_STATUS_OFFSET)),
                        4,
                        None,
                    );
                    self.update_word(
                        slot,
                        Op::Or,
                        ir.binary(Op::And, status, self.ir.int32(X86_FLAGS)),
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
            Architecture::Other => _ = ir.call_for_int("fegetenv", &[slot]),
        }
    }

    pub fn restore(&self, Environment(slot): Environment<'ir>) {
        let (ir, modes) = (self.ir, self.ir.offset(slot, self.ir.index(MODES_OFFSET)));
        match self.architecture {
            Architecture::X86_64 => {
                if self.may_use_x87 {
                    // The rest describes this thread's register stack, and must stay.
                    let (x87, whole) = (self.x87_environment(), ir.int_type(X86_ENVIRONMENT_BITS));
                    ir.store(ir.load_int32(modes), x87, 4, None);
                    let status = ir.offset(x87, self.ir.index(X87_STATUS_OFFSET));
                    self.update_word(status, Op::And, self.ir.int32(!X87_EXCEPTION_BITS));
                    ir.intrinsic("llvm.set.fpenv", &[whole], &[ir.load(whole, x87, 4, None)]);
                }
                ir.intrinsic("llvm.x86.sse.ldmxcsr", &[], &[slot]);
            }
            Architecture::AArch64 => {
                let status = ir.resize(ir.load_int32(slot), ir.int_type(64), false);
                ir.intrinsic("llvm.aarch64.set.fpsr", &[], &[status]);
                ir.intrinsic(
                    "llvm.aarch64.set.fpcr",
                    &[],
                    &[ir.load(ir.int_type(64), modes, 8, None)],
                );
            }
            Architecture::Other => _ = ir.call_for_int("fesetenv", &[slot]),
        }
    }

    /// A slot with the x87's current environment.
    fn x87_environment(&self) -> Value<'ir> {
        let (ir, Environment(slot)) = (self.ir, self.slot());
        let whole = ir.intrinsic("llvm.get.fpenv", &[ir.int_type(X86_ENVIRONMENT_BITS)], &[]);
        ir.store(whole.expect("it has a value"), slot, 4, None);
        slot
    }

    /// The exception flags of this thread, in 32 bits.
    pub fn raised_flags(&self) -> Value<'ir> {
        let mask = match self.architecture {
            Architecture::X86_64 => X86_FLAGS,
            Architecture::AArch64 => AARCH64_FLAGS,
            Architecture::Other => {
                return self
                    .ir
                    .call_for_int("fetestexcept", &[self.ir.int32(ALL_FLAGS)]);
            }
        };
        let (ir, current) = (self.ir, self.slot());
        self.save(current);
        ir.binary(Op::And, ir.load_int32(current.0), self.ir.int32(mask))
    }

    pub fn raise_flags(&self, flags: Value<'ir>) {
        if let Architecture::Other = self.architecture {
            // An old flag, raised again, would trap if its exception has been unmasked since.
            let new = self
                .ir
                .binary(Op::And, flags, self.ir.not(self.raised_flags()));
            self.ir.call_for_int("feraiseexcept", &[new]);
            return;
        }
        let current = self.slot();
        self.save(current);
        self.update_word(current.0, Op::Or, flags);
        self.restore(current);
    }

    fn update_word(&self, address: Value<'ir>, op: Op, operand: Value<'ir>) {
        let ir = self.ir;
        ir.store(
            ir.binary(op, ir.load_int32(address), operand),
            address,
            4,
            None,
        );
    }
}
