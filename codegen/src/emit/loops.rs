//! The nodes of the loop tree.

use itertools::Itertools;
use llvm::{LoopProperty, Value};
use lory_scop::{Node, Var};

use super::{Emitter, source};
use crate::code::{Code, For, Parallelism, Place};

impl<'ir> Emitter<'_, 'ir> {
    pub(super) fn code(&mut self, code: &Code) {
        let ir = self.ir;
        match code {
            Code::Block(parts) => parts.iter().for_each(|part| self.code(part)),
            Code::Let(var, value) => {
                let value = self.integer(value);
                self.locals.insert(*var, value);
            }
            Code::Set(var, value) => {
                let (value, entry) = (self.integer(value), self.frame.entry);
                let slot = *self
                    .frame
                    .variables
                    .entry(*var)
                    .or_insert_with(|| ir.stack_slot(entry, ir.int_type(64), 1, Some(8)));
                self.locals.remove(var);
                ir.store(value, slot, 8, None);
            }
            Code::If(condition, then, otherwise) => {
                let condition = self.condition(condition);
                if otherwise.is_empty() {
                    self.when(condition, Some((1, 1)), |this| this.code(then));
                } else {
                    self.either(condition, |this, holds| {
                        this.code(if holds { then } else { otherwise })
                    });
                }
            }
            Code::For(inner) => {
                if let Some(run) = inner.body.runs().next() {
                    ir.take_location(source(self.scop.statements[run.statement].origin));
                }
                if let Some(sharing) = &inner.threads {
                    return self.threaded_loop(inner, sharing);
                }
                let (first, last) = (self.integer(&inner.first), self.integer(&inner.last));
                self.emit_loop(inner, first, last);
            }
            Code::Declare(registers, body) => {
                let outer = self.frame.registers.clone();
                registers.iter().for_each(|&id| self.declare_register(id));
                self.code(body);
                self.frame.registers = outer;
            }
            Code::Run(run) => {
                self.trace(run);
                self.run(run);
            }
            Code::Combine(step) => self.combine(step),
            Code::Prefetch(place) => {
                const READ_INTO_ALL_DATA_CACHES: [i64; 3] = [0, 3, 1];
                let (address, hints) = (
                    self.address(place),
                    READ_INTO_ALL_DATA_CACHES.map(|hint| self.int32(hint)),
                );
                ir.intrinsic(
                    "llvm.prefetch",
                    &[address.get_type()],
                    &[&[address], &hints[..]].concat(),
                );
            }
        }
    }

    pub(super) fn emit_loop(&mut self, inner: &For, first: Value<'ir>, last: Value<'ir>) {
        let ir = self.ir;
        let group =
            (!inner.is_final && self.has_independent_accesses(inner)).then(|| ir.access_group());
        self.access_group = group;
        let is_scalar =
            inner.is_final && inner.is_innermost() && inner.body.runs().all(|run| run.lanes == 1);
        let copies = inner
            .body
            .runs()
            .filter(|run| !run.instance.is_empty())
            .map(|run| run.statement)
            .counts();
        self.jammed_along =
            (is_scalar && copies.values().any(|&count| count >= 4)).then_some(inner.var);
        let latch = self.count(
            first,
            last,
            self.index(inner.step as i64),
            |this, counter| {
                this.locals.insert(inner.var, counter);
                this.code(&inner.body);
            },
        );
        (self.access_group, self.jammed_along) = (None, None);
        if let Some(group) = group {
            ir.add_loop_property(
                latch,
                "llvm.loop.parallel_accesses",
                LoopProperty::AccessGroup(group),
            );
        }
        if inner.is_final {
            self.finalize(latch);
        }
    }

    /// Whether LLVM may be told so. It would then also take guarded loads for safe to make.
    fn has_independent_accesses(&self, inner: &For) -> bool {
        let is_plain = |node: &Node<Place>| {
            // Contraction lets iterations share the cells of a temporary.
            let moves = |place: &Place| {
                matches!(place, Place::Register(_))
                    || place
                        .exprs()
                        .iter()
                        .any(|expr| expr.uses(Var::Local(inner.var)))
            };
            node.guard().is_none()
                && !matches!(node, Node::Touch { .. })
                && (!node.is_store() || node.place().is_some_and(moves))
        };
        let is_straight = inner
            .body
            .walk()
            .all(|code| matches!(code, Code::Block(_) | Code::Declare(..) | Code::Run(_)));
        inner.parallelism == Parallelism::Full
            && is_straight
            && inner.body.runs().flat_map(|run| &run.body).all(is_plain)
    }
}
