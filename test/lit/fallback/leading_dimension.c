// With a leading dimension shorter than a row, rows run into each other.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t -Rpass-analysis=lory 2>&1 | FileCheck %s
// RUN: %passes %t 20
// RUN: %passes %t 31
// RUN: %fails %t 19
// RUN: %fails %t 0
// RUN: %fails %t -3
#include "support.h"

KERNEL void kernel(int n, int ld, double *a) {
  // CHECK: :[[@LINE+1]]:3: remark: the new loops run where: {{.*}}subscripts stay within their rows
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      a[i * ld + j] = a[i * ld + j] * 0.5 + i;
}

int main(int argc, char **argv) {
  double *a = doubles(1000);
  kernel(20, ARG(1), a + 100);
  SHOW(a, 1000);
}
