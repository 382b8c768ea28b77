//! Makes random kernels: a body from one of the families, a few twists, and the calls to run it with.

mod blocked;
mod builder;
mod dense;
mod freeform;
mod guarded;
mod library;
mod recurrences;
mod stencils;
mod timed;
mod twists;
mod unrolled;
mod views;

use std::collections::BTreeSet;

use itertools::Itertools;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use self::builder::{Builder, Variety};
pub use self::timed::{sized_kernel, timed_kernel};
use super::index;
use super::layout::Unfit;
use super::tree::Statement;
use super::{
    ArrayId, Call, IndexType, Kernel, Offset, Origin, Overlap, Purpose, SizeSource, Sizes, Storage,
    ValidKernel,
};

type Family = (&'static str, fn(&mut Builder) -> Vec<Statement>);

const PRODUCT: Family = ("product", dense::products);
/// Packing copies elements by type, so views are most dangerous in products.
const PRODUCTS_AMONG_VIEWS: f64 = 0.4;

const FAMILIES: [(u32, Family); 22] = [
    (28, ("freeform", freeform::nests)),
    (4, ("unrolled", unrolled::products)),
    (14, PRODUCT),
    (4, ("matrix-vector", dense::matrix_vector)),
    (5, ("scratch-row", dense::scratch_row)),
    (6, ("convolution", dense::convolution)),
    (4, ("skipping-product", guarded::skipping_product)),
    (4, ("window-taps", guarded::window_taps)),
    (3, ("stepped-window", library::stepped_window)),
    (4, ("gradient", library::gradient)),
    (3, ("small-members", library::small_members)),
    (2, ("short-rows", library::short_rows)),
    (2, ("quantized-groups", library::quantized_groups)),
    (4, ("lu", recurrences::lu)),
    (5, ("cholesky", recurrences::cholesky)),
    (4, ("triangular", recurrences::triangular)),
    (2, ("gram-schmidt", recurrences::gram_schmidt)),
    (3, ("recursive-filter", recurrences::recursive_filter)),
    (5, ("dynamic-program", recurrences::dynamic_program)),
    (11, ("stencil", stencils::time_steps)),
    (5, ("pipeline", stencils::image_pipeline)),
    (4, ("channels", stencils::interleaved_channels)),
];

/// The same seed gives the same kernel on every machine.
pub fn kernel(seed: u64, restrict: bool) -> ValidKernel {
    let mut rng = ChaCha8Rng::seed_from_u64(!seed);
    let variety = Variety {
        mixed: rng.random_bool(0.25),
        unusual: rng.random_bool(0.25),
        views: rng.random_bool(0.25),
    };
    fit(unfitted_kernel(seed, restrict, variety))
}

/// Its calls may be too large.
fn unfitted_kernel(seed: u64, restrict: bool, variety: Variety) -> Kernel {
    let mut b = Builder::new(ChaCha8Rng::seed_from_u64(seed), variety);
    let (family, build) = if variety.views && b.chance(PRODUCTS_AMONG_VIEWS) {
        PRODUCT
    } else {
        b.weighted(&FAMILIES)
    };
    let mut body = build(&mut b);
    twists::apply(&mut b, &mut body);
    blocked::apply(&mut b, &mut body);
    let kept_apart = if variety.views {
        views::apply(&mut b, &mut body)
    } else {
        BTreeSet::new()
    };
    // LLVM takes it that memory behind a restrict pointer is not read after a longjmp.
    let returns_early = b.chance(0.5);
    let restrict = restrict && (returns_early || !can_exit(&body));

    let index_type = b.weighted(&[
        (5, IndexType::Int),
        (2, IndexType::Long),
        (1, IndexType::Unsigned),
        (2, IndexType::SizeT),
    ]);
    let size_source = b.weighted(&[
        (12, SizeSource::Parameters),
        (4, SizeSource::Constants),
        (2, SizeSource::Struct),
        (1, SizeSource::Globals),
    ]);
    let mut calls = calls(&mut b);
    if !restrict && b.chance(0.7) {
        let overlapping = overlapping_calls(&mut b, &kept_apart);
        calls.extend(overlapping);
    }
    if size_source == SizeSource::Constants {
        // All calls then have the same sizes, so only those that differ otherwise are of use.
        calls.drain(1..calls.len().saturating_sub(4).max(1));
    }
    let (has_origin, contracts) = (b.chance(0.15), b.chance(0.7));
    let Builder {
        arrays, scalars, ..
    } = b;
    Kernel {
        family,
        purpose: Purpose::Checking,
        has_origin,
        returns_early,
        contracts,
        index_type,
        size_source,
        restrict,
        arrays,
        scalars,
        body,
        calls,
    }
}

fn can_exit(block: &[Statement]) -> bool {
    block.iter().any(|statement| match statement {
        Statement::Assert(_) => true,
        Statement::Loop(nest) => can_exit(&nest.body),
        Statement::If(_, then, otherwise) => can_exit(then) || can_exit(otherwise),
        _ => false,
    })
}

fn call(b: &mut Builder, mut sizes: Sizes) -> Call {
    if !b.likely_p.is_empty() {
        sizes[index::P.0] = b.pick(b.likely_p);
    }
    let slack = b.weighted(&[(5, 0), (2, 1), (2, 5)]);
    let origins = [
        Origin::Zero,
        Origin::Negative,
        Origin::NearLeast,
        Origin::NearGreatest,
        Origin::NearLimitOfCheck,
    ];
    Call {
        sizes,
        slack,
        overlap: None,
        guards_end: b.chance(0.7),
        origin: b.pick(&origins),
    }
}

/// Sizes on both sides of vector widths and tile sizes, and the degenerate ones.
fn calls(b: &mut Builder) -> Vec<Call> {
    let mut with_one = |one: i64, others: std::ops::RangeInclusive<i64>| {
        let mut sizes = [
            one,
            b.rng.random_range(others.clone()),
            b.rng.random_range(others),
        ];
        sizes.shuffle(&mut b.rng);
        sizes
    };
    let (empty, single, long) = (
        with_one(0, 0..=9),
        with_one(1, 1..=9),
        with_one(i64::MAX, 3..=40),
    );
    let mut sizes = vec![
        b.sizes(65..=80),
        b.sizes(4..=17).map(|size| 2 * size + 1),
        b.sizes(2..=5).map(|exponent| 1 << exponent),
        long.map(|size| size.min(b.rng.random_range(100..=420))),
    ];
    // The first is the one that a kernel with constant sizes gets.
    sizes.shuffle(&mut b.rng);
    sizes.extend([b.sizes(2..=7), empty, single]);
    sizes.into_iter().map(|sizes| call(b, sizes)).collect()
}

/// Calls in which a run-time check must fail, or only just pass.
fn overlapping_calls(b: &mut Builder, kept_apart: &BTreeSet<ArrayId>) -> Vec<Call> {
    let can_overlap =
        |&id: &usize| b.arrays[id].storage.is_pointer() && b.arrays[id].storage != Storage::Records;
    let pairs = (0..b.arrays.len())
        .filter(|id| can_overlap(id) && !kept_apart.contains(&ArrayId(*id)))
        .permutations(2)
        .filter(|pair| b.arrays[pair[0]].element == b.arrays[pair[1]].element)
        .map(|pair| (ArrayId(pair[0]), ArrayId(pair[1])))
        .collect_vec();
    let mut calls = Vec::new();
    for _ in 0..pairs.len().min(4) {
        let (first, second) = b.pick(&pairs);
        let offset = match b.range(0..=2) {
            0 => Offset::FromStart(b.pick(&[0, 0, 1, 2, 9, 40])),
            1 => Offset::BeforeEnd(1),
            _ => Offset::BeforeEnd(b.pick(&[0, 2, 3, 20])),
        };
        let sizes = b.sizes(3..=24);
        calls.push(Call {
            overlap: Some(Overlap {
                first,
                second,
                offset,
            }),
            slack: 0,
            ..call(b, sizes)
        });
    }
    let sizes = b.sizes(5..=24);
    calls.push(Call {
        slack: b.pick(&[-1, -1, -3]),
        ..call(b, sizes)
    });
    calls
}

/// Lowers sizes until every call is quick.
fn fit(mut kernel: Kernel) -> ValidKernel {
    loop {
        match ValidKernel::new(&kernel) {
            Ok(valid) => return valid,
            Err(Unfit::NegativeLength) => unreachable!("generators copy only whole rows"),
            Err(Unfit::TooLarge { call }) => {
                let call = kernel.sizing_call(call);
                let largest = kernel.calls[call]
                    .sizes
                    .iter_mut()
                    .max()
                    .expect("there are sizes");
                assert!(*largest > 0, "{kernel:?} is too large at any size");
                *largest = *largest * 2 / 3;
            }
        }
    }
}
