//! The loop IR: what lowering makes and emission reads.
//!
//! All its loops are sequential, or shared out among threads. Each value has a type with a number of lanes, and
//! each access and operation names its mask and the form that it takes on the target, so emission has nothing
//! to choose. A vectorized `a[i] = 2 * b[2 * i]`, with its masked last iteration, prints as:
//!
//! ```text
//! for c0 = c1 to n - 1 step 8, final {
//!   S0(c0 + lane), 8 lanes, in loop n >= c0 + lane + 1 {
//!     %0: f32 = input 3
//!     %1: 8 x f32 = load.masked_stride2 b[2 * c0 + 2 * lane] if running
//!     %2: 8 x f32 = vector fmul(%0, %1 else nan) if running
//!     store.consecutive a[c0 + lane], %2 if running
//!   }
//! }
//! ```

mod body;
mod print;
mod program;
mod verifier;

pub use body::{
    Access, Apply, Body, Fill, Form, Guard, Instruction, Lanes, Mask, Op, Operand, Pin, Segment,
    Shape, ValueType,
};
pub use print::print;
pub use program::{Code, Execution, For, Hint, Program, Threaded};
pub use verifier::{VerifiedProgram, verify};
