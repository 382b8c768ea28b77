//! A copy of each scratch array for each lane, with the lanes' copies of an element side by side.
//!
//! Every iteration accesses the same elements of a `Scratch::Shared` array, in the same order. So a *dry run* of one
//! iteration, which computes only addresses and guards, finds the elements that are read before they are written. The
//! check fails if such an element is then written. Otherwise all its copies start with its value.

use itertools::Itertools;
use lory_scop::Type;

use super::Context;
use super::places::Place;
use super::ranges::Ranges;
use super::strip::Strip;
use crate::code::{Builder, Label, Odds, Op as Code, Value, ValueType};
use crate::graph::{NodeId, POINTER, VECTOR_LOOP};
use crate::memory::{ArrayId, Scratch};
use crate::operators::{Arithmetic, Predicate, Signedness};
use crate::price::UNKNOWN_TRIPS;
use crate::schedule::Step;

const BYTE: Type = Type::Int(8);
/// What the dry run has seen of an element, in a byte that starts as zero.
const READ_FIRST: i64 = 1;
const WRITTEN: i64 = 2;
/// Each array's copies start on a multiple of this, from the start of the block.
const ALIGNMENT: i128 = 64;

#[derive(Clone, Copy)]
pub struct SharedCopies {
    array: ArrayId,
    /// The first byte that the loop touches, and how many.
    original: Value,
    bytes: Value,
    copies: Value,
    marks: Value,
}

/// The copies of the shared scratch arrays, in one block of the heap.
#[derive(Default)]
pub struct Heap {
    block: Option<Value>,
    arrays: Vec<SharedCopies>,
}

impl Ranges<'_, '_> {
    /// Makes the copies, and moves the scratch arrays' `places` there.
    pub fn copy_scratch(&mut self, places: &mut [Place]) -> Heap {
        let (context, lanes) = (self.context, i128::from(self.context.lanes));
        let memory = &context.analysis.memory;
        let is_shared = |&array: &ArrayId| memory.arrays[array].scratch == Some(Scratch::Shared);
        let (one, mut total) = (self.code.number(1), self.code.number(ALIGNMENT));
        let mut wanted = Vec::new();
        for array in memory.array_ids().filter(is_shared) {
            let [start, end] = self.hull(&memory.arrays[array].clusters, one);
            let bytes = self.code.sub(end, start);
            let most = self.code.number(context.max_added_bytes);
            let fits = self.code.at_most(bytes, most);
            self.code.require(fits, self.failed);
            wanted.push((array, start, bytes, total));
            let size = self.code.with_number(Arithmetic::Mul, bytes, lanes + 1);
            let size = self.code.with_number(Arithmetic::Or, size, ALIGNMENT - 1);
            let size = self.code.add(size, one);
            total = self.code.add(total, size);
        }
        let mut heap = Heap::default();
        if !wanted.is_empty() {
            let most = self.code.number(context.max_added_bytes);
            let fits = self.code.at_most(total, most);
            self.code.require(fits, self.failed);
            heap.block = Some(
                self.code
                    .value(Code::Allocate(self.failed), &[total], POINTER, 1),
            );
        }
        for (array, start, bytes, offset) in wanted {
            let block = heap.block.expect("it has been allocated");
            let address = self.code.as_number(block, Signedness::Signed);
            let excess = self
                .code
                .with_number(Arithmetic::And, address, ALIGNMENT - 1);
            let offset = self.code.sub(offset, excess);
            let copies = self.code.offset(block, offset);
            let all_lanes = self.code.with_number(Arithmetic::Mul, bytes, lanes);
            let base = context.invariants[&memory.arrays[array].base];
            let base_address = self.code.as_number(base, Signedness::Signed);
            let from_base = self.code.sub(start, base_address);
            heap.arrays.push(SharedCopies {
                array,
                original: self.code.offset(base, from_base),
                bytes,
                copies,
                marks: self.code.offset(copies, all_lanes),
            });
            self.relocate(places, array, start, copies);
        }
        for array in memory.array_ids() {
            if let Some(Scratch::Local { bytes }) = memory.arrays[array].scratch {
                let copies = self
                    .code
                    .value(Code::Buffer(bytes * context.lanes), &[], POINTER, 1);
                let start = self.code.as_number(
                    context.invariants[&memory.arrays[array].base],
                    Signedness::Signed,
                );
                self.relocate(places, array, start, copies);
            }
        }
        heap
    }

    /// The element at the address `start` goes to `copies`.
    fn relocate(&mut self, places: &mut [Place], array: ArrayId, start: Value, copies: Value) {
        let (memory, scale) = (
            &self.context.analysis.memory,
            i128::from(self.context.lanes),
        );
        for &cluster in &memory.arrays[array].clusters {
            let origin = self.origin(cluster);
            let from_start = self.code.sub(origin, start);
            let mut scaled = |value| self.code.with_number(Arithmetic::Mul, value, scale);
            let place = &mut places[cluster.0];
            let from_start = scaled(from_start);
            place.stride = scaled(place.stride);
            place
                .slopes
                .iter_mut()
                .for_each(|(_, slope)| *slope = scaled(*slope));
            place.origin = self.code.offset(copies, from_start);
            (place.scale, place.lane_bytes) = (scale, memory.element_bytes(array));
        }
    }
}

impl Heap {
    /// Goes to `failed` if an iteration would read what an earlier one has written.
    pub fn dry_run(&self, code: &mut Builder, context: &Context, failed: Label) {
        let Some(block) = self.block else { return };
        let (graph, memory) = (&context.analysis.body.graph, &context.analysis.memory);
        for copies in &self.arrays {
            code.count(
                copies.bytes,
                memory.element_bytes(copies.array),
                UNKNOWN_TRIPS,
                |code, at| {
                    let (mark, none) = (code.offset(copies.marks, at), code.constant(BYTE, 0));
                    code.store(mark, none, 1);
                },
            );
        }
        let accesses = self
            .arrays
            .iter()
            .flat_map(|copies| memory.accesses(copies.array))
            .collect_vec();
        let steering = |&access: &NodeId| {
            [graph[access].operands[0]]
                .into_iter()
                .chain(graph[access].site.guard)
        };
        let mut needed = graph.slice(accesses.iter().flat_map(steering));
        needed.extend(&accesses);
        let never = code.truth(false);
        let is_carried = code.variable(never, 1);
        let mark = |strip: &mut Strip, step: &Step| {
            let access = step.nodes()[0];
            let is_its = |copies: &&SharedCopies| memory.accesses(copies.array).contains(&access);
            let Some(copies) = self.arrays.iter().find(is_its) else {
                return false;
            };
            let has_failed = copies.mark(strip, access);
            let before = strip.code.get(is_carried);
            let after = strip.code.either(before, has_failed);
            strip.code.set(is_carried, after);
            true
        };
        let (schedule, first) = (context.schedule.restricted(&needed), code.number(0));
        let mut strip = Strip::new(code, context, &schedule, 1, first);
        strip.interceptor = Some(&mark);
        strip.body(VECTOR_LOOP, None);
        let is_carried = code.get(is_carried);
        let branch = code.open_branch(is_carried, Odds::Rare);
        code.effect(Code::Free, &[block]);
        let never = code.truth(false);
        code.require(never, failed);
        code.close_branch(branch, &[]);
    }

    /// Writes back what `lane`, which had the last iteration, has written.
    pub fn copy_out(&self, code: &mut Builder, context: &Context, lane: u32) {
        for copies in &self.arrays {
            let bytes = context.analysis.memory.element_bytes(copies.array);
            code.count(copies.bytes, bytes, UNKNOWN_TRIPS, |code, at| {
                let mark = code.offset(copies.marks, at);
                let (mark, written) = (
                    code.load(mark, ValueType::scalar(BYTE), 1),
                    code.constant(BYTE, WRITTEN),
                );
                let is_written = code.compare(Predicate::Equal, mark, written);
                let branch = code.open_branch(is_written, Odds::Always);
                let scaled = code.with_number(Arithmetic::Mul, at, context.lanes);
                let from = code.offset(copies.copies, scaled);
                let from = code.offset_by(from, i128::from(lane) * bytes);
                let value = code.load(from, ValueType::scalar(Type::Int(8 * bytes as u32)), 1);
                let to = code.offset(copies.original, at);
                code.store(to, value, 1);
                code.close_branch(branch, &[]);
            });
        }
    }

    pub fn free(&self, code: &mut Builder) {
        self.block
            .into_iter()
            .for_each(|block| code.effect(Code::Free, &[block]));
    }
}

impl SharedCopies {
    /// Records `access`. Returns whether it writes an element that was read first.
    fn mark(&self, strip: &mut Strip, access: NodeId) -> Value {
        let (copy, lanes) = (strip.address(access, 0), strip.context.lanes);
        let (ty, writes) = (
            strip.graph[access].ty,
            strip.context.analysis.memory.references[&access].writes,
        );
        let code = &mut *strip.code;
        let [address, start] =
            [copy, self.copies].map(|pointer| code.as_number(pointer, Signedness::Signed));
        let scaled = code.sub(address, start);
        let at = code.with_number(Arithmetic::UDiv, scaled, lanes);
        let mark = code.offset(self.marks, at);
        let [read_first, written] = [READ_FIRST, WRITTEN].map(|state| code.constant(BYTE, state));
        let seen = code.load(mark, ValueType::scalar(BYTE), 1);
        if writes {
            code.store(mark, written, 1);
            return code.compare(Predicate::Equal, seen, read_first);
        }
        let is_first = code.is_zero(seen);
        let branch = code.open_branch(is_first, Odds::Rare);
        code.store(mark, read_first, 1);
        let original = code.offset(self.original, at);
        let value = code.load(original, ValueType::scalar(ty), 1);
        let value = code.widened(value, lanes);
        code.store(copy, value, 1);
        code.close_branch(branch, &[]);
        code.truth(false)
    }
}
