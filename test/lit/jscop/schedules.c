// An imported schedule is kept as given, unless it breaks a dependence.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %export
#include "support.h"

// RUN: %edit SWAP && %import -mllvm -lory-codegen-trace-stmts 2>&1 | FileCheck %s --check-prefix=PLAIN
// RUN: %passes %t 3 && FileCheck %s --check-prefix=SWAP < %t.errors
// SWAP-EDIT: Stmt0[i0, i1] -> [0, i0, 0, i1, 0] => Stmt0[i0, i1] -> [0, -i1, 0, i0, 0]
// PLAIN: remark: imported from {{[^,]*}}.jscop.edited [-Rpass=lory]
// SWAP:      Stmt0(1, 2)
// SWAP-NEXT: Stmt0(2, 2)
// SWAP-NEXT: Stmt0(1, 1)

// RUN: %edit FUSE && %import -mllvm -lory-codegen-trace-stmts
// RUN: %passes %t 3 && FileCheck %s --check-prefix=FUSE < %t.errors
// FUSE-EDIT: Stmt1[i0, i1] -> [1, i0, 0, i1, 0] => Stmt1[i0, i1] -> [0, i0, 0, i1, 1]
// FUSE:      Stmt0(1, 0)
// FUSE-NEXT: Stmt1(1, 0)
// FUSE-NEXT: Stmt0(1, 1)

// RUN: %edit TILE && %import -mllvm -lory-codegen-trace-stmts
// RUN: %passes %t 7 && FileCheck %s --check-prefix=TILE < %t.errors
// TILE-EDIT: [0, i0, 0, i1, 0] => [0, floor(i0/3), floor(i1/2), i0, i1]
// TILE:      Stmt0(1, 1)
// TILE-NEXT: Stmt0(2, 0)
// TILE-NEXT: Stmt0(2, 1)
// TILE-NEXT: Stmt0(1, 2)

// Instances that get the same time keep their order.
// RUN: %edit TIED && %import && %passes %t 7
// TIED-EDIT: [0, i0, 0, i1, 0] => [0, i1, 0, 0, 0]

// RUN: %edit FUSE && %import -mllvm -lory-import-optimize -mllvm -lory-tile-sizes=4,8 2>&1 | FileCheck %s --check-prefix=MORE
// RUN: %passes %t 37
// MORE: remark: imported from {{.*}}, tiled 4x8, vectorized {{[0-9]+}} wide
// RUN: %edit SWAP && %import -mllvm -lory-parallel -mllvm -lory-parallel-force %gomp && %shares %t 37

// RUN: %edit BACKWARDS && not %import 2>&1 | FileCheck %s --check-prefix=BACKWARDS
// BACKWARDS-EDIT: [0, i0, 0, i1, 0] => [0, -i0, 0, i1, 0]
// BACKWARDS: error: lory: {{.*}}.jscop.edited: the schedule breaks a dependence: Stmt0 must run before Stmt0,
// BACKWARDS-SAME: for example at Stmt0[[[#ROW:]], [[#COLUMN:]]]
// BACKWARDS-SAME: and Stmt0[[[#ROW + 1]], [[#COLUMN]]]

// RUN: %edit EARLY && not %import 2>&1 | FileCheck %s --check-prefix=EARLY
// EARLY-EDIT: [1, i0, 0, i1, 0] => [-1, i0, 0, i1, 0]
// EARLY: Stmt0 must run before Stmt1, for example at Stmt0[[[AT:[0-9]+, [0-9]+]]] and Stmt1[[[AT]]]
KERNEL void kernel(long n, double a[n][n], double b[n][n]) {
  for (long i = 1; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i][j] += a[i - 1][j];
  for (long i = 1; i < n; i++)
    for (long j = 0; j < n; j++)
      b[i][j] *= a[i][j];
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n), *b = doubles(n * n);
  kernel(n, (void *)a, (void *)b);
  SHOW(a, n * n);
  SHOW(b, n * n);
}
