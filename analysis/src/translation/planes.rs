//! Finds *planes*: buffers that take turns within one array, as in `u[t % 2][i]`. Each becomes an array of its own, as
//! with swapped pointers.

use itertools::Itertools;
use lory_scop::{Atom, Cond, Expr, LoopId, Var};

use super::addresses::Address;

/// The numbers of buffers that time steps use.
const PERIODS: [i128; 2] = [2, 3];
/// Offsets that are closer than this are taken for elements of one small table, and not for separate buffers.
const LEAST_PLANE_BYTES: i128 = 256;

/// One case for each turn, if `address` repeats after a few iterations of one of the outer `loops`.
pub fn by_turns(address: &Address, loops: &[LoopId]) -> Option<Vec<Address>> {
    let offset = (address.offset.as_ref())
        .filter(|_| address.when.is_true() && address.entries.is_empty())?;
    let is_plain = |atom: &Atom| matches!(atom, Atom::Var(_));
    if offset
        .terms()
        .iter()
        .flat_map(|term| &term.factors)
        .all(is_plain)
    {
        return None;
    }
    let mut turns = loops.split_last()?.1.iter().cartesian_product(PERIODS);
    turns.find_map(|(&id, period)| {
        let counter = Var::Counter(id);
        let at_turn = |turn: i128| {
            Some(offset.with(counter, &(Expr::from(counter) * period + turn)))
                .filter(|offset| !offset.uses(counter))
        };
        let offsets: Vec<Expr> = (0..period).map(at_turn).collect::<Option<_>>()?;
        let distance = &offsets[1] - &offsets[0];
        let is_far = distance
            .as_constant()
            .is_none_or(|bytes| bytes.abs() >= LEAST_PLANE_BYTES);
        (is_far && !distance.has_counters()).then_some(())?;
        // All accesses must number the planes alike, so they go by the leading term of their places.
        let leading = &distance.terms()[0].factors;
        let rank = |offset: &Expr| {
            offset
                .terms()
                .iter()
                .find(|term| term.factors == *leading)
                .map_or(0, |term| term.coefficient)
        };
        let is_turn = |turn: i128| Cond::zero((Expr::from(counter) - turn).modulo(period));
        let case = |(turn, offset): (i128, &Expr)| Address {
            when: match turn + 1 == period {
                true => Cond::all((0..turn).map(|other| !is_turn(other))),
                false => Cond::all(
                    (0..turn)
                        .map(|other| !is_turn(other))
                        .chain([is_turn(turn)]),
                ),
            },
            plane: Some(
                offsets
                    .iter()
                    .filter(|other| rank(other) < rank(offset))
                    .count(),
            ),
            offset: Some(offset.clone()),
            ..address.clone()
        };
        Some((0..).zip(&offsets).map(case).collect())
    })
}
