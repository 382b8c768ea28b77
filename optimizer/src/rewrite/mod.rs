//! Changes to the model that keep its results and allow more orders.

mod borders;
mod channels;
mod collapse;
mod commute;
mod concatenation;
mod in_element;
mod index_set_splitting;
mod parameters;
mod products;
mod reroll;
mod scratch;

use isl::Result;
use lory_scop::Scop;

pub use collapse::collapse_rows;
pub use scratch::source_array;

type Rewrite = fn(&Scop) -> Result<Option<Scop>>;

/// Scalars go first: one that has moved into an element of a scratch array is then privatized with that array.
const REWRITES: [(&str, Rewrite); 11] = [
    (
        "scalars kept in array elements",
        in_element::store_scalars_in_elements,
    ),
    ("updates commuted", commute::commute_updates),
    ("split at taps", index_set_splitting::split_at_taps),
    ("unroll-and-jam undone", reroll::reroll_jammed_loops),
    ("channels rolled up", channels::roll_up_channels),
    (
        "scratch arrays privatized",
        scratch::privatize_scratch_arrays,
    ),
    ("loops collapsed", collapse::collapse_batches),
    ("split at gaps", index_set_splitting::split_at_gaps),
    ("borders split off", index_set_splitting::split_off_borders),
    ("split at pivots", index_set_splitting::split_at_pivots),
    ("borders given rows", borders::give_borders_rows),
];

/// Also returns what was done.
pub fn rewrite(scop: &Scop) -> Result<(Scop, Vec<&'static str>)> {
    let (mut scop, mut done) = (scop.clone(), Vec::new());
    for (name, step) in REWRITES {
        if let Some(changed) = step(&scop)? {
            scop = changed;
            done.push(name);
        }
    }
    Ok((scop, done))
}
