// A schedule with many divisions is judged at once, and means what it means as a relation.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %export
// DEFINE: %{refused} = not prlimit --cpu=3 %import -c 2>&1 | FileCheck %s --check-prefix
//
// RUN: %edit FIVE && %{refused} BROKEN
// FIVE-EDIT: [0, i0, 0, i1, 0] => [i0 mod 3, i1 mod 5, (i0 + i1) mod 7, (i0 + 2i1) mod 11, (3i0 + i1) mod 13]
// RUN: %edit LARGE && %{refused} BROKEN
// LARGE-EDIT: [0, i0, 0, i1, 0] => [(i0 + 77i1) mod 1009, (55i0 + i1) mod 997, i0, i1]
// BROKEN: the schedule breaks a dependence
//
// RUN: %edit HALF && %{refused} PARTIAL
// HALF-EDIT: [0, i0, 0, i1, 0] => [i0/2, i1 mod 3, i1]
// PARTIAL: it has no time for
//
// RUN: %edit ODD_FIRST && %import -mllvm -lory-codegen-trace-stmts && %passes %t 5 && FileCheck %s < %t.errors
// ODD_FIRST-EDIT: [0, i0, 0, i1, 0] => [(i1 + 1) mod 2, i0]
// CHECK:      Stmt0(1, 1)
// CHECK-NEXT: Stmt0(1, 3)
// CHECK-NEXT: Stmt0(2, 1)
#include "support.h"

KERNEL void kernel(long n, double a[n][n]) {
  for (long i = 1; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i][j] += a[i - 1][j];
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n);
  kernel(n, (void *)a);
  SHOW(a, n * n);
}
