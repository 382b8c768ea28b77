// Jammed rows load the pivot's row once between them. Rows before and after it see different values in it.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 %s -o %t
// RUN: %passes %t 37
// RUN: %passes %t 70
// RUN: %clang -O2 -fno-vectorize -fno-slp-vectorize -S -emit-llvm %s -o - | FileCheck %s
#include "support.h"

// Two stores with one load between them: that of the second row.
// CHECK:      store <4 x i32>
// CHECK:      load <4 x i32>
// CHECK-NOT:  load
// CHECK:      store <4 x i32>
KERNEL void kernel(long n, unsigned a[n][n]) {
  for (long k = 0; k < n; k++)
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++)
        a[i][j] ^= a[i][k] + a[k][j];
}

int main(int argc, char **argv) {
  long n = ARG(1);
  int *a = ints(n * n, 1000);
  kernel(n, (void *)a);
  SHOW(a, n * n);
}
