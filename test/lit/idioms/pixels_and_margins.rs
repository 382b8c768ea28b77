// A filter with loops of its own for the margins, over pixels that are passed by value. The check asks nothing of the
// margins' length, and the pixels are no obstacle.
//
// REQUIRES: rustc
// RUN: %plain-rustc -O -Ctarget-cpu=x86-64-v3 %s -o %t.plain
// RUN: %traced %rustc -O -Ctarget-cpu=x86-64-v3 %s -o %t
// RUN: env 'EMULATOR=qemu-x86_64 -cpu max' %agrees %t 800 | FileCheck %s
// CHECK-DAG: kernel_margins {{.*}} check passed, depth 3{{$}}
// RUN: %forced %rustc -O -Ctarget-cpu=x86-64-v3 %s -o %t -Cremark=lory -Cdebuginfo=1 -Ccodegen-units=1 2>&1 | FileCheck %s --check-prefix=FORCED
// RUN: env 'EMULATOR=qemu-x86_64 -cpu max' %agrees %t 37 | grep 'kernel_pixels .* check passed'
// FORCED: margins.rs:[[@LINE+34]]:{{.*}} interchanged

#[no_mangle]
#[inline(never)]
fn kernel_margins(width: usize, height: usize, out: &mut [f32], image: &[f32], taps: &[f32], radius: usize) {
    for y in 0..height {
        let mut filter = |x: usize, column: &dyn Fn(usize) -> usize| {
            let mut sum = 0.0;
            for (tap, weight) in taps.iter().enumerate() {
                sum += weight * unsafe { image.get_unchecked(y * width + column(x + tap)) };
            }
            *unsafe { out.get_unchecked_mut(y * width + x) } = sum;
        };
        for x in 0..radius {
            filter(x, &|at| at.max(radius) - radius);
        }
        for x in radius..width - radius {
            filter(x, &|at| at - radius);
        }
        for x in width - radius..width {
            filter(x, &|at| (at - radius).min(width - 1));
        }
    }
}

#[inline]
fn pixel_at(image: &[[u8; 3]], at: usize) -> [u8; 3] {
    *unsafe { image.get_unchecked(at) }
}

#[no_mangle]
#[inline(never)]
fn kernel_pixels(width: usize, height: usize, sums: &mut [u32], image: &[[u8; 3]]) {
    let sums = &mut sums[..width];
    for x in 0..width {
        for y in 0..height {
            let [red, green, blue] = pixel_at(image, y * width + x).map(u32::from);
            sums[x] += 2 * red + 5 * green + blue;
        }
    }
}

fn main() {
    let width: usize = std::env::args().nth(1).unwrap().parse().unwrap();
    let (height, radius) = std::hint::black_box((40, 2));
    let image: Vec<f32> = (0..width * height).map(|at| (at * 7 % 253) as f32).collect();
    let (mut out, mut sums) = (vec![0.0; image.len()], vec![0; width]);
    kernel_margins(width, height, &mut out, &image, std::hint::black_box(&[0.1, 0.2, 0.4, 0.2, 0.1]), radius);
    let pixels: Vec<[u8; 3]> = out.iter().map(|&value| [value as u8, (value * 0.5) as u8, 9]).collect();
    kernel_pixels(width, height, &mut sums, &pixels);
    println!("{:?} {sums:?}", out.iter().fold(0u32, |hash, value| hash.wrapping_mul(31) ^ value.to_bits()));
}
