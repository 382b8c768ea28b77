// A body of 300 statements on 60 arrays gets a vector loop, whose check sorts the arrays' ranges.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %traced %clang -O2 %s -o %t -Rpass=lory 2>&1 | FileCheck %s
// RUN: %passes %t 700
// RUN: %fails %t 700 overlapping
// CHECK: remark: body vectorized
#include "../Inputs/support.h"

#define TEN(EACH, n) EACH(n##0) EACH(n##1) EACH(n##2) EACH(n##3) EACH(n##4) EACH(n##5) EACH(n##6) EACH(n##7) EACH(n##8) EACH(n##9)
#define THIRTY(EACH) TEN(EACH, 1) TEN(EACH, 2) TEN(EACH, 3)
#define POINTERS(k) double *in##k = arrays[k - 10], *out##k = arrays[k + 20];
#define STATEMENTS(k)                                                                                                  \
  a = in##k[c] - in##k[c - 1], b = in##k[c + 1] - in##k[c], d = in##k[c + n] - in##k[c - n];                           \
  e = a * b + d, a = a / (e * e + k), b = b * before + a, d = d * d + b, e = e * a - d;                                \
  out##k[c] = e + b, before = a;

KERNEL void kernel(long rows, long n, double **arrays) {
  THIRTY(POINTERS)
  for (long row = 1; row < rows - 1; row++)
    for (long c = row * n + 1; c < row * n + n - 1; c++) {
      double a, b, d, e, before = 1;
      THIRTY(STATEMENTS)
    }
}

SUPPORT int start(int argc, char **argv) {
  long n = ARG(1);
  double *arrays[60];
  for (int k = 0; k < 60; k++)
    arrays[k] = k == 47 && argc > 2 ? arrays[11] + 1 : doubles(4 * n + 1);
  kernel(4, n, arrays);
  for (int k = 30; k < 60; k++)
    SHOW(arrays[k], 4 * n);
  return 0;
}

int main(int argc, char **argv) { return start(argc, argv); }
