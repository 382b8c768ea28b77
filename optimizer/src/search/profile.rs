//! What the cost model needs to know of a statement: how often it runs, how its accesses move, and what
//! it computes.

use itertools::Itertools;
use lory_scop::plan::SHORT_STRIDE;
use lory_scop::{
    Access, AccessId, ArrayId, Expr, Minimum, Node, OperationClass, Polyhedron, Scop, Statement, Storage,
    Type, Var,
};

use crate::Machine;

/// A set of a statement's dimensions.
pub type Dims = u32;

/// The length that an unknown loop is taken to have, by the rank of the largest array. Each makes the
/// arrays outgrow the caches.
const NOMINAL_EXTENTS: [f64; 5] = [1e6, 4e6, 1500.0, 200.0, 64.0];
/// Loops that index nothing, such as time steps, and loops that slide a window.
const NOMINAL_STEPS: f64 = 64.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stride {
    Still,
    Unit,
    Backward,
    Short,
    Far,
}

#[derive(Clone, Debug)]
pub struct Reference {
    pub access: AccessId,
    pub array: ArrayId,
    pub bytes: u32,
    pub writes: bool,
    pub takes_no_cache: bool,
    /// For each dimension of the statement.
    pub strides: Vec<Stride>,
    /// For each dimension of the array, by how much each of the statement's moves it.
    pub steps: Vec<Vec<f64>>,
    /// The constant part of each subscript.
    pub shifts: Vec<f64>,
    pub dims: Dims,
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub extents: Vec<f64>,
    /// Dimensions that are short only once all those outside them are fixed.
    pub windows: Dims,
    /// For each dimension, the others that its bounds depend on.
    pub coupled: Vec<Dims>,
    /// The share of the bounding box that the domain fills.
    pub density: f64,
    pub references: Vec<Reference>,
    /// Each with the dimensions that its value depends on.
    pub operations: Vec<(OperationClass, Dims, bool)>,
    /// For each read, the cycles until its value has reached a store.
    pub latencies: Vec<(AccessId, f64)>,
    pub widest_bytes: u32,

    pub vectorizes: bool,
    pub is_reduction: bool,
    /// Some access depends on a test of data, so scalar code branches around it.
    pub has_branches: bool,
    pub size: usize,
}

pub fn profiles(scop: &Scop, machine: &Machine) -> isl::Result<Vec<Profile>> {
    let rank = |access: &Access| {
        access.subscripts.iter().flatten().filter(|subscript| subscript.has_counters()).count()
    };
    let in_memory = scop
        .statements
        .iter()
        .flat_map(|statement| &statement.accesses)
        .filter(|access| !scop.arrays[access.array].is_temporary());
    let nominal = NOMINAL_EXTENTS[in_memory.map(rank).max().unwrap_or(0).min(NOMINAL_EXTENTS.len() - 1)];
    scop.statements
        .iter()
        .map(|statement| Ok(Profile::new(scop, statement, &scop.polyhedra(statement)?, nominal, machine)))
        .collect()
}

impl Profile {
    fn new(
        scop: &Scop,
        statement: &Statement,
        pieces: &[Polyhedron],
        nominal: f64,
        machine: &Machine,
    ) -> Profile {
        let counters = statement.counters();
        let dims_of = |expr: &Expr| {
            counters
                .iter()
                .enumerate()
                .filter(|(_, var)| expr.uses(**var))
                .fold(0, |dims, (dim, _)| dims | 1 << dim)
        };
        let distinct = statement.access_ids().unique_by(|&id| {
            let access = &statement.accesses[id];
            (access.array, access.ty, access.writes(), access.subscripts.clone().ok_or(id))
        });
        let references = distinct.map(|id| reference(scop, statement, id)).collect_vec();
        let indexing =
            references.iter().filter(|own| !own.takes_no_cache).fold(0, |dims, own| dims | own.dims);
        let limits =
            pieces.iter().flat_map(Polyhedron::inequalities).map(|limit| dims_of(&limit)).collect_vec();
        let coupled = (0..counters.len())
            .map(|dim| {
                limits.iter().filter(|dims| *dims >> dim & 1 == 1).fold(0, |all, dims| all | dims)
                    & !(1 << dim)
            })
            .collect_vec();
        let (mut extents, mut windows, mut density) = (Vec::new(), 0, 1.0);
        for (dim, &counter) in counters.iter().enumerate() {
            let whole = constant_extent(pieces, counter, &Var::is_param);
            let local =
                constant_extent(pieces, counter, &|var| var.is_param() || counters[..dim].contains(&var));
            let unknown = if indexing >> dim & 1 == 1 && !slides_window(statement, counter) {
                nominal
            } else {
                NOMINAL_STEPS
            };
            let is_window = local.is_some_and(|local| local * 2.0 < whole.unwrap_or(unknown));
            extents.push(if is_window { local } else { whole }.unwrap_or(unknown));
            windows |= Dims::from(is_window) << dim;
            if !is_window && coupled[dim] & ((1 << dim) - 1) & !windows != 0 && unknown == nominal {
                density *= 0.55;
            }
        }
        let every_dim = (1 << counters.len()) - 1;
        let mut node_dims: Vec<Dims> = Vec::new();
        for node in &statement.body {
            let own = match node {
                Node::Index(expr, _) => dims_of(expr),
                Node::Load { place, .. }
                    if statement
                        .accesses
                        .iter()
                        .any(|other| other.writes() && other.same_element(&statement.accesses[*place])) =>
                {
                    every_dim
                }
                Node::Load { place, .. } => statement.accesses[*place]
                    .subscripts
                    .as_ref()
                    .map_or(every_dim, |all| all.iter().map(dims_of).fold(0, |a, b| a | b)),
                _ => 0,
            };
            node_dims.push(node.operands().iter().fold(own, |dims, operand| dims | node_dims[operand.0]));
        }
        let operations = statement.body.iter().zip(node_dims).filter_map(|(node, dims)| {
            let widens = !matches!(node, Node::Apply { operation, .. } if !scop.operations[*operation].widens && !scop.operations[*operation].is_libm_sqrt);
            Some((class(scop, node)?, dims, widens || node.guard().is_some()))
        });
        let types = (0..statement.body.len())
            .map(|index| Node::type_of(&statement.body, lory_scop::NodeId(index), &scop.operations))
            .collect_vec();
        let is_plain = |node: &Node<AccessId>| match node {
            Node::Touch { .. }
            | Node::Load { address: Some(_), .. }
            | Node::Store { address: Some(_), .. } => false,
            Node::Load { place, .. } | Node::Store { place, .. } => {
                statement.accesses[*place].ty.packs_into_vectors()
                    || scop.arrays[statement.accesses[*place].array].is_temporary()
            }
            Node::Apply { operation, .. } => {
                !scop.operations[*operation].has_effects || scop.operations[*operation].is_libm_sqrt
            }
            _ => true,
        };
        let computed =
            statement.body.iter().zip(&types).filter(|(node, _)| {
                matches!(node, Node::Load { .. } | Node::Store { .. } | Node::Apply { .. })
            });
        Profile {
            extents,
            windows,
            coupled,
            density,
            operations: operations.collect(),
            latencies: latencies(scop, statement, machine),
            widest_bytes: computed.map(|(_, ty)| ty.bytes()).max().unwrap_or(1).next_power_of_two(),

            vectorizes: statement.body.iter().all(is_plain)
                && types.iter().all(|ty| ty.packs_into_vectors() || *ty == Type::BOOL),
            is_reduction: statement.reduction(&scop.operations).is_some(),
            has_branches: statement.body.iter().any(|node| node.place().and(node.guard()).is_some()),
            size: statement.body.len(),
            references,
        }
    }

    pub fn instances(&self) -> f64 {
        self.extents.iter().product::<f64>() * self.density
    }

    pub fn depth(&self) -> usize {
        self.extents.len()
    }

    /// How far apart the accesses of neighbouring iterations are. Lower suits an inner loop.
    pub fn spread(&self, dim: usize) -> u32 {
        let of = |own: &Reference| {
            own.steps
                .iter()
                .rev()
                .rposition(|steps| steps[dim] != 0.0)
                .map_or(0, |outer| 1 + 4 * outer as u32)
        };
        self.references.iter().filter(|own| !own.takes_no_cache).map(of).sum()
    }

    /// Those that a vector along `dim` must load or store lane by lane.
    pub fn far_references(&self, dim: usize) -> impl Iterator<Item = &Reference> {
        self.references.iter().filter(move |own| own.strides[dim] == Stride::Far)
    }

    /// No array moves along it, as in a time loop.
    pub fn repeats_along(&self, dim: usize) -> bool {
        self.references.iter().all(|own| own.takes_no_cache || own.strides[dim] == Stride::Still)
    }
}

fn class(scop: &Scop, node: &Node<AccessId>) -> Option<OperationClass> {
    match node {
        // A guarded call is a slow path.
        Node::Apply { operation, guard: Some(_), .. }
            if scop.operations[*operation].class == OperationClass::Call =>
        {
            Some(OperationClass::Simple)
        }
        Node::Apply { operation, .. } => Some(scop.operations[*operation].class),
        Node::Select { .. } | Node::Equal(..) => Some(OperationClass::Simple),
        _ => None,
    }
}

/// Whether `counter` is added to an outer one in a subscript, as a filter's tap is, and is never the
/// subscript of a write.
fn slides_window(statement: &Statement, counter: Var) -> bool {
    let is_added = |subscript: &Expr| {
        subscript.uses(counter) && subscript.mentions(&|var| var.is_counter() && var < counter)
    };
    let mut subscripts = statement.accesses.iter().flat_map(|access| access.subscripts.iter().flatten());
    subscripts.any(is_added)
        && !statement.accesses.iter().any(|access| access.writes() && access.uses(counter))
}

/// The most values that `counter` takes while the variables that `fixed` accepts stand still.
fn constant_extent(pieces: &[Polyhedron], counter: Var, fixed: &dyn Fn(Var) -> bool) -> Option<f64> {
    let of_piece = |piece: &Polyhedron| {
        let Some(bounds) = piece.bounds(&counter.into(), fixed) else { return Some(1) };
        let length = |(low, high): (&Expr, &Expr)| match (high - low)
            .as_constant()
            .map_or_else(|| piece.minimum(&(low - high)), |span| Minimum::AtLeast(-span as i64))
        {
            Minimum::AtLeast(negated) => Some(1 - negated),
            _ => None,
        };
        itertools::iproduct!(&bounds.lower, &bounds.upper).filter_map(length).min()
    };
    pieces
        .iter()
        .map(of_piece)
        .try_fold(1, |most, extent| Some(extent?.max(most)))
        .map(|extent| extent as f64)
}

fn reference(scop: &Scop, statement: &Statement, id: AccessId) -> Reference {
    let (access, counters) = (&statement.accesses[id], statement.counters());
    let (array, bytes) = (&scop.arrays[access.array], access.ty.bytes());
    let subscripts = access
        .subscripts
        .clone()
        .unwrap_or_else(|| vec![counters.iter().map(|&var| Expr::from(var)).sum::<Expr>() * 64]);
    let slope = |subscript: &Expr, var: Var| subscript.slope(var).and_then(|slope| slope.as_constant());
    let width = i128::from((bytes / array.unit).max(1));
    let stride = |&var: &Var| match subscripts.split_last() {
        _ if !subscripts.iter().any(|subscript| subscript.uses(var)) => Stride::Still,
        // A temporary is laid out to suit its loops.
        _ if array.is_scalar() => Stride::Unit,
        Some((last, outer)) if !outer.iter().any(|subscript| subscript.uses(var)) => match slope(last, var) {
            Some(step) if step == width => Stride::Unit,
            Some(step) if step == -width => Stride::Backward,
            Some(step) if step.abs() <= SHORT_STRIDE * width => Stride::Short,
            _ => Stride::Far,
        },
        _ => Stride::Far,
    };
    let strides = counters.iter().map(stride).collect_vec();
    let scale = |dim: usize| if dim + 1 == subscripts.len() { width as f64 } else { 1.0 };
    let steps = subscripts.iter().enumerate().map(|(dim, subscript)| {
        counters
            .iter()
            .map(|&var| slope(subscript, var).map_or(1.0, |step| step.abs() as f64 / scale(dim)))
            .collect()
    });
    Reference {
        access: id,
        array: access.array,
        bytes,
        writes: access.writes(),
        takes_no_cache: array.is_scalar() || array.storage == Storage::Errno,
        dims: strides
            .iter()
            .enumerate()
            .filter(|(_, stride)| **stride != Stride::Still)
            .fold(0, |dims, (dim, _)| dims | 1 << dim),
        strides,
        steps: steps.collect(),
        shifts: subscripts
            .iter()
            .enumerate()
            .map(|(dim, subscript)| subscript.constant_term() as f64 / scale(dim))
            .collect(),
    }
}

fn latencies(scop: &Scop, statement: &Statement, machine: &Machine) -> Vec<(AccessId, f64)> {
    let mut until_stored = vec![0.0f64; statement.body.len()];
    for (index, node) in statement.body.iter().enumerate().rev() {
        let total = until_stored[index] + class(scop, node).map_or(0.0, |class| machine.latency(class));
        node.operands()
            .iter()
            .for_each(|operand| until_stored[operand.0] = until_stored[operand.0].max(total));
    }
    let of_load = |(node, cycles): (&Node<AccessId>, f64)| {
        if let Node::Load { place, .. } = node { Some((*place, cycles)) } else { None }
    };
    statement.body.iter().zip(until_stored).filter_map(of_load).collect()
}
