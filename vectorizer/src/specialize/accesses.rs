//! Gives each load and store a polynomial for its address. One that is invariant moves before the loop, and one
//! whose subscript is picked by data becomes an access for each choice.

use lory_scop::{Expr, Type};

use super::Specializer;
use crate::graph::{Access, NodeId, Op, POINTER, Site};
use crate::operators::{Cast, Signedness};

/// Two tests give up to four accesses.
const MAX_NESTED_CHOICES: usize = 2;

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
                let hoisted = self.hoist(Op::Load(access), ty, vec![operand]);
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
        (self.split(&expr, MAX_NESTED_CHOICES)).unwrap_or(Address::Plain(expr))
    }

    /// Nothing if data would still be left in some address.
    fn split(&mut self, expr: &Expr, choices: usize) -> Option<Address> {
        let is_data = |&id: &NodeId| {
            !self.graph[id].is_invariant() && !matches!(self.graph[id].op, Op::Counter(_))
        };
        let data: Vec<NodeId> = NodeId::all_in(expr).into_iter().filter(is_data).collect();
        let Some(&first) = data.first() else {
            return Some(Address::Plain(expr.clone()));
        };
        let (condition, _) = self.choice(first).filter(|_| choices > 0)?;
        let mut sides = [expr.clone(), expr.clone()];
        for variable in data {
            if let Some((_, values)) = self.choice(variable).filter(|&(by, _)| by == condition) {
                sides = [0, 1].map(|side| sides[side].with(variable.var(), &values[side]));
            }
        }
        let [then, otherwise] = sides.map(|side| self.split(&side, choices - 1));
        Some(Address::Choice(condition, Box::new([then?, otherwise?])))
    }

    /// The test that picks the value of `variable`, and the values where it holds and where it fails.
    fn choice(&mut self, variable: NodeId) -> Option<(NodeId, [Expr; 2])> {
        let (node, signedness) = match self.graph[variable].op {
            Op::Cast {
                kind: Cast::Extend(signedness),
                ..
            } => (self.graph[variable].operands[0], signedness),
            _ => (variable, Signedness::Signed),
        };
        if self.graph[node].ty == Type::BOOL {
            let one = if signedness == Signedness::Signed {
                -1
            } else {
                1
            };
            return Some((node, [one.into(), 0.into()]));
        }
        let (Op::Select, &[condition, then, otherwise]) =
            (&self.graph[node].op, &self.graph[node].operands[..])
        else {
            return None;
        };
        let sides = [then, otherwise].map(|side| self.exact(side, signedness));
        Some((condition, sides))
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
