//! A part of the run-time check that reads data: one test, made at each point of a small loop nest.

use crate::{Cond, Expr, LocalId, Node, ParamId};

/// Passes if the last node of `body` is true in each iteration of `loops`.
#[derive(Clone, Debug, PartialEq)]
pub struct Scan {
    /// The parameters for which the loops run at all.
    pub runs: Cond,
    /// Outermost first. There is at least one.
    pub loops: Vec<ScanLoop>,
    /// It has no guards, no effects and no addresses that depend on data.
    pub body: Vec<Node<ScannedElement>>,
}

/// Both ends are included.
#[derive(Clone, Debug, PartialEq)]
pub struct ScanLoop {
    pub var: LocalId,
    pub first: Expr,
    pub last: Expr,
}

/// An address in bytes rather than subscripts, so that a rewrite may still reshape the array.
#[derive(Clone, Debug, PartialEq)]
pub struct ScannedElement {
    pub base: ParamId,
    /// If `base` is a table of pointers, where the next pointer is in each table on the way to the row.
    pub entries: Vec<Expr>,
    pub offset: Expr,
    pub align: u32,
}

impl Scan {
    pub fn elements(&self) -> impl Iterator<Item = &ScannedElement> {
        self.body.iter().filter_map(Node::place)
    }

    pub fn visit_exprs(&self, visit: &mut dyn FnMut(&Expr)) {
        self.runs.visit_exprs(visit);
        for ScanLoop { first, last, .. } in &self.loops {
            visit(first);
            visit(last);
        }
        for element in self.elements() {
            visit(&element.base.into());
            visit(&element.offset);
            element.entries.iter().for_each(&mut *visit);
        }
        for node in &self.body {
            if let Node::Index(expr, _) = node {
                visit(expr);
            }
        }
    }
}
