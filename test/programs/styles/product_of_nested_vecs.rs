// A matrix product. Idiom: Vec<Vec<f64>>, with a bounds check on each of the two subscripts.

#[inline(never)]
fn product_kernel(a: &[Vec<f64>], b: &[Vec<f64>], c: &mut [Vec<f64>]) {
    for i in 0..a.len() {
        for j in 0..b[0].len() {
            let mut sum = 0.0;
            for k in 0..b.len() {
                sum += a[i][k] * b[k][j];
            }
            c[i][j] = sum;
        }
    }
}

fn random(count: usize, seed: u32) -> Vec<f64> {
    let states = std::iter::successors(Some(seed), |state| Some(state.wrapping_mul(1664525).wrapping_add(1013904223)));
    states.skip(1).take(count).map(|state| f64::from(state >> 8) / 16777259.0).collect()
}

fn print_hash<'a>(values: impl IntoIterator<Item = &'a f64>) {
    let mix = |hash: u64, value: &f64| (hash ^ value.to_bits()).wrapping_mul(0x100000001b3).rotate_left(9);
    println!("{:016x}", values.into_iter().fold(0, mix));
}

fn main() {
    for n in std::hint::black_box([0, 1, 2, 7, 33, 300]) {
        let table = |seed: u32| (0..n).map(|row| random(n, seed + row as u32)).collect::<Vec<_>>();
        let mut c = table(0);
        product_kernel(&table(1000), &table(2000), &mut c);
        print_hash(c.iter().flatten());
    }
}
