//! Values that a register tile computes from its row and depth alone, like `alpha * a[i][k]`. In the
//! innermost loop each would take a scalar operation and a shuffle, so they are computed before it, in vectors.

use lory_schedule::plan::{LINE_BYTES, MAX_SCRATCH_BYTES};
use lory_scop::{Expr, Node, NodeId, OperationClass, StmtId, Type, prune};

use super::band::{COLUMN, DEPTH, ROW};
use crate::ast::builder::Builder;
use crate::ast::tree::Code;
use crate::layout::Layout;
use crate::place::Place;
use crate::run::{Run, load, store};

pub struct RowFactors(Vec<Factor>);

struct Factor {
    node: NodeId,
    ty: Type,
    /// Where its values start in the scratch buffer.
    start: u32,
}

impl Factor {
    fn place(&self, cell: &Expr) -> Place {
        Place::Scratch {
            offset: cell * i128::from(self.ty.bytes()) + i128::from(self.start),
        }
    }
}

/// Each flag is set if it holds for a node, or for any node that it is computed from.
#[derive(Clone, Copy, Default)]
struct Origin {
    /// It must stay in the innermost loop: it moves along the columns, or does not suit vectors along the depth.
    is_late: bool,
    /// It moves along both the rows and the depth.
    moves: bool,
    has_cost: bool,
}

impl Origin {
    /// The flags of `node` alone, without those of its operands.
    fn of(node: &Node<Place>, builder: &Builder) -> Origin {
        let (operations, layout) = (&builder.scop.operations, &builder.placement.layout);
        match node {
            Node::Input(..) => Origin::default(),
            Node::Index(expr, _) if [ROW, COLUMN, DEPTH].iter().all(|var| !expr.uses(*var)) => {
                Origin::default()
            }
            Node::Load {
                place: place @ Place::Element { .. },
                ty,
                guard: None,
                ..
            } => Origin {
                is_late: place.uses(COLUMN)
                    || (place.uses(DEPTH) && !layout.is_contiguous(place, *ty, DEPTH)),
                moves: place.uses(DEPTH) && place.uses(ROW),
                has_cost: false,
            },
            Node::Apply {
                operation,
                guard: None,
                ..
            } if operations[*operation].widens => Origin {
                has_cost: operations[*operation].class != OperationClass::Free,
                ..Origin::default()
            },
            _ => Origin {
                is_late: true,
                ..Origin::default()
            },
        }
    }

    fn or(self, other: Origin) -> Origin {
        Origin {
            is_late: self.is_late || other.is_late,
            moves: self.moves || other.moves,
            has_cost: self.has_cost || other.has_cost,
        }
    }
}

impl RowFactors {
    /// Finds the row factors of `body`, and reserves `cells` values for each in the scratch buffer. `bytes` is the part
    /// of that buffer in use.
    pub fn find(
        builder: &Builder,
        body: &[Node<Place>],
        cells: u32,
        bytes: &mut u32,
    ) -> RowFactors {
        let mut origins: Vec<Origin> = Vec::new();
        for node in body {
            let operands = node.operands().into_iter().map(|id| origins[id.0]);
            origins.push(operands.fold(Origin::of(node, builder), Origin::or));
        }
        let mut found: Vec<Factor> = Vec::new();
        let late = body
            .iter()
            .zip(&origins)
            .filter(|(_, origin)| origin.is_late);
        for node in late.flat_map(|(user, _)| user.operands()) {
            let origin = origins[node.0];
            let ty = Node::type_of(body, node, &builder.scop.operations);
            let end = *bytes + (cells * ty.bytes()).next_multiple_of(LINE_BYTES);
            let is_new = found.iter().all(|factor| factor.node != node);
            let is_worth =
                !origin.is_late && origin.moves && origin.has_cost && ty.packs_into_vectors();
            if is_new && is_worth && end <= MAX_SCRATCH_BYTES {
                let start = std::mem::replace(bytes, end);
                found.push(Factor { node, ty, start });
            }
        }
        RowFactors(found)
    }

    /// Computes each factor and stores it at index `cell`. `placed` substitutes the row and the depth.
    pub fn compute(
        &self,
        statement: StmtId,
        body: &[Node<Place>],
        placed: &dyn Fn(&Expr) -> Expr,
        cell: &Expr,
    ) -> Code {
        if self.0.is_empty() {
            return Code::NOTHING;
        }
        let stores = self
            .0
            .iter()
            .map(|factor| store(factor.place(cell), factor.node));
        let nodes = body
            .iter()
            .map(|node| node.map(|place| place.map(placed), placed, |id| id));
        let all: Vec<_> = nodes.chain(stores).collect();
        let needed = prune(&all, |id, _| id.0 >= body.len());
        Code::Run(Run::new(statement, needed, 1))
    }

    /// The elements to prefetch: those that the factors load and that move with the row. Arrays behind a table of
    /// pointers are left out, since the pointer to a later row may not exist.
    pub fn sources(&self, layout: &Layout, body: &[Node<Place>]) -> Vec<Place> {
        let needed = prune(body, |id, _| self.0.iter().any(|factor| factor.node == id));
        needed
            .iter()
            .filter_map(Node::place)
            .filter(|place| layout.is_flat(place) && place.uses(ROW))
            .cloned()
            .collect()
    }

    /// `body` with each factor replaced by a load of its value at index `cell`.
    pub fn reuse(&self, mut body: Vec<Node<Place>>, cell: &Expr) -> Vec<Node<Place>> {
        for factor in &self.0 {
            body[factor.node.0] = load(factor.place(cell), factor.ty);
        }
        prune(&body, |_, node| node.is_store())
    }
}
