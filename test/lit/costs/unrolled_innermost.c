// An innermost vector loop is unrolled where its counting takes a good share of the time, and not where arithmetic does.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: rm -f %t.written && %forced %clang -O2 %s -o %t -mllvm -lory-write-schedules=%t.written
// RUN: FileCheck %s < %t.written
// RUN: %passes %t 3001 && %passes %t 7
#include "support.h"

// CHECK-LABEL: region "kernel_in_tiles"
// CHECK: vectorize S0.i1 by 2
// CHECK-NEXT: unroll S0.i1 by 4
KERNEL void kernel_in_tiles(long steps, long n, double *restrict a, double *restrict b) {
  for (long t = 0; t < steps; t++) {
    for (long i = 1; i < n - 1; i++)
      b[i] = 0.5 * (a[i - 1] + a[i + 1]);
    for (long i = 1; i < n - 1; i++)
      a[i] = 0.5 * (b[i - 1] + b[i + 1]);
  }
}

// CHECK-LABEL: region "kernel_dividing"
// CHECK: vectorize S0.i1 by 2
// CHECK-NOT: unroll
KERNEL void kernel_dividing(long steps, long n, double *restrict a, double *restrict b) {
  for (long t = 0; t < steps; t++) {
    for (long i = 1; i < n - 1; i++)
      b[i] = 1 / (2 + 1 / (3 + 1 / (4 + 1 / (5 + 1 / (6 + 1 / (7 + 1 / (8 + 1 / (9 + a[i] * b[i]))))))));
    for (long i = 1; i < n - 1; i++)
      a[i] = b[i - 1] / (3 + b[i + 1] / (3 + b[i] / (3 + b[i - 1])));
  }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n), *b = doubles(n);
  kernel_in_tiles(70, n, a, b);
  kernel_dividing(3, n, a, b);
  SHOW(a, n);
  SHOW(b, n);
}
