// Where the gain depends on a length, the run-time check tests it.
//
// DEFINE: %{run} = env 'EMULATOR=qemu-x86_64 -cpu max'
// RUN: %plain-clang -O3 -march=haswell %s -o %t.plain
// RUN: %traced %clang -O3 -march=haswell %s -o %t
// RUN: %{run} %passes %t products 2 100
// RUN: %{run} %fails %t products 5000 1
// RUN: %{run} %passes %t columns 400 400
// RUN: %{run} %fails %t columns 5000 3
#include "support.h"

KERNEL void kernel_products(long count, long n, double c[][n][n], double a[][n][n]) {
  for (long e = 0; e < count; e++)
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++)
        for (long k = 0; k < n; k++)
          c[e][i][j] += a[e][i][k] * a[e][k][j];
}

KERNEL void kernel_columns(long rows, long n, double a[][n]) {
  for (long j = 0; j < n; j++)
    for (long i = 1; i < rows; i++)
      a[i][j] += a[i - 1][j];
}

int main(int argc, char **argv) {
  long count = ARG(2), n = ARG(3), cells = count * n * (*argv[1] == 'p' ? n : 1);
  double *result = doubles(cells);
  if (*argv[1] == 'p')
    kernel_products(count, n, (void *)result, (void *)doubles(cells));
  else
    kernel_columns(count, n, (void *)result);
  SHOW(result, cells);
}
