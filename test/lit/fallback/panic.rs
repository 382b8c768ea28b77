// When an index is out of bounds, memory and the message are as the source left them.
//
// REQUIRES: rustc
// RUN: %plain-rustc -O %s -o %t.plain
// RUN: %stressed %rustc -O %s -o %t
// RUN: %passes %t 400
// RUN: %fails %t 399
// RUN: %fails %t 150
// RUN: FileCheck %s < %t.actual
// CHECK: the len is 150 but the index is 160

use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};

#[inline(never)]
fn kernel(n: usize, a: &mut [f64]) {
    for j in 0..n {
        for i in 0..n {
            a[i * n + j] += j as f64 + 1.0;
        }
    }
}

fn main() {
    let mut a = vec![0.5; std::env::args().nth(1).unwrap().parse().unwrap()];
    if let Err(message) = catch_unwind(AssertUnwindSafe(|| kernel(black_box(20), &mut a))) {
        println!("{}", message.downcast_ref::<String>().unwrap());
    }
    println!("{a:?}");
}
