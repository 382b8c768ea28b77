// Outside a `zip`, `chunks` and `chunks_exact` end when the slice is used up. The check divides its length.
//
// REQUIRES: rustc
// RUN: %plain-rustc -O %s -o %t.plain
// RUN: %stressed %rustc -O %s -o %t
// RUN: %passes %t 13 0 | FileCheck %s --check-prefixes=WHOLE,EXACT
// RUN: %passes %t 1 0 | FileCheck %s --check-prefixes=WHOLE,EXACT
// WHOLE: kernel_product {{.*}} check passed, depth 3
//
// The last chunk is short.
// RUN: %agrees %t 13 5 | FileCheck %s --check-prefixes=SHORT,EXACT
// SHORT: kernel_product {{.*}} check failed
// EXACT: kernel_exact {{.*}} check passed, depth 2

#[no_mangle]
#[inline(never)]
fn kernel_product(n: usize, c: &mut [f64], a: &[f64], b: &[f64]) {
    for (i, line) in c.chunks_mut(n).enumerate() {
        for (j, cell) in line.iter_mut().enumerate() {
            for (k, row) in b.chunks(n).enumerate() {
                *cell += a[i * n + k] * row[j];
            }
        }
    }
}

#[no_mangle]
#[inline(never)]
fn kernel_exact(n: usize, sums: &mut [f64], a: &[f64]) {
    for j in 0..n {
        for row in a.chunks_exact(n) {
            sums[j] += row[j];
        }
    }
}

fn main() {
    let argument = |index| std::env::args().nth(index).unwrap().parse::<usize>().unwrap();
    let (n, missing) = (argument(1), argument(2));
    let numbers = |count: usize| (0..count).map(|i| 1.0 / (i + 3) as f64).collect::<Vec<_>>();
    let (mut c, mut sums) = (numbers(7 * n - missing), numbers(n));
    kernel_product(n, &mut c, &numbers(7 * n), &numbers(n * n));
    kernel_exact(n, &mut sums, &c);
    println!("{c:?} {sums:?}");
}
