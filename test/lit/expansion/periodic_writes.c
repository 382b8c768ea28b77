// isl fails to coalesce this region's flow of values, which must not keep it from being expanded.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 -mllvm -lory-enable-mse %s -o %t
// RUN: %passes %t 13

#include "support.h"

KERNEL void kernel(long m, long p, float *a) {
  for (long i = 0; i < m; i++)
    if ((i + 2) % 4 != 0)
      for (long k = 0; k < p; k++) a[k] -= 0.3125f;
    else
      a[0] = 0.4375f;
}

int main(int argc, char **argv) {
  float a[20] = {1, 2, 3};
  kernel(ARG(1), ARG(1), a);
  SHOW(a, 20);
}
