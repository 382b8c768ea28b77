// LLVM folds a subscript to a constant on the side of a branch where it knows the counter.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 21
#include "support.h"

KERNEL void kernel(int n, double l[n][n], double *x) {
  for (int i = 0; i < n; i++) {
    for (int k = 0; k < i; k++)
      x[i] -= l[i][k] * x[k];
    x[i] /= l[i][i];
  }
}

int main(int argc, char **argv) {
  int n = ARG(1);
  double *x = doubles(n);
  kernel(n, (void *)doubles(n * n), x);
  SHOW(x, n);
}
