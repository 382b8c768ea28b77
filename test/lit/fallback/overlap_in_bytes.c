// Ranges of different element types are compared in bytes.
//
// RUN: %plain-clang -O2 %s -fno-strict-aliasing -o %t.plain
// RUN: %stressed %clang -O2 %s -fno-strict-aliasing -o %t -Rpass-analysis=lory 2>&1 | FileCheck %s
// RUN: %passes %t 1600
// RUN: %passes %t -400
// RUN: %fails %t 1599
// RUN: %fails %t -399
#include "support.h"

KERNEL void kernel(long n, unsigned *to, const unsigned char *from) {
  // CHECK: :[[@LINE+1]]:3: remark: the new loops run where: {{.*}}arrays do not overlap
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      to[i * n + j] += from[j * n + i];
}

int main(int argc, char **argv) {
  unsigned *pool = (unsigned *)ints(1200, 1 << 20);
  kernel(20, pool + 400, (unsigned char *)(pool + 400) + ARG(1));
  SHOW(pool, 1200);
}
