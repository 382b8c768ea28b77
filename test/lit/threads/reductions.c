// Loops that are parallel only through a reduction, into a scalar or an array.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %threaded %clang -O2 %s %gomp -o %t
// RUN: %shares %t 300 | count 5
// RUN: env OMP_NUM_THREADS=8 %shares %t 5 | count 5
// RUN: %threaded %clang -O2 -mllvm -lory-omp-backend=LLVM %s -fopenmp -o %t
// RUN: %shares %t 300 | count 5
#include "support.h"

#define NEST                   \
  for (long i = 0; i < n; i++) \
    for (long j = 0; j < n; j++)

KERNEL long kernel_sum(long n, int a[n][n]) {
  long sum = 7;
  NEST sum += a[i][j];
  return sum;
}

KERNEL int kernel_least(long n, int a[n][n]) {
  int least = 1 << 30;
  NEST least = a[i][j] + 5 < least ? a[i][j] + 5 : least;
  return least;
}

KERNEL void kernel_diagonals(long n, int *restrict sums, int a[n][n]) { NEST sums[i + j] += a[i][j]; }

// Each step has a sum of its own, which the next one needs.
KERNEL void kernel_steps(long n, int *a, const int *b) {
  for (long i = 0; i < n; i++) {
    unsigned sum = a[0];
    for (long j = 0; j < n; j++)
      sum += b[j];
    a[0] = 7;
    a[i] = sum;
  }
}

// Small integers add up exactly in any order.
KERNEL double kernel_reassociated(long n, int a[n][n]) {
#pragma clang fp reassociate(on)
  double sum = 7;
  NEST sum += a[i][j];
  return sum;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  int *a = ints(n * n, 99999), *sums = ints(2 * n, 100);
  printf("%ld %d %a\n", kernel_sum(n, (void *)a), kernel_least(n, (void *)a), kernel_reassociated(n, (void *)a));
  kernel_diagonals(n, sums, (void *)a);
  SHOW(sums, 2 * n);
  kernel_steps(n, a, sums);
  SHOW(a, n * n);
}
