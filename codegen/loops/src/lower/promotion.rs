//! Keeps an element in a register throughout a loop that does not move it. LLVM cannot: it does not know
//! that the other subscripts differ.

use itertools::Itertools;
use lory_scop::plan::Mode;
use lory_scop::{Cond, Expr, LocalId, Node, NodeId, Polyhedron, Scop, StmtId, Type, Var};

use super::are_apart;
use crate::code::{Code, For, Parallelism, Place, Register, RegisterId, Run};

const MAX_PER_LOOP: usize = 16;

/// One access within a loop.
struct Access {
    place: Place,
    ty: Type,
    writes: bool,
    statement: StmtId,
    /// Holds wherever it happens.
    known: Polyhedron,
    /// What it takes for it to happen, as far as that is settled before the loop.
    needs: Vec<Cond>,
    /// It happens whenever those hold.
    is_certain: bool,
}

#[derive(Clone)]
struct Path {
    known: Polyhedron,
    needs: Vec<Cond>,
    is_certain: bool,
    /// The variables that change within the loop.
    changing: Vec<LocalId>,
}

struct Promoter<'a> {
    scop: &'a Scop,
    registers: &'a mut Vec<Register>,
    /// The loops around whose iterations are interleaved, though they depend on each other.
    jammed: Vec<LocalId>,
}

pub fn promote(code: Code, scop: &Scop, registers: &mut Vec<Register>, known: &Polyhedron) -> Code {
    Promoter {
        scop,
        registers,
        jammed: Vec::new(),
    }
    .visit(code, known)
}

/// Variables are numbered by depth, so what is known of a number may be about an earlier variable.
fn forgetting(known: &Polyhedron, var: LocalId) -> Polyhedron {
    known.clone().project(&|other| other != Var::Local(var))
}

impl Path {
    fn changes(&self, var: Var) -> bool {
        matches!(var, Var::Local(id) if self.changing.contains(&id))
    }

    fn under(&self, condition: &Cond) -> Path {
        let mut path = self.clone();
        for part in condition
            .conjuncts()
            .iter()
            .filter(|part| !self.known.implies(part))
        {
            if part.mentions(&|var| self.changes(var)) {
                path.is_certain = false
            } else {
                path.needs.push(part.clone())
            }
        }
        path.known = self.known.and(condition);
        path
    }

    fn inside(&self, inner: &For) -> Path {
        let mut path = self.under(&Cond::le(&inner.first, &inner.last));
        path.known = forgetting(&path.known, inner.var).and(&inner.bounds());
        path.changing.push(inner.var);
        path
    }
}

impl Promoter<'_> {
    fn visit(&mut self, code: Code, known: &Polyhedron) -> Code {
        match code {
            Code::Block(parts) => {
                let mut known = known.clone();
                let each = |part: Code| {
                    match &part {
                        Code::Let(var, value) => {
                            known = forgetting(&known, *var).and(&Cond::equal(*var, value))
                        }
                        Code::Set(var, _) => known = forgetting(&known, *var),
                        _ => {}
                    }
                    self.visit(part, &known)
                };
                Code::block(parts.into_iter().map(each))
            }
            Code::If(condition, then, otherwise) => Code::either(
                condition.clone(),
                self.visit(*then, &known.and(&condition)),
                self.visit(*otherwise, known),
            ),
            Code::For(inner) => self.visit_loop(*inner, known),
            other => other.map_children(&mut |child| self.visit(child, known)),
        }
    }

    fn visit_loop(&mut self, mut inner: For, known: &Polyhedron) -> Code {
        let (mut registers, mut before, mut after) = (Vec::new(), Vec::new(), Vec::new());
        for (candidate, written) in self.candidates(&inner, known) {
            let id = RegisterId(self.registers.len());
            self.registers.push(Register {
                ty: candidate.ty,
                lanes: 1,
            });
            registers.push(id);
            inner.body = replaced(inner.body, &candidate.place, id);
            let copy = |from, to| {
                Code::when(
                    Cond::all(candidate.needs.clone()),
                    Run::copy(candidate.statement, from, to, candidate.ty, 1),
                )
            };
            before.push(copy(candidate.place.clone(), Place::Register(id)));
            after.extend(written.then(|| copy(Place::Register(id), candidate.place.clone())));
        }
        let depth = self.jammed.len();
        self.jammed.extend(
            (matches!(inner.mode, Mode::Jammed { .. }) && inner.parallelism != Parallelism::Full)
                .then_some(inner.var),
        );
        let inside = forgetting(known, inner.var).and(&inner.bounds());
        inner.body = self.visit(inner.body, &inside);
        self.jammed.truncate(depth);
        Code::declare(
            registers,
            Code::block(before.into_iter().chain([inner.into()]).chain(after)),
        )
    }

    /// Each with whether the loop writes it.
    fn candidates(&self, inner: &For, known: &Polyhedron) -> Vec<(Access, bool)> {
        let stands_still = |place: &Place| matches!(place, Place::Element { subscripts, .. } if !subscripts.iter().any(|subscript| subscript.uses(Var::Local(inner.var))));
        let is_blocked = |code: &Code| {
            matches!(code, Code::Let(..) | Code::Set(..) | Code::Combine(_))
                || code.sharing().is_some()
                || matches!(code, Code::Run(run) if run.lanes > 1)
        };
        if inner.threads.is_some()
            || !inner.body.runs().flat_map(Run::places).any(stands_still)
            || inner.body.any(&is_blocked)
        {
            return Vec::new();
        }
        let mut accesses = Vec::new();
        let path = Path {
            known: known.clone(),
            needs: Vec::new(),
            is_certain: true,
            changing: Vec::new(),
        }
        .inside(inner);
        self.collect(&inner.body, &path, &mut accesses);
        let changing = inner
            .body
            .walk()
            .filter_map(|code| {
                if let Code::For(nested) = code {
                    Some(Var::Local(nested.var))
                } else {
                    None
                }
            })
            .collect_vec();
        let is_fixed = |candidate: &Access| {
            stands_still(&candidate.place)
                && !candidate
                    .place
                    .exprs()
                    .iter()
                    .any(|expr| expr.mentions(&|var| changing.contains(&var)))
        };
        let mut chosen: Vec<(usize, bool)> = Vec::new();
        for (index, candidate) in accesses
            .iter()
            .enumerate()
            .filter(|(_, candidate)| candidate.is_certain && is_fixed(candidate))
        {
            let (same, others): (Vec<&Access>, Vec<&Access>) = accesses
                .iter()
                .filter(|other| other.place.array() == candidate.place.array())
                .partition(|other| other.place.is_same_element(&candidate.place));
            let written = same.iter().any(|other| other.writes);
            // LLVM hoists a load from an array that the loop does not write.
            let is_wanted = if written {
                candidate.writes
            } else {
                inner.is_innermost() && others.iter().any(|other| other.writes)
            };
            let is_new = !chosen
                .iter()
                .any(|(known, _)| accesses[*known].place.is_same_element(&candidate.place));
            let unit = candidate
                .place
                .array()
                .map(|array| self.scop.arrays[array].unit);
            let is_covered = same.iter().all(|other| {
                candidate
                    .needs
                    .iter()
                    .all(|need| other.needs.contains(need))
            });
            let is_alone = || {
                others
                    .iter()
                    .filter(|other| written || other.writes)
                    .all(|other| {
                        Some(other.ty.bytes()) == unit
                            && are_apart(&candidate.place, &other.place, &other.known)
                    })
            };
            let moves_along = |var: &LocalId| {
                candidate
                    .place
                    .exprs()
                    .iter()
                    .any(|expr| expr.is_linear() && expr.uses(Var::Local(*var)))
            };
            let suits_jam = self.jammed.is_empty()
                || (others.is_empty() && self.jammed.iter().all(moves_along));
            if is_wanted
                && is_new
                && is_covered
                && suits_jam
                && Some(candidate.ty.bytes()) == unit
                && chosen.len() < MAX_PER_LOOP
                && is_alone()
            {
                chosen.push((index, written));
            }
        }
        accesses
            .into_iter()
            .enumerate()
            .filter_map(|(index, candidate)| {
                Some((
                    candidate,
                    chosen.iter().find(|(known, _)| *known == index)?.1,
                ))
            })
            .collect()
    }

    fn collect(&self, code: &Code, path: &Path, accesses: &mut Vec<Access>) {
        match code {
            Code::If(condition, then, otherwise) => {
                self.collect(then, &path.under(condition), accesses);
                self.collect(otherwise, &path.under(&!condition.clone()), accesses);
            }
            Code::For(inner) => self.collect(&inner.body, &path.inside(inner), accesses),
            Code::Run(run) => {
                for (index, node) in run.body.iter().enumerate() {
                    let Some(place) = node.place().filter(|place| place.array().is_some()) else {
                        continue;
                    };
                    let is_certain = path.is_certain
                        && node.guard().is_none()
                        && !matches!(node, Node::Touch { .. });
                    let ty = Node::type_of(&run.body, NodeId(index), &self.scop.operations);
                    accesses.push(Access {
                        place: place.clone(),
                        ty,
                        writes: node.is_store(),
                        statement: run.statement,
                        known: path.known.clone(),
                        needs: path.needs.clone(),
                        is_certain,
                    });
                }
            }
            _ => code
                .children()
                .into_iter()
                .for_each(|child| self.collect(child, path, accesses)),
        }
    }
}

fn replaced(code: Code, element: &Place, register: RegisterId) -> Code {
    let Code::Run(run) = code else {
        return code.map_children(&mut |child| replaced(child, element, register));
    };
    let place_of = |place: &Place| {
        if place.is_same_element(element) {
            Place::Register(register)
        } else {
            place.clone()
        }
    };
    Code::Run(Run {
        body: run
            .body
            .iter()
            .map(|node| node.map(place_of, Expr::clone, |id| id))
            .collect(),
        ..run
    })
}
