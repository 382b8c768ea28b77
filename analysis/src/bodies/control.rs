//! If-conversion: each block gets a mask, and each phi becomes a select, a recurrence or a function of a counter.

use std::collections::HashSet;

use itertools::Itertools;
use llvm::{BlockId, Function, NaturalLoopId, Opcode, ValueId, ValueType};
use lory_scop::Type;
use lory_vectorizer::graph::{NodeId, Op, POINTER, Site, State, VECTOR_LOOP};
use lory_vectorizer::operators::{Arithmetic, Cast, Predicate};

use super::{Converter, latch};
use crate::operations::{ir_value, model_type};
use crate::{Reason, Rejection};

/// What a header phi of loop `id` gets from the latch if `is_next`, and otherwise from before the loop.
fn incoming(function: &Function, id: NaturalLoopId, phi: ValueId, is_next: bool) -> ValueId {
    let mut edges = function[phi].incoming();
    edges
        .find(|&(from, _)| function.loop_contains(id, from) == is_next)
        .expect("a header has an entry and a latch")
        .1
}

/// One of the values that `next` merges, if they are all the same sum. GVN leaves such a phi where only some paths
/// through a body compute `i + 1`. Otherwise `next` itself.
fn increment(function: &Function, next: ValueId) -> ValueId {
    let (mut pending, mut seen, mut sums) = (vec![next], HashSet::from([next]), Vec::new());
    while let Some(value) = pending.pop() {
        let info = &function[value];
        let is_header = |block| function.loop_headed_by(block).is_some();
        match info.is_phi() && !info.block.is_some_and(is_header) {
            true => pending.extend(info.operands.iter().filter(|&&one| seen.insert(one))),
            false => sums.push(value),
        }
    }
    let forms = sums.iter().map(|&sum| &function[sum]);
    match (forms.map(|sum| (&sum.opcode, &sum.operands, sum.flags))).all_equal_value() {
        Ok((Opcode::Add | Opcode::Sub | Opcode::Address { .. }, ..)) => sums[0],
        _ => next,
    }
}

/// The operands of `sum`, if it adds a constant to a value.
fn split_constant(function: &Function, sum: ValueId) -> Option<(ValueId, i64)> {
    match (&function[sum].opcode, &function[sum].operands[..]) {
        (Opcode::Add, &[base, constant]) => Some((base, function[constant].constant()?)),
        _ => None,
    }
}

impl Converter<'_> {
    /// `entry` has the lanes that enter an inner loop.
    pub(super) fn convert_loop(
        &mut self,
        natural: NaturalLoopId,
        entry: Option<NodeId>,
    ) -> Result<(), Rejection> {
        let (function, id, outer) = (self.function, self.loop_ids[&natural], self.current);
        let (header, latch) = (function[natural].header, latch(function, natural));
        let incoming = |phi, is_next| incoming(function, natural, phi, is_next);
        let phis = function.phis(header).collect_vec();
        let starts = phis
            .iter()
            .map(|&phi| self.value(incoming(phi, false)))
            .collect_vec();

        (self.current, self.site.scope, self.site.guard) = (natural, Some(id), entry);
        let active = (id != VECTOR_LOOP).then(|| self.add(Op::Active(id), Type::BOOL, Vec::new()));
        self.site.guard = active;
        let counter = self.add(Op::Counter(id), Type::INDEX, Vec::new());
        for (state, (&phi, mut start)) in phis.iter().zip(starts).enumerate() {
            let (ty, induction) = (
                model_type(function, phi),
                self.induction(phi, incoming(phi, true), start, counter),
            );
            if id == VECTOR_LOOP {
                start = self.graph.invariant(Op::Resumed(state), ty, Vec::new());
            }
            let node = induction.unwrap_or_else(|| self.add(Op::Carried, ty, vec![start]));
            self.values.insert(phi, node);
        }
        self.convert_blocks(active)?;

        for &phi in &phis {
            let (node, next) = (self.values[&phi], self.value(incoming(phi, true)));
            if self.graph[node].op == Op::Carried {
                self.graph.nodes[node].operands.push(next);
            }
            let state = State {
                phi: ir_value(phi),
                ty: self.graph[node].ty,
                next,
            };
            self.graph
                .states
                .extend((id == VECTOR_LOOP).then_some(state));
        }
        if id != VECTOR_LOOP {
            let again = self
                .edge(latch, header)?
                .expect("all in an inner loop has a mask");
            (self.current, self.site.scope, self.site.guard) =
                (outer, Some(self.loop_ids[&outer]), entry);
            let whole = self.add(Op::Loop(id), Type::BOOL, vec![again]);
            self.loop_nodes.insert(natural, whole);
        }
        Ok(())
    }

    fn unroll(
        &mut self,
        natural: NaturalLoopId,
        trips: u32,
        mask: Option<NodeId>,
    ) -> Result<(), Rejection> {
        let (function, outer) = (self.function, std::mem::replace(&mut self.current, natural));
        let phis = function.phis(function[natural].header).collect_vec();
        for trip in 0..trips {
            self.site.guard = mask;
            let values = phis
                .iter()
                .map(|&phi| (phi, self.value(incoming(function, natural, phi, trip > 0))));
            let values = values.collect_vec();
            self.values.extend(values);
            self.convert_blocks(mask)?;
        }
        self.current = outer;
        Ok(())
    }

    /// One iteration of the current loop, whose header has the mask `whole`.
    fn convert_blocks(&mut self, whole: Option<NodeId>) -> Result<(), Rejection> {
        let (function, natural) = (self.function, self.current);
        self.convert_block(function[natural].header, whole)?;
        for &block in &function[natural].blocks[1..] {
            let inner = function
                .loop_headed_by(block)
                .filter(|&inner| function[inner].parent == Some(natural));
            if inner.is_some() || function[block].innermost_loop == Some(natural) {
                let mask = self.block_mask(block, whole)?;
                self.masks.insert(block, mask);
                self.site.guard = mask;
                match inner.map(|inner| (inner, self.unrolled.get(&inner))) {
                    Some((inner, Some(&trips))) => self.unroll(inner, trips, mask)?,
                    Some((inner, None)) => self.convert_loop(inner, mask)?,
                    None => self
                        .convert_phis(block)
                        .and_then(|()| self.convert_block(block, mask))?,
                }
            }
        }
        Ok(())
    }

    /// `next`, if that is a counter of the same loop which starts one step ahead of `phi`, as after the rotation of
    /// `for (i = first + 1; i + 1 < n; i++)`.
    fn leader(&self, phi: ValueId, next: ValueId) -> Option<ValueId> {
        let (function, id) = (self.function, self.current);
        if !function.phis(function[id].header).contains(&next) {
            return None;
        }
        let (counter, step) = split_constant(function, incoming(function, id, next, true))?;
        let starts = [next, phi].map(|phi| incoming(function, id, phi, false));
        // Without constants, the first step may have wrapped.
        let is_exact = |start: ValueId| {
            function[start].flags.no_signed_wrap || function[start].ty == ValueType::Int(64)
        };
        let exact = |start| split_constant(function, start).filter(|_| is_exact(start));
        let lead = match (
            starts.map(|start| function[start].constant()),
            starts.map(exact),
        ) {
            ([Some(ahead), Some(behind)], _) => ahead.checked_sub(behind)?,
            (_, [Some((base, ahead)), _]) if base == starts[1] => ahead,
            (_, [_, Some((base, behind))]) if base == starts[0] => behind.checked_neg()?,
            (_, [Some((base, ahead)), Some((other, behind))]) if base == other => {
                ahead.checked_sub(behind)?
            }
            _ => return None,
        };
        (counter == next && step == lead).then_some(next)
    }

    /// `start + step * counter`, if `next` adds an invariant to `phi`.
    fn induction(
        &mut self,
        phi: ValueId,
        next: ValueId,
        start: NodeId,
        counter: NodeId,
    ) -> Option<NodeId> {
        if let Some(leader) = self.leader(phi, next) {
            return self.induction(
                leader,
                incoming(self.function, self.current, leader, true),
                start,
                counter,
            );
        }
        let (info, ty) = (
            &self.function[increment(self.function, next)],
            self.graph[start].ty,
        );
        let is_invariant = |value: ValueId| !self.is_in_loop(value);
        let no_signed_wrap = info.flags.no_signed_wrap;
        let (operator, step) = match (&info.opcode, &info.operands[..]) {
            _ if !matches!(ty, Type::Int(2..=64) | POINTER) => return None,
            (Opcode::Address { offset, scaled }, &[base, ..])
                if base == phi && scaled.iter().all(|&(index, _)| is_invariant(index)) =>
            {
                let step = self.byte_offset(*offset, scaled, 0);
                let count = self.count(counter, Type::INDEX, false);
                let bytes = self.integer(Arithmetic::Mul, false, count, step);
                return Some(self.add(Op::Offset, POINTER, vec![start, bytes]));
            }
            (Opcode::Add, &[a, step] | &[step, a]) if a == phi && is_invariant(step) => {
                (Arithmetic::Add, step)
            }
            (Opcode::Sub, &[a, step]) if a == phi && is_invariant(step) => (Arithmetic::Sub, step),
            _ => return None,
        };
        // `no_signed_wrap` only claims that the result equals its polynomial, which holds if no increment has wrapped.
        let count = self.count(counter, ty, no_signed_wrap);
        let step = self.value(step);
        let distance = self.integer(Arithmetic::Mul, no_signed_wrap, count, step);
        Some(self.integer(operator, no_signed_wrap, start, distance))
    }

    /// The iterations that the loop of `counter` has finished in all, as a `ty`.
    fn count(&mut self, counter: NodeId, ty: Type, no_signed_wrap: bool) -> NodeId {
        let kind = Cast::Truncate;
        let cut = |this: &mut Self, count| match ty {
            Type::INDEX => count,
            _ => this.add(
                Op::Cast {
                    kind,
                    no_signed_wrap,
                },
                ty,
                vec![count],
            ),
        };
        let in_run = cut(self, counter);
        if self.graph[counter].op != Op::Counter(VECTOR_LOOP) {
            return in_run;
        }
        let before = self.graph.invariant(Op::Elapsed, Type::INDEX, Vec::new());
        let before = cut(self, before);
        self.integer(Arithmetic::Add, no_signed_wrap, before, in_run)
    }

    /// The instructions, and then the masks of the edges out.
    fn convert_block(&mut self, block: BlockId, mask: Option<NodeId>) -> Result<(), Rejection> {
        let (function, terminator) = (self.function, self.function.terminator(block));
        for &value in &function[block].instructions {
            if value != terminator && !function[value].is_phi() {
                self.convert_instruction(value);
            }
        }
        let successors = &function[block].successors;
        let root = self.root;
        let stays = |&to: &BlockId| function.loop_contains(root, to);
        let is_plain_exit =
            self.current == self.root && function[terminator].opcode == Opcode::Branch;
        let around = function[self.current]
            .parent
            .filter(|_| self.current != self.root);
        for &to in successors.iter().unique() {
            let is_near = function.loop_contains(around.unwrap_or(self.root), to);
            if !(is_near || is_plain_exit) {
                return Err(Reason::SeveralExits.at(terminator));
            } else if !stays(&to) {
                continue;
            }
            let is_counted =
                self.unrolled.contains_key(&self.current) && block == latch(function, self.current);
            let test = self
                .edge_test(terminator, successors, to)
                .filter(|_| !is_counted);
            let edge = match test {
                Some(test) if !successors.iter().all(stays) => {
                    let is_latch = to == function[self.root].header;
                    self.add(Op::Exit { is_latch }, Type::BOOL, vec![test]);
                    mask
                }
                Some(test) => Some(self.within(mask, test)),
                None => mask,
            };
            self.edges.insert((block, to), edge);
        }
        Ok(())
    }

    /// When `terminator` goes to `to`; nothing for always.
    fn edge_test(
        &mut self,
        terminator: ValueId,
        successors: &[BlockId],
        to: BlockId,
    ) -> Option<NodeId> {
        let info = &self.function[terminator];
        if successors.iter().all_equal() {
            return None;
        }
        let condition = self.value(info.operands[0]);
        let Opcode::Switch(cases) = &info.opcode else {
            return Some(match to == successors[0] {
                true => condition,
                false => self.add(Op::Not, Type::BOOL, vec![condition]),
            });
        };
        let is_default = to == successors[0];
        let cases = cases
            .iter()
            .zip(&successors[1..])
            .filter(|&(_, &target)| (target == to) != is_default);
        let tests = cases.map(|(&case, _)| {
            let case = self.value(case);
            self.add(
                Op::Compare(Predicate::Equal),
                Type::BOOL,
                vec![condition, case],
            )
        });
        let tests = tests.collect_vec();
        let any = self.any(tests)?;
        Some(if is_default {
            self.add(Op::Not, Type::BOOL, vec![any])
        } else {
            any
        })
    }

    fn any(&mut self, masks: Vec<NodeId>) -> Option<NodeId> {
        masks
            .into_iter()
            .reduce(|a, b| self.add(Op::Either, Type::BOOL, vec![a, b]))
    }

    pub(super) fn within(&mut self, mask: Option<NodeId>, test: NodeId) -> NodeId {
        mask.map_or(test, |mask| {
            self.add(Op::Both, Type::BOOL, vec![mask, test])
        })
    }

    /// The lanes that take an edge, as the current loop sees them.
    fn edge(&mut self, from: BlockId, to: BlockId) -> Result<Option<NodeId>, Rejection> {
        let edge = *self
            .edges
            .get(&(from, to))
            .ok_or(Reason::IrreducibleControl)?;
        let left = self.function[from]
            .innermost_loop
            .filter(|inner| *inner != self.current && !self.unrolled.contains_key(inner));
        let (Some(edge), Some(left)) = (edge, left) else {
            return Ok(edge);
        };
        let (last, entry) = (
            self.after_loops(edge, from),
            self.masks[&self.function[left].header],
        );
        let guard = std::mem::replace(&mut self.site.guard, entry);
        let edge = self.within(entry, last);
        self.site.guard = guard;
        Ok(Some(edge))
    }

    /// `whole` is the mask of the current loop's header.
    fn block_mask(
        &mut self,
        block: BlockId,
        whole: Option<NodeId>,
    ) -> Result<Option<NodeId>, Rejection> {
        let function = self.function;
        let mut dominator = function[block].dominator.expect("the header dominates it");
        if let Some(inner) = function
            .loops_around(dominator)
            .take_while(|&id| id != self.current)
            .last()
        {
            dominator = function[inner].header;
        }
        let around = if dominator == function[self.current].header {
            whole
        } else {
            self.masks[&dominator]
        };
        self.site.guard = around;
        let is_entry = |&&from: &&BlockId| !function.dominates(block, from);
        let edges = function[block]
            .predecessors
            .iter()
            .filter(is_entry)
            .map(|&from| self.edge(from, block));
        let edges: Vec<Option<NodeId>> = edges.try_collect()?;
        Ok(match edges[..] {
            _ if self.always_reaches(dominator, block) => around,
            [only] => only,
            _ => {
                let any = self.any(edges.into_iter().flatten().collect());
                any.map(|any| self.within(around, any))
            }
        })
    }

    /// Whether each iteration of the current loop that runs `from` then runs `to`. Exits of the root loop are ignored,
    /// since a run of vector iterations never takes one.
    fn always_reaches(&self, from: BlockId, to: BlockId) -> bool {
        let function = self.function;
        let (mut pending, mut seen) = (vec![from], HashSet::from([from, to]));
        while let Some(block) = pending.pop() {
            for &next in &function[block].successors {
                let leaves = !function.loop_contains(self.current, next);
                if next == function[self.current].header || (leaves && self.current != self.root) {
                    return false;
                }
                pending.extend((!leaves && seen.insert(next)).then_some(next));
            }
        }
        true
    }

    fn convert_phis(&mut self, block: BlockId) -> Result<(), Rejection> {
        for phi in self.function.phis(block) {
            let mut result = None;
            for (from, value) in self.function[phi].incoming().sorted().rev().dedup() {
                let (edge, value) = (self.edge(from, block)?, self.value(value));
                // Under the block's own mask, the edge's last test is enough.
                let test =
                    edge.map(
                        |edge| match (&self.graph[edge].op, &self.graph[edge].operands[..]) {
                            (Op::Both, &[around, test]) if Some(around) == self.site.guard => test,
                            _ => edge,
                        },
                    );
                result = Some(match result.zip(test) {
                    Some((other, test)) if other != value => {
                        self.add(Op::Select, self.graph[value].ty, vec![test, value, other])
                    }
                    _ => value,
                });
            }
            self.values.insert(phi, result.expect("a phi has a value"));
        }
        Ok(())
    }

    /// `node`, a value of `block`, as the current loop sees it. For each inner loop around `block` that has ended, an
    /// `Op::Final` picks the value of each lane's own last iteration.
    pub(super) fn after_loops(&mut self, mut node: NodeId, block: BlockId) -> NodeId {
        let function = self.function;
        let header = function[self.current].header;
        for ended in function
            .loops_around(block)
            .take_while(|&id| !function.loop_contains(id, header))
        {
            if self
                .loop_ids
                .get(&ended)
                .is_some_and(|&id| self.graph.is_within(node, id))
            {
                let whole = self.loop_nodes[&ended];
                let (ty, site): (Type, Site) = (self.graph[node].ty, self.graph[whole].site);
                node = *(self.finals.entry((node, ended)))
                    .or_insert_with(|| self.graph.push(Op::Final, ty, vec![node, whole], site));
            }
        }
        node
    }

    pub(super) fn collect_results(&mut self) {
        let (function, latch) = (self.function, latch(self.function, self.root));
        let blocks = function[self.root]
            .blocks
            .iter()
            .filter(|&&block| function.dominates(block, latch));
        for &value in blocks.flat_map(|&block| &function[block].instructions) {
            if function[value]
                .users
                .iter()
                .any(|&user| !self.is_in_loop(user))
            {
                let node = self.value(value);
                self.graph.results.push((ir_value(value), node));
            }
        }
    }
}
