// Smooths an image, and then takes its gradient's size. Idiom: a `Vec` for each stage, under bounds checks.
include!("../harness/harness.inc");

#[inline(never)]
fn edges_kernel(n: usize, image: &[f32], edges: &mut [f32]) {
    let mut across = vec![0.0f32; n * n];
    let mut smooth = vec![0.0f32; n * n];
    for y in 0..n {
        for x in 1..n - 1 {
            across[y * n + x] = image[y * n + x - 1] + 2.0 * image[y * n + x] + image[y * n + x + 1];
        }
    }
    for y in 1..n - 1 {
        for x in 1..n - 1 {
            smooth[y * n + x] = across[(y - 1) * n + x] + 2.0 * across[y * n + x] + across[(y + 1) * n + x];
        }
    }
    for y in 2..n - 2 {
        for x in 2..n - 2 {
            let (dx, dy) = (smooth[y * n + x + 1] - smooth[y * n + x - 1], smooth[(y + 1) * n + x] - smooth[(y - 1) * n + x]);
            edges[y * n + x] = dx.abs() + dy.abs();
        }
    }
}

fn run(size: usize, times: usize) -> f64 {
    let n = size + 4;
    let (image, mut edges) = (random_vec(n * n, 1), random_vec(n * n, 2));
    let seconds = timed(times, || edges_kernel(n, black_box(&image), &mut edges));
    print_hash(&edges);
    seconds
}

fn main() {
    run_cases(run, 3000, 4)
}
