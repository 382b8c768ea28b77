//! The tree of loops that the phases of code generation hand to each other.
//!
//! Its shape is the same in all phases. What is known of a loop (`L`) and of a statement (`R`) is not:
//!
//! | After | `L` | `R` |
//! |---|---|---|
//! | IslAst, promotion | `ast::Planned` | `Run` |
//! | Vectorization, forwarding | `lower::Expanded` | `Run` |
//! | Lowering | [`crate::ir::Execution`] | [`crate::ir::Body`] |

use lory_scop::{Cond, Expr, LocalId, ReductionOperator, Type, Var};

use crate::place::{Place, RegisterId};

#[derive(Clone, Debug)]
pub enum Code<L, R> {
    Block(Vec<Code<L, R>>),
    /// Names a value for the rest of the block.
    Let(LocalId, Expr),
    /// Assigns a variable that may be assigned again.
    Set(LocalId, Expr),
    If(Cond, Box<Code<L, R>>, Box<Code<L, R>>),
    For(Box<For<L, R>>),
    /// Fresh registers for the code inside. Each lane and each unrolled copy of it gets its own.
    Declare(Vec<RegisterId>, Box<Code<L, R>>),
    /// One instance of a statement, or one in each lane.
    Run(R),
    /// Asks for a cache line that will be needed soon. The place need not exist.
    Prefetch(Place),
    Combine(Box<Combine>),
}

/// Folds a partial result of a reduction into the whole.
#[derive(Clone, Debug)]
pub struct Combine {
    pub operator: ReductionOperator,
    pub ty: Type,
    /// Without one, `to` is a partial result, and starts as the operator's identity.
    pub from: Option<Place>,
    pub to: Place,
}

#[derive(Clone, Debug)]
pub struct For<L, R> {
    pub var: LocalId,
    pub first: Expr,
    /// Included, if the steps reach it.
    pub last: Expr,
    pub step: i128,
    pub notes: L,
    pub body: Code<L, R>,
}

impl<L, R> For<L, R> {
    pub fn new(
        var: LocalId,
        first: impl Into<Expr>,
        last: impl Into<Expr>,
        step: i128,
        body: Code<L, R>,
    ) -> Self
    where
        L: Default,
    {
        For {
            var,
            first: first.into(),
            last: last.into(),
            step,
            notes: L::default(),
            body,
        }
    }

    pub fn with_notes(self, notes: L) -> Self {
        For { notes, ..self }
    }

    pub fn trip_count(&self) -> Option<i128> {
        let span = (&self.last - &self.first).as_constant()?;
        Some((span.div_euclid(self.step) + 1).max(0))
    }

    pub fn is_innermost(&self) -> bool {
        self.body.loops().next().is_none()
    }

    /// What holds in every iteration.
    pub fn bounds(&self) -> Cond {
        Cond::between(&self.first, &self.var.into(), &self.last)
    }
}

impl<L, R> From<For<L, R>> for Code<L, R> {
    fn from(inner: For<L, R>) -> Self {
        if inner.trip_count() == Some(0) || inner.body.is_empty() {
            Code::NOTHING
        } else {
            Code::For(Box::new(inner))
        }
    }
}

impl<L, R> Code<L, R> {
    pub const NOTHING: Self = Code::Block(Vec::new());

    pub fn block(parts: impl IntoIterator<Item = Self>) -> Self {
        let flat = parts.into_iter().flat_map(|part| match part {
            Code::Block(inner) => inner,
            other => vec![other],
        });
        let mut parts: Vec<Self> = flat.collect();
        if parts.len() == 1 {
            parts.remove(0)
        } else {
            Code::Block(parts)
        }
    }

    pub fn either(condition: Cond, then: Self, otherwise: Self) -> Self {
        match condition.as_constant() {
            Some(true) => then,
            Some(false) => otherwise,
            None if then.is_empty() && otherwise.is_empty() => Code::NOTHING,
            None => Code::If(condition, Box::new(then), Box::new(otherwise)),
        }
    }

    pub fn when(condition: Cond, then: Self) -> Self {
        Code::either(condition, then, Code::NOTHING)
    }

    pub fn declare(registers: Vec<RegisterId>, body: Self) -> Self {
        if registers.is_empty() {
            body
        } else {
            Code::Declare(registers, Box::new(body))
        }
    }

    /// The same node around changed children.
    pub fn map_children(self, change: &mut dyn FnMut(Self) -> Self) -> Self {
        match self {
            Code::Block(parts) => Code::block(parts.into_iter().map(change)),
            Code::If(condition, then, otherwise) => {
                Code::either(condition, change(*then), change(*otherwise))
            }
            Code::For(inner) => For {
                body: change(inner.body),
                ..*inner
            }
            .into(),
            Code::Declare(registers, body) => Code::declare(registers, change(*body)),
            leaf => leaf,
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Code::Block(parts) if parts.is_empty())
    }

    /// Whether it is a list of statements, with no loop, branch or variable.
    pub fn is_straight(&self) -> bool {
        self.walk()
            .all(|code| matches!(code, Code::Block(_) | Code::Declare(..) | Code::Run(_)))
    }

    pub fn children(&self) -> Vec<&Self> {
        match self {
            Code::Block(parts) => parts.iter().collect(),
            Code::If(_, then, otherwise) => vec![then, otherwise],
            Code::For(inner) => vec![&inner.body],
            Code::Declare(_, body) => vec![body],
            Code::Let(..) | Code::Set(..) | Code::Run(_) | Code::Prefetch(_) | Code::Combine(_) => {
                Vec::new()
            }
        }
    }

    /// This node and all below it, in the order of the text.
    pub fn walk(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            pending
                .pop()
                .inspect(|code| pending.extend(code.children().into_iter().rev()))
        })
    }

    pub fn runs(&self) -> impl Iterator<Item = &R> {
        self.walk().filter_map(|code| match code {
            Code::Run(run) => Some(run),
            _ => None,
        })
    }

    pub fn loops(&self) -> impl Iterator<Item = &For<L, R>> {
        self.walk().filter_map(|code| match code {
            Code::For(inner) => Some(&**inner),
            _ => None,
        })
    }

    pub fn declared_registers(&self) -> impl Iterator<Item = RegisterId> {
        self.walk().flat_map(|code| match code {
            Code::Declare(registers, _) => registers.clone(),
            _ => Vec::new(),
        })
    }

    fn defined_locals(&self) -> impl Iterator<Item = LocalId> {
        self.walk().filter_map(|code| match code {
            Code::For(inner) => Some(inner.var),
            Code::Let(var, _) | Code::Set(var, _) => Some(*var),
            _ => None,
        })
    }

    /// The first variable after all that it defines.
    pub fn unused_local(&self) -> LocalId {
        LocalId(self.defined_locals().max().map_or(0, |last| last.0 + 1))
    }

    /// Whether it gives a variable of `condition` another meaning.
    pub fn redefines(&self, condition: &Cond) -> bool {
        self.defined_locals()
            .any(|var| condition.uses(Var::Local(var)))
    }
}
