// A file that Polly exported imports, with Polly's own schedule or an edited one.
//
// REQUIRES: polly
// RUN: %plain-clang -O2 %s -o %t.plain
// DEFINE: %{polly} = %export && rm -rf %t.polly && mkdir %t.polly \
// DEFINE:   && %plain-clang -O2 -fno-discard-value-names -c %s -o %t.o \
// DEFINE:   -mllvm -polly -mllvm -polly-process-unprofitable -mllvm -polly-export -mllvm -polly-import-jscop-dir=%t.polly \
// DEFINE:   -mllvm -polly-only-func=kernel
// DEFINE: %{rename} = sh %inputs/rename_from_polly.sh %t.polly %t.files
//
// RUN: %{polly} -mllvm -polly-tile-sizes=4,4 && %{rename} && %edit SAME
// RUN: %import -mllvm -lory-codegen-trace-stmts 2>&1 | FileCheck %s
// RUN: %passes %t 11 && FileCheck %s --check-prefix=TILED < %t.errors
// SAME-EDIT: "name" => "name"
// CHECK: remark: imported from
// TILED:      Stmt0(4, 3)
// TILED-NEXT: Stmt0(5, 0)
//
// RUN: %{polly} -mllvm -polly-optimizer=none && %{rename} && %edit SWAP
// RUN: %import -mllvm -lory-codegen-trace-stmts && %passes %t 3 && FileCheck %s --check-prefix=SWAP < %t.errors
// SWAP-EDIT: -> [i0, i1] => -> [i1, i0]
// SWAP:      Stmt0(1, 0)
// SWAP-NEXT: Stmt0(2, 0)
//
// An edit to an access is not dropped in silence.
// RUN: %edit ACCESS && not %import 2>&1 | FileCheck %s --check-prefix=ACCESS
// ACCESS-EDIT: [1 + i0, i1] => [0, i1]
// ACCESS: accesses can only change in a file that Lory exported
#include "support.h"

KERNEL void kernel(long n, double a[n][n], double b[n][n]) {
  for (long i = 1; i < n; i++)
    for (long j = 0; j < n; j++)
      a[i][j] += a[i - 1][j] * b[j][i];
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n);
  kernel(n, (void *)a, (void *)doubles(n * n));
  SHOW(a, n * n);
}
