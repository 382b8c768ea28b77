// The rows before the pivot's are independent, and so are those after it.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %traced %clang -O2 -mllvm -lory-parallel %s %gomp -o %t
// RUN: %shares %t 701
#include "support.h"

KERNEL void kernel(long n, unsigned reach[n][n]) {
  for (long k = 0; k < n; k++)
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++)
        reach[i][j] += reach[i][k] ^ reach[k][j];
}

int main(int argc, char **argv) {
  long n = ARG(1);
  int *reach = ints(n * n, 1000);
  kernel(n, (void *)reach);
  SHOW(reach, n * n);
}
