// What is the same in all lanes is done once: a guarded store of one value to one place, and the scan of a counter.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %forced %clang -O3 -mllvm -lory-bodies-first %s -o %t
// RUN: sh -ec 'for limit in 0 1 100 2000; do %agrees %t 67 $limit | FileCheck %s; done'
// CHECK: kernel_flag {{.*}} passed, depth 1, body
// CHECK: kernel_triangles {{.*}} passed, depth 3, body
#include "../Inputs/support.h"

KERNEL void kernel_flag(long n, int *restrict found, int mark, double *restrict y, const int *keys, int limit) {
  for (long i = 0; i < n; i++) {
    y[i] = y[i] / 3 + 1;
    if (keys[i] < limit)
      *found = mark;
  }
}

KERNEL void kernel_triangles(long n, long side, double *b, double ***a) {
  for (long e = 0; e < n; e++)
    for (long i = 0; i < side; i++) {
      double rest = b[e * side + i];
      for (long k = 0; k < i; k++)
        rest -= a[e][i][k] * b[e * side + k];
      b[e * side + i] = rest * 0.3;
    }
}

int main(int argc, char **argv) {
  long n = ARG(1), side = 14 + argc;
  int found = 0;
  double *y = doubles(n), *b = doubles(n * side), ***a = malloc(n * sizeof *a);
  kernel_flag(n, &found, 7, y, ints(n, 1000), ARG(2));
  SHOW(&found, 1);
  SHOW(y, n);
  double *cells = doubles(n * side * side), **rows = malloc(n * side * sizeof *rows);
  for (long row = 0; row < n * side; row++)
    rows[row] = cells + row * side, a[row / side] = rows + row / side * side;
  kernel_triangles(n, side, b, a);
  SHOW(b, n * side);
}
