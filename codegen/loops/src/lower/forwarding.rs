//! Reuses values within an innermost loop: an element that has just been loaded or stored is not loaded
//! again, and a recurrence hands its value to the next iteration in a register.
//!
//! ```text
//! for (j = 1; j < n; j++)          carried = a[0];
//!   a[j] = f(a[j - 1]);            for (j = 1; j < n; j++) { a[j] = latest = f(carried); carried = latest; }
//! ```
//!
//! Of the jammed updates of one element, only the last is stored; LLVM removes no dead store this late.

use itertools::Itertools;
use lory_scop::{Cond, Expr, LocalId, Node, NodeId, Polyhedron, Type, Var};

use super::context::{Context, are_apart};
use super::expanded::{Code, For};
use crate::place::{Place, RegisterId, Registers, Role};
use crate::run::{Run, load, store};

/// Bounds the pairs of accesses that are compared.
const MAX_ACCESSES: usize = 256;
const MAX_CARRIED: usize = 24;

/// `known` holds throughout `code`.
pub fn forward(
    code: Code,
    context: Context,
    registers: &mut Registers,
    known: &Polyhedron,
) -> Code {
    let mut forwarder = Forwarder {
        context,
        registers,
        other_lane: code.unused_local(),
    };
    forwarder.visit(code, known)
}

struct Forwarder<'a> {
    context: Context<'a>,
    registers: &'a mut Registers,
    /// A variable that the code does not use, to compare one vector's lanes with another's.
    other_lane: LocalId,
}

impl Forwarder<'_> {
    fn visit(&mut self, code: Code, known: &Polyhedron) -> Code {
        match code {
            Code::For(inner) if inner.is_innermost() && inner.notes.threads.is_none() => {
                self.visit_innermost(*inner, known)
            }
            // A jammed loop's bounds can prove that the rows its copies write differ from one that they all read, such
            // as a pivot row.
            Code::For(inner)
                if !inner.notes.strip_fits.is_true()
                    && !inner.body.redefines(&inner.notes.strip_fits) =>
            {
                let known = known.and(&inner.notes.strip_fits);
                let body = self.visit(inner.body, &known);
                For { body, ..*inner }.into()
            }
            other => other.map_children(&mut |child| self.visit(child, known)),
        }
    }

    fn visit_innermost(&mut self, inner: For, known: &Polyhedron) -> Code {
        let Ok(lanes) = inner.body.runs().map(|run| run.lanes).all_equal_value() else {
            return inner.into();
        };
        let list = accesses(self.context, &inner.body);
        if !inner.body.is_straight() || list.len() > MAX_ACCESSES {
            return inner.into();
        }
        let both_lanes = [Expr::from(Var::Lane), self.other_lane.into()];
        let in_vector = |lane: &Expr| Cond::between(0, lane, i128::from(lanes - 1));
        let accesses = Accesses {
            list,
            known: known.and(&Cond::all(both_lanes.iter().map(in_vector))),
            other_lane: self.other_lane,
        };
        let reuse = Reuse::find(&accesses, &inner, lanes, self.registers);
        reuse.apply(&accesses, inner, lanes)
    }
}

/// An access of a loop's body.
struct Access {
    /// The position of its statement in the body.
    run: usize,
    node: NodeId,
    place: Place,
    ty: Type,
    writes: bool,
    /// It always happens, and covers exactly one cell in each lane.
    is_plain: bool,
}

/// The accesses to the arrays that `body` writes, in order. LLVM itself reuses loads from an array that is only read.
fn accesses(context: Context, body: &Code) -> Vec<Access> {
    let written = body.written_places().filter_map(Place::array).collect_vec();
    let mut accesses = Vec::new();
    for (position, run) in body.runs().enumerate() {
        for (id, node) in run.nodes() {
            let is_written = |place: &&Place| place.array().is_some_and(|id| written.contains(&id));
            let Some(place) = node.place().filter(is_written) else {
                continue;
            };
            let ty = context.type_of(run, id);
            let is_certain = node.guard().is_none()
                && run.active.is_true()
                && !matches!(node, Node::Touch { .. });
            accesses.push(Access {
                run: position,
                node: id,
                place: place.clone(),
                ty,
                writes: node.is_store(),
                is_plain: is_certain
                    && matches!(place, Place::Element { .. })
                    && context.is_one_cell(place, ty),
            });
        }
    }
    accesses
}

/// The accesses of one iteration, and which of them can meet.
struct Accesses {
    list: Vec<Access>,
    known: Polyhedron,
    other_lane: LocalId,
}

impl Accesses {
    /// Two vectors are apart if each lane of one differs from each lane of the other.
    fn are_apart(&self, a: &Place, b: &Place) -> bool {
        are_apart(&a.with(Var::Lane, &self.other_lane.into()), b, &self.known)
    }

    /// Whether none of `accesses` can change `place`.
    fn spare(&self, accesses: &[Access], place: &Place) -> bool {
        accesses.iter().all(|access| {
            !access.writes
                || access.place.array() != place.array()
                || (access.is_plain && self.are_apart(&access.place, place))
        })
    }

    /// The position of the last access to `place` before `end`, unless a store in between may change the element.
    fn source(&self, end: usize, place: &Place) -> Option<usize> {
        let is_same = |access: &Access| access.is_plain && access.place.is_same_element(place);
        let source = self.list[..end].iter().rposition(is_same)?;
        self.spare(&self.list[source + 1..end], place)
            .then_some(source)
    }

    /// The access of the iteration before that has the value for the load at `position`.
    fn carried_source(&self, position: usize, inner: &For) -> Option<usize> {
        let place = &self.list[position].place;
        let next = Expr::from(inner.var) + inner.step;
        let source = self.source(self.list.len(), &place.with(Var::Local(inner.var), &next))?;
        // LLVM's vectorizer may still want a loop that is not final, and a carried load would hinder it.
        let is_wanted = inner.notes.is_final || self.list[source].writes;
        (is_wanted && self.spare(&self.list[..position], place)).then_some(source)
    }

    /// Whether the access at `position` is a store that the same iteration overwrites before memory is read.
    fn is_dead_store(&self, position: usize, is_in_memory: impl Fn(usize) -> bool) -> bool {
        let store = &self.list[position];
        let later = (position + 1..self.list.len()).filter(|&later| is_in_memory(later));
        let may_meet = |other: &&Access| {
            other.place.array() == store.place.array()
                && !(other.is_plain && self.are_apart(&store.place, &other.place))
        };
        let overwrites = |next: &Access| {
            next.writes && next.is_plain && next.place.is_same_element(&store.place)
        };
        store.writes
            && later
                .map(|later| &self.list[later])
                .find(may_meet)
                .is_some_and(overwrites)
    }
}

/// The registers that take the place of loads. `loaded_from` and `kept_in` have an entry for each access.
struct Reuse {
    registers: Vec<RegisterId>,
    /// Where a load finds its value instead.
    loaded_from: Vec<Option<RegisterId>>,
    /// Where an access leaves its value for such loads.
    kept_in: Vec<Option<RegisterId>>,
    carried: Vec<Carried>,
}

/// A value that one iteration hands to the next.
struct Carried {
    /// The position of the load that needs it.
    load: usize,
    register: RegisterId,
    /// Has the next iteration's value at the end of this one.
    latest: RegisterId,
}

impl Reuse {
    fn find(accesses: &Accesses, inner: &For, lanes: u32, registers: &mut Registers) -> Reuse {
        let mut reuse = Reuse {
            registers: Vec::new(),
            loaded_from: vec![None; accesses.list.len()],
            kept_in: vec![None; accesses.list.len()],
            carried: Vec::new(),
        };
        // The load before the loop has no mask.
        let can_carry = inner.body.runs().all(|run| run.in_loop.is_true());
        for (position, load) in accesses.list.iter().enumerate() {
            if !load.is_plain || load.writes {
                continue;
            }
            let mut new_register = |role| {
                let id = registers.add(load.ty, lanes, role);
                reuse.registers.push(id);
                id
            };
            if let Some(source) = accesses.source(position, &load.place) {
                let kept =
                    *reuse.kept_in[source].get_or_insert_with(|| new_register(Role::Forwarded));
                reuse.loaded_from[position] = Some(kept);
            } else if can_carry
                && reuse.carried.len() < MAX_CARRIED
                && let Some(source) = accesses.carried_source(position, inner)
            {
                let register = new_register(Role::Carried);
                reuse.loaded_from[position] = Some(register);
                reuse.carried.push(Carried {
                    load: position,
                    register,
                    latest: *reuse.kept_in[source]
                        .get_or_insert_with(|| new_register(Role::Forwarded)),
                });
            }
        }
        reuse
    }

    fn apply(self, accesses: &Accesses, inner: For, lanes: u32) -> Code {
        let mut runs = inner.body.runs().cloned().collect_vec();
        let (mut before, mut at_end) = (Vec::new(), Vec::new());
        for carried in &self.carried {
            let load = &accesses.list[carried.load];
            let to = Place::Register(carried.register);
            let fill = |from| Run::copy(runs[load.run].statement, from, to.clone(), load.ty, lanes);
            before.push(fill(load.place.with(Var::Local(inner.var), &inner.first)));
            at_end.push(fill(Place::Register(carried.latest)));
        }
        self.rewrite(accesses, &mut runs);
        let mut registers = self.registers;
        registers.extend(inner.body.declared_registers());
        let runs_at_all = if before.is_empty() {
            Cond::TRUE
        } else {
            Cond::le(&inner.first, &inner.last)
        };
        let body = Code::block(runs.into_iter().map(Code::Run).chain(at_end));
        before.push(For { body, ..inner }.into());
        Code::declare(registers, Code::when(runs_at_all, Code::block(before)))
    }

    fn rewrite(&self, accesses: &Accesses, runs: &mut [Run]) {
        let is_in_memory = |position: usize| self.loaded_from[position].is_none();
        // From the back, so that the positions of the nodes still to come stay valid.
        for (position, access) in accesses.list.iter().enumerate().rev() {
            let run = &mut runs[access.run];
            if let Some(register) = self.loaded_from[position] {
                run.body[access.node.0] = load(Place::Register(register), access.ty);
            }
            let Some(register) = self.kept_in[position] else {
                continue;
            };
            match &mut run.body[access.node.0] {
                Node::Store { place, .. } if accesses.is_dead_store(position, is_in_memory) => {
                    *place = Place::Register(register)
                }
                _ => keep_value(run, access.node, register),
            }
        }
    }
}

/// Puts the value that `node` loads or stores in `register`, right after it.
fn keep_value(run: &mut Run, node: NodeId, register: RegisterId) {
    let value = match run.body[node.0] {
        Node::Store { value, .. } => value,
        _ => node,
    };
    for later in &mut run.body[node.0 + 1..] {
        *later = later.renumbered(|id| if id > node { NodeId(id.0 + 1) } else { id });
    }
    run.body
        .insert(node.0 + 1, store(Place::Register(register), value));
}
