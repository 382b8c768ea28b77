//! Runs a nest instance by instance, without isl or the model.

use itertools::{Itertools, iproduct};
use lory_scop::dependences::DependenceKind;

use crate::nests::{Element, Nest};

/// An assignment's position, and the counters around it.
pub type Instance = (usize, Vec<i128>);

/// Two instances that touch one cell, one of them writing it, the earlier one first.
pub struct Conflict {
    pub first: Instance,
    pub second: Instance,
    /// Their positions in `Assignment::elements`.
    pub accesses: [usize; 2],
    pub kind: DependenceKind,
}

/// In source order.
fn instances(nest: &Nest, size: i128) -> Vec<Instance> {
    let of_assignment = |position: usize| {
        let loops = nest.assignments[position].loops;
        let inside = move |point: &Vec<i128>| {
            (1..loops.len())
                .all(|depth| !nest.triangular[loops[depth]] || point[depth] <= point[depth - 1])
        };
        loops
            .iter()
            .map(|_| 0..size)
            .multi_cartesian_product()
            .filter(inside)
            .map(move |point| (position, point))
    };
    let order = |a: &Instance, b: &Instance| {
        let [first, second] = [a, b].map(|instance| nest.assignments[instance.0].loops);
        let common = first
            .iter()
            .zip(second)
            .take_while(|(ours, other)| ours == other)
            .count();
        (&a.1[..common], a.0).cmp(&(&b.1[..common], b.0))
    };
    (0..nest.assignments.len())
        .flat_map(of_assignment)
        .sorted_by(order)
        .collect()
}

pub fn conflicts(nest: &Nest, size: i128) -> Vec<Conflict> {
    let cells = |(position, point): &Instance| {
        let cell = |element: Element| {
            (
                element.array,
                element
                    .subscripts
                    .map(|(depth, offset)| point.get(depth).unwrap_or(&0) + offset),
            )
        };
        let elements = nest.assignments[*position].elements().into_iter();
        elements
            .map(|(element, writes)| (cell(element), writes))
            .enumerate()
            .collect_vec()
    };
    let touched = instances(nest, size)
        .into_iter()
        .map(|instance| (cells(&instance), instance))
        .collect_vec();
    let mut found = Vec::new();
    for ((early, first), (late, second)) in touched.iter().tuple_combinations() {
        let assignment = &nest.assignments[first.0];
        let updates = |access: usize| {
            first.0 == second.0 && assignment.accumulates && access >= assignment.factors.len()
        };
        for (&(a, (cell, a_writes)), &(b, (other, b_writes))) in iproduct!(early, late) {
            let kind = match (a_writes, b_writes) {
                _ if cell != other => continue,
                (false, false) => continue,
                _ if updates(a) && updates(b) => DependenceKind::Reduction,
                (true, false) => DependenceKind::ReadAfterWrite,
                (false, true) => DependenceKind::WriteAfterRead,
                (true, true) => DependenceKind::WriteAfterWrite,
            };
            found.push(Conflict {
                first: first.clone(),
                second: second.clone(),
                accesses: [a, b],
                kind,
            });
        }
    }
    found
}
