// A table of rows that only a branch on data leads to may not exist, so no check may read it.
//
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %t 20 | FileCheck %s
// CHECK: done
#include "support.h"

KERNEL void kernel(long n, const int *wanted, double **rows) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      if (wanted[i * n + j])
        rows[i][j] = i + j;
}

int main(int argc, char **argv) {
  kernel(ARG(1), ints(ARG(1) * ARG(1), 1), (double **)(argc > 2 ? argv : NULL));
  puts("done");
}
