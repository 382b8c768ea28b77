// Expansion leaves only true dependences. Values from before the region are read from the program's arrays,
// and the last values are written back. The regions are in a loop, where their heap arrays must not leak.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// DEFINE: %{build} = %clang -O2 -fno-discard-value-names %s -o %t -mllvm -lory-only-func=kernel -mllvm -lory-enable-mse %asan
// RUN: %traced %{build} -Rpass=lory -mllvm -lory-print-scops -mllvm -lory-print-deps 2>&1 | FileCheck %s
// RUN: %passes %t 1 && %passes %t 2 && %passes %t 19
// RUN: %stressed %{build} && %passes %t 19
//
// The copies of `row` take 2 * 19 * 19 * 8 bytes, and those of `a` 19 * 19 * 8.
// RUN: %traced %{build} -mllvm -lory-mse-memory-limit=8664 && %passes %t 19 && %fails %t 20
#include "support.h"

// CHECK-LABEL: Model of region {{.*}} in 'kernel'
// CHECK:       MemRef_row_Stmt0: new, Heap
// CHECK:       Statement Stmt0
// CHECK-DAG:     Read: {{.*}} Stmt0[0, i1] -> MemRef_row[i1]
// CHECK-DAG:     Read: {{.*}} Stmt0[i0, i1] -> MemRef_row_Stmt{{[0-9]}}[-1 + i0, i1]
// CHECK-DAG:     MustWrite: {{.*}} Stmt0[i0, i1] -> MemRef_row_Stmt0[i0, i1]
// CHECK:       Statement WriteBack_MemRef_row_Stmt
//
// What is left of the false dependences makes the write-back wait for the reads of old values.
// CHECK:       WAR dependences:
// CHECK-NOT:     -> Stmt
// CHECK:       WAW dependences:
// CHECK-NEXT:  Reduction dependences:
// CHECK:       remark: MemRef_{{row|a}} and MemRef_{{row|a}} expanded,
KERNEL void kernel(long n, double a[n][n], double row[n]) {
#pragma nounroll
  for (int round = 0; round < 3; round++) {
    for (long i = 0; i < n; i++) {
      for (long j = 0; j < n; j++)
        row[j] = row[j] / 3 + a[i][j];
      for (long j = 0; j < n; j++)
        a[i][j] -= row[n - 1 - j];
      for (long j = 0; j < n; j++)
        row[j] *= a[i][n - 1 - j];
    }
    SHOW(a, n);
    SHOW(row, n);
  }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n), *row = doubles(n);
  kernel(n, (void *)a, row);
  free(a);
  free(row);
}
