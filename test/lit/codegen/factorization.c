// The updates of an LU factorization run in register tiles, in either loop order, between the pivots
// that they depend on.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 %s -o %t -Rpass=lory 2>&1 | FileCheck %s
// RUN: %passes %t 3 | count 2
// RUN: %passes %t 64 | count 2
// RUN: %passes %t 421 | count 2
#include "support.h"

KERNEL void kernel_by_pivots(long n, double a[n][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}register-tiled {{.*}}vectorized
  for (long k = 0; k < n; k++)
    for (long i = k + 1; i < n; i++) {
      a[i][k] /= a[k][k];
      for (long j = k + 1; j < n; j++)
        a[i][j] -= a[i][k] * a[k][j];
    }
}

KERNEL void kernel_by_rows(long n, double a[n][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}register-tiled {{.*}}vectorized
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < i; j++) {
      for (long k = 0; k < j; k++)
        a[i][j] -= a[i][k] * a[k][j];
      a[i][j] /= a[j][j];
    }
    for (long j = i; j < n; j++)
      for (long k = 0; k < i; k++)
        a[i][j] -= a[i][k] * a[k][j];
  }
}

// A large diagonal keeps the factors finite.
SUPPORT double *matrix(long n) {
  double *a = doubles(n * n + 16);
  for (long i = 0; i < n; i++)
    a[i * n + i] += n;
  return a;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = matrix(n), *b = matrix(n);
  kernel_by_pivots(n, (void *)a);
  SHOW(a, n * n + 16);
  kernel_by_rows(n, (void *)b);
  SHOW(b, n * n + 16);
}
