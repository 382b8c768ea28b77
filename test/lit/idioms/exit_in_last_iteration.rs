// The iterations before the last keep their bounds checks, which still fire where they would have.
//
// REQUIRES: rustc
// RUN: %plain-rustc -O %s -o %t.plain
// RUN: %stressed %rustc -O -Zverify-llvm-ir %s -o %t
// RUN: %agrees %t 400 20 | FileCheck %s
// RUN: %agrees %t 400 11 | FileCheck %s
// RUN: FileCheck %s --check-prefix=STOPPED < %t.actual
// RUN: %agrees %t 305 20 | FileCheck %s
// RUN: FileCheck %s --check-prefix=SHORT < %t.actual
// CHECK: check passed, depth 2
// STOPPED: Err(11)
// SHORT: the len is 305 but the index is 305

use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};

#[inline(never)]
fn kernel(n: usize, a: &[f64], l: &mut [f64]) -> Result<(), usize> {
    for i in 0..n {
        for j in 0..i + 1 {
            let mut rest = a[i * n + j];
            for k in 0..j {
                rest -= l[i * n + k] * l[j * n + k];
            }
            if j < i {
                l[i * n + j] = rest / l[j * n + j];
            } else if rest > 0.0 {
                l[i * n + j] = rest.sqrt();
            } else {
                return Err(i);
            }
        }
    }
    Ok(())
}

fn main() {
    let [size, bad_row] = [1, 2].map(|index| std::env::args().nth(index).unwrap().parse::<usize>().unwrap());
    let mut a: Vec<f64> = (0..400).map(|at| if at % 21 == 0 { 20.0 } else { 1.0 / f64::from(at) }).collect();
    if bad_row < 20 {
        a[bad_row * 21] = -1.0;
    }
    let mut l = vec![0.0; size];
    let outcome = catch_unwind(AssertUnwindSafe(|| kernel(black_box(20), &a, &mut l)));
    println!("{:?} {l:?}", outcome.map_err(|message| message.downcast::<String>().unwrap()));
}
