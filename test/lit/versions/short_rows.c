// Short rows without gaps are collapsed into one loop. The remark still says why long ones gain nothing.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %traced %clang -O3 -g %s -o %t -Rpass=lory 2>&1 | FileCheck %s --implicit-check-not=remark
// RUN: sh -ec 'for m in 1 2 3 9 15; do %passes %t $m; done'
// RUN: %fails %t 16
// RUN: %fails %t 3 overlapping
#include "support.h"

KERNEL void kernel(int n, int m, double *y, const double *x, double a) {
  // CHECK: :[[@LINE+1]]:{{.*}} remark: where m <= 15: collapsed; otherwise not optimized: the best order
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      y[i * m + j] += a * x[i * m + j];
}

void with_gaps(int n, int m, int pitch, double *y, const double *x) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      y[i * pitch + j] += x[i * m + j];
}

void initializes(int n, int m, double *y, double value) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      y[i * m + j] = value;
}

int main(int argc, char **argv) {
  int n = 5003, m = ARG(1);
  double *y = doubles(n * m + 1);
  kernel(n, m, y + 1, argc > 2 ? y : doubles(n * m), 0.3);
  SHOW(y, n * m + 1);
}
