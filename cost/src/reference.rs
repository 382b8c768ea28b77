//! How an access moves with the loops of its statement.

use itertools::Itertools;
use lory_schedule::plan::SHORT_STRIDE;
use lory_scop::{
    Access, AccessId, ArrayId, Atom, Expr, Node, NodeId, Scop, Statement, Storage, Var,
};

use crate::dims::Dims;

/// A division, a minimum or a choice in a subscript, in scalar code.
const NON_LINEAR_CYCLES: f64 = 1.0;
/// The step, in elements, of an access whose address depends on data. Each instance then touches another cache line.
const SCATTERED_STEP: i128 = 64;

/// How an access moves from one iteration of a loop to the next. Along `i`, these are `a[j]`, `a[i]`, `a[n - i]`,
/// `a[3 * i]` and `a[i][j]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stride {
    Still,
    Unit,
    Backward,
    Short,
    Far,
}

/// An access, as the cost model sees it.
#[derive(Clone, Debug)]
pub struct Reference {
    pub access: AccessId,
    pub array: ArrayId,
    pub bytes: u32,
    pub writes: bool,
    /// It stores either a new value or the element's old one.
    pub may_keep_value: bool,
    pub takes_no_cache: bool,
    /// For each dimension of the statement.
    pub strides: Vec<Stride>,
    /// `steps[a][d]` is how far one step along the statement's dimension `d` moves subscript `a`, as an absolute value.
    pub steps: Vec<Vec<f64>>,
    /// It is `x[i * step]`, for which LLVM's vectorizer makes a version with a step of 1.
    pub has_unknown_step: bool,
    /// From one row of the array to the next, if that is a constant.
    pub row_bytes: Option<u64>,
    /// The same from one plane to the next.
    pub plane_bytes: Option<u64>,
    /// The constant part of each subscript.
    pub shifts: Vec<f64>,
    /// The dimensions that the address depends on.
    pub dims: Dims,
    /// If it is made only where a test of data holds, the dimensions that the test depends on.
    pub guard: Option<Dims>,
    /// What one address costs beyond an addition.
    pub subscript_cycles: f64,
    /// For each dimension, after how many iterations it loads what another load of the statement has, as `a[i - 1]` does
    /// after `a[i + 1]`. Jammed copies then share that load.
    pub follows_after: Vec<Option<u32>>,
}

impl Reference {
    /// Which of `dims` it moves along.
    pub fn moves_along<const N: usize>(&self, dims: [usize; N]) -> [bool; N] {
        dims.map(|dim| self.dims.contains(dim))
    }

    /// How many elements a short stride along `dim` spans.
    pub fn fields(&self, dim: usize) -> u32 {
        self.steps
            .last()
            .map_or(2, |steps| steps[dim] as u32)
            .clamp(2, SHORT_STRIDE as u32)
    }
}

fn follows_after(statement: &Statement, read: &Access, counter: Var) -> Option<u32> {
    let subscripts = read.subscripts.as_ref()?;
    let of_array = || (statement.accesses.iter()).filter(|other| other.array == read.array);
    let distance = |other: &Access| {
        let pairs = subscripts.iter().zip(other.subscripts.as_ref()?);
        let moved = pairs.filter(|(ours, theirs)| ours != theirs || ours.uses(counter));
        let (ours, theirs) = moved.exactly_one().ok()?;
        let (gap, step) = ((theirs - ours).as_constant()?, ours.coefficient(counter));
        let ahead = gap.checked_div(step).filter(|ahead| ahead * step == gap)?;
        u32::try_from(ahead).ok().filter(|&ahead| ahead > 0)
    };
    let is_written = of_array().any(Access::writes);
    of_array()
        .filter(|_| !is_written)
        .filter_map(distance)
        .min()
}

/// `dims` has what each node of the statement depends on.
pub fn reference(
    scop: &Scop,
    statement: &Statement,
    id: AccessId,
    guard: Option<Dims>,
    dims: &[Dims],
) -> Reference {
    let (access, counters) = (&statement.accesses[id], statement.counters());
    let (array, bytes) = (&scop.arrays[access.array], access.ty.bytes());
    let subscripts = access
        .subscripts
        .clone()
        .unwrap_or_else(|| guessed_subscripts(statement, id, dims));
    let slope =
        |subscript: &Expr, var: Var| subscript.slope(var).and_then(|slope| slope.as_constant());
    let width = if access.subscripts.is_some() {
        i128::from((bytes / array.unit).max(1))
    } else {
        1
    };
    let stride = |&var: &Var| match subscripts.split_last() {
        _ if !subscripts.iter().any(|subscript| subscript.uses(var)) => Stride::Still,
        // A temporary is laid out to suit its loops.
        _ if array.is_scalar() => Stride::Unit,
        Some((last, outer)) if !outer.iter().any(|subscript| subscript.uses(var)) => {
            match slope(last, var) {
                Some(step) if step == width => Stride::Unit,
                Some(step) if step == -width => Stride::Backward,
                Some(step) if step.abs() <= SHORT_STRIDE * width => Stride::Short,
                _ => Stride::Far,
            }
        }
        _ => Stride::Far,
    };
    let strides = counters.iter().map(stride).collect_vec();
    let scale = |dim: usize| {
        if dim + 1 == subscripts.len() {
            width as f64
        } else {
            1.0
        }
    };
    let steps = subscripts.iter().enumerate().map(|(dim, subscript)| {
        counters
            .iter()
            .map(|&var| slope(subscript, var).map_or(1.0, |step| step.abs() as f64 / scale(dim)))
            .collect()
    });
    let stores_choice = |node: &Node<AccessId>| match node {
        Node::Store { place, value, .. } if *place == id => {
            Node::chooses(&statement.body, *value, &scop.operations)
        }
        _ => false,
    };
    let has_unknown_step = |offset: Expr| {
        let moving = counters
            .iter()
            .filter(|&&var| offset.uses(var))
            .exactly_one();
        moving.is_ok_and(|&var| slope(&offset, var).is_none())
    };
    let constant_stride = |from_last: usize| {
        let bytes = array.strides.iter().nth_back(from_last)?.as_constant()?;
        Some(bytes.unsigned_abs() as u64)
    };
    let reads_it = |other: &Access| !other.writes() && other.same_element(access);
    Reference {
        access: id,
        array: access.array,
        bytes,
        writes: access.writes(),
        may_keep_value: statement.body.iter().any(stores_choice)
            && statement.accesses.iter().any(reads_it),
        takes_no_cache: array.is_scalar() || array.storage == Storage::Errno,
        dims: strides
            .iter()
            .positions(|&stride| stride != Stride::Still)
            .collect(),
        strides,
        guard,
        subscript_cycles: NON_LINEAR_CYCLES
            * subscripts.iter().map(non_linear_steps).sum::<usize>() as f64,
        follows_after: (counters.iter())
            .map(|&counter| follows_after(statement, access, counter).filter(|_| guard.is_none()))
            .collect(),
        steps: steps.collect(),
        has_unknown_step: access.subscripts.is_some()
            && has_unknown_step(array.offset(&subscripts)),
        row_bytes: constant_stride(1),
        plane_bytes: constant_stride(2),
        shifts: subscripts
            .iter()
            .enumerate()
            .map(|(dim, subscript)| subscript.constant_term() as f64 / scale(dim))
            .collect(),
    }
}

/// The divisions, minima and choices in `expr` that depend on an iterator.
pub fn non_linear_steps(expr: &Expr) -> usize {
    let factors = expr.terms().iter().flat_map(|term| &term.factors);
    let steps = |atom: &Atom| match atom {
        Atom::Var(_) => 0,
        Atom::FloorDiv(inner, divisor) => {
            non_linear_steps(inner) + if divisor.count_ones() == 1 { 1 } else { 3 }
        }
        Atom::Min(a, b) | Atom::Max(a, b) | Atom::Select(_, a, b) => {
            1 + non_linear_steps(a) + non_linear_steps(b)
        }
    };
    factors
        .filter(|atom| atom.mentions(&Var::is_counter))
        .map(steps)
        .sum()
}

pub fn address_of(node: &Node<AccessId>) -> Option<NodeId> {
    match node {
        Node::Load { address, .. } | Node::Store { address, .. } => *address,
        _ => None,
    }
}

/// Stand-ins for the subscripts of an access by address. One that is computed from iterators alone, as a circular
/// shift's is, is taken to walk along the innermost loop that it depends on.
fn guessed_subscripts(statement: &Statement, id: AccessId, dims: &[Dims]) -> Vec<Expr> {
    let (body, counters) = (&statement.body, statement.counters());
    let mut loaded: Vec<Dims> = Vec::new();
    for (node, &all) in body.iter().zip(dims) {
        let inherited = Dims::union(node.operands().iter().map(|operand| loaded[operand.0]));
        loaded.push(if matches!(node, Node::Load { .. }) {
            all
        } else {
            inherited
        });
    }
    let address = body
        .iter()
        .filter(|node| node.place() == Some(&id))
        .find_map(address_of);
    let moving =
        (0..counters.len()).filter(|&dim| address.is_none_or(|node| dims[node.0].contains(dim)));
    let moving = moving.collect_vec();
    let sum = |dims: &[usize]| {
        dims.iter()
            .map(|&dim| Expr::from(counters[dim]))
            .sum::<Expr>()
    };
    match (moving.split_last(), address) {
        (Some((&last, outer)), Some(node)) if !loaded[node.0].contains(last) => {
            vec![sum(outer), sum(&[last])]
        }
        _ => vec![sum(&moving) * SCATTERED_STEP],
    }
}
