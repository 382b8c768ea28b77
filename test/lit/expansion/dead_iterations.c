// -lory-run-dce removes the iterations whose values are overwritten before anything reads them.
//
// RUN: %plain-clang -O2 %s -o %t.plain -lm
// DEFINE: %{build} = %forced %clang -O2 %s -o %t -lm -mllvm -lory-only-func=kernel -mllvm -lory-codegen-trace-stmts
// RUN: %{build} -mllvm -lory-run-dce -Rpass=lory 2>&1 | FileCheck %s
// RUN: %passes %t 6 && %passes %t 9
// RUN: grep -c 'last_kernel Stmt' %t.errors | grep -x 9
// RUN: grep -c 'chain_kernel Stmt0' %t.errors | grep -x 45
// RUN: grep -c 'maybe_kernel Stmt0' %t.errors | grep -x 81
//
// RUN: %{build} && %passes %t 9
// RUN: grep -c 'last_kernel Stmt' %t.errors | grep -x 81
#include <errno.h>
#include <math.h>

#include "support.h"

// CHECK: [[@LINE+2]]:3: remark: dead iterations of Stmt0 removed,
KERNEL void last_kernel(long n, double row[n], double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      row[j] = a[i][j] * 3;
}

// Whole sums die, however long they are.
// CHECK: [[@LINE+2]]:3: remark: dead iterations of Stmt0 removed,
KERNEL void chain_kernel(long n, double sums[n], double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      sums[j] = sums[j] / 3 + a[i][j];
  for (long j = 5; j < n; j++)
    sums[j] = a[0][j] + 1;
}

// A write that may not happen hides nothing.
// CHECK: [[@LINE+2]]:3: remark: {{[^d]}}
KERNEL void maybe_kernel(long n, double row[n], double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      if (a[i][j] > 0.5)
        row[j] = i;
}

// The call that sets errno is in an iteration whose value is dead.
// CHECK: [[@LINE+2]]:3: remark: {{[^d]}}
KERNEL void errno_kernel(long n, double row[restrict n], double a[restrict n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      row[j] = log(a[i][j]);
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n), *row = doubles(n);
  last_kernel(n, row, (void *)a);
  chain_kernel(n, row, (void *)a);
  SHOW(row, n);
  maybe_kernel(n, row, (void *)a);
  SHOW(row, n);
  a[0] = errno = 0;
  errno_kernel(n, row, (void *)a);
  printf("%d\n", errno);
  SHOW(row, n);
}
