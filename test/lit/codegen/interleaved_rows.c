// Rows advance together, and each overwrites the element that all its steps read.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: rm -f %t.written && %clang -O2 %s -o %t -mllvm -lory-write-schedules=%t.written
// RUN: sed '/^region "kernel"/q' %t.written > %t.schedules
// RUN: echo 'distribute S0.i2 into S0 | S1 | S2' >> %t.schedules
// RUN: echo 'kernel S0 S1 S2 inside i0 main S2 S0 S1 rows i1 by 8 depth i1 + i2' >> %t.schedules
// RUN: %traced %clang -O2 %s -o %t -mllvm -lory-schedules=%t.schedules -Rpass=lory 2>&1 | FileCheck %s
// RUN: %passes %t 32
#include "support.h"

KERNEL void kernel(long n, unsigned a[][33]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}skewed, unrolled and jammed
  for (long k = 0; k < n; k++)
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++)
        a[i][j + 1] = a[i][k] + a[k][j];
}

int main(int argc, char **argv) {
  int *a = ints(33 * 33, 1000);
  kernel(ARG(1), (void *)a);
  SHOW(a, 33 * 33);
}
