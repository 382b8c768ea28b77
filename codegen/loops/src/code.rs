//! The tree of loops that the phases of code generation hand to each other.

use lory_scop::plan::{Mode, ScheduleDim, Sharing};
use lory_scop::{
    ArrayId, Cond, Expr, LocalId, Node, Operation, ReductionOperator, StmtId, Type, Var, index_type,
};

index_type!(RegisterId => Register);

#[derive(Clone, Copy, Debug)]
pub struct Register {
    pub ty: Type,
    pub lanes: u32,
}

#[derive(Clone, Debug)]
pub enum Code {
    Block(Vec<Code>),
    /// Names a value for the rest of the block.
    Let(LocalId, Expr),
    /// Assigns a variable that may be assigned again.
    Set(LocalId, Expr),
    If(Cond, Box<Code>, Box<Code>),
    For(Box<For>),
    /// Fresh registers for the code inside. Iterations that run in lockstep each get their own.
    Declare(Vec<RegisterId>, Box<Code>),
    Run(Run),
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
pub struct For {
    pub var: LocalId,
    pub first: Expr,
    /// Included, if the steps reach it.
    pub last: Expr,
    pub step: i128,
    pub mode: Mode,
    pub parallelism: Parallelism,
    pub threads: Option<Sharing>,
    /// The body runs once for each thread's chunk of iterations: from `var` to this.
    pub chunk_last: Option<LocalId>,
    /// LLVM should neither vectorize nor unroll it.
    pub is_final: bool,
    /// The schedule dimension that it scans; empty for a loop over tiles.
    pub schedule: ScheduleDim,
    /// For a loop over tiles, the schedule dimension that they cut.
    pub tiled: Option<ScheduleDim>,
    /// For a loop over whole strips of jammed iterations, that each lies within the original bounds.
    pub strip_fits: Cond,
    pub body: Code,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parallelism {
    None,
    /// Only the updates of reductions cross its iterations.
    Reduction,
    Full,
}

/// One instance of a statement, or one in each lane.
#[derive(Clone, Debug)]
pub struct Run {
    pub statement: StmtId,
    /// The statement's iterators; empty for code that only moves its data.
    pub instance: Vec<Expr>,
    pub body: Vec<Node<Place>>,
    pub lanes: u32,
    /// The lanes that are within their loop, of which there is at least one. Registers need not keep the rest.
    pub in_loop: Cond,
    /// The lanes that run, of those.
    pub active: Cond,
    /// The lanes whose results are used. The others access memory all the same, but raise no exception.
    pub used: Cond,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Element {
        array: ArrayId,
        subscripts: Vec<Expr>,
        /// A byte and a word that start at one address are different elements.
        ty: Type,
        align: u32,
    },
    /// The node has the address.
    Anywhere {
        array: ArrayId,
        align: u32,
    },
    Register(RegisterId),
    /// In the thread's scratch buffer, and aligned like its type.
    Scratch {
        offset: Expr,
    },
}

impl Place {
    pub fn array(&self) -> Option<ArrayId> {
        match self {
            Place::Element { array, .. } | Place::Anywhere { array, .. } => Some(*array),
            _ => None,
        }
    }

    pub fn register(&self) -> Option<RegisterId> {
        if let Place::Register(id) = self {
            Some(*id)
        } else {
            None
        }
    }

    pub fn exprs(&self) -> &[Expr] {
        match self {
            Place::Element { subscripts, .. } => subscripts,
            Place::Scratch { offset } => std::slice::from_ref(offset),
            _ => &[],
        }
    }

    pub fn map(&self, change: &dyn Fn(&Expr) -> Expr) -> Place {
        match self {
            Place::Element {
                array,
                subscripts,
                ty,
                align,
            } => Place::Element {
                array: *array,
                subscripts: subscripts.iter().map(change).collect(),
                ty: *ty,
                align: *align,
            },
            Place::Scratch { offset } => Place::Scratch {
                offset: change(offset),
            },
            other => other.clone(),
        }
    }

    pub fn is_same_element(&self, other: &Place) -> bool {
        matches!((self, other), (Place::Element { ty: a, .. }, Place::Element { ty: b, .. }) if a == b)
            && self.array() == other.array()
            && self.exprs() == other.exprs()
    }
}

impl Run {
    pub fn new(statement: StmtId, body: Vec<Node<Place>>, lanes: u32) -> Run {
        let (in_loop, active, used) = (Cond::TRUE, Cond::TRUE, Cond::TRUE);
        Run {
            statement,
            instance: Vec::new(),
            body,
            lanes,
            in_loop,
            active,
            used,
        }
    }

    /// On behalf of `statement`.
    pub fn copy(statement: StmtId, from: Place, to: Place, ty: Type, lanes: u32) -> Code {
        let load = Node::Load {
            place: from,
            ty,
            address: None,
            guard: None,
        };
        Code::Run(Run::new(
            statement,
            vec![
                load,
                Node::Store {
                    place: to,
                    value: lory_scop::NodeId(0),
                    address: None,
                    guard: None,
                },
            ],
            lanes,
        ))
    }

    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.body.iter().filter_map(Node::place)
    }
}

impl For {
    pub fn new(
        var: LocalId,
        first: impl Into<Expr>,
        last: impl Into<Expr>,
        step: i128,
        body: Code,
    ) -> For {
        let (first, last) = (first.into(), last.into());
        For {
            var,
            first,
            last,
            step,
            mode: Mode::Sequential,
            parallelism: Parallelism::None,
            threads: None,
            chunk_last: None,
            is_final: true,
            schedule: ScheduleDim::new(),
            tiled: None,
            strip_fits: Cond::TRUE,
            body,
        }
    }

    pub fn trip_count(&self) -> Option<i128> {
        Some(
            ((&self.last - &self.first)
                .as_constant()?
                .div_euclid(self.step)
                + 1)
            .max(0),
        )
    }

    pub fn is_innermost(&self) -> bool {
        !self.body.any(&|code| matches!(code, Code::For(_)))
    }

    /// What holds in every iteration.
    pub fn bounds(&self) -> Cond {
        Cond::between(&self.first, &self.var.into(), &self.last)
    }
}

impl From<For> for Code {
    fn from(inner: For) -> Code {
        if inner.trip_count() == Some(0) || inner.body.is_empty() {
            Code::NOTHING
        } else {
            Code::For(Box::new(inner))
        }
    }
}

impl Code {
    pub const NOTHING: Code = Code::Block(Vec::new());

    pub fn block(parts: impl IntoIterator<Item = Code>) -> Code {
        let flat = parts.into_iter().flat_map(|part| {
            if let Code::Block(inner) = part {
                inner
            } else {
                vec![part]
            }
        });
        let mut parts: Vec<Code> = flat.collect();
        if parts.len() == 1 {
            parts.remove(0)
        } else {
            Code::Block(parts)
        }
    }

    pub fn either(condition: Cond, then: Code, otherwise: Code) -> Code {
        match condition.as_constant() {
            Some(true) => then,
            Some(false) => otherwise,
            None if then.is_empty() && otherwise.is_empty() => Code::NOTHING,
            None => Code::If(condition, Box::new(then), Box::new(otherwise)),
        }
    }

    pub fn when(condition: Cond, then: Code) -> Code {
        Code::either(condition, then, Code::NOTHING)
    }

    pub fn declare(registers: Vec<RegisterId>, body: Code) -> Code {
        if registers.is_empty() {
            body
        } else {
            Code::Declare(registers, Box::new(body))
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Code::Block(parts) if parts.is_empty())
    }

    pub fn children(&self) -> Vec<&Code> {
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

    pub fn sharing(&self) -> Option<&Sharing> {
        if let Code::For(inner) = self {
            inner.threads.as_ref()
        } else {
            None
        }
    }

    /// Whether it has an operation that can raise a floating-point exception.
    pub fn may_raise(&self, operations: &[Operation]) -> bool {
        self.runs()
            .flat_map(|run| &run.body)
            .any(|node| node.may_raise(operations))
    }

    pub fn uses_scratch(&self) -> bool {
        self.runs()
            .flat_map(Run::places)
            .any(|place| matches!(place, Place::Scratch { .. }))
    }

    /// Whether it uses the scratch buffer outside its threaded loops.
    pub fn uses_callers_scratch(&self) -> bool {
        match self {
            Code::Run(_) => self.uses_scratch(),
            _ => {
                self.sharing().is_none()
                    && self.children().into_iter().any(Code::uses_callers_scratch)
            }
        }
    }

    fn defined_locals(&self) -> impl Iterator<Item = LocalId> {
        self.walk().filter_map(|code| match code {
            Code::For(inner) => Some(inner.var),
            Code::Let(var, _) | Code::Set(var, _) => Some(*var),
            _ => None,
        })
    }

    /// The number of the first variable after all that it defines.
    pub fn unused_local(&self) -> usize {
        self.defined_locals()
            .map(|var| var.0 + 1)
            .max()
            .unwrap_or(0)
    }

    /// Whether it gives a variable of `condition` another meaning.
    pub fn redefines(&self, condition: &Cond) -> bool {
        self.defined_locals()
            .any(|var| condition.uses(Var::Local(var)))
    }

    /// The same node around changed children.
    pub fn map_children(self, change: &mut dyn FnMut(Code) -> Code) -> Code {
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

    /// This node and all below it, in the order of the text.
    pub fn walk(&self) -> impl Iterator<Item = &Code> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            pending
                .pop()
                .inspect(|code| pending.extend(code.children().into_iter().rev()))
        })
    }

    pub fn any(&self, test: &dyn Fn(&Code) -> bool) -> bool {
        self.walk().any(test)
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.walk().filter_map(|code| {
            if let Code::Run(run) = code {
                Some(run)
            } else {
                None
            }
        })
    }

    pub fn visit_exprs(&self, visit: &mut dyn FnMut(&Expr)) {
        for code in self.walk() {
            match code {
                Code::Let(_, value) | Code::Set(_, value) => visit(value),
                Code::If(condition, ..) => condition.visit_exprs(visit),
                Code::For(inner) => {
                    [&inner.first, &inner.last]
                        .into_iter()
                        .for_each(&mut *visit);
                    inner
                        .threads
                        .iter()
                        .for_each(|sharing| sharing.is_worth.visit_exprs(visit));
                }
                Code::Combine(step) => step.to.exprs().iter().for_each(&mut *visit),
                Code::Prefetch(place) => place.exprs().iter().for_each(&mut *visit),
                Code::Run(run) => {
                    [&run.in_loop, &run.active, &run.used]
                        .iter()
                        .for_each(|mask| mask.visit_exprs(visit));
                    run.places().flat_map(Place::exprs).for_each(&mut *visit);
                    run.body
                        .iter()
                        .filter_map(|node| {
                            if let Node::Index(expr, _) = node {
                                Some(expr)
                            } else {
                                None
                            }
                        })
                        .for_each(&mut *visit);
                }
                Code::Block(_) | Code::Declare(..) => {}
            }
        }
    }
}
