// Solves a cubic form of Kepler's equation for each orbit. Idiom: an inner loop that ends when its own lane converges.
include!("../harness/harness.inc");

#[inline(never)]
fn kepler_kernel(means: &[f32], eccentricities: &[f32], anomalies: &mut [f32]) {
    for ((&mean, &e), anomaly) in means.iter().zip(eccentricities).zip(anomalies) {
        let mut x = 1.0 + mean;
        for _ in 0..100 {
            let error = (1.0 - e) * x + e * x * x * x / 6.0 - mean;
            if error.abs() < 1e-5 {
                break;
            }
            x -= 0.5 * error / (1.0 - e + e * x * x / 2.0);
        }
        *anomaly = x;
    }
}

fn run(n: usize, times: usize) -> f64 {
    let (means, eccentricities, mut anomalies) = (random_vec(n, 1), random_vec(n, 2), vec![0.0; n]);
    let seconds = timed(times, || kepler_kernel(black_box(&means), &eccentricities, &mut anomalies));
    print_hash(&anomalies);
    seconds
}

fn main() {
    run_cases(run, 20000, 60)
}
