//! Scalar-to-array mapping, like Polly's DeLICM: finds an array element that still holds a value.
//!
//! This undoes what LICM and GVN did. A hoisted load is loaded again, and a phi that carries an element from
//! one iteration to the next becomes that element: in `a[i] = a[i - 1] + x`, the phi is `a[i - 1]`.

use std::collections::HashMap;
use std::rc::Rc;

use isl::{Dim, Map, Result};
use itertools::Itertools;
use llvm::{BlockId, Function, Opcode, ValueId};
use lory_scop::dependences::{pair_vars, runs_before};
use lory_scop::{Cond, Expr, LoopId, Storage, Var};

use super::pre_statements::Placement;
use crate::cfg::RegionCfg;
use crate::translation::{AccessCase, Domain, MemoryAccess, Translation};

/// How many phis are looked through.
const MAX_DEPTH: usize = 8;
/// How many elements are tried for one phi.
const MAX_CANDIDATES: usize = 4;

pub struct ScalarMapping<'a> {
    function: &'a Function,
    cfg: &'a RegionCfg,
    translation: &'a Translation,
    /// The order of the instructions within one iteration.
    positions: HashMap<ValueId, usize>,
    phi_elements: HashMap<ValueId, Option<Rc<MemoryAccess>>>,
}

fn map_subscripts(element: &MemoryAccess, change: &dyn Fn(&Expr) -> Expr) -> MemoryAccess {
    let mut element = element.clone();
    for AccessCase { when, access } in &mut element.cases {
        *when = when.map(&mut |expr| change(expr));
        access
            .subscripts
            .iter_mut()
            .flatten()
            .for_each(|subscript| *subscript = change(subscript));
    }
    element
}

fn is_exact(element: &MemoryAccess) -> bool {
    element
        .cases
        .iter()
        .all(|AccessCase { access, .. }| access.subscripts.is_some())
}

/// Whether `element` depends on no iterators but those of `loops`.
fn is_within(element: &MemoryAccess, loops: &[LoopId]) -> bool {
    let is_foreign = |var| matches!(var, Var::Counter(id) if !loops.contains(&id));
    element.cases.iter().all(|AccessCase { when, access }| {
        !when.mentions(&is_foreign)
            && !access
                .subscripts
                .iter()
                .flatten()
                .any(|subscript| subscript.mentions(&is_foreign))
    })
}

pub fn same_element(a: &MemoryAccess, b: &MemoryAccess) -> bool {
    a.cases.len() == b.cases.len()
        && a.cases
            .iter()
            .zip(&b.cases)
            .all(|(a, b)| a.when == b.when && a.access.same_element(&b.access))
}

impl<'a> ScalarMapping<'a> {
    pub fn new(function: &'a Function, cfg: &'a RegionCfg, translation: &'a Translation) -> Self {
        let instructions = cfg
            .blocks
            .iter()
            .flat_map(|&block| &function[block].instructions);
        let positions = instructions
            .enumerate()
            .map(|(position, &value)| (value, position + 1))
            .collect();
        ScalarMapping {
            function,
            cfg,
            translation,
            positions,
            phi_elements: HashMap::new(),
        }
    }

    pub fn position(&self, value: ValueId) -> usize {
        self.positions[&value]
    }

    /// Where the instruction `value` runs.
    pub fn placement(&self, value: ValueId) -> Placement {
        let block = self.function.block_of(value);
        let control = &self.translation.control;
        let domain = self
            .translation
            .bulk_domains
            .get(&value)
            .unwrap_or(&control.domains[&self.translation.predication.anchor(block)]);
        Placement {
            block,
            position: self.position(value),
            domain: domain.clone(),
        }
    }

    /// The load that `value` is, and the stores of it that always run.
    fn accesses_of(
        &self,
        value: ValueId,
    ) -> impl Iterator<Item = (ValueId, &'a MemoryAccess)> + use<'a> {
        let (function, translation) = (self.function, self.translation);
        let load = matches!(function[value].opcode, Opcode::Load { .. }).then_some(value);
        let is_store = move |user: &ValueId| {
            matches!(function[*user].opcode, Opcode::Store { .. })
                && function[*user].operands[0] == value
        };
        let all = load
            .into_iter()
            .chain(function[value].users.iter().copied().filter(is_store));
        let memory_accesses = all.filter_map(move |instruction| {
            Some((
                instruction,
                translation.memory_accesses.get(&instruction)?.first()?,
            ))
        });
        memory_accesses.filter(move |(instruction, element)| {
            is_exact(element)
                && function[*instruction]
                    .block
                    .is_some_and(|block| !translation.predication.is_guarded(block))
        })
    }

    fn precedes(&self, instruction: ValueId, at: &Placement) -> bool {
        let block = self.function.block_of(instruction);
        self.position(instruction) < at.position
            && self.cfg.contains(at.block)
            && self.cfg.dominates(block, at.block)
    }

    /// An element that `value` was stored to, and that still holds it.
    pub fn stored_element(
        &self,
        value: ValueId,
        at: &Placement,
    ) -> Result<Option<Rc<MemoryAccess>>> {
        for (instruction, element) in self
            .accesses_of(value)
            .filter(|&(instruction, _)| instruction != value)
        {
            if self.precedes(instruction, at) && self.survives(element, instruction, at)? {
                return Ok(Some(Rc::new(element.clone())));
            }
        }
        Ok(None)
    }

    /// The element that a phi always equals, if it still does at `at`.
    pub fn surviving_element_of_phi(
        &mut self,
        phi: ValueId,
        at: &Placement,
    ) -> Result<Option<Rc<MemoryAccess>>> {
        let Some(element) = self.element_of_phi(phi)? else {
            return Ok(None);
        };
        Ok(self.survives(&element, phi, at)?.then_some(element))
    }

    /// The element that a phi equals where it stands.
    pub fn element_of_phi(&mut self, phi: ValueId) -> Result<Option<Rc<MemoryAccess>>> {
        if !self.phi_elements.contains_key(&phi) {
            let mut found = None;
            for element in self.candidates(phi, &mut Vec::new()) {
                if found.is_none() && self.phi_equals(phi, &element, &mut Vec::new())? {
                    found = Some(Rc::new(element));
                }
            }
            self.phi_elements.insert(phi, found);
        }
        Ok(self.phi_elements[&phi].clone())
    }

    /// The loop that `phi` belongs to, if `from` is one of its latches.
    fn back_edge(&self, phi: ValueId, from: BlockId) -> Option<LoopId> {
        self.cfg
            .loop_headed_by(self.function, self.function[phi].block?)
            .filter(|id| self.cfg.loops_of(from).contains(id))
    }

    /// The elements that `value` might equal: those that the values which reach it were loaded from
    /// or stored to.
    fn candidates(&self, value: ValueId, visiting: &mut Vec<ValueId>) -> Vec<MemoryAccess> {
        let mut found = Vec::new();
        if !self.positions.contains_key(&value) {
            return found;
        }
        if !visiting.is_empty() {
            found.extend(self.accesses_of(value).map(|(_, element)| element.clone()));
        }
        if self.function[value].is_phi() && visiting.len() < MAX_DEPTH && !visiting.contains(&value)
        {
            visiting.push(value);
            let edges = self.cfg.live_incoming(self.function, value).into_iter();
            // The cases of a switch that bring the same value would each repeat the whole walk.
            for (from, incoming) in
                edges.unique_by(|&(from, incoming)| (incoming, self.back_edge(value, from)))
            {
                let earlier = |expr: &Expr| {
                    self.back_edge(value, from).map_or(expr.clone(), |id| {
                        expr.with(Var::Counter(id), &(Expr::from(id) - 1))
                    })
                };
                found.extend(
                    self.candidates(incoming, visiting)
                        .iter()
                        .map(|element| map_subscripts(element, &earlier)),
                );
            }
            visiting.pop();
        }
        let loops = self.cfg.loops_of(self.function.block_of(value));
        let mut distinct: Vec<MemoryAccess> = Vec::new();
        for element in found
            .into_iter()
            .filter(|element| is_within(element, loops))
        {
            if distinct.len() < MAX_CANDIDATES
                && !distinct.iter().any(|known| same_element(known, &element))
            {
                distinct.push(element);
            }
        }
        distinct
    }

    /// Whether `phi` always equals `element`, by induction: `assumed` holds the phis that are being
    /// proved.
    fn phi_equals(
        &self,
        phi: ValueId,
        element: &MemoryAccess,
        assumed: &mut Vec<(ValueId, MemoryAccess)>,
    ) -> Result<bool> {
        let block = self.function.block_of(phi);
        if let Some((_, known)) = assumed.iter().find(|(other, _)| *other == phi) {
            return Ok(same_element(known, element));
        }
        // The induction steps the iterator by 1, but a block loop's iterator steps by the size of a block.
        let moves_by_blocks = self.translation.relaxed_loops.iter().any(|relaxed| {
            self.cfg.loop_headed_by(self.function, block) == Some(relaxed.id)
                && !is_within(
                    element,
                    &self.translation.control.entries[&relaxed.id].loops,
                )
        });
        if assumed.len() == MAX_DEPTH
            || moves_by_blocks
            || !is_within(element, self.cfg.loops_of(block))
            || self.translation.predication.is_guarded(block)
        {
            return Ok(false);
        }
        assumed.push((phi, element.clone()));
        let mut holds = true;
        for (from, incoming) in self.cfg.live_incoming(self.function, phi) {
            let before = match (
                self.cfg.loop_headed_by(self.function, block),
                self.back_edge(phi, from),
            ) {
                (_, Some(id)) => map_subscripts(element, &|expr| {
                    expr.with(Var::Counter(id), &(Expr::from(id) + 1))
                }),
                (Some(id), None) => map_subscripts(element, &|expr| {
                    expr.with(Var::Counter(id), &self.translation.control.origins[&id])
                }),
                (None, None) => element.clone(),
            };
            holds = holds
                && if self.cfg.contains(from) {
                    let at = self.placement(self.function.terminator(from));
                    self.holds(incoming, &before, &at, assumed)?
                } else {
                    self.holds_on_entry(incoming, &before)?
                };
        }
        assumed.pop();
        Ok(holds)
    }

    /// Whether `element` holds `value` as the region starts. Unless nothing writes it, it must lie within its array's
    /// extents, since the run-time check covers nothing else.
    fn holds_on_entry(&self, value: ValueId, element: &MemoryAccess) -> Result<bool> {
        let translation = self.translation;
        let (Some(load), [AccessCase { access, .. }]) =
            (translation.entry_loads.get(&value), &element.cases[..])
        else {
            return Ok(false);
        };
        let array = &translation.arrays[access.array];
        let (Storage::Memory { base }, Some(subscripts)) = (&array.storage, &access.subscripts)
        else {
            return Ok(false);
        };
        if load.address != array.offset(subscripts) + *base
            || array.extents.is_empty()
            || access.ty.bytes() != array.unit
        {
            return Ok(false);
        }
        if load.is_steady {
            return Ok(true);
        }
        let ranges = subscripts.iter().zip(&array.extents);
        let is_inside = Cond::all(ranges.map(|(at, (first, last))| Cond::between(first, at, last)));
        (translation.context).is_subset(&translation.spaces.param_set(&is_inside)?)
    }

    /// Whether `element` holds `value` at `at`.
    fn holds(
        &self,
        value: ValueId,
        element: &MemoryAccess,
        at: &Placement,
        assumed: &mut Vec<(ValueId, MemoryAccess)>,
    ) -> Result<bool> {
        for (instruction, accessed) in self.accesses_of(value) {
            if self.precedes(instruction, at)
                && self.coincide(accessed, element, at)?
                && self.survives(accessed, instruction, at)?
            {
                return Ok(true);
            }
        }
        if self
            .translation
            .entry_loads
            .get(&value)
            .is_some_and(|load| load.is_steady)
        {
            return self.holds_on_entry(value, element);
        }
        let is_phi = self.function[value].is_phi() && self.positions.contains_key(&value);
        Ok(is_phi
            && self.phi_equals(value, element, assumed)?
            && self.survives(element, value, at)?)
    }

    /// Whether `a` and `b` are the same element throughout the domain of `at`, even if written
    /// differently.
    fn coincide(&self, a: &MemoryAccess, b: &MemoryAccess, at: &Placement) -> Result<bool> {
        let ([first], [second]) = (&a.cases[..], &b.cases[..]) else {
            return Ok(same_element(a, b));
        };
        let (first, second) = (&first.access, &second.access);
        if same_element(a, b)
            || first.array != second.array
            || first.ty != second.ty
            || !is_within(a, &at.domain.loops)
            || !is_within(b, &at.domain.loops)
        {
            return Ok(same_element(a, b));
        }
        let pairs = first
            .subscripts
            .iter()
            .flatten()
            .zip(second.subscripts.iter().flatten());
        let differ = !Cond::all(pairs.map(|(a, b)| Cond::equal(a, b)));
        let domain = at
            .domain
            .set
            .clone()
            .intersect_params(&self.translation.context)?;
        Ok(!differ.is_true()
            && self
                .translation
                .spaces
                .restrict(&domain, &lory_scop::counters(&at.domain.loops), &differ)?
                .is_empty()?)
    }

    /// Whether nothing can write `element` after the instruction `since` and before `at`.
    pub fn survives(&self, element: &MemoryAccess, since: ValueId, at: &Placement) -> Result<bool> {
        if !is_within(element, &at.domain.loops) {
            return Ok(false);
        }
        let common =
            |a: &[LoopId], b: &[LoopId]| a.iter().zip(b).take_while(|(a, b)| a == b).count();
        let same_iteration = common(
            self.cfg.loops_of(self.function.block_of(since)),
            &at.domain.loops,
        );
        for (&writer, memory_accesses) in self
            .translation
            .memory_accesses
            .iter()
            .filter(|(writer, _)| self.position(**writer) > self.position(since))
        {
            let block = self.function.block_of(writer);
            let write_domain = self
                .translation
                .bulk_domains
                .get(&writer)
                .unwrap_or(&self.translation.control.domains[&block]);
            let (shared, is_earlier) = (
                common(&write_domain.loops, &at.domain.loops),
                self.position(writer) < at.position,
            );
            if !is_earlier && shared <= same_iteration {
                continue;
            }
            let writes = memory_accesses
                .iter()
                .flat_map(|element| &element.cases)
                .filter(|AccessCase { access, .. }| access.writes());
            for (write, read) in itertools::iproduct!(writes, &element.cases)
                .filter(|(write, read)| write.access.array == read.access.array)
            {
                let distance_zero = write_domain
                    .loops
                    .iter()
                    .take(same_iteration.min(shared))
                    .map(|&id| Cond::equal(id, Var::TargetCounter(id)));
                let between = Cond::all(distance_zero).and(runs_before(
                    &write_domain.loops[same_iteration.min(shared)..shared],
                    is_earlier,
                ));
                let conflicts = self
                    .cells(write_domain, write)?
                    .apply_range(self.cells(&at.domain, read)?.reverse()?)?
                    .wrap()?
                    .flatten()?;
                let conflicts = self.translation.spaces.restrict(
                    &conflicts,
                    &pair_vars(&write_domain.loops, &at.domain.loops),
                    &between,
                )?;
                if !conflicts
                    .intersect_params(&self.translation.context)?
                    .is_empty()?
                {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn cells(&self, domain: &Domain, AccessCase { when, access }: &AccessCase) -> Result<Map> {
        let spaces = &self.translation.spaces;
        let set = spaces.restrict(&domain.set, &lory_scop::counters(&domain.loops), when)?;
        self.translation.arrays[access.array]
            .cells(spaces, &set, &domain.loops, access)?
            .reset_tuple_id(Dim::Out)
    }
}
