// Ripples on a torus. Idiom: subscripts that wrap with `%`, each under a bounds check.
include!("../harness/harness.inc");

#[inline(never)]
fn ripples_kernel(n: usize, height: &[f32], speed: &mut [f32]) {
    for y in 0..n {
        let (up, down) = ((y + n - 1) % n, (y + 1) % n);
        for x in 0..n {
            let (left, right) = ((x + n - 1) % n, (x + 1) % n);
            let around = height[up * n + x] + height[down * n + x] + height[y * n + left] + height[y * n + right];
            speed[y * n + x] = 0.99 * speed[y * n + x] + 0.25 * around - height[y * n + x];
        }
    }
}

fn run(n: usize, times: usize) -> f64 {
    let (height, mut speed) = (random_vec(n * n, 1), random_vec(n * n, 2));
    let seconds = timed(times, || ripples_kernel(n, black_box(&height), &mut speed));
    print_hash(&speed);
    seconds
}

fn main() {
    run_cases(run, 400, 300)
}
