//! What the addresses at run time mean for a loop's speed. None of this changes which instances run.

use itertools::Itertools;
use lory_scop::{Cond, Expr, LocalId, Node, NodeId, Scop, Storage, Var};

use crate::Target;
use crate::code::{Code, For, Place, Run};

/// A shorter loop does not repay the masked step that aligns it.
const LEAST_ALIGNED_VECTORS: u32 = 12;
/// Addresses this far apart share a set of the first-level cache, which holds this many lines.
const CACHE_WAY_BYTES: i128 = 4096;
const CACHE_WAYS: usize = 8;

/// After how many iterations the vectors of a long innermost loop's first store are aligned. A store
/// across two cache lines takes several times as long. `placed` fills in the outer loops.
pub fn before_alignment(
    scop: &Scop,
    inner: &For,
    [first, last]: [&Expr; 2],
    lanes: u32,
    placed: &dyn Fn(&Expr) -> Expr,
) -> Option<Expr> {
    let run = inner
        .body
        .runs()
        .next()
        .filter(|_| inner.is_innermost() && !inner.is_final && inner.step == 1)?;
    let (store, node) = run
        .body
        .iter()
        .enumerate()
        .find(|(_, node)| node.is_store())?;
    let Some(Place::Element {
        array, subscripts, ..
    }) = node.place()
    else {
        return None;
    };
    let (array, var) = (&scop.arrays[*array], Var::Local(inner.var));
    let Storage::Memory { base } = array.storage else {
        return None;
    };
    let bytes = i128::from(Node::type_of(&run.body, NodeId(store), &scop.operations).bytes());
    let address = placed(&array.offset(subscripts)) + base;
    let is_long = Cond::le(i128::from(LEAST_ALIGNED_VECTORS * lanes), last - first);
    let gap = (-address.with(var, first))
        .modulo(bytes * i128::from(lanes))
        .floor_div(bytes);
    (address.slope(var) == Some(bytes.into()) && is_long != Cond::FALSE)
        .then(|| Expr::select(is_long, gap, 0.into()))
}

/// Whether the lanes of a loop touch elements that no one masked access covers. Each then needs a branch.
pub fn scatters(scop: &Scop, inner: &For, target: Target) -> bool {
    let var = Var::Local(inner.var);
    inner.body.runs().flat_map(Run::places).any(|place| {
        let Place::Element {
            array,
            subscripts,
            ty,
            ..
        } = place
        else {
            return false;
        };
        let array = &scop.arrays[*array];
        // LLVM spreads a mask over three times its lanes bit by bit.
        let strides: &[i128] = if target.has_avx512 {
            &[-1, 0, 1, 2, 4]
        } else {
            &[-1, 0, 1]
        };
        let is_near = |bytes: i128| {
            strides
                .iter()
                .any(|stride| stride * i128::from(ty.bytes()) == bytes * inner.step)
        };
        let picks_row = matches!(array.storage, Storage::Rows { .. }) && subscripts[0].uses(var);
        picks_row
            || !array
                .offset(subscripts)
                .slope(var)
                .and_then(|bytes| bytes.as_constant())
                .is_some_and(is_near)
    })
}

/// Whether an innermost loop stores to a new row in each iteration. LLVM's vectorizer would use a scatter, which is
/// slower than scalar stores.
pub fn stores_down_columns(inner: &For) -> bool {
    let stores = inner
        .body
        .runs()
        .flat_map(|run| &run.body)
        .filter(|node| node.is_store());
    let mut rows = stores
        .filter_map(Node::place)
        .flat_map(|place| place.exprs().iter().rev().skip(1));
    inner.is_innermost() && rows.any(|row| row.uses(Var::Local(inner.var)))
}

/// That the vector rows which a jammed loop over `var` writes and reads would evict each other, so that
/// one row at a time is faster.
pub fn crowds_cache(scop: &Scop, jammed_body: &Code, var: LocalId) -> Cond {
    let of_loop = |inner: &For| {
        let nodes = inner
            .body
            .runs()
            .filter(|run| run.lanes > 1)
            .flat_map(|run| &run.body);
        let streams = nodes.filter_map(|node| {
            let Some(Place::Element {
                array, subscripts, ..
            }) = node.place()
            else {
                return None;
            };
            let (along, row) = subscripts.split_last()?;
            let step = scop.arrays[*array]
                .offset(subscripts)
                .slope(Var::Local(var))?;
            let is_flat = !matches!(scop.arrays[*array].storage, Storage::Rows { .. });
            (is_flat
                && along.uses(Var::Local(inner.var))
                && row.iter().any(|subscript| subscript.uses(Var::Local(var))))
            .then_some(((*array, row), step, node.is_store()))
        });
        let streams = streams.collect_vec();
        let (_, step, _) = streams.iter().find(|(.., is_store)| *is_store)?;
        (streams.iter().unique_by(|(row, ..)| row).count() > CACHE_WAYS)
            .then(|| Cond::zero(step.modulo(CACHE_WAY_BYTES)))
    };
    let innermost = jammed_body.walk().filter_map(|code| match code {
        Code::For(inner) if inner.is_innermost() => of_loop(inner),
        _ => None,
    });
    Cond::any(innermost)
}
