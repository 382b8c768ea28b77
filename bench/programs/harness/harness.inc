// Data, timing and output for the Rust programs of `bodies` and `pipelines`.
use std::hint::black_box;
use std::time::Instant;

fn random_vec(n: usize, mut seed: u32) -> Vec<f32> {
    let mut next = || {
        seed = seed.wrapping_mul(1664525).wrapping_add(1013904223);
        (f64::from(seed >> 8) / 16777259.0) as f32
    };
    (0..n).map(|_| next()).collect()
}

fn print_hash(values: &[f32]) {
    let bytes = values.iter().flat_map(|v| v.to_le_bytes());
    let hash = bytes.fold(0xcbf29ce484222325, |h, b| (h ^ u64::from(b)).wrapping_mul(0x100000001b3));
    println!("{hash:016x}");
}

fn timed(times: usize, mut work: impl FnMut()) -> f64 {
    let start = Instant::now();
    (0..times).for_each(|_| work());
    start.elapsed().as_secs_f64()
}

/// `run` takes a size and a number of calls, and returns its seconds.
fn run_cases(run: fn(usize, usize) -> f64, size: usize, times: usize) {
    let seconds = match std::env::args().nth(1).as_deref() {
        Some("small") => [1, 2, 3, 7, 31, 33, 65, 130].iter().map(|&n| run(black_box(n), 2)).sum(),
        _ => run(black_box(size), times),
    };
    eprintln!("time: {seconds:.6}");
}
