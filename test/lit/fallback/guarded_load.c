// The source reads through the pointer only if the inner loop runs, so it may be null otherwise.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t -Rpass-analysis=lory 2>&1 | FileCheck %s
// RUN: %passes %t 20
// RUN: %fails %t 0
#include "support.h"

struct Source {
  double *values;
};

KERNEL void kernel(long n, long m, double a[][32], struct Source **source) {
  // CHECK: :[[@LINE+1]]:3: remark: the new loops run where: {{.*}}{{hoisted loads would have run|the loops run}}
  for (long i = 0; i < n; i++) {
    a[i][0] = 1;
    for (long j = 0; j < m; j++)
      a[i][j] += (*source)->values[j];
  }
}

int main(int argc, char **argv) {
  double *a = doubles(1024);
  struct Source source = {doubles(32)}, *pointer = &source;
  kernel(20, ARG(1), (void *)a, ARG(1) ? &pointer : NULL);
  SHOW(a, 1024);
}
