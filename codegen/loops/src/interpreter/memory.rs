//! The program's memory: the elements that the source touches, and the region's own buffers.

use std::collections::HashMap;

use lory_scop::Type;

use super::fault::Fault;
use super::integers::Integers;
use super::source::{Effects, Location};
use super::terms::Term;
use crate::ir::Program;
use crate::layout::Base;

pub struct Memory<'a> {
    source: &'a Effects,
    /// The current value of each of `source.elements`.
    pub elements: Vec<Term>,
    stack: Buffer,
    heap: Buffer,
    pub private: ThreadBuffers,
    /// What each worker starts with.
    pub workers: ThreadBuffers,
}

#[derive(Clone)]
pub struct ThreadBuffers {
    per_thread: Buffer,
    scratch: Buffer,
}

#[derive(Clone)]
struct Buffer {
    bytes: i128,
    /// By their offsets.
    cells: HashMap<i128, Term>,
}

impl Buffer {
    fn new(bytes: impl Into<i128>) -> Buffer {
        Buffer {
            bytes: bytes.into(),
            cells: HashMap::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Load,
    Store,
}

impl<'a> Memory<'a> {
    pub fn new(program: &Program, source: &'a Effects, integers: &Integers) -> Self {
        let layout = &program.layout;
        let of_thread = |scratch_bytes: u32| ThreadBuffers {
            per_thread: Buffer::new(integers.value(&layout.bytes_per_thread)),
            scratch: Buffer::new(scratch_bytes),
        };
        Memory {
            source,
            elements: source
                .elements
                .iter()
                .map(|element| element.initial)
                .collect(),
            stack: Buffer::new(layout.stack_bytes),
            heap: Buffer::new(integers.value(&layout.heap_bytes)),
            private: of_thread(program.callers_scratch_bytes),
            workers: of_thread(program.workers_scratch_bytes),
        }
    }

    pub fn cell(
        &mut self,
        base: &Base,
        offset: i128,
        ty: Type,
        purpose: Purpose,
        integers: &Integers,
    ) -> Result<&mut Term, Fault> {
        let stray = || Fault::StrayAccess(format!("{purpose:?} at byte {offset} of {base:?}"));
        let (source, elements) = (self.source, &mut self.elements);
        let in_source = |pointer, entries| {
            let position = source.positions.get(&Location {
                pointer,
                entries,
                offset,
            });
            let is_allowed = |&&position: &&usize| {
                purpose == Purpose::Load || source.elements[position].is_written
            };
            position.filter(is_allowed).copied().ok_or_else(stray)
        };
        let buffer = match base {
            Base::Pointer(pointer) => return Ok(&mut elements[in_source(*pointer, Vec::new())?]),
            Base::Row { table, entries } => {
                let entries = entries.iter().map(|entry| integers.value(entry));
                return Ok(&mut elements[in_source(*table, entries.collect())?]);
            }
            Base::Stack => &mut self.stack,
            Base::Heap => &mut self.heap,
            Base::PerThread => &mut self.private.per_thread,
            Base::Scratch => &mut self.private.scratch,
        };
        if offset < 0 || offset + i128::from(ty.bytes()) > buffer.bytes {
            return Err(stray());
        }
        Ok(buffer.cells.entry(offset).or_insert(Term::UNDEFINED))
    }
}
