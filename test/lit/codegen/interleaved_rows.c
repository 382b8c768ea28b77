// Rows advance together, and each overwrites the element that all its steps read.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 %s -o %t -Rpass=lory 2>&1 | FileCheck %s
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
