// A product that its author has unrolled and jammed is rerolled, if the copies are alike and independent.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: rm -f %t.json
// RUN: %forced %clang -O3 %s -o %t -mllvm -lory-report=%t.json
// RUN: grep "unroll-and-jam undone" %t.json | FileCheck %s --implicit-check-not=kernel_{{[sd]}}
// CHECK-DAG: kernel_array
// CHECK-DAG: kernel_columns
// RUN: %passes %t 37 0 | count 5
// RUN: %passes %t 48 0 | count 5
// RUN: %passes %t 4 0
// RUN: %stressed %clang -O3 %s -o %t
// RUN: %passes %t 22 0 | count 5
//
// RUN: %agrees %t 22 1 | FileCheck %s --check-prefix=OVERLAP
// OVERLAP: kernel_array {{.*}} check failed
#include "support.h"

// In C this is a variable-length array. Only the calls that save and restore the stack are left of it.
KERNEL void kernel_array(long n, const double *a, const double *b, double *c) {
  const int height = 4;
  for (long i = 0; i + height <= n; i += height)
    for (long j = 0; j < n; j++) {
      double sums[height];
      for (int r = 0; r < height; r++)
        sums[r] = 0;
      for (long k = 0; k < n; k++)
        for (int r = 0; r < height; r++)
          sums[r] += a[(i + r) * n + k] * b[k * n + j];
      for (int r = 0; r < height; r++)
        c[(i + r) * n + j] = sums[r];
    }
}

KERNEL void kernel_columns(long n, const double *restrict a, const double *restrict b, double *restrict c) {
  for (long i = 0; i < n; i++)
    for (long j = 1; j + 1 < n; j += 2) {
      double left = c[i * n + j], right = c[i * n + j + 1];
      for (long k = 0; k < n; k++) {
        left += a[i * n + k] * b[k * n + j];
        right += a[i * n + k] * b[k * n + j + 1];
      }
      c[i * n + j] = left, c[i * n + j + 1] = right;
    }
}

#define PAIRS                           \
  for (long i = 0; i + 2 < n; i += 2)   \
    for (long j = 0; j < n; j++)        \
      for (long k = 0; k < n; k++)

// The copies differ in an operation.
KERNEL void kernel_signs(long n, const double *restrict a, const double *restrict b, double *restrict c) {
  PAIRS {
    c[i * n + j] += a[i * n + k] * b[k * n + j];
    c[(i + 1) * n + j] -= a[(i + 1) * n + k] * b[k * n + j];
  }
}

// The copies differ in a subscript.
KERNEL void kernel_skips(long n, const double *restrict a, const double *restrict b, double *restrict c) {
  PAIRS {
    c[i * n + j] += a[i * n + k] * b[k * n + j];
    c[(i + 1) * n + j] += a[(i + 2) * n + k] * b[k * n + j];
  }
}

// The first copy reads the row that the second is writing.
KERNEL void kernel_dependent(long n, const double *restrict b, double *restrict c) {
  PAIRS {
    c[i * n + j] += c[(i + 1) * n + k] * b[k * n + j] / 64;
    c[(i + 1) * n + j] += c[(i + 2) * n + k] * b[k * n + j] / 64;
  }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  // Neighbours, so that the check must know where each ends.
  double *c = doubles(3 * n * n), *a = c + n * n, *b = a + n * n;
  kernel_array(n, a, b, ARG(2) ? a : c);
  kernel_columns(n, a, b, c);
  kernel_signs(n, a, b, c);
  kernel_skips(n, a, b, c);
  kernel_dependent(n, b, c);
  SHOW(a, n * n), SHOW(c, n * n);
}
