//! What the cost model needs to know of a statement: how often it runs, how its accesses move, and what
//! it computes.

use itertools::Itertools;
use lory_scop::{
    Access, AccessId, AccessKind, LoopId, Node, NodeId, OperationClass, OperationId, Polyhedron,
    Scop, Statement, Type, needed_under,
};

use crate::Machine;
use crate::ShortLoops;
use crate::dims::Dims;
use crate::domain::DomainProfile;
use crate::reference::{Reference, Stride, address_of, non_linear_steps, reference};

/// The length that an unknown loop is taken to have, by the rank of the largest array. Each makes the
/// arrays outgrow the caches.
const NOMINAL_EXTENTS: [f64; 5] = [1e6, 4e6, 1500.0, 200.0, 64.0];
/// A product of integers takes three cycles, and less if a factor is a constant.
const INTEGER_MULTIPLY_LATENCY: f64 = 2.0;

/// One operation of a statement.
#[derive(Clone, Debug)]
pub struct Computation {
    pub class: OperationClass,
    pub operation: Option<OperationId>,
    /// The dimensions that its value depends on.
    pub dims: Dims,
    /// If it is needed only where a test of data holds, the dimensions that the test depends on.
    pub guard: Option<Dims>,
    pub widens: bool,
    /// It computes with iterators.
    pub is_index: bool,
}

/// The cycles until the value of a read has reached a store.
#[derive(Clone, Copy, Debug)]
pub struct ReadLatency {
    pub read: AccessId,
    pub cycles: f64,
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub domain: DomainProfile,
    pub references: Vec<Reference>,
    pub operations: Vec<Computation>,
    pub latencies: Vec<ReadLatency>,
    /// The longest of the latencies.
    pub critical_path: f64,
    pub widest_bytes: u32,
    /// All that it computes has a vector form.
    pub has_vector_operations: bool,
    /// An access has an address in place of subscripts. LLVM's vectorizer may take that, and Lory's does not.
    pub computes_addresses: bool,
    /// For each test of data that helps to guard an access, the dimensions that it depends on.
    pub data_guards: Vec<Dims>,
    /// In the source, such a test lies around its innermost loop.
    pub skips_loop: bool,
    /// Each iteration of its innermost loop only overwrites what the one before wrote. LLVM runs the last alone.
    pub is_overwritten: bool,
    /// By about how much LLVM's SLP vectorizer speeds it up in the source.
    pub slp_lanes: u32,
    pub size: usize,
}

pub fn profiles(scop: &Scop, machine: &Machine, short: &ShortLoops) -> isl::Result<Vec<Profile>> {
    let rank = |access: &Access| {
        access
            .subscripts
            .iter()
            .flatten()
            .filter(|subscript| subscript.has_counters())
            .count()
    };
    let in_memory = scop
        .statements
        .iter()
        .flat_map(|statement| &statement.accesses)
        .filter(|access| !scop.arrays[access.array].is_temporary());
    let nominal = NOMINAL_EXTENTS[in_memory
        .map(rank)
        .max()
        .unwrap_or(0)
        .min(NOMINAL_EXTENTS.len() - 1)];
    let new = |statement| {
        Ok(Profile::new(
            scop,
            statement,
            scop.polyhedra(statement)?,
            nominal,
            short,
            machine,
        ))
    };
    scop.statements.iter().map(new).collect()
}

fn is_overwritten(scop: &Scop, statement: &Statement) -> bool {
    let Some(&counter) = statement.counters().last() else {
        return false;
    };
    let in_loop = scop
        .statements
        .iter()
        .filter(|other| other.loops.starts_with(&statement.loops));
    let mut reads = in_loop
        .flat_map(|other| &other.accesses)
        .filter(|access| !access.writes());
    let writes = statement
        .accesses
        .iter()
        .filter(|access| access.writes())
        .collect_vec();
    writes
        .iter()
        .all(|write| write.kind == AccessKind::MustWrite && !write.uses(counter))
        && !writes.is_empty()
        && !reads.any(|read| {
            writes.iter().any(|write| {
                write.array == read.array && (write.same_element(read) || read.uses(counter))
            })
        })
}

/// A sum of integers over a row, which LLVM has unrolled whole, becomes vectors again. Half of the lanes are taken to
/// be lost to the final sum and the remainder.
fn slp_lanes(references: &[Reference], types: &[Type], machine: &Machine) -> u32 {
    const LEAST_TERMS: u32 = 8;
    let by_row = references
        .iter()
        .filter(|reference| !reference.writes)
        .map(|reference| {
            let row = reference
                .shifts
                .iter()
                .rev()
                .skip(1)
                .map(|&shift| shift as i64)
                .collect_vec();
            (reference.array, reference.bytes, reference.dims, row)
        });
    let lanes = |((_, bytes, ..), terms): ((_, u32, _, _), usize)| {
        if terms as u32 >= LEAST_TERMS {
            machine.lanes(bytes).min(terms as u32) / 2
        } else {
            1
        }
    };
    let is_integer = !types.iter().any(|ty| matches!(ty, Type::Float(_)));
    by_row
        .counts()
        .into_iter()
        .filter(|_| is_integer)
        .map(lanes)
        .fold(1, u32::max)
}

/// For each node, the dimensions that its value depends on.
fn node_dims(statement: &Statement) -> Vec<Dims> {
    let counters = statement.counters();
    let every_dim = Dims::outermost(counters.len());
    let is_written = |read: &Access| {
        statement
            .accesses
            .iter()
            .any(|other| other.writes() && other.same_element(read))
    };
    let mut all: Vec<Dims> = Vec::new();
    for node in &statement.body {
        let direct = match node {
            Node::Index(expr, _) => Dims::used_by(expr, &counters),
            Node::Load { place, .. } => match &statement.accesses[*place] {
                read @ Access {
                    subscripts: Some(subscripts),
                    ..
                } if !is_written(read) => Dims::union(
                    subscripts
                        .iter()
                        .map(|subscript| Dims::used_by(subscript, &counters)),
                ),
                _ => every_dim,
            },
            _ => Dims::NONE,
        };
        all.push(
            node.operands()
                .iter()
                .fold(direct, |dims, operand| dims | all[operand.0]),
        );
    }
    all
}

/// The tests that all hold where `guard` does.
fn conjuncts(body: &[Node<AccessId>], guard: NodeId) -> Vec<NodeId> {
    match body[guard.0] {
        Node::Select {
            condition,
            then,
            otherwise,
        } if matches!(&body[otherwise.0], Node::Index(no, _) if no.is_zero()) => {
            [conjuncts(body, condition), vec![then]].concat()
        }
        _ => vec![guard],
    }
}

fn has_vector_form(scop: &Scop, statement: &Statement, node: &Node<AccessId>) -> bool {
    match node {
        Node::Touch { .. } => false,
        Node::Load { place, .. } | Node::Store { place, .. } => {
            statement.accesses[*place].ty.packs_into_vectors()
                || scop.arrays[statement.accesses[*place].array].is_temporary()
        }
        Node::Apply { operation, .. } => {
            !scop.operations[*operation].has_effects || scop.operations[*operation].is_libm_sqrt
        }
        _ => true,
    }
}

impl Profile {
    fn new(
        scop: &Scop,
        statement: &Statement,
        pieces: Vec<Polyhedron>,
        nominal: f64,
        short: &ShortLoops,
        machine: &Machine,
    ) -> Profile {
        let (body, dims) = (&statement.body, node_dims(statement));
        let guards = needed_under(body, &scop.operations);
        let guard_of = |index: usize| guards[index].map(|guard| dims[guard.0]);
        let accessed = body
            .iter()
            .enumerate()
            .filter_map(|(index, node)| Some((*node.place()?, guard_of(index))));
        let distinct = accessed
            .sorted_by_key(|(_, guard)| guard.is_some())
            .unique_by(|&(id, _)| {
                let access = &statement.accesses[id];
                (
                    access.array,
                    access.ty,
                    access.writes(),
                    access.subscripts.clone().ok_or(id),
                )
            });
        let references = distinct
            .sorted()
            .map(|(id, guard)| reference(scop, statement, id, guard, &dims))
            .collect_vec();
        let indexing = references
            .iter()
            .filter(|reference| !reference.takes_no_cache)
            .fold(Dims::NONE, |dims, reference| dims | reference.dims);

        let computations_of = |(index, node): (usize, &Node<AccessId>)| {
            let operation = if let Node::Apply { operation, .. } = node {
                Some(*operation)
            } else {
                None
            };
            let widens = operation
                .is_none_or(|id| scop.operations[id].widens || scop.operations[id].is_libm_sqrt);
            let (class, count) = match node {
                Node::Index(expr, _) if expr.has_counters() => {
                    (OperationClass::Simple, 1 + 2 * non_linear_steps(expr))
                }
                _ => (class(scop, node)?, 1),
            };
            let (is_index, guard) = (matches!(node, Node::Index(..)), guard_of(index));
            let widens = widens || is_slow_path(scop, node);
            Some(vec![
                Computation {
                    class,
                    operation,
                    dims: dims[index],
                    guard,
                    widens,
                    is_index
                };
                count
            ])
        };
        let types = (0..body.len())
            .map(|index| Node::type_of(body, NodeId(index), &scop.operations))
            .collect_vec();
        let is_computed = |node: &Node<AccessId>| {
            matches!(
                node,
                Node::Load { .. } | Node::Store { .. } | Node::Apply { .. }
            )
        };
        let computed = body
            .iter()
            .zip(&types)
            .filter(|(node, _)| is_computed(node));
        let tests_of = |node: &Node<AccessId>| {
            node.guard()
                .into_iter()
                .flat_map(|guard| conjuncts(body, guard))
        };
        let data_guards = body
            .iter()
            .filter(|node| node.place().is_some())
            .flat_map(tests_of)
            .unique()
            .collect_vec();
        let innermost: Dims = statement.loops.len().checked_sub(1).into_iter().collect();
        let walking = body.iter().filter(|node| {
            references.iter().any(|reference| {
                node.place() == Some(&reference.access)
                    && !reference.takes_no_cache
                    && reference.dims.intersects(innermost)
            })
        });
        let lies_around_loop = |test: &NodeId| {
            !dims[test.0].intersects(innermost)
                && walking.clone().all(|node| tests_of(node).contains(test))
        };
        let skips_loop = data_guards.iter().any(lies_around_loop);
        let latencies = latencies(scop, statement, machine);
        // An unblocked loop runs over all blocks, but its profiled trip count is that of one block.
        let seen = |&id: &LoopId| {
            machine
                .seen_trips
                .get(&id)
                .copied()
                .filter(|_| !scop.loops[id].is_unblocked)
        };
        let seen = statement.loops.iter().map(seen).collect_vec();
        Profile {
            domain: DomainProfile::new(statement, pieces, indexing, nominal, short, &seen),
            operations: body
                .iter()
                .enumerate()
                .filter_map(computations_of)
                .flatten()
                .collect(),
            critical_path: latencies
                .iter()
                .map(|latency| latency.cycles)
                .fold(0.0, f64::max),
            latencies,
            widest_bytes: computed
                .map(|(_, ty)| ty.bytes())
                .max()
                .unwrap_or(1)
                .next_power_of_two(),
            computes_addresses: body.iter().any(|node| address_of(node).is_some()),
            has_vector_operations: body
                .iter()
                .all(|node| has_vector_form(scop, statement, node))
                && types
                    .iter()
                    .all(|ty| ty.packs_into_vectors() || *ty == Type::BOOL),
            data_guards: data_guards.iter().map(|test| dims[test.0]).collect(),
            skips_loop,
            is_overwritten: is_overwritten(scop, statement),
            slp_lanes: slp_lanes(&references, &types, machine),
            size: body.len(),
            references,
        }
    }

    /// Whether Lory can write it as vector code.
    pub fn vectorizes(&self) -> bool {
        self.has_vector_operations && !self.computes_addresses
    }

    /// Whether it touches each element once, and walks all its arrays along the same long rows.
    pub fn is_stream(&self) -> bool {
        const LONG_ROW: f64 = 64.0;
        let is_row = |dim: usize| {
            self.domain.extents[dim] >= LONG_ROW
                && (self.references.iter()).all(|one| one.strides[dim] == Stride::Unit)
        };
        let is_used_once = |one: &Reference| {
            let mut alike = (self.references.iter()).filter(|other| other.array == one.array);
            one.dims.len() == self.depth()
                && alike.all(|other| (&other.steps, &other.shifts) == (&one.steps, &one.shifts))
        };
        (0..self.depth()).any(is_row) && self.references.iter().all(is_used_once)
    }

    /// The same statement, if all its accesses were contiguous.
    pub fn with_unit_strides(&self) -> Profile {
        let mut profile = self.clone();
        for reference in &mut profile.references {
            for stride in &mut reference.strides {
                *stride = Stride::Unit.min(*stride);
            }
        }
        profile
    }

    /// The cycles until the value of `read` has reached a store.
    pub fn latency(&self, read: AccessId) -> f64 {
        self.latencies
            .iter()
            .find(|latency| latency.read == read)
            .map_or(0.0, |latency| latency.cycles)
    }

    pub fn instances(&self) -> f64 {
        self.domain.extents.iter().product::<f64>() * self.domain.density
    }

    pub fn depth(&self) -> usize {
        self.domain.extents.len()
    }

    /// How far apart the accesses of neighbouring iterations are. Lower suits an inner loop.
    pub fn spread(&self, dim: usize) -> u32 {
        let of = |reference: &Reference| {
            reference
                .steps
                .iter()
                .rev()
                .rposition(|steps| steps[dim] != 0.0)
                .map_or(0, |outer| 1 + 4 * outer as u32)
        };
        self.references
            .iter()
            .filter(|reference| !reference.takes_no_cache)
            .map(of)
            .sum()
    }

    /// The references that a vector along `dim` must load or store lane by lane.
    pub fn far_references(&self, dim: usize) -> impl Iterator<Item = &Reference> {
        self.references
            .iter()
            .filter(move |reference| reference.strides[dim] == Stride::Far)
    }

    /// Whether no array moves along `dim`, as in a time loop.
    pub fn repeats_along(&self, dim: usize) -> bool {
        self.references
            .iter()
            .all(|reference| reference.takes_no_cache || reference.strides[dim] == Stride::Still)
    }
}

/// A guarded call that returns a structure, as those by which complex arithmetic recovers from a NaN. Any other
/// guarded call may well be the common case.
fn is_slow_path(scop: &Scop, node: &Node<AccessId>) -> bool {
    matches!(node, Node::Apply { operation, guard: Some(_), .. } if scop.operations[*operation].field.is_some())
}

fn class(scop: &Scop, node: &Node<AccessId>) -> Option<OperationClass> {
    match node {
        _ if is_slow_path(scop, node) => Some(OperationClass::Simple),
        Node::Apply { operation, .. } => Some(scop.operations[*operation].class),
        Node::Select { .. } | Node::Equal(..) => Some(OperationClass::Simple),
        _ => None,
    }
}

fn latencies(scop: &Scop, statement: &Statement, machine: &Machine) -> Vec<ReadLatency> {
    let mut until_stored = vec![0.0f64; statement.body.len()];
    for (index, node) in statement.body.iter().enumerate().rev() {
        let is_integer = || {
            matches!(
                Node::type_of(&statement.body, NodeId(index), &scop.operations),
                Type::Int(_)
            )
        };
        let total = until_stored[index]
            + match class(scop, node) {
                Some(OperationClass::Multiply) if is_integer() => INTEGER_MULTIPLY_LATENCY,
                class => class.map_or(0.0, |class| machine.latency(class)),
            };
        let is_unfused =
            matches!(node, Node::Apply { operation, .. } if scop.operations[*operation].is_unfused);
        let addition = machine.latency(OperationClass::FloatAdd);
        for (position, operand) in node.operands().into_iter().enumerate() {
            // Without FMA, an addend passes only through the sum, and a factor through the product too.
            let cycles = match (is_unfused, position) {
                (true, 2) => until_stored[index] + addition,
                (true, _) => total + addition,
                (false, _) => total,
            };
            until_stored[operand.0] = until_stored[operand.0].max(cycles);
        }
    }
    let of_load = |(node, cycles): (&Node<AccessId>, f64)| {
        if let Node::Load { place, .. } = node {
            Some(ReadLatency {
                read: *place,
                cycles,
            })
        } else {
            None
        }
    };
    statement
        .body
        .iter()
        .zip(until_stored)
        .filter_map(of_load)
        .collect()
}
