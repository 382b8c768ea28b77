// LLVM makes a copy of the nest for each value of the flag.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 0
// RUN: %passes %t 1
// RUN: %stressed %clang -O3 %s -o %t
// RUN: %passes %t 0
// RUN: %passes %t 1
#include "support.h"

KERNEL void kernel(int n, int m, int accumulate, double a[][32], double b[][32]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      if (accumulate)
        a[j][i] += b[i][j];
      else
        b[j][i] = a[i][j] * 2;
}

int main(int argc, char **argv) {
  double *a = doubles(2048);
  kernel(21, 13, ARG(1), (void *)a, (void *)(a + 1024));
  SHOW(a, 2048);
}
