//! The nests to lower: random ones, classic kernels, and variations on their bodies.

use lory_properties::nests::{Assignment, Element, Nest, nest};
use lory_scop::{
    Access, AccessId, AccessKind, Array, ArrayId, Cond, Expr, FloatExceptions, IrValue, Node,
    NodeId, Operation, OperationClass, OperationId, ParamId, Scop, Statement, Storage, Type,
};
use proptest::prelude::*;

/// The size, and then the three arrays' addresses, which are aligned in different ways.
pub fn params(size: i128) -> [i128; 4] {
    [size, 0x10_0000, 0x20_0008, 0x30_0018]
}

/// A depth beyond every nest, which gives the subscript zero.
const NONE: usize = 3;

fn element(array: usize, row: usize, column: usize) -> Element {
    Element {
        array,
        subscripts: [(row, 0), (column, 0)],
    }
}

fn single(
    loops: &'static [usize],
    target: Element,
    factors: [Element; 2],
    accumulates: bool,
) -> Nest {
    Nest {
        assignments: vec![Assignment {
            loops,
            target,
            factors,
            accumulates,
        }],
        triangular: Default::default(),
    }
}

/// `A0[i][j] += A1[i][k] * A2[k][j]`, given the depths of those three loops.
pub fn product([i, j, k]: [usize; 3]) -> Nest {
    single(
        &[0, 1, 2],
        element(0, i, j),
        [element(1, i, k), element(2, k, j)],
        true,
    )
}

/// `A0[0][0] += A1[i][j] * A2[i][j]`
pub fn dot_product() -> Nest {
    single(
        &[0, 1],
        element(0, NONE, NONE),
        [element(1, 0, 1), element(2, 0, 1)],
        true,
    )
}

/// `A0[i][j] = A1[i][j] * A2[i][j]`, on a square or a triangle.
pub fn elementwise() -> impl Strategy<Value = Nest> {
    let [target, a, b] = [0, 1, 2].map(|array| element(array, 0, 1));
    prop::array::uniform(prop::bool::ANY).prop_map(move |triangular| Nest {
        triangular,
        ..single(&[0, 1], target, [a, b], false)
    })
}

/// A recurrence along each row, after a statement that runs even for an empty row.
pub fn scaled_recurrence() -> Nest {
    let (factor, diagonal) = (element(2, NONE, 0), element(1, 0, 0));
    let previous = Element {
        array: 0,
        subscripts: [(0, 0), (1, -1)],
    };
    let mut nest = single(&[0], factor, [diagonal; 2], false);
    let recurrence = single(&[0, 1], element(0, 0, 1), [factor, previous], false);
    nest.assignments.extend(recurrence.assignments);
    nest
}

/// In any loop order, on triangles, with transposed operands, and in place as in a factorization.
pub fn products() -> impl Strategy<Value = Nest> {
    let depths = Just(vec![0, 1, 2]).prop_shuffle();
    let triangular = prop::array::uniform(prop::bool::weighted(0.4));
    let rarely = || prop::array::uniform3(prop::bool::weighted(0.15));
    (depths, triangular, rarely(), rarely()).prop_map(
        |(depths, triangular, transposed, in_place)| {
            let mut nest = Nest {
                triangular,
                ..product([depths[0], depths[1], depths[2]])
            };
            let Assignment {
                target,
                factors: [a, b],
                ..
            } = &mut nest.assignments[0];
            for (position, element) in [target, a, b].into_iter().enumerate() {
                if transposed[position] {
                    element.subscripts.reverse();
                }
                if in_place[position] {
                    element.array = 0;
                }
            }
            nest
        },
    )
}

/// Few random nests have a recurrence, a sum or an element that stands still in a loop.
fn classics() -> impl Strategy<Value = Nest> {
    let neighbour = |i, j| Element {
        array: 0,
        subscripts: [(0, i), (1, j)],
    };
    let (matrix, vector) = (element(1, 0, 1), |array, depth| element(array, NONE, depth));
    let nests = vec![
        // A relaxation in place, and a recurrence along each row.
        single(
            &[0, 1],
            neighbour(0, 0),
            [neighbour(-1, 0), neighbour(0, -1)],
            true,
        ),
        single(&[0, 1], neighbour(0, 0), [matrix, neighbour(0, -1)], false),
        // A matrix times a vector, its transpose times one, and a substitution in place.
        single(&[0, 1], vector(0, 0), [matrix, vector(2, 1)], true),
        single(&[0, 1], vector(0, 1), [matrix, vector(2, 0)], true),
        single(&[0, 1], vector(0, 0), [matrix, vector(0, 1)], true),
        dot_product(),
    ];
    (
        prop::sample::select(nests),
        prop::array::uniform(prop::bool::weighted(0.3)),
    )
        .prop_map(|(nest, triangular)| Nest { triangular, ..nest })
}

pub fn any() -> impl Strategy<Value = Nest> {
    prop_oneof![4 => nest(), 1 => products(), 3 => classics(), 1 => elementwise()]
}

/// Changes to the model of a nest, each of whose statements is `target = a * b` or `target += a * b`.
#[derive(Clone, Debug)]
pub struct Variation {
    /// The data are `double`s, so sums keep their order and operations can raise exceptions.
    pub is_float: bool,
    /// For each array, what its last subscript is multiplied by.
    pub strides: [i128; 3],
    pub body: BodyChange,
    pub cut: Cut,
}

/// What remains of the deepest statement's domain.
#[derive(Clone, Copy, Debug)]
pub enum Cut {
    All,
    /// Its innermost counter is below the next one, so that loop is sometimes empty.
    BelowDiagonal,
    /// Its innermost and outermost counters add up to the size or more, so a lower bound falls.
    BeyondAntidiagonal,
}

#[derive(Clone, Copy, Debug)]
pub enum BodyChange {
    None,
    /// `a` is multiplied by a scalar first.
    Scaled,
    /// The rest runs only where a test of `a` holds.
    Guarded,
    /// A statement of its own computes `a * b`, into a scalar temporary.
    ThroughTemporary,
}

pub fn variation() -> impl Strategy<Value = Variation> {
    let any_strides = prop::array::uniform3(prop::sample::select(&[1, -1, 2, 3i128][..]));
    let strides = prop_oneof![2 => Just([1; 3]), 1 => any_strides];
    let body = prop_oneof![
        3 => Just(BodyChange::None),
        1 => Just(BodyChange::Scaled),
        1 => Just(BodyChange::Guarded),
        1 => Just(BodyChange::ThroughTemporary),
    ];
    let cut = prop_oneof![
        3 => Just(Cut::All),
        1 => Just(Cut::BelowDiagonal),
        1 => Just(Cut::BeyondAntidiagonal),
    ];
    (prop::bool::weighted(0.6), strides, body, cut).prop_map(|(is_float, strides, body, cut)| {
        Variation {
            is_float,
            strides,
            body,
            cut,
        }
    })
}

/// The nodes that every body starts with.
const A: NodeId = NodeId(0);
const PRODUCT: NodeId = NodeId(2);
const MULTIPLY: OperationId = OperationId(0);

impl Variation {
    pub fn apply(&self, mut scop: Scop) -> Scop {
        if self.is_float {
            make_float(&mut scop);
        }
        spread(&mut scop, self.strides);
        cut_domain(&mut scop, self.cut);
        match self.body {
            BodyChange::None => {}
            BodyChange::Scaled => scop.statements.iter_mut().for_each(scale),
            BodyChange::Guarded => guard(&mut scop),
            BodyChange::ThroughTemporary => split_at_product(&mut scop),
        }
        assert_eq!(lory_scop::verify(&scop), [""; 0]);
        scop
    }
}

fn make_float(scop: &mut Scop) {
    const DOUBLE: Type = Type::Float(64);
    for operation in &mut scop.operations {
        operation.ty = DOUBLE;
        operation.exceptions = FloatExceptions::QuietOnNan;
        if operation.reduction.take().is_some() {
            operation.class = OperationClass::FloatAdd;
        }
    }
    for statement in &mut scop.statements {
        statement
            .accesses
            .iter_mut()
            .for_each(|access| access.ty = DOUBLE);
        for node in &mut statement.body {
            if let Node::Load { ty, .. } = node {
                *ty = DOUBLE;
            }
        }
    }
}

fn cut_domain(scop: &mut Scop, cut: Cut) {
    let statements = scop.statements.iter_mut();
    let deepest = statements
        .max_by_key(|statement| statement.loops.len())
        .unwrap();
    let counters = deepest.counters();
    let (first, last) = (counters[0], counters[counters.len() - 1]);
    let remains = match cut {
        Cut::All => return,
        Cut::BelowDiagonal => Cond::lt(last, counters[counters.len() - 2]),
        Cut::BeyondAntidiagonal => Cond::le(ParamId(0), Expr::from(first) + last),
    };
    deepest.domain = scop
        .spaces
        .restrict(&deepest.domain, &counters, &remains)
        .unwrap();
}

fn spread(scop: &mut Scop, strides: [i128; 3]) {
    for (array, stride) in scop.arrays.iter_mut().zip(strides) {
        let (first, last) = (&array.extents[1].0 * stride, &array.extents[1].1 * stride);
        array.extents[1] = if stride < 0 {
            (last, first)
        } else {
            (first, last)
        };
        array.strides[0] = &array.strides[0] * stride.abs();
    }
    for access in scop
        .statements
        .iter_mut()
        .flat_map(|statement| &mut statement.accesses)
    {
        let column = &mut access.subscripts.as_mut().unwrap()[1];
        *column = &*column * strides[access.array.0];
    }
}

/// Puts `nodes` right after `A`.
fn insert_after_a(statement: &mut Statement, nodes: Vec<Node<AccessId>>) {
    let moved = |id: NodeId| {
        if id > A {
            NodeId(id.0 + nodes.len())
        } else {
            id
        }
    };
    statement.body = statement
        .body
        .iter()
        .map(|node| node.renumbered(moved))
        .collect();
    statement.body.splice(1..1, nodes);
}

fn apply(operation: OperationId, operands: &[NodeId]) -> Node<AccessId> {
    Node::Apply {
        operation,
        operands: operands.into(),
        guard: None,
    }
}

fn scale(statement: &mut Statement) {
    let alpha = Node::Input(IrValue(1), statement.accesses[0].ty);
    insert_after_a(statement, vec![alpha, apply(MULTIPLY, &[NodeId(1), A])]);
    statement.body[PRODUCT.0 + 2] = apply(MULTIPLY, &[NodeId(2), NodeId(3)]);
}

fn guard(scop: &mut Scop) {
    let test = OperationId(scop.operations.len());
    scop.operations.push(Operation {
        name: "test".into(),
        ty: Type::BOOL,
        class: OperationClass::Simple,
        exceptions: FloatExceptions::Never,
        ..scop.operations[MULTIPLY].clone()
    });
    for statement in &mut scop.statements {
        insert_after_a(statement, vec![apply(test, &[A])]);
        for node in &mut statement.body[2..] {
            if let Node::Load { guard, .. }
            | Node::Store { guard, .. }
            | Node::Apply { guard, .. } = node
            {
                *guard = Some(NodeId(1));
            }
        }
        statement.accesses.last_mut().unwrap().kind = AccessKind::MayWrite;
    }
}

fn split_at_product(scop: &mut Scop) {
    for (position, mut whole) in std::mem::take(&mut scop.statements).into_iter().enumerate() {
        let (ty, array) = (whole.accesses[0].ty, ArrayId(scop.arrays.len()));
        scop.arrays.push(Array {
            name: format!("T{position}"),
            storage: Storage::Temporary { ty },
            strides: Vec::new(),
            unit: ty.bytes(),
            extents: Vec::new(),
        });
        let subscripts = Some(whole.counters().into_iter().map(Expr::from).collect());
        let read = Access {
            array,
            kind: AccessKind::Read,
            subscripts,
            ..whole.accesses[0].clone()
        };
        let written = Access {
            kind: AccessKind::MustWrite,
            ..read.clone()
        };
        let place = AccessId(whole.accesses.len());
        let (address, guard) = (None, None);

        let mut producer = whole
            .restricted(format!("P{position}"), whole.domain.clone())
            .unwrap();
        producer.accesses.push(written);
        producer.body.truncate(PRODUCT.0 + 1);
        producer.body.push(Node::Store {
            place,
            value: PRODUCT,
            address,
            guard,
        });
        whole.accesses.push(read);
        whole.body[PRODUCT.0] = Node::Load {
            place,
            ty,
            address,
            guard,
        };
        for part in [producer, whole] {
            scop.statements.push(Statement {
                position: scop.statements.len(),
                ..part.pruned(|_, node| node.is_store())
            });
        }
    }
}
