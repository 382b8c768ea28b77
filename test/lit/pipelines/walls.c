// Two sweeps fuse across the loops that fill the top and the bottom row between them.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %forced %clang -O3 %s -o %t -Rpass=lory 2>&1 | FileCheck %s
// RUN: %passes %t 3 && %passes %t 4 && %passes %t 77
// RUN: %stressed %clang -O3 %s -o %t && %passes %t 3 && %passes %t 29
#include "support.h"

KERNEL void kernel(long n, double a[restrict][n], double b[restrict][n]) {
  // CHECK: :[[@LINE+1]]:{{.*}} fused
  for (long y = 1; y < n - 1; y++)
    for (long x = 1; x < n - 1; x++)
      b[y][x] = (a[y - 1][x] + a[y + 1][x] + a[y][x - 1]) * 0.3;
  for (long x = 1; x < n - 1; x++) {
    b[0][x] = -b[1][x];
    b[n - 1][x] = -b[n - 2][x];
  }
  // CHECK: :[[@LINE+1]]:{{.*}} fused
  for (long y = 1; y < n - 1; y++)
    for (long x = 1; x < n - 1; x++)
      a[y][x] = (b[y - 1][x] + b[y + 1][x] + b[y][x]) * 0.3;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n), *b = doubles(n * n);
  kernel(n, (void *)a, (void *)b);
  SHOW(a, n * n);
  SHOW(b, n * n);
}
