// What a vector loop leaves behind reaches the code after it: another vector loop, a region's new loops, or a phi.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %forced %clang -O3 %s -mllvm -lory-bodies-first -o %t
// RUN: %agrees %t 128 | FileCheck %s
// RUN: %agrees %t 37 | FileCheck %s
// CHECK-COUNT-2: kernel_offset {{.*}} body
// CHECK-COUNT-2: kernel_phi {{.*}} body
// CHECK: kernel_uniform {{.*}} body
//
// RUN: %traced %clang -O3 %s -o %t
// RUN: %agrees %t 600 | grep 'kernel_region .* check passed, depth 2$'
#include "../Inputs/support.h"

// An address is computed from a sum of the first loop, whose own operands nothing else needs.
KERNEL double kernel_offset(long n, double *restrict y, const double *x, const int *steps) {
  double sum = 0;
  long i = 0, at = 0;
  do
    sum += x[i] / (x[i] + 3), at += steps[i];
  while (++i < n);
  putchar('.'), i = 0;
  do
    sum += x[i] / (x[i] + 7), y[at + i] = sum;
  while (++i < n);
  return sum;
}

// The first loop's sum is an operand of a phi at the second one's exit.
KERNEL double kernel_phi(long n, long m, double *restrict y, const double *x) {
  double first = 0, second = 0, result = -1;
  if (n > 0) {
    for (long i = 0; i < n; i++)
      first += x[i] / (x[i] + 3);
    for (long i = 0; i < m; i++)
      second += x[i] / (x[i] + 7), y[i] = second;
    result = first;
  }
  return result;
}

KERNEL double kernel_region(long n, double *restrict y, const double *x, const int *steps) {
  double sum = 0;
  long i = 0, at = 0;
  do
    sum += x[i] / (x[i] + 3), at += steps[steps[i]];
  while (++i < n);
  for (long j = 0; j < n; j++)
    for (long k = 0; k < n; k++)
      y[at + k * n + j] += x[k * n + j];
  return sum;
}

// An inner loop carries a value that all lanes share, and compares it under a mask.
KERNEL void kernel_uniform(long n, double *restrict y, const double *x, const int *steps) {
  for (long i = 0; i < n; i++)
    if (x[i] > 0.3) {
      double shared = x[0], count = 0;
      for (long j = 0; j < n; j++) {
        count += (shared < x[i]) + 2 * (x[j] > 0.5 * x[i]);
        shared = steps[j] & 1 ? shared : x[j];
      }
      y[i] = count;
    }
}

SUPPORT int start(long n) {
  double *x = doubles(n * n), *y = doubles(n * n + 4 * n);
  int *steps = ints(n, 3);
  printf("%a\n", kernel_offset(n, y, x, steps));
  printf("%a\n", kernel_phi(n, n, y, x));
  printf("%a\n", kernel_region(n, y, x, steps)), SHOW(y, n * n + 4 * n);
  kernel_uniform(n, y, x, steps), SHOW(y, n);
  return 0;
}

int main(int argc, char **argv) { return start(ARG(1)); }
