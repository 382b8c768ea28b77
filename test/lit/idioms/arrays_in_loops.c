// A variable-length array leaves its nest, if its length does not change there and the nest always declares it.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 %s -o %t -Rpass=lory 2>&1 | FileCheck %s --check-prefix=REMARK
// REMARK: register-tiled
// RUN: %passes %t 37 | FileCheck %s
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 21 | FileCheck %s
// CHECK: kernel_sums {{.*}} check passed, depth 3
// CHECK: kernel_two {{.*}} check passed, depth 3
#include "support.h"

KERNEL void kernel_sums(long n, const double *a, const double *b, double *c) {
  for (long i = 0; i < n; i++) {
    double sums[n];
    for (long j = 0; j < n; j++)
      sums[j] = 0;
    for (long k = 0; k < n; k++)
      for (long j = 0; j < n; j++)
        sums[j] += a[i * n + k] * b[k * n + j];
    for (long j = 0; j < n; j++)
      c[i * n + j] += sums[j];
  }
}

KERNEL void kernel_two(long n, long m, const double *a, double *c) {
  for (long t = 0; t < n; t++)
    for (long i = 0; i < n; i++) {
      double low[m], high[m];
      for (long j = 0; j < m; j++)
        low[j] = a[j * n + i] / 3, high[j] = a[j * n + t] * 3;
      for (long j = 0; j < m; j++)
        c[i * n + j] += low[m - 1 - j] + high[j];
    }
}

KERNEL void growing(long n, const double *a, double *c) {
  for (long i = 1; i < n; i++) {
    double row[i];
    for (long j = 0; j < i; j++)
      row[j] = a[j * n + i];
    for (long j = 0; j < i; j++)
      c[i * n + j] += row[i - 1 - j];
  }
}

// No stack could hold the array, but no iteration declares it.
KERNEL void seldom(long n, long length, const int *wanted, double *c) {
  for (long i = 0; i < n; i++)
    if (wanted[i]) {
      double row[length];
      for (long j = 0; j < length; j++)
        row[j] = c[j] / 3;
      for (long j = 0; j < length; j++)
        c[j] += row[length - 1 - j];
    }
}

// The stack would overflow if the nest kept its array after each of its runs.
KERNEL void repeated(long times, long n, long length, double *c, void (*between)(void)) {
  for (long t = 0; t < times; t++) {
    between();
    for (long i = 0; i < n; i++) {
      double row[length];
      for (long j = 0; j < n; j++)
        row[j] = c[j] / 3;
      for (long j = 0; j < n; j++)
        c[j] = row[n - 1 - j] + 1;
    }
  }
}

// The arrays of the inner loop are all live at once.
KERNEL void several(long n, long m, const double *a, double *c) {
  if (n < 1 || m < 1)
    return;
  for (long i = 0; i < n; i++) {
    double *rows[m];
    for (long k = 0; k < m; k++) {
      rows[k] = __builtin_alloca(n * sizeof(double));
      for (long j = 0; j < n; j++)
        rows[k][j] = a[k * n + j] + i;
    }
    for (long k = 0; k < m; k++)
      for (long j = 0; j < n; j++)
        c[i] += rows[k][j];
  }
}

SUPPORT void nothing(void) {}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n), *b = doubles(n * n), *c = doubles(n * n);
  kernel_sums(n, a, b, c), SHOW(c, n * n);
  kernel_two(n, n - 2, a, c), SHOW(c, n * n);
  several(n, 3, a, c), SHOW(c, n);
  growing(n, a, c);
  seldom(n, n << 32, ints(n, 1), c);
  repeated(50 * n, n, 1000 * n, c, nothing), SHOW(c, n * n);
}
