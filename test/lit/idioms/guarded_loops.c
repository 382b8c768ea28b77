// An affine loop under a branch on data is modelled, with a guard on each of its statements.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 19 > %t.trace
// RUN: FileCheck %s --match-full-lines < %t.trace
#include "support.h"

// CHECK: lory: kernel_skip {{.*}}: check passed, depth 3, version 2 of 2
KERNEL void kernel_skip(long n, const double *a, const double *b, double *c) {
  for (long i = 0; i < n; i++)
    for (long k = 0; k < n; k++)
      if (a[i * n + k] > 0.4)
        for (long j = 0; j < n; j++)
          c[i * n + j] += a[i * n + k] * b[k * n + j];
}

// The value that leaves the loop is used only where the loop ran, and nothing divides by zero.
// CHECK: lory: kernel_value {{.*}}: check passed, depth 3
KERNEL void kernel_value(long n, const int *divisors, const int *b, int *c) {
  for (long i = 0; i < n; i++)
    for (long k = 0; k < n; k++) {
      int divisor = divisors[i * n + k], sum = i;
      if (divisor != 0)
        for (long j = 0; j < n; j++)
          sum += b[k * n + j] / divisor;
      c[k * n + i] = sum;
    }
}

// With a loop on each side, both run whole.
// CHECK: lory: kernel_either {{.*}}: check passed, depth 2
KERNEL void kernel_either(long n, const double *restrict b, double *restrict c) {
  for (long k = 0; k < n; k++)
    for (long i = 0; i < n; i++) {
      double x = c[i * n + k];
      if (x > 3)
        for (long j = 0; j < n; j++)
          x -= b[j];
      else
        for (long j = 0; j < n; j++)
          x *= b[n + j] + 0.5;
      c[i * n + k] = x;
    }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n), *b = doubles(n * n), *c = doubles(n * n);
  int *sums = ints(n * n, 1);
  kernel_skip(n, a, b, c);
  SHOW(c, n * n);
  kernel_value(n, ints(n * n, 3), ints(n * n, 100), sums);
  kernel_either(n, b, c);
  SHOW(c, n * n), SHOW(sums, n * n);
}
