// The counter of an inclusive range stands still in its last iteration, so that it cannot overflow.
//
// REQUIRES: rustc
// RUN: %plain-rustc -O %s -o %t.plain
// RUN: %stressed %rustc -O %s -o %t
// RUN: %passes %t 1 1 | count 2
// RUN: %passes %t 19 1 | count 2
//
// A range that ends at the largest number runs in the original loops.
// RUN: %agrees %t 19 18446744073709551597 | FileCheck %s
// CHECK: kernel_offset {{.*}} check failed

#[no_mangle]
#[inline(never)]
fn kernel_triangle(n: usize, a: &[f64], c: &mut [f64]) {
    for i in 0..n {
        for j in 0..=i {
            for k in 1..=n {
                c[i * n + j] += a[i * n + k] * a[j * n + k];
            }
        }
    }
}

#[no_mangle]
#[inline(never)]
fn kernel_offset(first: usize, last: usize, n: usize, c: &mut [f64]) {
    for j in first..=last {
        for i in 1..=n {
            c[i * n + (j - first)] += c[(i - 1) * n + (j - first)];
        }
    }
}

fn main() {
    let [n, first] = [1, 2].map(|index| std::env::args().nth(index).unwrap().parse::<usize>().unwrap());
    let a: Vec<f64> = (1..=400).map(|at| 1.0 / f64::from(at)).collect();
    let mut c = vec![0.5; 400];
    kernel_triangle(n, &a, &mut c);
    kernel_offset(first, first + (n - 1), n, &mut c);
    println!("{c:?}");
}
