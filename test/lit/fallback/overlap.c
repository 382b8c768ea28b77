// Arrays may touch, but not share a byte.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t -Rpass-analysis=lory 2>&1 | FileCheck %s
// RUN: %passes %t 400
// RUN: %passes %t -400
// RUN: %fails %t 399
// RUN: %fails %t -399
// RUN: %fails %t 0
#include "support.h"

KERNEL void kernel(long n, double *to, const double *from) {
  // CHECK: :[[@LINE+1]]:3: remark: the new loops run where: {{.*}}arrays do not overlap
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      to[i * n + j] += from[j * n + i];
}

int main(int argc, char **argv) {
  double *pool = doubles(1200);
  kernel(20, pool + 400, pool + 400 + ARG(1));
  SHOW(pool, 1200);
}
