//! Stack slots that last for one iteration and are indexed by constants, once the short loops are unrolled. Their
//! elements become values, as SROA would make them.

use std::collections::{BTreeMap, BTreeSet};

use lory_scop::{Expr, IrValue, Type};

use super::Specializer;
use crate::graph::{NodeId, Op, Site, VECTOR_LOOP};

#[derive(Default)]
pub struct Locals {
    /// The slots that are taken to qualify.
    promoted: BTreeSet<IrValue>,
    /// Those of them that prove not to.
    pub failed: BTreeSet<IrValue>,
    /// By slot and offset.
    elements: BTreeMap<(IrValue, i128), NodeId>,
}

impl Locals {
    pub fn new(promoted: BTreeSet<IrValue>) -> Locals {
        Locals {
            promoted,
            ..Locals::default()
        }
    }
}

impl Specializer<'_> {
    /// Rules out the slots that an access which stays may touch.
    pub(super) fn keep_in_memory(&mut self, address: &Expr) {
        let object =
            (self.graph.base_of(address)).and_then(|base| self.source.object(&self.graph[base]));
        let may_be_it = |&&slot: &&IrValue| {
            object.is_none_or(|object| self.aliases.may_share_object(slot, object))
        };
        self.locals
            .failed
            .extend(self.locals.promoted.iter().filter(may_be_it));
    }

    /// The element at `address`, if that is one of a promoted slot.
    fn local_element(&mut self, address: &Expr, ty: Type) -> Option<(IrValue, i128)> {
        let base = self.graph.base_of(address)?;
        let slot = match self.graph[base].op {
            Op::Input(slot) if self.locals.promoted.contains(&slot) => slot,
            _ => return None,
        };
        let offset = (address - base.var()).as_constant();
        let fits = |&offset: &i128| {
            let bytes = i128::from(ty.bytes());
            let near = self
                .locals
                .elements
                .range((slot, offset - 8)..(slot, offset + bytes));
            near.into_iter().all(|(&(_, at), &value)| {
                let held = self.graph[value].ty;
                (at, held.bytes()) == (offset, ty.bytes())
                    || at + i128::from(held.bytes()) <= offset
            })
        };
        offset.filter(fits).map(|offset| (slot, offset))
    }

    pub(super) fn load_local(&mut self, address: &Expr, ty: Type) -> Option<NodeId> {
        let element = self.local_element(address, ty)?;
        self.held(element, ty)
    }

    /// What has not been stored yet is undefined. Only zeros may be read as another type than they were stored as.
    fn held(&mut self, element: (IrValue, i128), ty: Type) -> Option<NodeId> {
        match self.locals.elements.get(&element) {
            Some(&value) if self.graph[value].ty == ty => Some(value),
            Some(&value) if self.graph[value].constant() != Some(0) => None,
            _ => Some(self.graph.constant(ty, 0)),
        }
    }

    pub(super) fn store_local(&mut self, address: &Expr, mut value: NodeId) -> Option<NodeId> {
        let ty = self.graph[value].ty;
        let element = self.local_element(address, ty)?;
        if self.site.scope != Some(VECTOR_LOOP) {
            self.locals.failed.insert(element.0);
        } else if let Some(guard) = self.site.guard {
            let (before, site) = (
                self.held(element, ty)?,
                Site {
                    guard: None,
                    ..self.site
                },
            );
            value = self
                .graph
                .add(Op::Select, ty, vec![guard, value, before], site);
        }
        self.locals.elements.insert(element, value);
        Some(value)
    }
}
