// Mixes input signals into output signals by a matrix of gains. Idiom: slices are cut into rows with
// `chunks`, whose last piece may be short, and zipped.
use std::hint::black_box;
use std::time::Instant;

#[inline(never)]
fn mixing_kernel(gains: &[f32], inputs: &[f32], outputs: &mut [f32], count: usize, frames: usize) {
    for (output, row) in outputs.chunks_mut(frames).zip(gains.chunks(count)) {
        for (input, gain) in inputs.chunks(frames).zip(row) {
            for (y, x) in output.iter_mut().zip(input) {
                *y += gain * x;
            }
        }
    }
}

fn random_vec(n: usize, mut seed: u32) -> Vec<f32> {
    let mut next = || {
        seed = seed.wrapping_mul(1664525).wrapping_add(1013904223);
        (f64::from(seed >> 8) / 16777259.0 - 0.5) as f32
    };
    (0..n).map(|_| next()).collect()
}

fn hash(values: &[f32]) -> u64 {
    let bytes = values.iter().flat_map(|v| v.to_le_bytes());
    bytes.fold(0xcbf29ce484222325, |h, b| (h ^ u64::from(b)).wrapping_mul(0x100000001b3))
}

fn run([outputs, inputs, frames]: [usize; 3]) -> f64 {
    let (gains, signals) = (random_vec(outputs * inputs, 1), random_vec(inputs * frames, 2));
    let mut mixed = random_vec(outputs * frames, 3);
    let start = Instant::now();
    mixing_kernel(&gains, &signals, &mut mixed, inputs, frames);
    let seconds = start.elapsed().as_secs_f64();
    println!("{:016x}", hash(&mixed));
    seconds
}

fn main() {
    let large = [[400, 500, 8000]];
    let small = [[0, 3, 2], [1, 1, 1], [2, 2, 2], [7, 7, 7], [31, 31, 31], [65, 65, 65], [1, 65, 7], [33, 7, 65]];
    let sweep = std::env::args().nth(1).as_deref() == Some("small");
    let cases = if sweep { &small[..] } else { &large[..] };
    let seconds: f64 = cases.iter().map(|&sizes| run(black_box(sizes))).sum();
    eprintln!("time: {seconds:.6}");
}
