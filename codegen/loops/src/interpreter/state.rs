//! All that a running program can change.

use std::collections::HashMap;

use lory_scop::Type;

use super::fault::Fault;
use super::integers::Integers;
use super::memory::{Memory, Purpose};
use super::terms::{Term, Terms};
use crate::ir::Program;
use crate::layout::Address;
use crate::place::{Place, RegisterId};

pub struct State<'a> {
    pub program: &'a Program,
    pub integers: Integers<'a>,
    pub memory: Memory<'a>,
    pub terms: Terms<'a>,
    /// A term for each lane.
    registers: HashMap<RegisterId, Vec<Term>>,
    /// The layout is slow to ask, so its answers are kept.
    addresses: HashMap<*const Place, Option<Address>>,
}

impl<'a> State<'a> {
    pub fn new(
        program: &'a Program,
        integers: Integers<'a>,
        memory: Memory<'a>,
        terms: Terms<'a>,
    ) -> Self {
        let mut state = State {
            program,
            integers,
            memory,
            terms,
            registers: HashMap::new(),
            addresses: HashMap::new(),
        };
        state.declare(&program.outer_registers);
        state
    }

    pub fn declare(&mut self, registers: &[RegisterId]) {
        for &id in registers {
            let lanes = self.program.registers[id].lanes as usize;
            self.registers.insert(id, vec![Term::UNDEFINED; lanes]);
        }
    }

    pub fn register(&self, id: RegisterId, lane: u32) -> Term {
        self.registers[&id][lane as usize]
    }

    pub fn set_register(&mut self, id: RegisterId, lane: u32, value: Term) {
        self.registers.get_mut(&id).expect("it is declared")[lane as usize] = value;
    }

    /// The element of type `ty` that is `elements` after `place`, which must be part of the program.
    pub fn cell(
        &mut self,
        place: &Place,
        ty: Type,
        elements: i128,
        purpose: Purpose,
    ) -> Result<&mut Term, Fault> {
        if let Place::Register(id) = place {
            return Ok(&mut self.registers.get_mut(id).expect("it is declared")[0]);
        }
        let address = self
            .addresses
            .entry(place)
            .or_insert_with(|| self.program.layout.address(place));
        let address = (address.as_ref())
            .ok_or_else(|| Fault::Unsupported("a subscript that depends on data".into()))?;
        let offset = self.integers.value(&address.offset) + elements * i128::from(ty.bytes());
        self.memory
            .cell(&address.base, offset, ty, purpose, &self.integers)
    }
}
