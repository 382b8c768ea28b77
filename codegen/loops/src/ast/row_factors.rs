//! Values that a register tile computes from its row and depth alone, like `alpha * a[i][k]`. In the
//! innermost loop each would take a scalar operation and a shuffle, so they are computed before it, in vectors.

use lory_scop::plan::{LINE_BYTES, MAX_SCRATCH_BYTES};
use lory_scop::{ArrayId, Expr, Node, NodeId, OperationClass, StmtId, Storage, Type, prune};

use super::Builder;
use super::vector_tile::{COLUMN, DEPTH, ROW};
use crate::code::{Code, Place, Run};

/// Each with its type, and where its values start in the scratch buffer.
pub struct RowFactors(Vec<(NodeId, Type, u32)>);

#[derive(Clone, Copy, Default)]
struct Origin {
    /// It moves along the columns, or does not suit vectors along the depth.
    is_late: bool,
    moves: bool,
    has_cost: bool,
}

fn place(ty: Type, start: u32, cell: &Expr) -> Place {
    Place::Scratch {
        offset: cell * i128::from(ty.bytes()) + i128::from(start),
    }
}

impl RowFactors {
    /// Takes room for `cells` values of each from the scratch buffer, which has `bytes` in use.
    pub fn find(
        builder: &Builder,
        body: &[Node<Place>],
        cells: u32,
        bytes: &mut u32,
    ) -> RowFactors {
        let operations = &builder.scop.operations;
        let mut origins: Vec<Origin> = Vec::new();
        for node in body {
            let origin = match node {
                Node::Input(..) => Origin::default(),
                Node::Index(expr, _) if [ROW, COLUMN, DEPTH].iter().all(|var| !expr.uses(*var)) => {
                    Origin::default()
                }
                Node::Load {
                    place:
                        Place::Element {
                            array, subscripts, ..
                        },
                    ty,
                    guard: None,
                    ..
                } => {
                    let (array, uses) = (&builder.storage.arrays[*array], |var| {
                        subscripts.iter().any(|subscript| subscript.uses(var))
                    });
                    let picks_row =
                        matches!(array.storage, Storage::Rows { .. }) && subscripts[0].uses(DEPTH);
                    let is_contiguous = array.offset(subscripts).slope(DEPTH)
                        == Some(i128::from(ty.bytes()).into());
                    let suits = !uses(DEPTH) || (is_contiguous && !picks_row);
                    Origin {
                        is_late: uses(COLUMN) || !suits,
                        moves: uses(DEPTH) && uses(ROW),
                        has_cost: false,
                    }
                }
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
            };
            origins.push(
                node.operands()
                    .iter()
                    .map(|id| origins[id.0])
                    .fold(origin, |a, b| Origin {
                        is_late: a.is_late || b.is_late,
                        moves: a.moves || b.moves,
                        has_cost: a.has_cost || b.has_cost,
                    }),
            );
        }

        let mut found: Vec<(NodeId, Type, u32)> = Vec::new();
        let late = body
            .iter()
            .zip(&origins)
            .filter(|(_, origin)| origin.is_late);
        for id in late.flat_map(|(node, _)| node.operands()) {
            let (origin, ty) = (origins[id.0], Node::type_of(body, id, operations));
            let end = *bytes + (cells * ty.bytes()).next_multiple_of(LINE_BYTES);
            let is_new = found.iter().all(|(known, ..)| *known != id);
            let is_worth =
                !origin.is_late && origin.moves && origin.has_cost && ty.packs_into_vectors();
            if is_new && is_worth && end <= MAX_SCRATCH_BYTES {
                found.push((id, ty, std::mem::replace(bytes, end)));
            }
        }
        RowFactors(found)
    }

    /// Fills `cell` of each, with `placed` giving its row and depth.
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
        let stores = self.0.iter().map(|&(value, ty, start)| Node::Store {
            place: place(ty, start, cell),
            value,
            address: None,
            guard: None,
        });
        let nodes = body
            .iter()
            .map(|node| node.map(|place| place.map(placed), placed, |id| id));
        let all: Vec<_> = nodes.chain(stores).collect();
        Code::Run(Run::new(
            statement,
            prune(&all, |id, _| id.0 >= body.len()),
            1,
        ))
    }

    /// What they are computed from, where its address can be had for any row.
    pub fn sources(&self, builder: &Builder, body: &[Node<Place>]) -> Vec<Place> {
        let needed = prune(body, |id, _| {
            self.0.iter().any(|(factor, ..)| *factor == id)
        });
        let is_plain = |place: &&Place| {
            let is_flat = |array: ArrayId| {
                !matches!(builder.storage.arrays[array].storage, Storage::Rows { .. })
            };
            place.array().is_some_and(is_flat)
                && place.exprs().iter().any(|subscript| subscript.uses(ROW))
        };
        needed
            .iter()
            .filter_map(Node::place)
            .filter(is_plain)
            .cloned()
            .collect()
    }

    /// `body`, loading each from `cell`.
    pub fn reuse(&self, mut body: Vec<Node<Place>>, cell: &Expr) -> Vec<Node<Place>> {
        for &(id, ty, start) in &self.0 {
            body[id.0] = Node::Load {
                place: place(ty, start, cell),
                ty,
                address: None,
                guard: None,
            };
        }
        prune(&body, |_, node| node.is_store())
    }
}
