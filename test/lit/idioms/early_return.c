// A `return` from within a nest is assumed not to happen. Where it does, the original loops run.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 400
// RUN: %fails %t 399
// RUN: %clang -O2 -c %s -o %t.o -Rpass-missed=lory 2>&1 | FileCheck %s
#include "support.h"

KERNEL long kernel(long n, long size, double *a) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) {
      if (i * n + j >= size)
        return i + j;
      a[i * n + j] += j;
    }
  return -1;
}

long first_negative(long n, double *a) {
  // CHECK: :[[@LINE+1]]:3: remark: not optimized: the check at line [[@LINE+3]] can stop the nest, and depends on
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) {
      if (a[i * n + j] < 0)
        return i;
      a[i * n + j] += j;
    }
  return -1;
}

int main(int argc, char **argv) {
  double *a = doubles(400);
  printf("%ld\n", kernel(20, ARG(1), a));
  SHOW(a, 400);
}
