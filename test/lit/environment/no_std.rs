// A program without a C library links, since it refers to the heap weakly. Its original loops then run.
//
// REQUIRES: rustc
// RUN: %rustc --edition=2021 -O -Cpanic=abort -Clink-arg=-nostdlib -Clink-arg=-static -Crelocation-model=static %s -o %t \
// RUN:   -Ccodegen-units=1 -Cremark=lory -g 2>&1 | FileCheck %s
// RUN: %t
// CHECK: register-tiled
#![no_std]
#![no_main]

use core::hint::black_box;

const N: usize = 300;
type Matrix = [[f32; N]; N];
static ONES: Matrix = [[1.0; N]; N];
static mut PRODUCT: Matrix = [[0.0; N]; N];

#[inline(never)]
fn kernel(c: &mut Matrix, a: &Matrix, b: &Matrix) {
    for i in 0..N {
        for j in 0..N {
            for k in 0..N {
                c[i][j] += a[i][k] * b[k][j];
            }
        }
    }
}

extern "C" fn run() -> ! {
    const EXIT: usize = 60;
    let product = unsafe { &mut *black_box(&raw mut PRODUCT) };
    kernel(product, black_box(&ONES), black_box(&ONES));
    let status = usize::from(product[N - 1][N - 1] != N as f32);
    unsafe { core::arch::asm!("syscall", in("rax") EXIT, in("rdi") status, options(noreturn)) }
}

core::arch::global_asm!(".globl _start", "_start: call {}", sym run);

#[no_mangle]
extern "C" fn rust_eh_personality() {}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
