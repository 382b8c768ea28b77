// A loop that skips one iteration runs as two loops without a guard.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 %s -o %t -mllvm -lory-print-ast 2>&1 | FileCheck %s
// CHECK: in 'kernel':
// CHECK-DAG: Stmt{{[0-9]+}}_0(
// CHECK-DAG: Stmt{{[0-9]+}}_1(
// RUN: %passes %t 2
// RUN: %passes %t 64
// RUN: %passes %t 301
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 2
// RUN: %passes %t 37
#include "support.h"

// The skipped term would divide by zero, and the sum shows the order of the others.
KERNEL void kernel(long n, double *force, const double *place) {
  for (long i = 0; i < n; i++) {
    double sum = 0;
    for (long j = 0; j < n; j++) {
      if (j == i)
        continue;
      sum += 1 / (place[i] - place[j]);
    }
    force[i] = sum;
  }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *force = doubles(n + 8), *place = doubles(n);
  for (long i = 0; i < n; i++)
    place[i] += 2 * i;
  kernel(n, force, place);
  SHOW(force, n + 8);
}
