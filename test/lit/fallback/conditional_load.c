// A load under a condition on the counters is hoisted only if some iteration makes it.
//
// RUN: %plain-clang -O2 %s -fno-strict-aliasing -o %t.plain
// RUN: %stressed %clang -O2 %s -fno-strict-aliasing -o %t -Rpass-analysis=lory 2>&1 | FileCheck %s
// RUN: %passes %t 5
// RUN: %passes %t 37
// RUN: %fails %t 38
#include "support.h"

KERNEL void kernel(long n, long limit, double a[][32], double **weights) {
  // CHECK: :[[@LINE+1]]:3: remark: the new loops run where: {{.*}}hoisted loads would have run
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      a[j][i] *= 3;
      if (i + j > limit)
        a[j][i] += (*weights)[j];
    }
}

int main(int argc, char **argv) {
  double *a = doubles(1024), *weights = doubles(32);
  kernel(20, ARG(1), (void *)a, ARG(1) < 38 ? &weights : NULL);
  SHOW(a, 1024);
}
