// Two statements write one element and nothing reads it, so only their order decides what stays.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 %s -o %t
// RUN: %passes %t 37
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 37

#include "support.h"

KERNEL void kernel(long n, double a[restrict n + 1][n], double b[restrict n][n]) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j++) a[j][i] = b[j][i];
    for (long j = 0; j < n; j++) a[i + 1][j] = 2 * b[i][j];
  }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles((n + 1) * n);
  kernel(n, (void *)a, (void *)doubles(n * n));
  SHOW(a, (n + 1) * n);
}
