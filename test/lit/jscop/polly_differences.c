// Polly's file imports where Lory would have split the statement, and where Polly has moved a phi into an array.
//
// REQUIRES: polly
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: rm -rf %t.files %t.polly && mkdir %t.files %t.polly
// RUN: %plain-clang -O2 -c %s -o %t.o -mllvm -polly -mllvm -polly-export -mllvm -polly-import-jscop-dir=%t.polly \
// RUN:   -mllvm -polly-only-func=kernel
//
// A file under another name is never taken to be meant.
// RUN: cp %t.polly/pivot* %t.files/pivot_kernel___%%a---%%b.jscop
// RUN: %forced %clang -O2 -c %s -o %t.o -mllvm -lory-import -mllvm -lory-import-jscop-dir=%t.files -Rpass=lory 2>&1 \
// RUN:   | not grep "imported from"
//
// RUN: rm %t.files/* && %forced %clang -O2 -c %s -o %t.o -mllvm -lory-export -mllvm -lory-import-jscop-dir=%t.files
// RUN: sh %inputs/rename_from_polly.sh %t.polly %t.files
// RUN: %forced %clang -O2 %s -o %t -mllvm -lory-import -mllvm -lory-import-jscop-dir=%t.files -Rpass=lory 2>&1 | FileCheck %s
// RUN: %passes %t 37
#include "support.h"

// CHECK: [[@LINE+2]]:3: remark: imported from
KERNEL void pivot_kernel(long n, double a[n][n]) {
  for (long k = 0; k < n; k++)
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++)
        a[i][j] = a[i][j] < a[i][k] + a[k][j] ? a[i][j] : a[i][k] + a[k][j];
}

// CHECK: [[@LINE+2]]:3: remark: imported from
KERNEL void sweep_kernel(int n, int steps, double u[n][n]) {
  for (int t = 0; t < steps; t++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        u[i][j] += (u[i][j - 1] + u[i][j + 1] + u[i - 1][j] + u[i + 1][j]) / 4;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n);
  pivot_kernel(n, (void *)a);
  sweep_kernel(n, n / 9, (void *)a);
  SHOW(a, n * n);
}
