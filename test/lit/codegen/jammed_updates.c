// Of the jammed updates of one element, only the last is stored. An update that another row reads in between stays.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 %s -o %t
// RUN: %passes %t 37 | count 2
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 37 | count 2
// RUN: %clang -O2 -mllvm -lory-only-func=sums -S -emit-llvm %s -o - | FileCheck %s
#include "support.h"

// CHECK-LABEL:   define {{.*}} @kernel_sums.lory(
// CHECK-COUNT-2: @llvm.fmuladd.v2f64
// CHECK-NOT:     store
// CHECK:         @llvm.fmuladd.v2f64
// CHECK-NOT:     store
// CHECK:         @llvm.fmuladd.v2f64
KERNEL void kernel_sums(long n, double *restrict y, double a[restrict][n], double *restrict x) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      y[j] += a[i][j] * x[i];
}

KERNEL void kernel_neighbours(long n, double *restrict y, double a[restrict][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 1; j < n; j++)
      y[j] += a[i][j] * y[j - 1] / 4;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *y = doubles(n), *a = doubles(n * n);
  kernel_sums(n, y, (void *)a, doubles(n));
  kernel_neighbours(n, y, (void *)a);
  SHOW(y, n);
}
