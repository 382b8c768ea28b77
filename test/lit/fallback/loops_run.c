// The model leaves out the case of an empty inner loop.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t -Rpass-analysis=lory 2>&1 | FileCheck %s
// RUN: %passes %t 20
// RUN: %fails %t 0
#include "support.h"

KERNEL void kernel(long n, long m, double a[restrict][32], double b[restrict][32]) {
  // CHECK: :[[@LINE+1]]:3: remark: the new loops run where: {{.*}}the loops run
  for (long i = 0; i < n; i++) {
    b[i][0] = 1;
    for (long j = 0; j < m; j++)
      a[j][i] += b[i][j];
  }
}

int main(int argc, char **argv) {
  double *a = doubles(1024), *b = doubles(1024);
  kernel(20, ARG(1), (void *)a, (void *)b);
  SHOW(a, 1024);
  SHOW(b, 1024);
}
