// A loop that divides its counter becomes a nest again, from any start to any end.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %traced %clang -O3 %s -o %t -Rpass=lory -fno-caret-diagnostics 2>&1 | FileCheck %s
// RUN: %agrees %t 60 7 3550 | grep 'kernel_product .*check passed'
// RUN: %agrees %t 60 0 3600
//
// These have no whole row, a negative start, short rows and no iteration.
// RUN: echo '60 61 100 60 -30 200 3 0 9 5 5 5' > %t.sizes
// RUN: xargs -n 3 %t.plain < %t.sizes > %t.expected
// RUN: xargs -n 3 %t < %t.sizes | diff - %t.expected
#include "../Inputs/support.h"

KERNEL void kernel_product(long n, long first, long end, const double *a, const double *b, double *restrict c) {
  // CHECK: :[[@LINE+1]]:{{.*}} uncollapsed, {{.*}}register-tiled
  for (long at = first; at < end; at++) {
    long i = at / n, j = at % n;
    double sum = 0;
    for (long k = 0; k < n; k++)
      sum += a[i * n + k] * b[k * n + j];
    c[i * n + j] = sum;
  }
}

KERNEL double kernel_lowest_first(unsigned n, unsigned m, unsigned first, unsigned end, const double *a, double *c) {
  double sum = 0;
  // CHECK: :[[@LINE+1]]:{{.*}} uncollapsed
  for (unsigned at = first; at < end; at++) {
    unsigned k = at % n, j = at / n % m, i = at / n / m;
    c[at] = a[i] * a[j] + a[k], sum += c[at];
  }
  return sum;
}

SUPPORT int start(long n, long first, long end) {
  double *a = doubles(n * n + n) + n, *b = doubles(n * n + n) + n, *c = doubles(n * n + n) + n;
  kernel_product(n, first, end, a, b, c), SHOW(c - n, n * n + n);
  printf("%a\n", kernel_lowest_first(n, 3, labs(first), end, a, c)), SHOW(c, n * n);
  return 0;
}

int main(int argc, char **argv) { return start(ARG(1), ARG(2), ARG(3)); }
