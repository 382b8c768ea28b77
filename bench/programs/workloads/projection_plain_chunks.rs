// Projects samples onto a basis. Idiom: `chunks` and `chunks_mut` without a `zip`, so that each loop
// ends when its slice is used up.
use std::hint::black_box;
use std::time::Instant;

#[inline(never)]
fn projection_kernel(n: usize, p: usize, samples: &[f64], basis: &[f64], out: &mut [f64]) {
    for (i, line) in out.chunks_mut(n).enumerate() {
        for (j, cell) in line.iter_mut().enumerate() {
            let mut sum = 0.0;
            for (k, row) in basis.chunks(n).enumerate() {
                sum += samples[i * p + k] * row[j];
            }
            *cell = sum;
        }
    }
}

fn random_vec(n: usize, mut seed: u32) -> Vec<f64> {
    let mut next = || {
        seed = seed.wrapping_mul(1664525).wrapping_add(1013904223);
        f64::from(seed >> 8) / 16777259.0 - 0.5
    };
    (0..n).map(|_| next()).collect()
}

fn hash(values: &[f64]) -> u64 {
    let bytes = values.iter().flat_map(|v| v.to_le_bytes());
    bytes.fold(0xcbf29ce484222325, |h, b| (h ^ u64::from(b)).wrapping_mul(0x100000001b3))
}

fn run([m, n, p]: [usize; 3]) -> f64 {
    let (a, b) = (random_vec(m * p, 1), random_vec(p * n, 2));
    let mut c = random_vec(m * n, 3);
    let start = Instant::now();
    projection_kernel(n.max(1), p, &a, &b, &mut c);
    let seconds = start.elapsed().as_secs_f64();
    println!("{:016x}", hash(&c));
    seconds
}

fn main() {
    let large = [[620, 700, 660]];
    let small = [
        [0, 3, 2], [3, 0, 2], [3, 2, 0], [1, 1, 1], [2, 2, 2], [3, 3, 3], [7, 7, 7],
        [31, 31, 31], [33, 33, 33], [65, 65, 65], [1, 65, 7], [33, 7, 65], [65, 31, 2],
    ];
    let sweep = std::env::args().nth(1).as_deref() == Some("small");
    let cases = if sweep { &small[..] } else { &large[..] };
    let seconds: f64 = cases.iter().map(|&sizes| run(black_box(sizes))).sum();
    eprintln!("time: {seconds:.6}");
}
