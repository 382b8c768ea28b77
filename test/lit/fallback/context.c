// The run-time check tests what -lory-context states.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t -fno-discard-value-names -mllvm '-lory-context=[n] -> { : 10 <= n <= 20 }' \
// RUN:   -Rpass-analysis=lory 2>&1 | FileCheck %s
// RUN: %passes %t 10
// RUN: %passes %t 20
// RUN: %fails %t 9
// RUN: %fails %t 21
#include "support.h"

KERNEL void kernel(long n, double a[][32]) {
  // CHECK: :[[@LINE+1]]:3: remark: the new loops run where: {{.*}}the given context holds
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      a[j][i] += i;
}

int main(int argc, char **argv) {
  double *a = doubles(1024);
  kernel(ARG(1), (void *)a);
  SHOW(a, 1024);
}
