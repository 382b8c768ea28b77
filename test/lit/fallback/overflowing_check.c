// The end of a range is 2^64 bytes away here, which wraps to no distance at all.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t -Rpass-analysis=lory 2>&1 | FileCheck %s
// RUN: %passes %t 20 20
// RUN: %fails %t 4294967296 536870912
#include "support.h"

KERNEL void kernel(long rows, long ld, long n, const int *restrict used, double *to, const double *from) {
  // CHECK: :[[@LINE+1]]:3: remark: the new loops run where: {{.*}}arrays do not overlap
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      to[j] += 1;
      if (used[i])
        to[j] += from[(i + rows) * ld + j];
    }
}

int main(int argc, char **argv) {
  double *to = doubles(20);
  kernel(ARG(1), ARG(2), 20, ints(20, ARG(1) < 100 ? 2 : 1), to, doubles(1000));
  SHOW(to, 20);
}
