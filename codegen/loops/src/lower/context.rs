//! What all steps of lowering read.

use lory_scop::{Cond, Node, NodeId, Polyhedron, Scop, Type};

use crate::layout::Layout;
use crate::place::Place;
use crate::run::Run;
use crate::settings::Target;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub scop: &'a Scop,
    /// A `Place` refers to an array of this layout, not of `scop`, which lacks the temporaries' strides and the partial
    /// results.
    pub layout: &'a Layout,
    pub target: Target,
}

impl Context<'_> {
    /// The type of a node's value; for a store, of the value that it stores.
    pub fn type_of(self, run: &Run, node: NodeId) -> Type {
        Node::type_of(&run.body, node, &self.scop.operations)
    }

    /// Whether an access of type `ty` covers exactly one of the cells that `place`'s subscripts count.
    pub fn is_one_cell(self, place: &Place, ty: Type) -> bool {
        let array = place.array();
        array.is_some_and(|id| self.layout.arrays[id].unit == ty.bytes())
    }
}

/// Whether `known` proves that two places of one array have different subscripts.
pub fn are_apart(a: &Place, b: &Place, known: &Polyhedron) -> bool {
    let (Place::Element { subscripts: a, .. }, Place::Element { subscripts: b, .. }) = (a, b)
    else {
        return false;
    };
    let same = Cond::all(a.iter().zip(b).map(|(a, b)| Cond::equal(a, b)));
    same == Cond::FALSE || known.excludes(&same)
}
