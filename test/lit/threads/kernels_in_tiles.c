// Tiles that are made for threads cut through register kernels, whose full range must stop at the
// tile's bounds too. The sizes are no multiple of any tile's.
//
// RUN: %plain-clang -O2 %s -o %t.plain -lm
// RUN: %threaded %clang -O2 -Rpass=lory %s %gomp -o %t -lm 2>&1 | FileCheck %s
// RUN: %shares %t 301 9
// RUN: %shares %t 67 21
#include "support.h"
#include <math.h>

KERNEL void kernel_sweep(long n, long steps, double u[n][n]) {
  // CHECK: :[[@LINE+1]]:{{.*}} tiled {{.*}} jammed {{.*}} parallelized
  for (long t = 0; t < steps; t++)
    for (long y = 1; y < n - 1; y++)
      for (long x = 1; x < n - 1; x++)
        u[y][x] = (u[y][x - 1] + u[y][x + 1] + u[y - 1][x] + u[y + 1][x]) / 4.1;
}

KERNEL void kernel_solve(long n, double a[n][n]) {
  // CHECK: :[[@LINE+1]]:{{.*}} register-tiled {{.*}} parallelized
  for (long i = 0; i < n; i++)
    for (long j = 0; j < i; j++) {
      for (long k = 0; k < j; k++)
        a[i][j] -= a[i][k] * a[j][k];
      a[i][j] /= n;
    }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *u = doubles(n * n), *a = doubles(n * n);
  kernel_sweep(n, ARG(2), (void *)u);
  kernel_solve(n, (void *)a);
  SHOW(u, n * n);
  SHOW(a, n * n);
}
