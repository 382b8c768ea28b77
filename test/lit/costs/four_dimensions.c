// A grid of any rank can get tiles across time.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 %s -o %t -mllvm -lory-register-tiling=false -Rpass=lory 2>&1 | FileCheck %s
// RUN: %passes %t 19
#include "support.h"

#define SWEEP(to, from)                                                                                                \
  for (long i = 1; i < n - 1; i++)                                                                                     \
    for (long j = 1; j < n - 1; j++)                                                                                   \
      for (long k = 1; k < n - 1; k++)                                                                                 \
        for (long l = 1; l < n - 1; l++)                                                                               \
  to[i][j][k][l] = 0.25 * (from[i - 1][j][k][l] + from[i + 1][j][k][l] + from[i][j - 1][k][l] + from[i][j][k + 1][l - 1])

KERNEL void kernel(long steps, long n, double a[n][n][n][n], double b[n][n][n][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}skewed, tiled {{[0-9]+x[0-9]+x[0-9]+x[0-9]+x[0-9]+}}
  for (long t = 0; t < steps; t++) {
    SWEEP(b, a);
    SWEEP(a, b);
  }
}

int main(int argc, char **argv) {
  long n = ARG(1), size = n * n * n * n;
  double *a = doubles(size), *b = doubles(size);
  kernel(20, n, (void *)a, (void *)b);
  SHOW(a, size);
  SHOW(b, size);
}
