//! What the addresses at run time mean for a loop's speed. None of this changes which instances run.

use itertools::Itertools;
use lory_schedule::plan::MAX_REDUCED_STREAMS;
use lory_scop::{ArrayId, Cond, Expr, LocalId, Var};

use super::context::Context;
use super::expanded;
use crate::ast::tree::For;
use crate::layout::{Address, Base, Layout};
use crate::place::Place;
use crate::settings::Architecture;

/// A shorter loop does not repay the masked step that aligns it.
const LEAST_ALIGNED_VECTORS: u32 = 12;
/// Addresses this far apart share a set of the first-level cache, which holds this many lines.
const CACHE_WAY_BYTES: i128 = 4096;
const CACHE_WAYS: usize = 8;

/// How many iterations to peel from a long innermost loop so that its first store is aligned to a vector. A store
/// across two cache lines takes several times as long. `placed` substitutes the variables of unrolled outer loops.
pub fn before_alignment(
    context: Context,
    inner: &For,
    [first, last]: [&Expr; 2],
    lanes: u32,
    placed: &dyn Fn(&Expr) -> Expr,
) -> Option<Expr> {
    if !inner.is_innermost() || inner.notes.is_final || inner.step != 1 {
        return None;
    }
    let run = inner.body.runs().next()?;
    let (store, node) = run.nodes().find(|(_, node)| node.is_store())?;
    let Address {
        base: Base::Pointer(base),
        offset,
    } = context.layout.address(node.place()?)?
    else {
        return None;
    };
    let (address, var) = (placed(&offset) + base, Var::Local(inner.var));
    let bytes = i128::from(context.type_of(run, store).bytes());
    let is_long = Cond::le(i128::from(LEAST_ALIGNED_VECTORS * lanes), last - first);
    let gap = (-address.with(var, first))
        .modulo(bytes * i128::from(lanes))
        .floor_div(bytes);
    (address.slope(var) == Some(bytes.into()) && is_long != Cond::FALSE)
        .then(|| Expr::select(is_long, gap, 0.into()))
}

/// Whether the lanes of a loop touch elements that no one masked access covers. Each then needs a branch.
pub fn scatters(context: Context, inner: &For) -> bool {
    // Stride 3 is left out: LLVM would build the mask for that access one bit at a time.
    let maskable_strides: &[i128] = if context.target.has_avx512 {
        &[-1, 0, 1, 2, 4]
    } else {
        &[-1, 0, 1]
    };
    inner.body.places().any(|place| {
        let Place::Element { ty, .. } = place else {
            return false;
        };
        let is_maskable = |bytes: i128| {
            let mut strides = maskable_strides.iter();
            strides.any(|stride| stride * i128::from(ty.bytes()) == bytes * inner.step)
        };
        let bytes = context.layout.stride(place, Var::Local(inner.var));
        !bytes.is_some_and(is_maskable)
    })
}

/// Whether an innermost loop stores to a new row of an array in each iteration, or to every few elements and not between
/// them. LLVM's vectorizer would use a scatter, which is slower than scalar stores.
pub fn stores_apart(layout: &Layout, inner: &For) -> bool {
    let (var, stored) = (
        Var::Local(inner.var),
        inner.body.written_places().collect_vec(),
    );
    let is_apart = |place: &&Place| {
        let Place::Element { ty, .. } = place else {
            return false;
        };
        let is_alone = stored
            .iter()
            .filter(|other| other.array() == place.array())
            .count()
            == 1;
        let stride = layout.stride(place, var).unwrap_or(0) * inner.step;
        (is_alone && stride.abs() > ty.bytes().into())
            || (place.exprs().iter().rev().skip(1)).any(|subscript| subscript.uses(var))
    };
    inner.is_innermost() && stored.iter().any(is_apart)
}

/// Whether an innermost loop walks more than [`MAX_REDUCED_STREAMS`] addresses that differ by more than a constant, on a
/// target whose inline assembly can hide 64 bits in a register.
pub fn hides_counter(context: Context, inner: &expanded::For) -> bool {
    let (layout, target) = (context.layout, context.target);
    let has_register =
        !matches!(target.architecture, Architecture::Other) && target.pointer_bytes == 8;
    let stream = |place: &Place| {
        let offset = layout.address(place)?.offset;
        (offset.uses(Var::Local(inner.var)))
            .then(|| (place.array(), &offset - offset.constant_term()))
    };
    has_register
        && inner.is_innermost()
        && inner.body.places().filter_map(stream).unique().count() > MAX_REDUCED_STREAMS
}

/// A row of an array that a vector loop walks along.
struct Stream<'c> {
    array: ArrayId,
    row: &'c [Expr],
    /// To the row of the next jammed iteration.
    bytes_between_rows: Expr,
    is_written: bool,
}

/// The condition under which unroll-and-jam of the loop over `jammed` causes conflict misses: its body walks more rows
/// than the L1 cache has ways, and the rows that it writes map to one set. The loop is then faster without it.
pub fn crowds_cache(layout: &Layout, jammed_body: &expanded::Code, jammed: LocalId) -> Cond {
    let innermost = jammed_body.loops().filter(|inner| inner.is_innermost());
    Cond::any(innermost.filter_map(|inner| {
        let streams = streams(layout, inner, Var::Local(jammed));
        let written = streams.iter().find(|stream| stream.is_written)?;
        let rows = streams
            .iter()
            .unique_by(|stream| (stream.array, stream.row));
        (rows.count() > CACHE_WAYS)
            .then(|| Cond::zero(written.bytes_between_rows.modulo(CACHE_WAY_BYTES)))
    }))
}

fn streams<'c>(layout: &Layout, inner: &'c expanded::For, jammed: Var) -> Vec<Stream<'c>> {
    let vector_runs = inner.body.runs().filter(|run| run.lanes > 1);
    let nodes = vector_runs.flat_map(|run| &run.body);
    let streams = nodes.filter_map(|node| {
        let place = node.place().filter(|place| layout.is_flat(place))?;
        let (column, row) = place.exprs().split_last()?;
        let is_stream = column.uses(Var::Local(inner.var))
            && row.iter().any(|subscript| subscript.uses(jammed));
        is_stream.then_some(Stream {
            array: place.array()?,
            row,
            bytes_between_rows: layout.address(place)?.offset.slope(jammed)?,
            is_written: node.is_store(),
        })
    });
    streams.collect()
}
