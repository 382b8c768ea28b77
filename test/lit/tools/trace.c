// The program prints each instance that the new loops run.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// DEFINE: %{build} = %clang -O2 %s -o %t -mllvm -lory-codegen-trace-stmts
// RUN: %forced %{build} -mllvm -lory-reschedule=false
// RUN: %passes %t 2
// RUN: FileCheck %s < %t.errors
// CHECK:      lory: kernel Stmt0(0, 0)
// CHECK-NEXT: lory: kernel Stmt0(1, 0)
// CHECK-NEXT: lory: kernel Stmt0(1, 1)
// CHECK-NOT:  Stmt
//
// In any order, with vectors and their masks, each instance is printed once.
// RUN: %passes %t 13
// RUN: grep Stmt %t.errors | sort > %t.source
// RUN: count 91 < %t.source
// RUN: %forced %{build}
// RUN: %passes %t 13
// RUN: grep Stmt %t.errors | sort | diff %t.source -
// RUN: %stressed %{build}
// RUN: %passes %t 13
// RUN: grep Stmt %t.errors | sort | diff %t.source -
#include "support.h"

KERNEL void kernel(long n, double a[][100]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j <= i; j++)
      a[j][i] *= 3;
}

int main(int argc, char **argv) {
  double *a = doubles(100 * 100);
  kernel(ARG(1), (void *)a);
  SHOW(a, 100 * 100);
}
