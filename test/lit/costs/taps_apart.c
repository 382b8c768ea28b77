// `c[6 * k + j]` is a scatter with a dilation of 6. Its plan does not run where the taps' ranges do not overlap.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %traced %clang -O3 %s -o %t
// RUN: %fails %t 3000 6
// RUN: %passes %t 3000 900
#include "support.h"

KERNEL void kernel(long n, long m, double *restrict c, const double *a, const double *b) {
  for (long j = 0; j < m; j++)
    for (long k = 0; k < n; k++)
      c[6 * k + j] += a[k] * b[j];
}

int main(int argc, char **argv) {
  long n = ARG(1), m = ARG(2);
  double *c = doubles(6 * n + m);
  kernel(n, m, c, doubles(n), doubles(m));
  SHOW(c, 6 * n + m);
}
