//! Gives each load and store a polynomial for its address. One that is invariant moves before the loop, and one
//! whose subscript is picked by data becomes an access for each choice.

use lory_scop::{Expr, Type};

use super::Specializer;
use crate::graph::{Access, NodeId, Op, POINTER, Site};
use crate::operators::Signedness;

/// Two tests give up to four accesses.
const MAX_NESTED_CHOICES: usize = 2;
/// How many operations may lie between such a test and the index.
const MAX_DISTANCE: usize = 6;

/// An address, as a tree of choices between ones that are affine.
enum Address {
    Plain(Expr),
    Choice(NodeId, Box<[Address; 2]>),
}

impl Specializer<'_> {
    /// `is_also_stored` says that the loop stores through the same pointer.
    pub(super) fn load(
        &mut self,
        access: Access,
        ty: Type,
        pointer: NodeId,
        is_also_stored: bool,
    ) -> NodeId {
        let address = self.address(pointer);
        if let Address::Plain(expr) = &address {
            if let Some(value) = self.load_local(expr, ty) {
                return value;
            }
            let operand = self.graph.polynomial(expr.clone(), POINTER, self.site);
            if !is_also_stored && self.can_hoist(&[operand], access.is_always_readable) {
                self.keep_in_memory(expr);
                // A pointer that is loaded again must lead to the same array.
                let earlier = self.pointers.get(expr).copied().filter(|_| ty == POINTER);
                let hoisted =
                    earlier.unwrap_or_else(|| self.hoist(Op::Load(access), ty, vec![operand]));
                self.pointers
                    .extend((ty == POINTER).then(|| (expr.clone(), hoisted)));
                if self.may_be_overwritten_first(access) {
                    self.stale.insert(hoisted);
                }
                return hoisted;
            }
        }
        self.build(address, Op::Load(access), ty, None, self.site)
    }

    pub(super) fn store(
        &mut self,
        access: Access,
        ty: Type,
        pointer: NodeId,
        value: NodeId,
    ) -> NodeId {
        let address = self.address(pointer);
        if let Address::Plain(expr) = &address
            && let Some(value) = self.store_local(expr, value)
        {
            return value;
        }
        self.earlier_writes.push(access.instruction);
        self.build(address, Op::Store(access), ty, Some(value), self.site)
    }

    fn may_be_overwritten_first(&self, load: Access) -> bool {
        (self.earlier_writes.iter()).any(|&write| self.aliases.may_touch(write, load.instruction))
    }

    fn address(&mut self, pointer: NodeId) -> Address {
        let expr = self.exact(pointer, Signedness::Signed);
        let before = (
            self.conditions.len(),
            self.unwrapped.len(),
            self.has_borders,
        );
        self.split(pointer, expr.clone()).unwrap_or_else(|| {
            self.conditions.truncate(before.0);
            self.unwrapped.truncate(before.1);
            self.has_borders = before.2;
            Address::Plain(expr)
        })
    }

    /// `expr` is the form of `pointer` under the outcomes that are assumed so far. Nothing if data would still be left in
    /// some address.
    fn split(&mut self, pointer: NodeId, expr: Expr) -> Option<Address> {
        let is_data = |&id: &NodeId| {
            !self.graph[id].is_invariant() && !matches!(self.graph[id].op, Op::Counter(_))
        };
        let Some(data) = NodeId::all_in(&expr).into_iter().find(is_data) else {
            return Some(Address::Plain(expr));
        };
        let test = self
            .test_behind(data, MAX_DISTANCE)
            .filter(|_| self.assumed.len() < MAX_NESTED_CHOICES)?;
        let [then, otherwise] = [true, false].map(|outcome| {
            let forms = std::mem::take(&mut self.forms);
            self.assumed.insert(test, outcome);
            let expr = self.exact(pointer, Signedness::Signed);
            let side = self.split(pointer, expr);
            self.assumed.remove(&test);
            self.forms = forms;
            side
        });
        Some(Address::Choice(test, Box::new([then?, otherwise?])))
    }

    /// A test that `id` depends on through integer arithmetic and selects alone, and whose outcome is not yet assumed.
    fn test_behind(&self, id: NodeId, distance: usize) -> Option<NodeId> {
        let node = &self.graph[id];
        match node.op {
            _ if node.is_invariant() && node.ty != Type::BOOL => None,
            _ if node.ty == Type::BOOL => Some(id).filter(|id| !self.assumed.contains_key(id)),
            Op::Select | Op::Integer { .. } | Op::Cast { .. } | Op::Offset if distance > 0 => {
                (node.operands.iter()).find_map(|&operand| self.test_behind(operand, distance - 1))
            }
            _ => None,
        }
    }

    fn build(
        &mut self,
        address: Address,
        op: Op,
        ty: Type,
        value: Option<NodeId>,
        site: Site,
    ) -> NodeId {
        match address {
            Address::Plain(expr) => {
                self.keep_in_memory(&expr);
                let address = self.graph.polynomial(expr, POINTER, site);
                let operands = [address].into_iter().chain(value).collect();
                self.graph.push(op, ty, operands, site)
            }
            Address::Choice(condition, sides) => {
                self.choices += 1;
                let fails = self.graph.add(Op::Not, Type::BOOL, vec![condition], site);
                let [then, otherwise] = *sides;
                let [then, otherwise] =
                    [(condition, then), (fails, otherwise)].map(|(test, side)| {
                        let guard = Some(match site.guard {
                            Some(guard) => {
                                self.graph
                                    .add(Op::Both, Type::BOOL, vec![guard, test], site)
                            }
                            None => test,
                        });
                        self.build(side, op.clone(), ty, value, Site { guard, ..site })
                    });
                match value {
                    Some(_) => otherwise,
                    None => {
                        (self.graph).add(Op::Select, ty, vec![condition, then, otherwise], site)
                    }
                }
            }
        }
    }
}
