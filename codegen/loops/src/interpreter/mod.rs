//! A symbolic interpreter, which tests a lowering without LLVM.
//!
//! It runs the model in the source's order, and then the program, both at the same small sizes. Subscripts and
//! bounds are numbers, but data are *terms*: after `C[0][0] += A[0][k] * B[k][0]` for two values of `k`, that
//! element holds `add(add(C[0][0], mul(A[0][0], B[0][0])), mul(A[0][1], B[1][0]))`. The program is right if:
//!
//! - Each element and each live-out value ends as the same term. Only the operands of a reduction may be reordered.
//! - It reads no element that the source does not touch, and writes none that the source does not write.
//! - It stays within its buffers.
//!
//! A test of data has an arbitrary outcome, which is the same for equal terms. Threaded and independent loops run
//! backwards, and each thread's buffers start undefined, so a false claim that iterations are independent shows.
//!
//! It knows nothing of floating-point exceptions, and takes each element to have one type. It refuses subscripts
//! that depend on data, calls with effects and sub-regions.

mod bodies;
mod fault;
mod integers;
mod loops;
mod memory;
mod source;
mod state;
mod terms;

use lory_scop::{Scop, Test};

use crate::ir::{Body, Program};
pub use fault::Fault;
use integers::Integers;
use memory::Memory;
use state::State;
use terms::Terms;

/// Runs `program` against `source`, with a value in `params` for each of the model's parameters. `observe` sees
/// each body whenever it runs. Returns false, and runs nothing, if the run-time check would fail.
pub fn compare<'p>(
    source: &Scop,
    program: &'p Program,
    params: &[i128],
    observe: &mut dyn FnMut(&'p Body),
) -> Result<bool, Fault> {
    let integers = Integers::new(params);
    let fails = |test: &Test| matches!(test, Test::Holds(condition) if !integers.holds(condition));
    if !integers.holds(&source.spaces.condition(&source.context)?)
        || program
            .assumptions
            .iter()
            .any(|assumption| fails(&assumption.test))
    {
        return Ok(false);
    }
    let mut terms = Terms::new(&source.operations);
    let expected = source::run(source, params, &mut terms)?;
    let memory = Memory::new(program, &expected, &integers);
    let mut state = State::new(program, integers, memory, terms);
    loops::run(&mut state, &program.code, observe)?;

    for (element, &found) in expected.elements.iter().zip(&state.memory.elements) {
        state
            .terms
            .require_same(&element.name, element.last, found)?;
    }
    for (result, &value) in program.results.iter().zip(&expected.results) {
        let found = state.register(result.register, 0);
        state.terms.require_same("a live-out value", value, found)?;
    }
    Ok(true)
}
