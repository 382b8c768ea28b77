// Where a target's rounding depends on the shape of the loops, they are kept. Other nests are still optimized.
//
// DEFINE: %{target} =
// DEFINE: %{qemu} =
// DEFINE: %{case} =
// DEFINE: %{flags} = -O3 %{target} -static -fuse-ld=lld %s
// DEFINE: %{check} = %plain-clang %{flags} -o %t.plain \
// DEFINE:   && %forced %clang %{flags} -o %t -Rpass-missed=lory 2>&1 | FileCheck %s --check-prefix=%{case} \
// DEFINE:   && env 'EMULATOR=%{qemu}' %passes %t 40 | FileCheck %s --check-prefix=%{case}-RAN
//
// REDEFINE: %{target} = --target=i686-linux-gnu -march=i686
// REDEFINE: %{qemu} = qemu-i386
// REDEFINE: %{case} = X87
// RUN: %{check}
// X87-RAN: kernel_integers
//
// REDEFINE: %{target} = --target=armv7a-linux-gnueabihf -mfpu=neon
// REDEFINE: %{qemu} = qemu-arm
// REDEFINE: %{case} = NEON
// RUN: %{check}
// NEON-RAN: kernel_doubles
//
// REDEFINE: %{target} = --target=aarch64-linux-gnu
// REDEFINE: %{qemu} = qemu-aarch64
// REDEFINE: %{case} = ORDERED
// RUN: %{check}
// ORDERED-RAN: kernel_floats
// ORDERED-RAN: kernel_doubles
//
// RUN: %forced %clang -O3 --target=armv7a-linux-gnueabihf -mfpu=vfpv3 -DHALF -c %s -o %t.o -Rpass-missed=lory 2>&1 \
// RUN:   | FileCheck %s --check-prefix=HALF
#include "support.h"

#define PRODUCT(name, type)                                                                      \
  KERNEL void name(int n, type c[restrict][n], type a[restrict][n], type b[restrict][n]) {       \
    for (int i = 0; i < n; i++)                                                                  \
      for (int j = 0; j < n; j++)                                                                \
        for (int k = 0; k < n; k++)                                                              \
          c[i][j] += a[i][k] * b[k][j];                                                          \
  }

// NEON: :[[@LINE+1]]:1: remark: not optimized: the target's vectors would flush the denormals of the arithmetic
PRODUCT(kernel_floats, float)
// X87: :[[@LINE+1]]:1: remark: not optimized: the target keeps the value {{.*}}in a wider register
PRODUCT(kernel_doubles, double)
PRODUCT(kernel_integers, unsigned)

#ifdef HALF
// HALF: not optimized: the target keeps the value at line [[@LINE+1]] in a wider register
PRODUCT(kernel_halves, _Float16)
#endif

KERNEL void kernel_dots(int n, double *restrict y, double a[restrict][n], double *restrict x) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      // ORDERED: the product at line [[@LINE+1]] is rounded {{.*}} whether LLVM vectorizes the sum
      y[i] += a[i][j] * x[j];
}

SUPPORT float *floats(int count, float value) {
  float *values = malloc(count * sizeof(float));
  for (int i = 0; i < count; i++)
    values[i] = value;
  return values;
}

int main(int argc, char **argv) {
  int n = ARG(1), cells = n * n, *whole = ints(cells, 9);
  float *tiny = floats(cells, 0);
  double *c = doubles(cells), *y = doubles(n);
  kernel_floats(n, (void *)tiny, (void *)floats(cells, 1e-20f), (void *)floats(cells, 3e-21f));
  kernel_doubles(n, (void *)c, (void *)doubles(cells), (void *)doubles(cells));
  kernel_integers(n, (void *)whole, (void *)ints(cells, 9), (void *)ints(cells, 9));
  kernel_dots(n, y, (void *)doubles(cells), doubles(n));
  SHOW(tiny, cells);
  SHOW(c, cells);
  SHOW(whole, cells);
  SHOW(y, n);
}
