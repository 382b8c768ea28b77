//! Small random loop nests, and their models.

use itertools::Itertools;
use lory_scop::{
    Access, AccessId, AccessKind, Accumulation, Array, ArrayId, Cond, DomainLoop, Expr, IrValue,
    LoopId, Node, NodeId, Operation, OperationClass, OperationId, Param, ParamId, ParamSource,
    ReductionOperator, Scop, Spaces, Statement, Storage, Type, Var, counters,
};
use proptest::prelude::*;

const SIZE: ParamId = ParamId(0);
const ELEMENT: Type = Type::Int(64);
const ARRAYS: usize = 3;
const LOOPS: usize = 6;

/// The loops around each statement.
const SHAPES: [&[&[usize]]; 7] = [
    &[&[0, 1]],
    &[&[0, 1, 2]],
    &[&[0, 1], &[0, 1]],
    &[&[0, 1], &[0, 2]],
    &[&[0, 1], &[2, 3]],
    &[&[0], &[0, 1], &[0]],
    &[&[0, 1], &[0, 1, 2]],
];

/// An element of a matrix. Each subscript is the counter at some depth, or zero beyond the
/// innermost loop, plus an offset.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Element {
    pub array: usize,
    pub subscripts: [(usize, i128); 2],
}

/// `target = a * b`, or `target += a * b`.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub loops: &'static [usize],
    pub target: Element,
    pub factors: [Element; 2],
    pub accumulates: bool,
}

/// Each loop runs from zero to below the size. A triangular one ends at the counter around it instead.
#[derive(Clone, Debug)]
pub struct Nest {
    pub assignments: Vec<Assignment>,
    pub triangular: [bool; LOOPS],
}

pub fn nest() -> impl Strategy<Value = Nest> {
    let assignment = |&loops: &&'static [usize]| {
        let depth = prop_oneof![7 => 0..loops.len(), 1 => Just(loops.len())];
        let subscript = (depth, prop_oneof![2 => Just(0), 1 => -1..=1i128]);
        let element = (0..ARRAYS, prop::array::uniform2(subscript))
            .prop_map(|(array, subscripts)| Element { array, subscripts });
        (prop::array::uniform3(element), any::<bool>()).prop_map(
            move |([target, a, b], accumulates)| Assignment {
                loops,
                target,
                factors: [a, b],
                accumulates,
            },
        )
    };
    let assignments = prop::sample::select(&SHAPES[..])
        .prop_flat_map(move |shape| shape.iter().map(assignment).collect_vec());
    (
        assignments,
        prop::array::uniform(prop::bool::weighted(0.25)),
    )
        .prop_map(|(assignments, triangular)| Nest {
            assignments,
            triangular,
        })
}

impl Assignment {
    /// Each with whether it is written.
    pub fn elements(&self) -> Vec<(Element, bool)> {
        let reads = self
            .factors
            .into_iter()
            .chain(self.accumulates.then_some(self.target));
        reads
            .map(|element| (element, false))
            .chain([(self.target, true)])
            .collect()
    }

    fn body(&self) -> Vec<Node<AccessId>> {
        let load = |id| Node::Load {
            place: AccessId(id),
            ty: ELEMENT,
            address: None,
            guard: None,
        };
        let apply = |id, operands: [usize; 2]| Node::Apply {
            operation: OperationId(id),
            operands: operands.map(NodeId).into(),
            guard: None,
        };
        let mut body = vec![load(0), load(1), apply(0, [0, 1])];
        if self.accumulates {
            body.extend([load(2), apply(1, [3, 2])]);
        }
        let (place, value) = (AccessId(self.elements().len() - 1), NodeId(body.len() - 1));
        body.push(Node::Store {
            place,
            value,
            address: None,
            guard: None,
        });
        body
    }
}

impl Nest {
    /// Without a size, it is a parameter.
    pub fn model(&self, size: Option<i128>) -> isl::Result<Scop> {
        let mut spaces = Spaces::new(&isl::Ctx::new())?;
        spaces.declare(Var::Param(SIZE), "n")?;
        let size = size.map_or(Expr::from(SIZE), Expr::from);
        let param = |name, ty| Param {
            name,
            ty,
            source: ParamSource::Input(IrValue(0)),
            bits: 32,
        };
        let bases = (0..ARRAYS).map(|id| param(format!("base{id}"), Type::Pointer { bytes: 8 }));
        let array = |id| Array {
            name: format!("A{id}"),
            storage: Storage::Memory {
                base: ParamId(id + 1),
            },
            strides: vec![(&size + 2) * 8, 8.into()],
            unit: 8,
            extents: vec![((-1).into(), size.clone()); 2],
        };
        let source_loop = |id| {
            let user = self
                .assignments
                .iter()
                .find(|assignment| assignment.loops.contains(&id));
            DomainLoop {
                name: format!("i{id}"),
                nest: LoopId(user.map_or(id, |user| user.loops[0])),
                source: None,
                implicit: false,
                jammed: 1,
                is_unblocked: false,
            }
        };
        let statements =
            (0..self.assignments.len()).map(|position| self.statement(&spaces, &size, position));
        let scop = Scop {
            function: "kernel".into(),
            name: "entry---exit".into(),
            params: std::iter::once(param("n".into(), Type::INDEX))
                .chain(bases)
                .collect(),
            loops: (0..LOOPS).map(source_loop).collect(),
            arrays: (0..ARRAYS).map(array).collect(),
            operations: vec![
                operation(OperationClass::Multiply, None),
                operation(
                    OperationClass::Simple,
                    Some(Accumulation {
                        operator: ReductionOperator::Add,
                        operands: &[0, 1],
                    }),
                ),
            ],
            statements: statements.try_collect()?,
            context: spaces.param_set(&Cond::le(1, SIZE))?,
            assumptions: Vec::new(),
            results: Vec::new(),
            read_only_scalars: Vec::new(),
            transients: Vec::new(),
            spaces,
        };
        assert_eq!(lory_scop::verify(&scop), [""; 0]);
        Ok(scop)
    }

    fn statement(&self, spaces: &Spaces, size: &Expr, position: usize) -> isl::Result<Statement> {
        let assignment = &self.assignments[position];
        let loops = assignment.loops.iter().copied().map(LoopId).collect_vec();
        let bounds = loops.iter().enumerate().map(|(depth, &id)| {
            let last = if depth > 0 && self.triangular[id.0] {
                loops[depth - 1].into()
            } else {
                size - 1
            };
            Cond::between(0, &id.into(), last)
        });
        let name = format!("S{position}");
        let domain = spaces.restrict(
            &spaces.universe(loops.len())?,
            &counters(&loops),
            &Cond::all(bounds),
        )?;
        let subscript = |(depth, offset): (usize, i128)| {
            loops.get(depth).map_or(0.into(), |&id| Expr::from(id)) + offset
        };
        let access = |(element, writes): (Element, bool)| Access {
            array: ArrayId(element.array),
            kind: if writes {
                AccessKind::MustWrite
            } else {
                AccessKind::Read
            },
            subscripts: Some(element.subscripts.map(subscript).into()),
            ty: ELEMENT,
            align: 8,
            domain: None,
        };
        Ok(Statement {
            domain: domain.set_tuple_name(&name)?,
            accesses: assignment.elements().into_iter().map(access).collect(),
            body: assignment.body(),
            origin: IrValue(0),
            name,
            loops,
            position,
        })
    }
}

fn operation(class: OperationClass, reduction: Option<Accumulation>) -> Operation {
    Operation {
        name: format!("{class:?}"),
        template: IrValue(0),
        field: None,
        sub_region: None,
        ty: ELEMENT,
        class,
        widens: true,
        speculatable: true,
        exceptions: lory_scop::FloatExceptions::Never,
        is_unfused: false,
        has_effects: false,
        thread_bound: false,
        is_libm_sqrt: false,
        reduction,
    }
}
