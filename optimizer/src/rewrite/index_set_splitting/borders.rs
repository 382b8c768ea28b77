//! Splits a statement with clamped or wrapped subscripts into an interior, where they are plain, and its
//! borders. `a[max(i - 1, 0)]` becomes `a[i - 1]` where `i >= 1`, and stays as it is for `i == 0`.

use isl::{Result, Set};
use lory_scop::{Atom, Cond, Expr, Scop};

use super::Piece;

const MAX_BORDERS: usize = 4;

pub fn split_off_borders(scop: &Scop) -> Result<Option<Scop>> {
    super::split_statements(scop, |statement| {
        let (mut interior, mut conditions) = (statement.clone(), Vec::new());
        for subscript in interior
            .accesses
            .iter_mut()
            .flat_map(|access| access.subscripts.iter_mut().flatten())
        {
            *subscript = unclamped(subscript, &mut conditions);
        }
        if conditions.is_empty() {
            return Ok(None);
        }
        let inside = scop
            .spaces
            .restrict(
                &statement.domain,
                &statement.counters(),
                &Cond::all(conditions),
            )?
            .coalesce()?;
        let borders = statement
            .domain
            .clone()
            .subtract(&inside)?
            .coalesce()?
            .make_disjoint()?
            .get_basic_set_list()?
            .to_vec()?;
        if inside.is_empty()? || borders.len() > MAX_BORDERS {
            return Ok(None);
        }
        let borders = borders
            .into_iter()
            .map(|border| Ok(Piece::of(statement, Set::from_basic_set(border)?)));
        std::iter::once(Ok(Piece {
            statement: interior,
            domain: inside,
        }))
        .chain(borders)
        .collect::<Result<Vec<Piece>>>()
        .map(Some)
    })
}

/// `expr` with each choice between a moving and a fixed value made for the moving one.
fn unclamped(expr: &Expr, conditions: &mut Vec<Cond>) -> Expr {
    expr.map_atoms(&mut |atom| {
        let (first, second, takes_first) = match atom {
            Atom::Min(a, b) => (a, b, [Cond::le(a, b), Cond::le(b, a)]),
            Atom::Max(a, b) => (a, b, [Cond::le(b, a), Cond::le(a, b)]),
            Atom::Select(condition, a, b) => {
                (a, b, [(**condition).clone(), !(**condition).clone()])
            }
            _ => return None,
        };
        let side = (first.has_counters() != second.has_counters())
            .then_some(usize::from(second.has_counters()))?;
        let condition = takes_first[side].map(&mut |part| unclamped(part, conditions));
        conditions.push(condition);
        Some(unclamped([first, second][side], conditions))
    })
}
