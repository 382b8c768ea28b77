//! The values that are computed once for a run, before its vector loop.

use std::collections::HashMap;

use lory_scop::{Atom, Expr, Type};

use super::elementwise;
use crate::code::{Builder, Op as Code, Value, ValueType, Variable};
use crate::graph::{Graph, NodeId, Op, POINTER};
use crate::operators::{Arithmetic, Signedness};

pub struct Invariants<'a> {
    graph: &'a Graph,
    pub states: &'a [Variable],
    elapsed: Value,
    pub values: HashMap<NodeId, Value>,
}

impl<'a> Invariants<'a> {
    pub fn new(graph: &'a Graph, states: &'a [Variable], elapsed: Value) -> Self {
        Invariants {
            graph,
            states,
            elapsed,
            values: HashMap::new(),
        }
    }

    /// The value of the invariant `id`. It is built at its first use, which must therefore dominate all later ones.
    pub fn node(&mut self, code: &mut Builder, id: NodeId) -> Value {
        if let Some(&known) = self.values.get(&id) {
            return known;
        }
        let node = &self.graph[id];
        let value = match &node.op {
            Op::Input(value) | Op::Literal(value) => {
                code.value(Code::Input(*value), &[], node.ty, 1)
            }
            Op::Constant(bits) => code.constant(node.ty, *bits),
            Op::Elapsed => self.elapsed,
            Op::Resumed(state) => code.get(self.states[*state]),
            Op::Polynomial(expr) if node.ty == POINTER => self.address(code, expr),
            Op::Polynomial(expr) => self.number(code, expr),
            op => {
                let operands: Vec<Value> = node
                    .operands
                    .iter()
                    .map(|&operand| self.node(code, operand))
                    .collect();
                match op {
                    Op::Load(access) => {
                        code.load(operands[0], ValueType::scalar(node.ty), access.align)
                    }
                    _ => elementwise(code, node, &operands),
                }
            }
        };
        // The check may branch on a value that the source never uses, and that may be poison.
        let may_be_poison = match node.op {
            Op::Input(_) | Op::Resumed(_) | Op::Load(_) | Op::Apply(_) | Op::Cast { .. } => true,
            Op::Integer { operator, .. } => matches!(
                operator,
                Arithmetic::Shl | Arithmetic::LShr | Arithmetic::AShr
            ),
            _ => false,
        };
        let value = match node.ty {
            Type::Int(_) | POINTER if may_be_poison => code.frozen(value),
            _ => value,
        };
        self.values.insert(id, value);
        value
    }

    /// `expr` as a 64-bit integer. A pointer among its variables counts as its address.
    pub fn number(&mut self, code: &mut Builder, expr: &Expr) -> Value {
        let mut sum = code.number(0);
        for term in expr.terms() {
            let mut product = code.number(1);
            for factor in &term.factors {
                let Atom::Var(var) = factor else {
                    panic!("a form is a plain polynomial")
                };
                let factor = self.node(code, NodeId::of_var(*var));
                let factor = code.as_number(factor, Signedness::Signed);
                product = code.mul(product, factor);
            }
            let product = code.with_number(Arithmetic::Mul, product, term.coefficient);
            sum = code.add(sum, product);
        }
        sum
    }

    pub fn address(&mut self, code: &mut Builder, expr: &Expr) -> Value {
        let (pointer, bytes) = match self.graph.base_of(expr) {
            Some(base) => (self.node(code, base), expr - base.var()),
            None => (code.constant(POINTER, 0), expr.clone()),
        };
        let bytes = self.number(code, &bytes);
        code.offset(pointer, bytes)
    }
}
