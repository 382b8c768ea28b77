// A branch on data leads to a block that an affine branch reaches too. The nearest branch above it has rejoined before, so
// the guard must start further up.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 %s -o %t
// RUN: %passes %t 37
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 37
#include "support.h"

KERNEL void kernel(long n, int a[restrict n][n], int b[restrict n][n], int c[restrict n][n], int d[restrict n][n]) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) {
      if (i < j) {
        if (a[i][j] > 500)
          b[i][j] += 3;
        if (c[i][j] > 500)
          continue;
      }
      d[i][j] += 7;
    }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  int *b = ints(n * n, 1000), *d = ints(n * n, 1000);
  kernel(n, (void *)ints(n * n, 1000), (void *)b, (void *)ints(n * n, 1000), (void *)d);
  SHOW(b, n * n);
  SHOW(d, n * n);
}
