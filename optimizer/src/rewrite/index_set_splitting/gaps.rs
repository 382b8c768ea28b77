//! Splits an innermost loop at the iterations that it skips, as with `if (j == i) continue`. Its pieces
//! need no guard, so vectors across an outer loop need no mask.

use isl::{Dim, Result, Set};
use lory_scop::Scop;

use super::Piece;

pub fn split_at_gaps(scop: &Scop) -> Result<Option<Scop>> {
    super::split_statements(scop, |statement| {
        let depth = statement.loops.len();
        let sharing = scop
            .statements
            .iter()
            .filter(|other| other.loops.starts_with(&statement.loops));
        if depth < 2 || statement.domain.n_basic_set()? != 2 || sharing.count() > 1 {
            return Ok(None);
        }
        let pieces = statement.domain.clone().get_basic_set_list()?.to_vec()?;
        let [first, second] = [0, 1].map(|index| Set::from_basic_set(&pieces[index]));
        let (first, second) = (first?, second?);
        let outer = |piece: &Set| piece.clone().project_out(Dim::Set, depth - 1, 1);
        let is_gap =
            first.is_disjoint(&second)? && !outer(&first)?.is_disjoint(&outer(&second)?)?;
        Ok(is_gap.then(|| vec![Piece::of(statement, first), Piece::of(statement, second)]))
    })
}
