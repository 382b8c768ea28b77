// Rows may lie in any order and interleave with another matrix's, but not overlap.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t -Rpass-analysis=lory 2>&1 | FileCheck %s
// RUN: %passes %t 0
// RUN: %fails %t 1
// RUN: %fails %t 2
// RUN: %fails %t 3
#include "support.h"

KERNEL void kernel(int n, double **to, double **from) {
  // CHECK: :[[@LINE+1]]:3: remark: the new loops run where: {{.*}}arrays do not overlap
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      to[i][j] = to[i][j] * 0.5 + from[j][i];
}

int main(int argc, char **argv) {
  double *pool = doubles(800), *to[20], *from[20];
  for (int i = 0; i < 20; i++) {
    to[i] = pool + i * 7 % 20 * 40;
    from[i] = to[i] + 20;
  }
  if (ARG(1) == 1)
    to[13] = to[2];
  if (ARG(1) == 2)
    to[13] += 1;
  if (ARG(1) == 3)
    from[19] = to[0];
  kernel(20, to, from);
  SHOW(pool, 800);
}
