// The processor overlaps short dot products, so the source's loops wait little. A triangle's register tiles, which are
// mostly edges at such sizes, would lose. A rectangle's still gain.
//
// RUN: %plain-clang -O3 -march=x86-64 %s -lm -o %t.plain
// RUN: %traced %clang -O3 -march=x86-64 -mllvm -lory-vectorize-bodies=false %s -lm -o %t
// RUN: %agrees %t 70 33 | FileCheck %s --check-prefix=SHORT
// SHORT: kernel_cholesky {{.*}} check failed
// SHORT: kernel_product {{.*}} check passed, depth 3
// RUN: %passes %t 200 200 | grep 'depth 3' | count 2
#include "../Inputs/support.h"
#include <math.h>

KERNEL void kernel_cholesky(long n, double *l, const double *a) {
  for (long j = 0; j < n; j++) {
    double pivot = n;
    for (long k = 0; k < j; k++)
      pivot -= l[j * n + k] * l[j * n + k];
    l[j * n + j] = pivot = sqrt(pivot);
    for (long i = j + 1; i < n; i++) {
      double rest = a[i * n + j];
      for (long k = 0; k < j; k++)
        rest -= l[i * n + k] * l[j * n + k];
      l[i * n + j] = rest / pivot;
    }
  }
}

KERNEL void kernel_product(long n, double *restrict c, const double *a, const double *b) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      double sum = 0;
      for (long k = 0; k < n; k++)
        sum += a[i * n + k] * b[j * n + k];
      c[i * n + j] = sum;
    }
}

int main(int argc, char **argv) {
  long n = ARG(1), m = ARG(2);
  double *a = doubles(n * n), *l = doubles(n * n), *c = doubles(m * m);
  kernel_cholesky(n, l, a);
  kernel_product(m, c, a, l);
  SHOW(l, n * n), SHOW(c, m * m);
}
