#include "support.h"

KERNEL void kernel_product(long n, double c[n][n], double a[n][n], double b[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      c[i][j] = 0;
      for (long k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
    }
}

KERNEL void kernel_sweep(long n, double a[n][n]) {
#ifdef EDITED
  puts("");
#endif
  for (long i = 1; i < n; i++)
    for (long j = 0; j < n - 1; j++)
#ifdef CHANGED
      a[i][j] += a[i - 1][j];
#else
      a[i][j] += a[i - 1][j + 1];
#endif
}

KERNEL void kernel_stages(long n, double b[n][n], double c[n][n], double a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      b[i][j] = a[i][j] / 3;
  for (long i = 0; i < n - 1; i++)
    for (long j = 0; j < n; j++)
      c[i][j] = b[i][j] + b[i + 1][j];
}

int main(int argc, char **argv) {
  long n = ARG(2);
  void *a = doubles(n * n), *b = doubles(n * n), *c = doubles(n * n);
  if (*argv[1] == 'p')
    kernel_product(n, c, a, b);
  else if (argv[1][1] == 'w')
    kernel_sweep(n, c);
  else
    kernel_stages(n, b, c, a);
  SHOW((double *)b, n * n);
  SHOW((double *)c, n * n);
}
