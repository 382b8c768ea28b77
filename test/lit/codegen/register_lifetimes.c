// Scalars that live longer than the loop or tile whose statements compute them.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %stressed %clang -O3 %s -o %t
// RUN: %passes %t 9
// RUN: %threaded %clang -O3 %s %gomp -o %t
// RUN: %passes %t 9
// RUN: %threaded %clang -O3 -mllvm -lory-stress %s %gomp -o %t
// RUN: %passes %t 9
#include "support.h"

// isl moves the statement that sets `s` for j == 0 in front of the loop that reads it.
KERNEL void kernel_peeled(long n, float a[][16]) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < i; j++) {
      double s = 0.3125;
      for (long k = 0; k < j; k++)
        s = 0;
      a[0][j] = s;
    }
    for (long j = i; j < n; j++)
      a[i][0] = a[0][j];
  }
}

struct Sizes {
  int n, m;
};

// The first region hands the bound that it has loaded on to the second.
KERNEL void kernel_result(const struct Sizes *sizes, unsigned *a, unsigned *c) {
  for (int j = 0; j < sizes->m; j++)
    a[j] = 5;
  for (int j = 0; j < sizes->m; j++)
    for (int i = 0; i < sizes->n; i++)
      a[0] = c[0];
}

int main(int argc, char **argv) {
  long n = ARG(1);
  float *table = calloc(16 * 16, sizeof *table);
  int *a = ints(n, 100), *c = ints(1, 100);
  kernel_peeled(n, (void *)table);
  kernel_result(&(struct Sizes){n, n}, (void *)a, (void *)c);
  SHOW(table, 16 * 16);
  SHOW(a, n);
}
