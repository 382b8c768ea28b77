// Loops that depend on data run whole within a statement, and the loops around them are reordered.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 23 > %t.trace
// RUN: FileCheck %s --match-full-lines < %t.trace
// RUN: %stressed %clang -O3 %s -o %t
// RUN: %passes %t 9
#include "support.h"
#include <string.h>

// CHECK: lory: kernel_while {{.*}}: check passed, depth 2
KERNEL void kernel_while(long n, double *a, int *steps) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) {
      double x = a[i * n + j];
      int count = 0;
      while (x < 50)
        x = x * 1.5 + 0.25, count++;
      a[i * n + j] = x, steps[i * n + j] = count;
    }
}

// CHECK: lory: kernel_break {{.*}}: check passed, depth 2
KERNEL void kernel_break(long n, const double *restrict keys, double *restrict a) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) {
      double found = -1;
      for (long k = 0; k < n; k++) {
        if (keys[k] > a[i * n + j] + 0.5) {
          found = keys[k] + k;
          break;
        }
        if (keys[k] < a[i * n + j] - 0.8) {
          found = 7;
          break;
        }
      }
      a[i * n + j] = found;
    }
}

// CHECK: lory: kernel_sparse_rows {{.*}}: check passed, depth 2, version 2 of 2
KERNEL void kernel_sparse_rows(long n, const int *restrict length, const int *restrict column,
                               const double *restrict x, double *restrict y) {
  for (long v = 0; v < n; v++)
    for (long i = 0; i < n; i++)
      for (int k = 0; k < length[i]; k++)
        y[i * n + v] += x[column[i * 4 + k] * n + v];
}

// The stores go anywhere, so they keep their order.
// CHECK: lory: kernel_scatter {{.*}}: check passed, depth 2
KERNEL double kernel_scatter(long n, const int *restrict length, double *restrict a, double *restrict b) {
  double last = 0;
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) {
      b[i * n + j] += 1;
      double *cursor = a + i;
      for (int left = length[j] + 1; left > 0; left--, cursor += left & 1)
        switch ((left + length[i]) % 4) {
        case 0:
          last = *cursor = *cursor * 0.5 + j;
          break;
        case 1:
          memset(cursor, 0, length[i] * sizeof *cursor);
          break;
        case 2:
          for (int k = 0; cursor[k] > 0.5 && k < 3; k++)
            cursor[k] -= last / 64;
        }
    }
  return last;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n), *b = doubles(n * n), *c = doubles(n * n);
  int *steps = ints(n * n, 1), *length = ints(n, 5);
  kernel_while(n, a, steps);
  kernel_break(n, doubles(n), b);
  kernel_sparse_rows(n, length, ints(4 * n, n), b, c);
  SHOW(a, n * n), SHOW(b, n * n), SHOW(c, n * n), SHOW(steps, n * n);
  printf("%a\n", kernel_scatter(n, length, c, b));
  SHOW(b, n * n), SHOW(c, n * n);
}
