// Unless Lory is forced, small problems take the original loops.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %traced %clang -O2 %s -o %t -Rpass-analysis=lory 2>&1 | FileCheck %s
// RUN: %passes %t 300
// RUN: %fails %t 2
// RUN: %forced %clang -O2 %s -o %t
// RUN: %passes %t 2
#include "support.h"

KERNEL void kernel(long n, double c[n][n], double a[n][n], double b[n][n]) {
  // CHECK: :[[@LINE+1]]:3: remark: the new loops run where: {{.*}}the problem is large enough
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *c = doubles(n * n);
  kernel(n, (void *)c, (void *)doubles(n * n), (void *)doubles(n * n));
  SHOW(c, n * n);
}
