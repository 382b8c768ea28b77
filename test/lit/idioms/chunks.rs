// The last of a slice's `chunks` may be short. The check tests that it is not, which makes them rows.
//
// REQUIRES: rustc
// RUN: %plain-rustc -O %s -o %t.plain
// RUN: %stressed %rustc -O %s -o %t
// RUN: %passes %t 13 0 | count 1
// RUN: %passes %t 13 13 | count 1
// RUN: %fails %t 13 1 | count 1
// RUN: %fails %t 13 12 | count 1

#[no_mangle]
#[inline(never)]
fn kernel_scale(width: usize, weights: &[f64], image: &[f64], sums: &mut [f64]) {
    for ((row, sums), weight) in image.chunks(width).zip(sums.chunks_mut(width)).zip(weights) {
        for (sum, pixel) in sums.iter_mut().zip(row) {
            *sum += weight * pixel;
        }
    }
}

fn main() {
    let [width, missing] = [1, 2].map(|index| std::env::args().nth(index).unwrap().parse::<usize>().unwrap());
    let image: Vec<f64> = (1..=9 * width - missing).map(|at| 1.0 / at as f64).collect();
    let mut sums = vec![0.5; 9 * width];
    kernel_scale(width, &image[..20], &image, &mut sums);
    println!("{sums:?}");
}
