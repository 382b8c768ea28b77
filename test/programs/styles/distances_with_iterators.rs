// Squared distances between two sets of points. Idiom: no subscripts, only chunks, zip and sum.

#[inline(never)]
fn distances_kernel(left: &[f64], right: &[f64], dimensions: usize, table: &mut [f64]) {
    let rows = table.chunks_exact_mut(right.len() / dimensions);
    for (row, p) in rows.zip(left.chunks_exact(dimensions)) {
        for (cell, q) in row.iter_mut().zip(right.chunks_exact(dimensions)) {
            *cell = p.iter().zip(q).map(|(a, b)| (a - b) * (a - b)).sum();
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
    for n in std::hint::black_box([1, 2, 7, 33, 300]) {
        let mut table = vec![0.0; n * (n + 1)];
        distances_kernel(&random(n * (n + 2), 1), &random((n + 1) * (n + 2), 2), n + 2, &mut table);
        print_hash(&table);
    }
}
