// A floating-point sum that may not be reassociated stays on one thread.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %threaded %clang -O2 %s %gomp -o %t
// RUN: %passes %t 300 | FileCheck %s
// CHECK: check passed, depth 2{{$}}
#include "support.h"

KERNEL double kernel(long n, double a[n][n]) {
  double sum = 0;
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      sum += a[i][j];
  return sum;
}

int main(int argc, char **argv) { printf("%a\n", kernel(ARG(1), (void *)doubles(ARG(1) * ARG(1)))); }
