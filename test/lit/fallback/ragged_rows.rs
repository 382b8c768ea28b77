// One row of a Vec<Vec<T>> is too short for the nest.
//
// REQUIRES: rustc
// RUN: %plain-rustc -O %s -o %t.plain
// RUN: %stressed %rustc -O %s -o %t
// RUN: %passes %t 20
// RUN: %fails %t 7
// RUN: FileCheck %s < %t.actual
// CHECK: the len is 7 but the index is 7

use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};

#[inline(never)]
fn kernel(n: usize, rows: &mut [Vec<f64>]) {
    for i in 0..n {
        for j in 0..n {
            rows[i][j] += j as f64 + 1.0;
        }
    }
}

fn main() {
    let mut rows = vec![vec![0.5; 20]; 20];
    rows[11].truncate(std::env::args().nth(1).unwrap().parse().unwrap());
    if let Err(message) = catch_unwind(AssertUnwindSafe(|| kernel(black_box(20), &mut rows))) {
        println!("{}", message.downcast_ref::<String>().unwrap());
    }
    println!("{rows:?}");
}
