// Values of the source's own vector types are single values, whatever order their statements run in.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %stressed %clang -O2 %s -o %t
// RUN: %passes %t 21 | count 2
// RUN: %forced %clang -O2 %s -o %t
// RUN: %passes %t 70 | count 2
#include "support.h"

typedef int Quad __attribute__((vector_size(16)));

KERNEL void kernel_shuffled(long n, Quad a[n][n], Quad b[n][n]) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) {
      a[i][j] = __builtin_elementwise_max(a[i][j], __builtin_shufflevector(b[i][j], b[i][j], 1, 2, 3, 0));
      a[i][j][1] += i;
    }
}

KERNEL void kernel_summed(long n, Quad c[n][n], Quad a[n][n], Quad b[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      Quad sum = {0};
      for (long k = 0; k < n; k++)
        sum += a[i][k] * b[k][j] & (a[i][k] > b[k][j]);
      c[i][j] = sum;
    }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  int *a = ints(4 * n * n, 99), *b = ints(4 * n * n, 99), *c = ints(4 * n * n, 99);
  kernel_shuffled(n, (void *)a, (void *)b);
  kernel_summed(n, (void *)c, (void *)a, (void *)b);
  SHOW(a, 4 * n * n);
  SHOW(c, 4 * n * n);
}
