// The size of a quantization group gets a version for each common value. Its scales are found by a division.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %traced %clang -O3 -g %s -o %t -Rpass=lory 2>&1 | FileCheck %s
// CHECK: remark: where size = 32: {{.*}}; where size = 64: {{.*}}; where size = 128:
// RUN: %passes %t 32 384 | grep 'version 1 of 3'
// RUN: %passes %t 64 384 | grep 'version 2 of 3'
// RUN: %passes %t 128 384 | grep 'version 3 of 3'
// RUN: %fails %t 48 384
// Rows that end within a group shift the scales.
// RUN: %fails %t 32 400
#include "support.h"

KERNEL void kernel(int rows, int columns, int size, double *y, const int8_t *w, const double *scales, const int8_t *x) {
  for (int r = 0; r < rows; r++) {
    double total = 0;
    for (int at = 0; at + size <= columns; at += size) {
      int dot = 0;
      for (int k = 0; k < size; k++)
        dot += w[r * columns + at + k] * x[at + k];
      total += dot * scales[(r * columns + at) / size];
    }
    y[r] = total;
  }
}

int main(int argc, char **argv) {
  int rows = 67 + argc, columns = ARG(2);
  double *y = doubles(rows);
  kernel(rows, columns, ARG(1), y, (int8_t *)doubles(rows * columns), doubles(rows * columns), (int8_t *)doubles(columns));
  SHOW(y, rows);
}
