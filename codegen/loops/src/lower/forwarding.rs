//! Reuses values within an innermost loop: an element that has just been loaded or stored is not loaded
//! again, and a recurrence hands its value to the next iteration in a register. Of the jammed updates of one
//! element, only the last is stored; LLVM removes no dead store this late.

use itertools::Itertools;
use lory_scop::{Cond, Expr, LocalId, Node, NodeId, Polyhedron, Scop, Type, Var};

use super::are_apart;
use crate::code::{Code, For, Place, Register, RegisterId, Run};

/// Bounds the pairs of accesses that are compared.
const MAX_ACCESSES: usize = 256;
const MAX_CARRIED: usize = 24;

/// An access of the loop's body.
struct Access {
    run: usize,
    node: NodeId,
    place: Place,
    ty: Type,
    writes: bool,
    /// It always happens, and covers exactly one cell in each lane.
    is_plain: bool,
}

struct Forwarder<'a> {
    scop: &'a Scop,
    registers: &'a mut Vec<Register>,
}

pub fn forward(code: Code, scop: &Scop, registers: &mut Vec<Register>, known: &Polyhedron) -> Code {
    Forwarder { scop, registers }.visit(code, known)
}

fn next_iteration(place: &Place, var: LocalId, step: i128) -> Place {
    place.map(&|expr| expr.with(Var::Local(var), &(Expr::from(var) + step)))
}

impl Forwarder<'_> {
    fn visit(&mut self, code: Code, known: &Polyhedron) -> Code {
        match code {
            Code::For(inner) if inner.is_innermost() && inner.threads.is_none() => {
                self.visit_innermost(*inner, known)
            }
            // This tells the rows that jammed copies write from a row that they all read, such as a pivot's.
            Code::For(inner)
                if !inner.strip_fits.is_true() && !inner.body.redefines(&inner.strip_fits) =>
            {
                let known = known.and(&inner.strip_fits);
                For {
                    body: self.visit(inner.body, &known),
                    ..*inner
                }
                .into()
            }
            other => other.map_children(&mut |child| self.visit(child, known)),
        }
    }

    fn accesses(&self, runs: &[Run]) -> Vec<Access> {
        let nodes = runs.iter().enumerate().flat_map(|(index, run)| {
            run.body
                .iter()
                .enumerate()
                .map(move |(id, node)| (index, run, NodeId(id), node))
        });
        let access = |(index, run, id, node): (usize, &Run, NodeId, &Node<Place>)| {
            let (place, ty) = (
                node.place()?,
                Node::type_of(&run.body, id, &self.scop.operations),
            );
            let is_cell = ty.bytes() == self.scop.arrays[place.array()?].unit
                && matches!(place, Place::Element { .. });
            let is_plain = is_cell
                && node.guard().is_none()
                && run.active.is_true()
                && !matches!(node, Node::Touch { .. });
            Some(Access {
                run: index,
                node: id,
                place: place.clone(),
                ty,
                writes: node.is_store(),
                is_plain,
            })
        };
        let all = nodes.filter_map(access).collect_vec();
        // LLVM does as well on an array that is only read.
        let written = all
            .iter()
            .filter(|access| access.writes)
            .map(|access| access.place.array())
            .collect_vec();
        all.into_iter()
            .filter(|access| written.contains(&access.place.array()))
            .collect()
    }

    fn visit_innermost(&mut self, inner: For, known: &Polyhedron) -> Code {
        let is_straight = inner
            .body
            .walk()
            .all(|code| matches!(code, Code::Block(_) | Code::Declare(..) | Code::Run(_)));
        let mut runs = inner.body.runs().cloned().collect_vec();
        let accesses = self.accesses(&runs);
        let Ok(lanes) = runs.iter().map(|run| run.lanes).all_equal_value() else {
            return inner.into();
        };
        if !is_straight || accesses.len() > MAX_ACCESSES {
            return inner.into();
        }
        // Two vectors are apart if any lane of one differs from any lane of the other.
        let other_lane = Expr::from(Var::Local(LocalId(usize::MAX)));
        let known = known.and(&Cond::all(
            [Expr::from(Var::Lane), other_lane.clone()]
                .iter()
                .map(|lane| Cond::between(0, lane, i128::from(lanes - 1))),
        ));
        let are_vectors_apart = |access: &Access, place: &Place| {
            are_apart(
                &access.place.map(&|expr| expr.with(Var::Lane, &other_lane)),
                place,
                &known,
            )
        };
        let spares = |store: &Access, place: &Place| {
            !store.writes
                || store.place.array() != place.array()
                || (store.is_plain && are_vectors_apart(store, place))
        };
        // The last of `earlier` that leaves the value of `place` at hand.
        let source = |earlier: &[Access], place: &Place| {
            let index = earlier
                .iter()
                .rposition(|access| access.is_plain && access.place.is_same_element(place))?;
            earlier[index + 1..]
                .iter()
                .all(|access| spares(access, place))
                .then_some(index)
        };
        let (mut declared, mut before, mut at_end) = (Vec::new(), Vec::new(), Vec::new());
        let mut kept: Vec<Option<RegisterId>> = vec![None; accesses.len()];
        let mut loads_from = Vec::new();
        for (index, load) in accesses
            .iter()
            .enumerate()
            .filter(|(_, access)| access.is_plain && !access.writes)
        {
            let mut register = || {
                self.registers.push(Register { ty: load.ty, lanes });
                declared.push(RegisterId(self.registers.len() - 1));
                RegisterId(self.registers.len() - 1)
            };
            if let Some(from) = source(&accesses[..index], &load.place) {
                loads_from.push((index, *kept[from].get_or_insert_with(register)));
                continue;
            }
            // LLVM's vectorizer may still want a loop that is not final, and a carried load would hinder it.
            let from = source(
                &accesses,
                &next_iteration(&load.place, inner.var, inner.step),
            )
            .filter(|&from| inner.is_final || accesses[from].writes);
            let is_unmasked = runs.iter().all(|run| run.in_loop.is_true());
            if let Some(from) = from.filter(|_| {
                is_unmasked
                    && before.len() < MAX_CARRIED
                    && accesses[..index]
                        .iter()
                        .all(|access| spares(access, &load.place))
            }) {
                let (carried, latest, statement) = (
                    register(),
                    *kept[from].get_or_insert_with(register),
                    runs[load.run].statement,
                );
                let first = load
                    .place
                    .map(&|expr| expr.with(Var::Local(inner.var), &inner.first));
                before.push(Run::copy(
                    statement,
                    first,
                    Place::Register(carried),
                    load.ty,
                    lanes,
                ));
                at_end.push(Run::copy(
                    statement,
                    Place::Register(latest),
                    Place::Register(carried),
                    load.ty,
                    lanes,
                ));
                loads_from.push((index, carried));
            }
        }
        let is_dead = |index: usize| {
            let (store, later) = (
                &accesses[index],
                accesses.iter().enumerate().skip(index + 1),
            );
            let mut in_memory =
                later.filter(|(other, _)| loads_from.iter().all(|(load, _)| load != other));
            let may_meet = |(_, other): &(usize, &Access)| {
                other.place.array() == store.place.array()
                    && !(other.is_plain && are_vectors_apart(store, &other.place))
            };
            let overwrites = |next: &Access| {
                next.writes && next.is_plain && next.place.is_same_element(&store.place)
            };
            store.writes
                && in_memory
                    .find(may_meet)
                    .is_some_and(|(_, next)| overwrites(next))
        };
        let dead = (0..accesses.len())
            .map(|index| kept[index].is_some() && is_dead(index))
            .collect_vec();
        for (index, register) in loads_from {
            let Access { run, node, ty, .. } = accesses[index];
            runs[run].body[node.0] = Node::Load {
                place: Place::Register(register),
                ty,
                address: None,
                guard: None,
            };
        }
        // From the back, so that the positions still to come stay valid.
        for (access, register, is_dead) in itertools::izip!(&accesses, kept, dead).rev() {
            match (register, &mut runs[access.run].body[access.node.0]) {
                (Some(register), Node::Store { place, .. }) if is_dead => {
                    *place = Place::Register(register)
                }
                (Some(register), _) => keep_value(&mut runs[access.run], access.node, register),
                (None, _) => {}
            }
        }
        declared.extend(
            inner
                .body
                .walk()
                .filter_map(|code| {
                    if let Code::Declare(registers, _) = code {
                        Some(registers.clone())
                    } else {
                        None
                    }
                })
                .flatten(),
        );
        let body = Code::block(runs.into_iter().map(Code::Run).chain(at_end));
        let runs_at_all = if before.is_empty() {
            Cond::TRUE
        } else {
            Cond::le(&inner.first, &inner.last)
        };
        Code::declare(
            declared,
            Code::when(
                runs_at_all,
                Code::block(before.into_iter().chain([For { body, ..inner }.into()])),
            ),
        )
    }
}

/// Puts the value that `node` loads or stores in `register`, right after it.
fn keep_value(run: &mut Run, node: NodeId, register: RegisterId) {
    let value = if let Node::Store { value, .. } = run.body[node.0] {
        value
    } else {
        node
    };
    for later in &mut run.body[node.0 + 1..] {
        *later = later.renumbered(|id| if id > node { NodeId(id.0 + 1) } else { id });
    }
    run.body.insert(
        node.0 + 1,
        Node::Store {
            place: Place::Register(register),
            value,
            address: None,
            guard: None,
        },
    );
}
