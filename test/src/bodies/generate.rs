//! Draws a program's kernels: the loops of each, and the statements of its body.

use std::collections::BTreeSet;
use std::mem;

use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::builder::Builder;
use super::{Idiom, Kernel, Passing, Program, Scalar, Statement, inner_loops, statements};

/// They share the cost of starting the compiler.
const KERNELS: u32 = 6;

pub fn program(rng: &mut ChaCha8Rng) -> Program {
    Program {
        kernels: (0..KERNELS).map(|number| kernel(rng, number)).collect(),
    }
}

fn kernel(rng: &mut ChaCha8Rng, number: u32) -> Kernel {
    use Passing::*;
    let passings = [Arguments, Arguments, RestrictArguments, Global, Structure];
    let passing = *passings.choose(rng).expect("there is a choice");
    let counter = *["int", "int", "unsigned", "long", "size_t"]
        .choose(rng)
        .expect("there is a choice");
    let mut builder = Builder {
        arrays: Vec::new(),
        variables: Vec::new(),
        idioms: BTreeSet::new(),
        readable: Vec::new(),
        prefix: passing.prefix(number),
        has_signed_counter: matches!(counter, "int" | "long"),
        has_rows: rng.random_bool(0.25),
        is_in_inner_loop: false,
        real: if rng.random() {
            Scalar::F32
        } else {
            Scalar::F64
        },
        rng,
    };
    let loops = loops(&mut builder, counter);
    let mut loop_idioms = mem::take(&mut builder.idioms);
    loop_idioms.extend(matches!(passing, Global | Structure).then_some(Idiom::LoadedSizes));
    loop_idioms.extend((!builder.has_signed_counter).then_some(Idiom::UnsignedCounter));
    loop_idioms.extend(matches!(counter, "long" | "size_t").then_some(Idiom::LongCounter));
    let count = 1 + builder.below(4);
    let body = (0..count).flat_map(|_| part(&mut builder)).collect();
    Kernel {
        number,
        data_seed: builder.rng.random(),
        counter,
        passing,
        contracts: builder.chance(0.7),
        arrays: builder.arrays,
        variables: builder.variables,
        loops,
        loop_idioms,
        body,
    }
}

fn loops(builder: &mut Builder, counter: &str) -> Vec<String> {
    let (n, first) = (builder.length(), builder.pick(&[0, 0, 0, 1, 2]));
    let control = match builder.below(10) {
        0 | 1 => {
            builder.note(Idiom::Descending);
            if builder.has_signed_counter {
                format!("{n} - 1; i >= {first}; i -= {}", builder.pick(&[1, 1, 2]))
            } else {
                format!("{n}; i-- > {first};")
            }
        }
        2 => {
            builder.note(Idiom::Strided);
            format!("{first}; i < {n}; i += {}", 2 + builder.below(2))
        }
        3 => format!("{first}; i + 1 < {n}; i++"),
        4 => format!("0; i != {n}; i++"),
        _ => format!("{first}; i < {n}; i++"),
    };
    let rows = builder
        .has_rows
        .then(|| format!("for (int row = 0; row < {}rows; row++)", builder.prefix));
    rows.into_iter()
        .chain([format!("for ({counter} i = {control})")])
        .collect()
}

/// The statements of one idiom, and of those that are drawn within it.
fn part(builder: &mut Builder) -> Vec<Statement> {
    let mut part = match builder.below(20) {
        0 => [statements::early_exit(builder), statements::store(builder)].concat(),
        1..=5 => inner_loops::any(builder),
        _ => statements::any(builder, 2),
    };
    let idioms = mem::take(&mut builder.idioms);
    if let Some(first) = part.first_mut() {
        first.idioms = idioms;
    }
    part
}
