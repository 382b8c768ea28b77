// Bounds near the end of the 64-bit range would overflow in tile loops.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t -Rpass-analysis=lory 2>&1 | FileCheck %s
// RUN: %passes %t 1000 1020
// RUN: %passes %t -1020 -1000
// RUN: %fails %t 9223372036854775787 9223372036854775807
// RUN: %fails %t -9223372036854775807 -9223372036854775787
#include "support.h"

KERNEL void kernel(long first, long end, double a[][20]) {
  // CHECK: :[[@LINE+1]]:3: remark: the new loops run where: {{.*}}sizes are below 2^40
  for (long i = first; i < end; i++)
    for (long j = first; j < end; j++)
      a[j - first][i - first] += 1;
}

int main(int argc, char **argv) {
  double *a = doubles(400);
  kernel(ARG(1), ARG(2), (void *)a);
  SHOW(a, 400);
}
