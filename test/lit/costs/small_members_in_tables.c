// Unrolled members behind tables of tables do too little work in each row to repay the check that the rows are apart.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %traced %clang -O2 %s -o %t
// RUN: %agrees %t 5 | FileCheck %s --implicit-check-not='check passed'
// CHECK: kernel {{.*}} check failed
#include "support.h"

KERNEL void kernel(long count, long n, double ***c, double ***a, double ***b) {
  for (long e = 0; e < count; e++)
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++)
        for (long k = 0; k < n; k++)
          c[e][i][j] += a[e][i][k] * b[e][k][j];
}

enum { COUNT = 500 };

SUPPORT double ***members(long n) {
  double ***all = malloc(COUNT * sizeof *all);
  for (long e = 0; e < COUNT; e++) {
    all[e] = malloc(n * sizeof **all);
    for (long i = 0; i < n; i++)
      all[e][i] = doubles(n);
  }
  return all;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double ***c = members(n);
  kernel(COUNT, n, c, members(n), members(n));
  SHOW(c[COUNT - 1][n - 1], n);
}
