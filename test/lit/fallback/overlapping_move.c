// A memmove whose target is its own source in only some iterations must not become a forward loop.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 %s -o %t
// RUN: %agrees %t 20 | FileCheck %s
// CHECK: kernel_apart {{.*}} check passed

#include <string.h>

#include "support.h"

KERNEL void kernel_overlapping(long n, double *restrict a, double *restrict b) {
  for (long i = 0; i < n; i++) {
    memmove(i & 1 ? a + 1 : b, a, n * sizeof *a);
    for (long j = 0; j < n; j++) a[j] += b[j] / 4;
  }
}

KERNEL void kernel_apart(long n, double *a, double *b) {
  for (long i = 0; i < n; i++) {
    memmove(i & 1 ? a : b, i & 1 ? b : a, n * sizeof *a);
    for (long j = 0; j < n; j++) a[j] += b[j] / 4;
  }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n + 1), *b = doubles(n);
  kernel_overlapping(n, a, b);
  SHOW(a, n + 1);
  kernel_apart(n, a, b);
  SHOW(a, n + 1);
}
