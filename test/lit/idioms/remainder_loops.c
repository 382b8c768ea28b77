// A remainder loop is often empty, so the check must pass whether it runs or not.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 24 | count 3
// RUN: %passes %t 23 | count 3
// RUN: %forced %clang -O3 %s -o %t
// RUN: %passes %t 36
// RUN: %passes %t 37
//
// The unrolled loop itself is still assumed to run.
// RUN: %agrees %t 2
#include "support.h"

#define CELLS                  \
  for (long i = 0; i < n; i++) \
    for (long j = 0; j < n; j++)
#define TERM(k) a[i * n + (k)] * b[(k) * n + j]

// As in the reference BLAS, the remainder comes first.
KERNEL void kernel_before(long n, const double *a, const double *b, double *c) {
  CELLS {
    double sum = 0;
    long odd = n % 3;
    for (long k = 0; k < odd; k++)
      sum += TERM(k);
    for (long k = odd; k < n; k += 3)
      sum = sum + TERM(k) + TERM(k + 1) + TERM(k + 2);
    c[i * n + j] = sum;
  }
}

KERNEL void kernel_rounded(long n, const double *a, const double *b, double *c) {
  CELLS {
    for (long k = 0; k < (n & ~3); k += 4)
      c[i * n + j] += TERM(k) + TERM(k + 1) + TERM(k + 2) + TERM(k + 3);
    for (long k = n & ~3; k < n; k++)
      c[i * n + j] += TERM(k);
  }
}

KERNEL void kernel_continued(long n, const double *a, const double *b, double *c) {
  CELLS {
    long k = 0;
    for (; k + 4 <= n; k += 4)
      c[i * n + j] -= TERM(k) + TERM(k + 1) + TERM(k + 2) + TERM(k + 3);
    for (; k < n; k++)
      c[i * n + j] -= TERM(k);
  }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n), *b = doubles(n * n), *c = doubles(n * n);
  kernel_before(n, a, b, c);
  kernel_rounded(n, a, b, c);
  kernel_continued(n, a, b, c);
  SHOW(c, n * n);
}
