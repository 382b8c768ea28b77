// A scalar must not live in the element that finally receives it while an inner loop reads that element,
// even if the read comes first in the loop's body.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 %s -o %t
// RUN: %passes %t 20
#include "support.h"

KERNEL void kernel(long n, double *a, double b[n][n], double c[n][n]) {
  for (long i = 0; i < n; i++) {
    double last;
    for (long j = 0; j < n; j++) {
      for (long k = 0; k < n; k++)
        b[j][k] += a[i];
      last = c[i][j];
      c[i][j] = 1;
    }
    a[2 * i] = last;
  }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(2 * n), *b = doubles(n * n), *c = doubles(n * n);
  kernel(n, a, (void *)b, (void *)c);
  SHOW(a, 2 * n);
  SHOW(b, n * n);
}
