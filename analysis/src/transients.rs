//! Finds the *transient* arrays, which only carry values from one nest of a region to the next: the function allocates
//! them, no other code can reach them, they hold nothing but zeros before the region, and nothing reads them after it.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;
use llvm::{BlockId, Function, HeapRole, Host, Opcode, ValueId};
use lory_scop::{ArrayId, ParamSource, Scop, Storage};

use crate::Rejection;
use crate::detection::Region;
use crate::screen::{Role, role};

/// An allocation, and all the instructions that use its memory.
#[derive(Default)]
struct Object {
    origin: Vec<ValueId>,
    reads: Vec<ValueId>,
    /// The writes of anything but zeros. Those of zeros are the `clears`.
    writes: Vec<ValueId>,
    clears: Vec<ValueId>,
    frees: Vec<ValueId>,
    /// A phi or select mixes its address with another, so the instructions above may touch other memory too.
    is_mixed: bool,
}

/// A `memset` of zeros before a region, which its new loops do not need.
pub struct DeferredFill {
    pub call: ValueId,
    /// The instructions, other than the start of the region's own loops, before which it must have happened.
    pub needed_at: Vec<ValueId>,
    pub frees: Vec<ValueId>,
}

/// The pointers that `value` may be made from.
fn pointer_operands(function: &Function, value: ValueId) -> Option<&[ValueId]> {
    let operands = &function[value].operands;
    match function[value].opcode {
        Opcode::Address { .. } | Opcode::Freeze => Some(&operands[..1]),
        Opcode::Phi(_) => Some(operands),
        Opcode::Select => Some(&operands[1..]),
        _ => None,
    }
}

impl Object {
    /// Nothing if `pointer` may lead elsewhere, or the address gets to code that this does not see.
    fn at(host: &Host, function: &Function, pointer: ValueId) -> Option<Object> {
        let mut object = Object::default();
        let (mut pending, mut seen) = (vec![pointer], HashSet::new());
        while let Some(value) = pending.pop() {
            match pointer_operands(function, value) {
                _ if !seen.insert(value) => {}
                Some(operands) => pending.extend(operands),
                // An empty vector has this in place of an allocation.
                None if host.points_nowhere(function, value) => {}
                None if function[value].opcode == Opcode::Alloca
                    || host.heap_role(function, value) == HeapRole::Allocates =>
                {
                    object.origin.push(value)
                }
                None => return None,
            }
        }
        let (mut pending, mut derived) = (object.origin.clone(), HashSet::new());
        while let Some(pointer) = pending.pop() {
            if derived.insert(pointer) {
                for &user in &function[pointer].users {
                    match pointer_operands(function, user) {
                        Some(_) => pending.push(user),
                        None => object.add_use(host, function, user, pointer)?,
                    }
                }
            }
        }
        let mut sides = derived
            .iter()
            .filter_map(|&pointer| pointer_operands(function, pointer))
            .flatten();
        object.is_mixed =
            sides.any(|&side| !derived.contains(&side) && !host.points_nowhere(function, side));
        (!object.origin.is_empty()).then_some(object)
    }

    fn add_use(
        &mut self,
        host: &Host,
        function: &Function,
        user: ValueId,
        pointer: ValueId,
    ) -> Option<()> {
        let operands = &function[user].operands;
        let is_zero = |value: ValueId| host.is_null(function, value);
        let is_size = |&user: &ValueId| {
            let is_address = |&operand: &ValueId| function[operand].opcode == Opcode::PtrToInt;
            function[user].opcode == Opcode::Sub && function[user].operands.iter().all(is_address)
        };
        match (role(function, user), &function[user].opcode) {
            (Ok(Role::Marker), _) | (_, Opcode::Compare(_)) => {}
            (_, Opcode::PtrToInt) if function[user].users.iter().all(is_size) => {}
            (Ok(Role::Load), _) => self.reads.push(user),
            (Ok(Role::Store), _) if is_zero(operands[0]) => self.clears.push(user),
            (Ok(Role::Fill), _) if is_zero(operands[1]) => self.clears.push(user),
            (Ok(Role::Store), _) if operands[0] != pointer => self.writes.push(user),
            (Ok(Role::Fill | Role::Copy), _) => {
                self.writes.extend((operands[0] == pointer).then_some(user));
                self.reads.extend((operands[1] == pointer).then_some(user));
            }
            _ if host.heap_role(function, user) == HeapRole::Frees => self.frees.push(user),
            _ => return None,
        }
        Some(())
    }

    /// The blocks that are reachable from `from`. If there is just one allocation, the walk stops at its block, since the
    /// pointers name new memory after that.
    fn reached(
        &self,
        function: &Function,
        from: impl Iterator<Item = BlockId>,
    ) -> BTreeSet<BlockId> {
        let renewal = self
            .origin
            .iter()
            .exactly_one()
            .ok()
            .map(|&origin| function.block_of(origin));
        let (mut pending, mut found) = (from.collect_vec(), BTreeSet::new());
        while let Some(block) = pending.pop() {
            if found.insert(block) && Some(block) != renewal {
                pending.extend(&function[block].successors);
            }
        }
        found
    }

    /// Whether a pointer from before one allocation may be used after the next.
    fn outlives_iteration(&self, function: &Function) -> bool {
        let (mut pending, mut seen) = (self.origin.clone(), HashSet::new());
        while let Some(pointer) = pending.pop() {
            let around = function
                .loop_headed_by(function.block_of(pointer))
                .filter(|_| function[pointer].is_phi());
            if around.is_some_and(|id| {
                self.origin
                    .iter()
                    .any(|&origin| function.loop_contains(id, function.block_of(origin)))
            }) {
                return true;
            }
            let derived = function[pointer]
                .users
                .iter()
                .filter(|&&user| pointer_operands(function, user).is_some());
            pending.extend(derived.filter(|&&user| seen.insert(user)));
        }
        false
    }

    /// Whether `region` accesses the object only as `array`, no earlier write leaves anything but zeros in it, and
    /// nothing reads it afterwards.
    fn is_transient(&self, function: &Function, region: &Region, array: ArrayId) -> bool {
        let (cfg, accesses) = (&region.cfg, &region.translation.memory_accesses);
        let block = |&value: &ValueId| function.block_of(value);
        let all = itertools::chain!(&self.reads, &self.writes, &self.clears);
        let is_modelled = |value: &ValueId| {
            let of_array = |access: &crate::translation::MemoryAccess| {
                access.cases.iter().all(|case| case.access.array == array)
            };
            accesses
                .get(value)
                .is_some_and(|found| found.iter().any(of_array))
        };
        let copies_itself = self.reads.iter().any(|read| self.writes.contains(read));
        let after = self.reached(function, std::iter::once(cfg.exit));
        let after_writes = self.reached(function, self.writes.iter().map(block));
        all.filter(|value| cfg.contains(block(value)))
            .all(is_modelled)
            && !copies_itself
            && !self.outlives_iteration(function)
            && !self.reads.iter().any(|read| after.contains(&block(read)))
            && (!after_writes.contains(&cfg.entering)
                || self.origin.iter().map(block).eq([cfg.entering]))
            && !self.writes.iter().any(|write| {
                self.origin
                    .iter()
                    .any(|origin| block(origin) == block(write))
            })
    }
}

fn object_of(host: &Host, function: &Function, scop: &Scop, array: ArrayId) -> Option<Object> {
    let Storage::Memory { base } = scop.arrays[array].storage else {
        return None;
    };
    let ParamSource::Input(pointer) = scop.params[base].source else {
        return None;
    };
    Object::at(host, function, ValueId(pointer.0))
}

/// `scop`, which is the model of `region`, with its transients.
pub fn marked(
    host: &Host,
    function: &Function,
    region: &Region,
    mut scop: Scop,
) -> Result<Scop, Rejection> {
    for array in scop.array_ids().filter(|_| region.cfg.nests.len() > 1) {
        if object_of(host, function, &scop, array)
            .is_some_and(|object| object.is_transient(function, region, array))
            && let Some(marked) = lory_scop::with_transient(&scop, array)?
        {
            scop = marked;
        }
    }
    Ok(scop)
}

/// The fills that none of the `versions` of one region needs.
pub fn deferred_fills(
    host: &Host,
    function: &Function,
    versions: &[(&Region, &Scop)],
) -> Vec<DeferredFill> {
    let objects = |&(_, scop): &(&Region, &Scop)| {
        (scop.transients.iter())
            .filter_map(|&array| object_of(host, function, scop, array))
            .collect_vec()
    };
    let (cfg, others) = (
        &versions[0].0.cfg,
        versions[1..].iter().map(objects).collect_vec(),
    );
    let level = function[cfg.nests[0]].parent;
    let is_in_all = |object: &Object| {
        others
            .iter()
            .all(|found| found.iter().any(|other| other.origin == object.origin))
    };
    let mut fills = Vec::new();
    for object in objects(&versions[0]).into_iter().filter(is_in_all) {
        let starts = |&access: &ValueId| {
            let around = function.loops_around(function.block_of(access));
            match around.take_while(|&id| Some(id) != level).last() {
                Some(id) if id == cfg.nests[0] => Vec::new(),
                Some(id) => function
                    .entries(id)
                    .map(|block| function.terminator(block))
                    .collect(),
                None => vec![access],
            }
        };
        let accesses = || object.reads.iter().chain(&object.writes);
        let is_at_level = |&access: &ValueId| {
            level.is_none_or(|id| function.loop_contains(id, function.block_of(access)))
        };
        let is_deferrable = |&&call: &&ValueId| {
            let block = function.block_of(call);
            matches!(role(function, call), Ok(Role::Fill))
                && function[call].operands[2..3]
                    .iter()
                    .all(|&length| function[length].constant().is_none())
                && function[block].innermost_loop == level
                && !object.is_mixed
                && block <= cfg.entering
                && matches!(object.origin[..], [only] if function[only].opcode != Opcode::Alloca)
                && accesses().all(is_at_level)
        };
        fills.extend(
            object
                .clears
                .iter()
                .filter(is_deferrable)
                .map(|&call| DeferredFill {
                    call,
                    needed_at: accesses().flat_map(starts).unique().collect(),
                    frees: [&object.frees[..], &object.origin].concat(),
                }),
        );
    }
    fills
}
