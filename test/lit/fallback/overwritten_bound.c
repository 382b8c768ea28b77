// The nest overwrites the bound that was hoisted out of it.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t -Rpass-analysis=lory 2>&1 | FileCheck %s
// RUN: %passes %t 1024
// RUN: %fails %t 67
#include "support.h"

KERNEL void kernel(const int *n, int m, int a[][32]) {
  // CHECK: :[[@LINE+1]]:3: remark: the new loops run where: {{.*}}arrays do not overlap
  for (int i = 0; i < *n; i++)
    for (int j = 0; j < m; j++)
      a[j][i] -= 7;
}

int main(int argc, char **argv) {
  int *a = ints(1025, 100);
  a[ARG(1)] = 20;
  kernel(a + ARG(1), 20, (void *)a);
  SHOW(a, 1025);
}
