// LLVM unrolls the loop over a pixel's channels. Lory rolls the copies into the loop over pixels, where
// that keeps their order.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %forced %clang -O3 %s -o %t -mllvm -lory-print-scops 2>&1 | FileCheck %s
// RUN: %passes %t 37 | count 3
// RUN: %passes %t 1
// RUN: %stressed %clang -O3 %s -o %t
// RUN: %passes %t 37
#include "support.h"

#define PIXELS                   \
  for (long y = 0; y < n; y++)   \
    for (long x = 0; x < n; x++) \
      for (int c = 0; c < 3; c++)

// CHECK-DAG: Stmt0_0[i0, i1] -> MemRef_arg1[i0, -3 + i1]
KERNEL void kernel_clamped(long n, unsigned *in, unsigned *out) {
  PIXELS out[(y * n + x) * 3 + c] = in[(y * n + (x > 0 ? x - 1 : 0)) * 3 + c] * 5;
}

// Each channel needs the one before it.
KERNEL void kernel_running(long n, unsigned a[n][3 * n + 1]) { PIXELS a[y][3 * x + c + 1] += a[y][3 * x + c] / 3; }

// These copies differ in more than their place, so all three stay.
// CHECK-DAG: Stmt2[i0, i1] -> MemRef_arg2[i0, 2 + 3i1]
KERNEL void kernel_swapped(long n, unsigned *in, unsigned *out) {
  PIXELS out[(y * n + x) * 3 + c] = in[(y * n + x) * 3 + 2 - c];
}

int main(int argc, char **argv) {
  long n = ARG(1), size = (3 * n + 1) * n;
  int *a = ints(size, 1000), *b = ints(size, 1000);
  kernel_clamped(n, (void *)a, (void *)b);
  kernel_running(n, (void *)b);
  kernel_swapped(n, (void *)b, (void *)a);
  SHOW(a, size);
  SHOW(b, size);
}
