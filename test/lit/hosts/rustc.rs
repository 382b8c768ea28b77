// Indexed slices, a struct that owns its data, and iterators over rows.
//
// REQUIRES: rustc
// RUN: %plain-rustc -O %s -o %t.plain
// RUN: %stressed %rustc -O -Zverify-llvm-ir %s -o %t
// RUN: %passes %t | FileCheck %s
// RUN: %traced %rustc -O -g %s -o %t
// RUN: %agrees %t | FileCheck %s --check-prefix=DEFAULT

use std::hint::black_box;

// CHECK: kernel_slices{{.*}}: check passed, depth 3
// DEFAULT: kernel_slices{{.*}}: check passed, depth 3
#[inline(never)]
fn kernel_slices(n: usize, c: &mut [f64], a: &[f64], b: &[f64]) {
    for i in 0..n {
        for j in 0..n {
            for k in 0..n {
                c[i * n + j] += a[i * n + k] * b[k * n + j];
            }
        }
    }
}

struct Image {
    width: usize,
    height: usize,
    pixels: Vec<f64>,
}

// CHECK: kernel_struct{{.*}}: check passed, depth 2
#[inline(never)]
fn kernel_struct(image: &mut Image) {
    for x in 0..image.width {
        for y in 1..image.height {
            image.pixels[y * image.width + x] += image.pixels[(y - 1) * image.width + x];
        }
    }
}

// CHECK: kernel_iterators{{.*}}: check passed, depth 2
#[inline(never)]
fn kernel_iterators(y: &mut [f64], a: &[f64], x: &[f64]) {
    for (sum, row) in y.iter_mut().zip(a.chunks_exact(x.len())) {
        *sum = row.iter().zip(x).map(|(a, x)| a * x).sum();
    }
}

fn main() {
    let n = black_box(203);
    let a: Vec<f64> = (1..=n * n).map(|i| 1.0 / i as f64).collect();
    let mut image = Image { width: n, height: n, pixels: a.clone() };
    kernel_slices(n, black_box(&mut image.pixels), black_box(&a), black_box(&a));
    kernel_struct(black_box(&mut image));
    let mut y = vec![0.0; n];
    kernel_iterators(black_box(&mut y), black_box(&image.pixels), black_box(&a[..n]));
    println!("{y:?}");
}
