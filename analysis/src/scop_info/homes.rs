//! Finds an array element that still holds a value. This undoes what LICM and GVN did: a hoisted load is
//! loaded again, and a phi that carries an element from one iteration to the next becomes that element.

use std::collections::HashMap;
use std::rc::Rc;

use isl::{Dim, Map, Result};
use itertools::Itertools;
use llvm::{BlockId, Function, Opcode, ValueId};
use lory_scop::dependences::{pair_vars, runs_before};
use lory_scop::{Cond, Expr, LoopId, Var};

use super::drafts::Point;
use crate::detection::Shape;
use crate::translation::assumptions::Domain;
use crate::translation::{Site, Translation};

/// How many phis are looked through.
const MAX_DEPTH: usize = 8;

pub struct Homes<'a> {
    function: &'a Function,
    shape: &'a Shape,
    translation: &'a Translation,
    /// The order of the instructions within one iteration.
    positions: HashMap<ValueId, usize>,
    of_phis: HashMap<ValueId, Option<Rc<Site>>>,
}

fn changed(site: &Site, change: &dyn Fn(&Expr) -> Expr) -> Site {
    let mut site = site.clone();
    for (when, access) in &mut site.cases {
        *when = when.map(&mut |expr| change(expr));
        access
            .subscripts
            .iter_mut()
            .flatten()
            .for_each(|subscript| *subscript = change(subscript));
    }
    site
}

fn is_exact(site: &Site) -> bool {
    site.cases
        .iter()
        .all(|(_, access)| access.subscripts.is_some())
}

fn is_within(site: &Site, loops: &[LoopId]) -> bool {
    let is_foreign = |var| matches!(var, Var::Counter(id) if !loops.contains(&id));
    site.cases.iter().all(|(when, access)| {
        !when.mentions(&is_foreign)
            && !access
                .subscripts
                .iter()
                .flatten()
                .any(|subscript| subscript.mentions(&is_foreign))
    })
}

pub fn same_element(a: &Site, b: &Site) -> bool {
    a.cases.len() == b.cases.len()
        && a.cases
            .iter()
            .zip(&b.cases)
            .all(|(a, b)| a.0 == b.0 && a.1.same_element(&b.1))
}

impl<'a> Homes<'a> {
    pub fn new(function: &'a Function, shape: &'a Shape, translation: &'a Translation) -> Self {
        let instructions = shape
            .blocks
            .iter()
            .flat_map(|&block| &function[block].instructions);
        let positions = instructions
            .enumerate()
            .map(|(position, &value)| (value, position + 1))
            .collect();
        Homes {
            function,
            shape,
            translation,
            positions,
            of_phis: HashMap::new(),
        }
    }

    pub fn position(&self, value: ValueId) -> usize {
        self.positions[&value]
    }

    /// Where the instruction `value` runs.
    pub fn point(&self, value: ValueId) -> Point {
        let block = self.function.block_of(value);
        let control = &self.translation.control;
        let domain = self
            .translation
            .bulk_domains
            .get(&value)
            .unwrap_or(&control.domains[&control.anchor(block)]);
        Point {
            block,
            position: self.position(value),
            domain: domain.clone(),
        }
    }

    /// The load that `value` is, and the stores of it that always run.
    fn anchors(&self, value: ValueId) -> impl Iterator<Item = (ValueId, &'a Site)> + use<'a> {
        let (function, translation) = (self.function, self.translation);
        let load = matches!(function[value].opcode, Opcode::Load { .. }).then_some(value);
        let is_store = move |user: &ValueId| {
            matches!(function[*user].opcode, Opcode::Store { .. })
                && function[*user].operands[0] == value
        };
        let all = load
            .into_iter()
            .chain(function[value].users.iter().copied().filter(is_store));
        let sites =
            all.filter_map(move |anchor| Some((anchor, translation.sites.get(&anchor)?.first()?)));
        sites.filter(move |(anchor, site)| {
            is_exact(site)
                && function[*anchor]
                    .block
                    .is_some_and(|block| !translation.control.is_guarded(block))
        })
    }

    fn precedes(&self, anchor: ValueId, at: &Point) -> bool {
        let block = self.function.block_of(anchor);
        self.position(anchor) < at.position
            && self.shape.contains(at.block)
            && self.shape.dominates(block, at.block)
    }

    /// An element that `value` was stored to, and that still holds it.
    pub fn stored(&self, value: ValueId, at: &Point) -> Result<Option<Rc<Site>>> {
        for (anchor, site) in self.anchors(value).filter(|&(anchor, _)| anchor != value) {
            if self.precedes(anchor, at) && self.survives(site, anchor, at)? {
                return Ok(Some(Rc::new(site.clone())));
            }
        }
        Ok(None)
    }

    /// The element that a phi always equals, if it still does at `at`.
    pub fn of_phi(&mut self, phi: ValueId, at: &Point) -> Result<Option<Rc<Site>>> {
        let Some(site) = self.home(phi)? else {
            return Ok(None);
        };
        Ok(self.survives(&site, phi, at)?.then_some(site))
    }

    /// The element that a phi equals where it stands.
    pub fn home(&mut self, phi: ValueId) -> Result<Option<Rc<Site>>> {
        if !self.of_phis.contains_key(&phi) {
            let mut found = None;
            for site in self.candidates(phi, &mut Vec::new()) {
                if found.is_none() && self.phi_equals(phi, &site, &mut Vec::new())? {
                    found = Some(Rc::new(site));
                }
            }
            self.of_phis.insert(phi, found);
        }
        Ok(self.of_phis[&phi].clone())
    }

    /// The loop that `phi` belongs to, if `from` is one of its latches.
    fn back_edge(&self, phi: ValueId, from: BlockId) -> Option<LoopId> {
        self.shape
            .loop_headed_by(self.function, self.function[phi].block?)
            .filter(|id| self.shape.loops_of(from).contains(id))
    }

    fn candidates(&self, value: ValueId, visiting: &mut Vec<ValueId>) -> Vec<Site> {
        let mut found = Vec::new();
        if !self.positions.contains_key(&value) {
            return found;
        }
        if !visiting.is_empty() {
            found.extend(self.anchors(value).map(|(_, site)| site.clone()));
        }
        if self.function[value].is_phi() && visiting.len() < MAX_DEPTH && !visiting.contains(&value)
        {
            visiting.push(value);
            let edges = self.shape.live_incoming(self.function, value).into_iter();
            // The cases of a switch that bring the same value would each repeat the whole walk.
            for (from, incoming) in
                edges.unique_by(|&(from, own)| (own, self.back_edge(value, from)))
            {
                let earlier = |expr: &Expr| {
                    self.back_edge(value, from).map_or(expr.clone(), |id| {
                        expr.with(Var::Counter(id), &(Expr::from(id) - 1))
                    })
                };
                found.extend(
                    self.candidates(incoming, visiting)
                        .iter()
                        .map(|site| changed(site, &earlier)),
                );
            }
            visiting.pop();
        }
        let loops = self.shape.loops_of(self.function.block_of(value));
        let mut distinct: Vec<Site> = Vec::new();
        for site in found.into_iter().filter(|site| is_within(site, loops)) {
            if distinct.len() < 4 && !distinct.iter().any(|known| same_element(known, &site)) {
                distinct.push(site);
            }
        }
        distinct
    }

    /// By induction: `assumed` holds the phis that are being proved.
    fn phi_equals(
        &self,
        phi: ValueId,
        site: &Site,
        assumed: &mut Vec<(ValueId, Site)>,
    ) -> Result<bool> {
        let block = self.function.block_of(phi);
        if let Some((_, known)) = assumed.iter().find(|(other, _)| *other == phi) {
            return Ok(same_element(known, site));
        }
        if assumed.len() == MAX_DEPTH
            || !is_within(site, self.shape.loops_of(block))
            || self.translation.control.is_guarded(block)
        {
            return Ok(false);
        }
        assumed.push((phi, site.clone()));
        let mut holds = true;
        for (from, incoming) in self.shape.live_incoming(self.function, phi) {
            let before = match (
                self.shape.loop_headed_by(self.function, block),
                self.back_edge(phi, from),
            ) {
                (_, Some(id)) => changed(site, &|expr| {
                    expr.with(Var::Counter(id), &(Expr::from(id) + 1))
                }),
                (Some(id), None) => changed(site, &|expr| {
                    expr.with(Var::Counter(id), &self.translation.control.origins[&id])
                }),
                (None, None) => site.clone(),
            };
            holds = holds
                && self.shape.contains(from)
                && self.holds(
                    incoming,
                    &before,
                    &self.point(self.function.terminator(from)),
                    assumed,
                )?;
        }
        assumed.pop();
        Ok(holds)
    }

    fn holds(
        &self,
        value: ValueId,
        site: &Site,
        at: &Point,
        assumed: &mut Vec<(ValueId, Site)>,
    ) -> Result<bool> {
        for (anchor, own) in self.anchors(value) {
            if self.precedes(anchor, at)
                && self.coincide(own, site, at)?
                && self.survives(own, anchor, at)?
            {
                return Ok(true);
            }
        }
        let is_phi = self.function[value].is_phi() && self.positions.contains_key(&value);
        Ok(is_phi && self.phi_equals(value, site, assumed)? && self.survives(site, value, at)?)
    }

    /// The same element throughout the domain of `at`, even if written differently.
    fn coincide(&self, a: &Site, b: &Site, at: &Point) -> Result<bool> {
        let ([(_, first)], [(_, second)]) = (&a.cases[..], &b.cases[..]) else {
            return Ok(same_element(a, b));
        };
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

    /// Whether nothing can write `site` after the instruction `since` and before `at`.
    pub fn survives(&self, site: &Site, since: ValueId, at: &Point) -> Result<bool> {
        if !is_within(site, &at.domain.loops) {
            return Ok(false);
        }
        let common =
            |a: &[LoopId], b: &[LoopId]| a.iter().zip(b).take_while(|(a, b)| a == b).count();
        let same_iteration = common(
            self.shape.loops_of(self.function.block_of(since)),
            &at.domain.loops,
        );
        for (&writer, sites) in self
            .translation
            .sites
            .iter()
            .filter(|(writer, _)| self.position(**writer) > self.position(since))
        {
            let block = self.function.block_of(writer);
            let own = self
                .translation
                .bulk_domains
                .get(&writer)
                .unwrap_or(&self.translation.control.domains[&block]);
            let (shared, is_earlier) = (
                common(&own.loops, &at.domain.loops),
                self.position(writer) < at.position,
            );
            if !is_earlier && shared <= same_iteration {
                continue;
            }
            let writes = sites
                .iter()
                .flat_map(|site| &site.cases)
                .filter(|(_, access)| access.writes());
            for (write, read) in itertools::iproduct!(writes, &site.cases)
                .filter(|(write, read)| write.1.array == read.1.array)
            {
                let tied = own
                    .loops
                    .iter()
                    .take(same_iteration.min(shared))
                    .map(|&id| Cond::equal(id, Var::TargetCounter(id)));
                let between = Cond::all(tied).and(runs_before(
                    &own.loops[same_iteration.min(shared)..shared],
                    is_earlier,
                ));
                let conflicts = self
                    .cells(own, write)?
                    .apply_range(self.cells(&at.domain, read)?.reverse()?)?
                    .wrap()?
                    .flatten()?;
                let conflicts = self.translation.spaces.restrict(
                    &conflicts,
                    &pair_vars(&own.loops, &at.domain.loops),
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

    fn cells(&self, domain: &Domain, (when, access): &(Cond, lory_scop::Access)) -> Result<Map> {
        let spaces = &self.translation.spaces;
        let set = spaces.restrict(&domain.set, &lory_scop::counters(&domain.loops), when)?;
        self.translation.arrays[access.array]
            .cells(spaces, &set, &domain.loops, access)?
            .reset_tuple_id(Dim::Out)
    }
}
