//! Runs a program's tree of loops.

use itertools::Itertools;

use super::bodies;
use super::fault::Fault;
use super::memory::Purpose;
use super::state::State;
use super::terms::Term;
use crate::code::Combine;
use crate::ir::{Body, Code, For, Hint};

/// How many iterations a thread gets at once, where the loop's body takes a whole chunk.
const CHUNK_ITERATIONS: usize = 2;

type Observer<'o, 'p> = &'o mut dyn FnMut(&'p Body);

pub fn run<'p>(state: &mut State, code: &'p Code, observe: Observer<'_, 'p>) -> Result<(), Fault> {
    match code {
        Code::Block(parts) => parts.iter().try_for_each(|part| run(state, part, observe)),
        Code::Let(var, value) | Code::Set(var, value) => {
            state.integers.set_local(*var, state.integers.value(value));
            Ok(())
        }
        Code::If(condition, then, otherwise) => {
            let taken = if state.integers.holds(condition) {
                then
            } else {
                otherwise
            };
            run(state, taken, observe)
        }
        Code::For(inner) => run_loop(state, inner, observe),
        Code::Declare(registers, body) => {
            state.declare(registers);
            run(state, body, observe)
        }
        Code::Run(body) => {
            observe(body);
            bodies::run(state, body)
        }
        Code::Prefetch(_) => Ok(()),
        Code::Combine(step) => combine(state, step),
    }
}

fn run_loop<'p>(state: &mut State, inner: &'p For, observe: Observer<'_, 'p>) -> Result<(), Fault> {
    let [first, last] = [&inner.first, &inner.last].map(|end| state.integers.value(end));
    let mut values = (first..=last).step_by(inner.step as usize).collect_vec();
    let Some(threads) = &inner.notes.threads else {
        if inner.notes.hint == Hint::Independent {
            values.reverse();
        }
        return values.into_iter().try_for_each(|value| {
            state.integers.set_local(inner.var, value);
            run(state, &inner.body, observe)
        });
    };
    let callers = state.memory.private.clone();
    let length = threads.chunk_last.map_or(1, |_| CHUNK_ITERATIONS);
    for chunk in values.chunks(length).rev() {
        state.memory.private = state.memory.workers.clone();
        state.integers.set_local(inner.var, chunk[0]);
        if let Some(var) = threads.chunk_last {
            state.integers.set_local(var, chunk[chunk.len() - 1]);
        }
        run(state, &inner.body, observe)?;
    }
    state.memory.private = callers;
    Ok(())
}

fn combine(state: &mut State, step: &Combine) -> Result<(), Fault> {
    let mut whole = Term::IDENTITY;
    if let Some(from) = &step.from {
        let partial = *state.cell(from, step.ty, 0, Purpose::Load)?;
        if partial == Term::IDENTITY {
            return Ok(());
        }
        let old = *state.cell(&step.to, step.ty, 0, Purpose::Load)?;
        whole = state.terms.reduce(step.operator, old, partial);
    }
    *state.cell(&step.to, step.ty, 0, Purpose::Store)? = whole;
    Ok(())
}
