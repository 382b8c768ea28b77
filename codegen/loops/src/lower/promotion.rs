//! Scalar promotion: keeps an element in a register throughout a loop that does not move it. LLVM cannot, since it
//! does not know that the other subscripts differ.
//!
//! ```text
//! for (k = 0; k < i; k++)          if (0 < i) r = x[i];
//!   x[i] -= L[i][k] * x[k];        for (k = 0; k < i; k++) r -= L[i][k] * x[k];
//!                                  if (0 < i) x[i] = r;
//! ```
//!
//! The new load and store have the conditions under which the loop is certain to touch the element.

use itertools::Itertools;
use lory_schedule::plan::Mode;
use lory_scop::{Cond, Expr, LocalId, Node, Polyhedron, StmtId, Type, Var};

use super::context::{Context, are_apart};
use crate::ast::tree::{Code, For, Parallelism};
use crate::place::{Place, Registers, Role};
use crate::run::Run;

const MAX_PER_LOOP: usize = 16;

/// `known` holds throughout `code`.
pub fn promote(
    code: Code,
    context: Context,
    registers: &mut Registers,
    known: &Polyhedron,
) -> Code {
    let mut promoter = Promoter {
        context,
        registers,
        jammed: Vec::new(),
    };
    promoter.visit(code, known)
}

struct Promoter<'a> {
    context: Context<'a>,
    registers: &'a mut Registers,
    /// The loops around that will be unrolled and jammed, though their iterations depend on each other.
    jammed: Vec<LocalId>,
}

/// The way from the start of a loop to a point in it.
#[derive(Clone)]
struct Path {
    /// Holds at that point.
    known: Polyhedron,
    /// The loop-invariant conditions for reaching that point.
    needs: Vec<Cond>,
    /// The point is reached whenever `needs` hold.
    is_certain: bool,
    /// The variables that change within the loop.
    changing: Vec<LocalId>,
}

/// One access to an array within a loop.
#[derive(Clone)]
struct Access {
    place: Place,
    ty: Type,
    writes: bool,
    statement: StmtId,
    path: Path,
}

/// `known` without its facts about `var`, which is being redefined. Variables are numbered by depth, so ids are reused.
fn forgetting(known: &Polyhedron, var: LocalId) -> Polyhedron {
    known.clone().project(&|other| other != Var::Local(var))
}

impl Path {
    fn changes(&self, var: Var) -> bool {
        matches!(var, Var::Local(id) if self.changing.contains(&id))
    }

    fn under(&self, condition: &Cond) -> Path {
        let mut path = self.clone();
        let conjuncts = condition.conjuncts().iter();
        for conjunct in conjuncts.filter(|conjunct| !self.known.implies(conjunct)) {
            if conjunct.mentions(&|var| self.changes(var)) {
                path.is_certain = false
            } else {
                path.needs.push(conjunct.clone())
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
        for access in self.promotable(&inner, known) {
            let id = self.registers.add(access.ty, 1, Role::Promoted);
            registers.push(id);
            let (element, register) = (&access.place, Place::Register(id));
            let replaced = |place: &Place| match place.is_same_element(element) {
                true => register.clone(),
                false => place.clone(),
            };
            inner.body = inner.body.map_runs(&|run| run.map_places(replaced));
            let copy = |from: &Place, to: &Place| {
                let copy = Run::copy(access.statement, from.clone(), to.clone(), access.ty, 1);
                Code::when(Cond::all(access.path.needs.clone()), copy)
            };
            before.push(copy(element, &register));
            after.extend(access.writes.then(|| copy(&register, element)));
        }
        let depth = self.jammed.len();
        let notes = &inner.notes;
        if matches!(notes.mode, Mode::Jammed { .. }) && notes.parallelism != Parallelism::Full {
            self.jammed.push(inner.var);
        }
        let inside = forgetting(known, inner.var).and(&inner.bounds());
        inner.body = self.visit(inner.body, &inside);
        self.jammed.truncate(depth);
        let code = before.into_iter().chain([inner.into()]).chain(after);
        Code::declare(registers, Code::block(code))
    }

    /// One access for each element to promote. It is a write if the loop has any to that element.
    fn promotable(&self, inner: &For, known: &Polyhedron) -> Vec<Access> {
        let stands_still = |place: &Place| {
            matches!(place, Place::Element { .. }) && !place.uses(Var::Local(inner.var))
        };
        if inner.notes.threads.is_some()
            || !inner.body.places().any(stands_still)
            || inner.body.walk().any(hinders_promotion)
        {
            return Vec::new();
        }
        let start = Path {
            known: known.clone(),
            needs: Vec::new(),
            is_certain: true,
            changing: Vec::new(),
        };
        let mut accesses = Vec::new();
        self.collect(&inner.body, &start.inside(inner), &mut accesses);
        let nested = inner.body.loops().map(|nested| Var::Local(nested.var));
        let nested = nested.collect_vec();
        let is_fixed =
            |place: &Place| stands_still(place) && !nested.iter().any(|&var| place.uses(var));
        let mut chosen: Vec<Access> = Vec::new();
        for access in &accesses {
            let is_chosen = |earlier: &Access| earlier.place.is_same_element(&access.place);
            if access.path.is_certain
                && is_fixed(&access.place)
                && chosen.len() < MAX_PER_LOOP
                && !chosen.iter().any(is_chosen)
                && self.can_stand_for_element(access, &accesses, inner)
            {
                chosen.push(access.clone());
            }
        }
        chosen
    }

    /// Whether to promote the element of `access`, under that access's conditions. `all` are those of `inner`.
    fn can_stand_for_element(&self, access: &Access, all: &[Access], inner: &For) -> bool {
        let place = &access.place;
        let (same, others): (Vec<&Access>, Vec<&Access>) = all
            .iter()
            .filter(|other| other.place.array() == place.array())
            .partition(|other| other.place.is_same_element(place));
        let is_written = same.iter().any(|other| other.writes);
        // LLVM hoists a load from an array that the loop does not write.
        let is_wanted = if is_written {
            access.writes
        } else {
            inner.is_innermost() && others.iter().any(|other| other.writes)
        };
        // The register is loaded under the conditions of `access`, so every other access to the element must have them too.
        let covers = |other: &&Access| {
            let mut needs = access.path.needs.iter();
            needs.all(|need| other.path.needs.contains(need))
        };
        // The jammed copies would each have a register, so they must have different elements.
        let suits_jam =
            self.jammed.is_empty() || (others.is_empty() && tells_apart(place, &self.jammed));
        let misses_element = |other: &&Access| {
            self.context.is_one_cell(&other.place, other.ty)
                && are_apart(place, &other.place, &other.path.known)
        };
        let mut conflicting = others.iter().filter(|other| is_written || other.writes);
        is_wanted
            && same.iter().all(covers)
            && suits_jam
            && self.context.is_one_cell(place, access.ty)
            && conflicting.all(misses_element)
    }

    fn collect(&self, code: &Code, path: &Path, accesses: &mut Vec<Access>) {
        match code {
            Code::If(condition, then, otherwise) => {
                self.collect(then, &path.under(condition), accesses);
                self.collect(otherwise, &path.under(&!condition.clone()), accesses);
            }
            Code::For(inner) => self.collect(&inner.body, &path.inside(inner), accesses),
            Code::Run(run) => {
                for (id, node) in run.nodes() {
                    let Some(place) = node.place().filter(|place| place.array().is_some()) else {
                        continue;
                    };
                    let mut path = path.clone();
                    path.is_certain &=
                        node.guard().is_none() && !matches!(node, Node::Touch { .. });
                    accesses.push(Access {
                        place: place.clone(),
                        ty: self.context.type_of(run, id),
                        writes: node.is_store(),
                        statement: run.statement,
                        path,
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

/// Whether different values of `vars` always give different elements. For `i` and `j`, `x[i][j]` does and `x[i + j]`
/// does not.
fn tells_apart(place: &Place, vars: &[LocalId]) -> bool {
    let gives_one = |subscript: &Expr| {
        let used = vars.iter().filter(|&&var| subscript.uses(Var::Local(var)));
        used.exactly_one().ok().filter(|_| subscript.is_linear())
    };
    match place.exprs().iter().find_map(gives_one) {
        Some(known) => {
            let rest = vars.iter().copied().filter(|var| var != known);
            tells_apart(place, &rest.collect_vec())
        }
        None => vars.is_empty(),
    }
}

/// Tiles, kernels and threads, whose variables and accesses a `Path` does not follow.
fn hinders_promotion(code: &Code) -> bool {
    match code {
        Code::Let(..) | Code::Set(..) | Code::Combine(_) => true,
        Code::For(inner) => inner.notes.threads.is_some(),
        Code::Run(run) => run.lanes > 1,
        _ => false,
    }
}
