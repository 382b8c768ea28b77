// Only the last call of a deep recursion has a large problem. The others must not pay for the new loops' frame.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %traced %clang -O2 %s -o %t
// RUN: %agrees %t 20000 | FileCheck %s
// CHECK: check passed, depth 3
//
// RUN: %clang -O2 -fstack-usage -c %s -o %t.o
// RUN: awk '$1 ~ /kernel$/ { seen = 1; large = $2 > 256 } END { exit large || !seen }' %t.su
#include "support.h"

KERNEL void kernel(long depth, long size, double *c, double *a) {
  if (depth > 0)
    kernel(depth - 1, size, c, a);
  long n = depth == 0 ? size : 2;
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++)
        c[i * n + j] += a[i * n + k] * a[k * n + j];
}

int main(int argc, char **argv) {
  long n = 64 + argc;
  double *c = doubles(n * n);
  kernel(ARG(1), n, c, doubles(n * n));
  SHOW(c, n * n);
}
