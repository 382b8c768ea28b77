// A nest whose step is a parameter has no model but that for a step of 1.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %stressed %clang -O3 -g %s -o %t -Rpass=lory 2>&1 | FileCheck %s
// CHECK: remark: where step = 1:
// RUN: %passes %t 1
// RUN: %fails %t 3

#include "support.h"

KERNEL void kernel(long n, long step, double *a, const double *b) {
  for (long i = 0; i < n; i += step)
    for (long j = 0; j < n; j++)
      a[j * n + i] += b[j * n + i];
}

int main(int argc, char **argv) {
  long n = 35 + argc;
  double *a = doubles(n * n), *b = doubles(n * n);
  kernel(n, ARG(1), a, b);
  SHOW(a, n * n);
}
