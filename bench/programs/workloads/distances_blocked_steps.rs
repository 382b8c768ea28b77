// Squared distances between two sets of points. Idiom: loops that are blocked by hand with
// `step_by`, for a block size that is only known at run time.
use std::hint::black_box;
use std::time::Instant;

#[inline(never)]
fn distances_kernel([m, n, p]: [usize; 3], block: usize, a: &[f64], b: &[f64], c: &mut [f64]) {
    for rows in (0..m).step_by(block) {
        for columns in (0..n).step_by(block) {
            for axes in (0..p).step_by(block) {
                for i in rows..m.min(rows + block) {
                    for k in axes..p.min(axes + block) {
                        for j in columns..n.min(columns + block) {
                            let gap = a[i * p + k] - b[k * n + j];
                            c[i * n + j] += gap * gap;
                        }
                    }
                }
            }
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
    distances_kernel([m, n, p], black_box(48), &a, &b, &mut c);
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
