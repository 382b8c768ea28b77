// A truth value for each column is kept in memory, where vector code must give each its own byte.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 %s -o %t -Rpass=lory 2>&1 | FileCheck %s
// RUN: %passes %t 301
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 301
#include "support.h"

KERNEL void kernel(long n, double a[n][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: distributed, {{.*}}vectorized
  for (long j = 0; j < n; j++) {
    _Bool has_small = 0;
    for (long i = 0; i < n; i++)
      has_small = a[i][j] < 0.003 ? 1 : has_small;
    for (long i = 0; i < n; i++)
      a[i][j] += has_small ? a[i][j] : 0.25;
  }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n);
  kernel(n, (void *)a);
  SHOW(a, n * n);
}
