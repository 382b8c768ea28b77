// A matrix product. With -DKERNEL_ONLY it needs no library, and so builds for any target.
__attribute__((noinline)) void kernel(long n, double c[n][n], double a[n][n], double b[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}

#ifndef KERNEL_ONLY
#include "support.h"

int main(int argc, char **argv) {
  long n = ARG(1);
  double *c = doubles(n * n);
  kernel(n, (void *)c, (void *)doubles(n * n), (void *)doubles(n * n));
  SHOW(c, n * n);
}
#endif
