//! What is fixed at one point of the generated code, and which instances are left to run there.

use std::collections::BTreeMap;

use isl::{Result, Set};
use itertools::Itertools;
use lory_schedule::plan::ScheduleDim;
use lory_scop::{Assumption, Cond, Expr, LocalId, Polyhedron, Scop, Spaces, StmtId, Test, Var};

use super::hull;
use super::tree::{Code, For};

/// The integers from `first` to `last`.
#[derive(Clone)]
pub struct Span {
    pub first: Expr,
    pub last: Expr,
}

impl Span {
    pub fn starting_at(first: LocalId, length: u32) -> Span {
        Span {
            first: first.into(),
            last: Expr::from(first) + i128::from(length - 1),
        }
    }

    pub fn is_inhabited(&self) -> Cond {
        Cond::le(&self.first, &self.last)
    }

    pub fn contains(&self, value: &Expr) -> Cond {
        Cond::between(&self.first, value, &self.last)
    }

    pub fn equals(&self, other: &Span) -> Cond {
        Cond::equal(&self.first, &other.first).and(Cond::equal(&self.last, &other.last))
    }

    pub fn clamp(&self, value: Expr) -> Expr {
        Expr::min_of(Expr::max_of(value, self.first.clone()), self.last.clone())
    }

    pub fn for_each(&self, var: LocalId, body: Code) -> For {
        For::new(var, &self.first, &self.last, 1, body)
    }
}

/// The values of a schedule dimension to which some statements have been narrowed.
#[derive(Clone)]
struct Window {
    dim: ScheduleDim,
    statements: Vec<StmtId>,
    values: Span,
}

#[derive(Clone)]
pub struct Scope<'a> {
    scop: &'a Scop,
    /// The model's parameters, and the variables of the code around.
    pub spaces: Spaces,
    /// The variables in scope are those below this.
    pub locals: usize,
    context: Set,
    known: Cond,
    /// The values of the plan's loops around this point.
    pub frame: Vec<Expr>,
    /// What restricts each statement's domain here.
    limits: BTreeMap<StmtId, Cond>,
    /// What those limits come from, outermost first.
    windows: Vec<Window>,
}

impl<'a> Scope<'a> {
    pub fn outermost(scop: &'a Scop, conditions: &[Assumption], use_context: bool) -> Result<Self> {
        let tested = conditions.iter().filter_map(|assumption| {
            if let Test::Holds(condition) = &assumption.test {
                Some(condition.clone())
            } else {
                None
            }
        });
        let is_declared =
            |condition: &Cond| !condition.mentions(&|var| !scop.spaces.params().contains(&var));
        let (context, known) = if use_context {
            (scop.context.clone(), Cond::all(tested.filter(is_declared)))
        } else {
            (Set::universe(scop.spaces.param_space())?, Cond::TRUE)
        };
        let limits = scop.statement_ids().map(|id| (id, Cond::TRUE)).collect();
        Ok(Scope {
            scop,
            spaces: scop.spaces.clone(),
            locals: 0,
            context,
            known,
            frame: Vec::new(),
            limits,
            windows: Vec::new(),
        })
    }

    pub fn new_local(&mut self) -> Result<LocalId> {
        let id = LocalId(self.locals);
        self.spaces.declare(Var::Local(id), &format!("c{}", id.0))?;
        self.locals += 1;
        Ok(id)
    }

    pub fn new_locals<const N: usize>(&mut self) -> Result<[LocalId; N]> {
        let ids = self.unused_locals();
        for _ in ids {
            self.new_local()?;
        }
        Ok(ids)
    }

    /// Variables for code that has no scope of its own, since isl scans nothing inside it.
    pub fn unused_locals<const N: usize>(&self) -> [LocalId; N] {
        std::array::from_fn(|index| LocalId(self.locals + index))
    }

    /// Appends to `code` a `Let` for each end of `span`, and returns the span of those variables.
    pub fn name_span(&mut self, span: Span, code: &mut Vec<Code>) -> Result<Span> {
        let [first, last] = self.new_locals()?;
        code.extend([Code::Let(first, span.first), Code::Let(last, span.last)]);
        Ok(Span {
            first: first.into(),
            last: last.into(),
        })
    }

    pub fn learn(&mut self, fact: Cond) {
        self.known = self.known.clone().and(fact);
    }

    /// The convex part of what is known, which is all that isl makes good use of.
    pub fn context(&self) -> Result<Set> {
        let convex = Polyhedron::new(&self.known).project(&|_| true).condition();
        self.context
            .clone()
            .intersect(self.spaces.param_set(&convex)?)
    }

    /// Keeps the instances of `statements` at which `dim` is from `first` to `last`.
    pub fn narrow(
        &mut self,
        statements: &[StmtId],
        dim: &ScheduleDim,
        first: impl Into<Expr>,
        last: impl Into<Expr>,
    ) {
        let (first, last) = (first.into(), last.into());
        for id in statements {
            let limit = if first == last {
                Cond::equal(&dim[id], &first)
            } else {
                Cond::between(&first, &dim[id], &last)
            };
            self.limits.insert(*id, self.limits[id].clone().and(limit));
        }
        self.windows.push(Window {
            dim: dim.clone(),
            statements: statements.to_vec(),
            values: Span { first, last },
        });
    }

    /// What the loops and tiles around this point require of a statement's iterators.
    pub fn limits(&self, id: StmtId) -> &Cond {
        &self.limits[&id]
    }

    pub fn domain(&self, id: StmtId) -> Result<Set> {
        let statement = &self.scop.statements[id];
        self.spaces
            .restrict(&statement.domain, &statement.counters(), &self.limits[&id])
    }

    fn pieces(&self, id: StmtId) -> Result<Vec<Polyhedron>> {
        let whole = self.scop.polyhedra(&self.scop.statements[id])?;
        Ok(whole
            .iter()
            .map(|piece| piece.and(&self.limits[&id]))
            .collect())
    }

    /// Bounds on the values that `dim` takes here.
    pub fn range(&self, statements: &[StmtId], dim: &ScheduleDim) -> Result<Span> {
        let (mut lows, mut highs, mut all) = (Vec::new(), Vec::new(), Vec::new());
        let is_known = |var: Var| !var.is_counter();
        for id in statements {
            let pieces = self.pieces(*id)?;
            let found = Polyhedron::extremes(&pieces, &dim[id], &is_known);
            all.extend(pieces.into_iter().map(|piece| (piece, dim[id].clone())));
            let (low, high) =
                found.ok_or(isl::Error::Failed("a tiled dimension has no bound".into()))?;
            lows.push(low);
            highs.push(high);
        }
        let mut first = Expr::least(lows).unwrap_or_default();
        let mut last = Expr::greatest(highs).unwrap_or_default();
        // A statement or a piece that has no instance here still has bounds, which may lie far outside.
        let window = self.windows.iter().rfind(|window| {
            window.dim == *dim && statements.iter().all(|id| window.statements.contains(id))
        });
        if let Some(window) = window.filter(|_| all.len() > 1) {
            first = Expr::max_of(first, window.values.first.clone());
            last = Expr::min_of(last, window.values.last.clone());
            return Ok(Span { first, last });
        }
        Ok(hull::narrowed(Span { first, last }, &all, &is_known))
    }

    /// Holds wherever one of `statements` has an instance here.
    pub fn may_run(&self, statements: &[StmtId]) -> Result<Cond> {
        let known = Polyhedron::new(&self.known);
        let shadow = |piece: Polyhedron| {
            let condition = piece.project(&|var| !var.is_counter()).condition();
            Cond::all(
                condition
                    .conjuncts()
                    .iter()
                    .filter(|part| !known.implies(part))
                    .cloned(),
            )
        };
        let pieces: Vec<_> = statements.iter().map(|&id| self.pieces(id)).try_collect()?;
        Ok(Cond::any(pieces.into_iter().flatten().map(shadow)))
    }
}
