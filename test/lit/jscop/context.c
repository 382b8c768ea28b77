// The run-time check tests an imported context, and the new loops rely on it.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %export
// RUN: %edit FIXED && %import -mllvm -lory-print-ast 2>&1 | FileCheck %s
// RUN: %passes %t 12
// RUN: %fails %t 13
// RUN: %edit EVEN && %import
// RUN: %passes %t 14
// RUN: %fails %t 13
//
// FIXED-EDIT: "context": "{{[^"]*}}" => "context": "[n] -> { : n = 12 }"
// EVEN-EDIT: "context": "{{[^"]*}}" => "context": "[n] -> { : n mod 2 = 0 }"
// CHECK: for {{.*}} <= 11;
#include "support.h"

KERNEL void kernel(long n, double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[j][i] *= 3;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n);
  kernel(n, (void *)a);
  SHOW(a, n * n);
}
