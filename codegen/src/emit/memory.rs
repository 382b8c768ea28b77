//! The addresses of places, and what LLVM is told of the accesses to them.

use llvm::{Metadata, Value};
use lory_loops::layout::{Address, Base, Layout};
use lory_loops::place::Place;

use super::buffers::Buffers;
use super::builder::Builder;
use super::integers::Integers;

/// Memory as one thread sees it.
pub struct Memory<'a, 'ir> {
    ir: Builder<'a, 'ir>,
    layout: &'a Layout,
    pub buffers: Buffers<'ir>,
    /// One for each array, then one for the scratch buffer and one for the tables of row pointers.
    alias_scopes: Vec<Metadata>,
    /// That of the loop around, if its iterations are independent.
    pub access_group: Option<Metadata>,
}

impl<'a, 'ir> Memory<'a, 'ir> {
    pub fn new(ir: Builder<'a, 'ir>, layout: &'a Layout, buffers: Buffers<'ir>) -> Self {
        Memory {
            ir,
            layout,
            buffers,
            alias_scopes: ir.alias_scopes(layout.arrays.len() + 2),
            access_group: None,
        }
    }

    pub fn in_function(&self, ir: Builder<'a, 'ir>, buffers: Buffers<'ir>) -> Self {
        Memory {
            ir,
            layout: self.layout,
            buffers,
            alias_scopes: self.alias_scopes.clone(),
            access_group: None,
        }
    }

    pub fn address(&self, integers: &mut Integers<'_, 'ir>, place: &Place) -> Value<'ir> {
        let address = self.layout.address(place);
        let Address { base, offset } = address.expect("the verifier has found an address");
        let provided = |buffer: Option<Value<'ir>>| buffer.expect("the check provides each buffer");
        let base = match base {
            Base::Pointer(base) => integers.param(base),
            Base::Row { table, entries } => {
                entries.iter().fold(integers.param(table), |table, entry| {
                    let entry = integers.displaced(table, entry);
                    let pointer = self.ir.load(self.ir.pointer_type(), entry, 1, None);
                    self.annotate_with_scope(self.layout.arrays.len() + 1);
                    pointer
                })
            }
            Base::Stack => provided(self.buffers.stack),
            Base::Heap => provided(self.buffers.heap),
            Base::PerThread => provided(self.buffers.per_thread),
            Base::Scratch => provided(self.buffers.scratch),
        };
        integers.displaced(base, &offset)
    }

    /// Whether the address of `place` takes a load through a pointer that is itself loaded.
    pub fn has_nested_tables(&self, place: &Place) -> bool {
        (place.array()).is_some_and(|id| self.layout.arrays[id].table_levels().len() > 1)
    }

    pub fn prefetch(&self, integers: &mut Integers<'_, 'ir>, place: &Place) {
        const READ_INTO_ALL_DATA_CACHES: [i64; 3] = [0, 3, 1];
        let (ir, address) = (self.ir, self.address(integers, place));
        let hints = READ_INTO_ALL_DATA_CACHES.map(|hint| ir.int32(hint));
        let arguments = [&[address], &hints[..]].concat();
        ir.intrinsic("llvm.prefetch", &[address.get_type()], &arguments);
    }

    /// Gives the access to `place` that has just been built its metadata.
    pub fn annotate(&self, place: &Place) {
        self.annotate_with_scope(place.array().map_or(self.layout.arrays.len(), |id| id.0));
    }

    fn annotate_with_scope(&self, scope: usize) {
        let scopes = &self.alias_scopes;
        let others = scopes[..scope].iter().chain(&scopes[scope + 1..]);
        self.ir.set_alias_scope(scopes[scope], others.copied());
        if let Some(group) = self.access_group {
            self.ir.set_access_group(group);
        }
    }
}
