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

KERNEL void kernel_diagonals(long n, uint64_t *restrict x, uint64_t a[n][n], uint64_t b[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++)
        x[i + j] += a[i][k] * b[j][k];
}

KERNEL void kernel_layers(long n, uint64_t c[restrict][n], uint64_t a[n][n][n], uint64_t b[n][n][n]) {
  for (long l = 0; l < n; l++)
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++)
        for (long k = 0; k < n; k++)
          c[i][j] += a[l][i][k] * b[l][k][j];
}

KERNEL void kernel_solve(long n, double b[restrict][n], double a[n][n]) {
  for (long i = 1; i < n; i++)
    for (long j = 0; j < n; j++) {
      for (long k = 0; k < i; k++)
        b[i][j] -= a[i][k] * b[k][j];
      b[i][j] *= a[i][i];
    }
}

KERNEL void kernel_total(long n, double *restrict sum, double a[n][n]) {
#ifdef REASSOCIATED
#pragma clang fp reassociate(on)
#endif
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      *sum += a[j][i];
}

int main(int argc, char **argv) {
  long n = ARG(2);
  void *a = doubles(n * n), *b = doubles(n * n), *c = doubles(n * n);
  if (*argv[1] == 'p')
    kernel_product(n, c, a, b);
  else if (*argv[1] == 'd')
    kernel_diagonals(n, c, a, b);
  else if (argv[1][1] == 'w')
    kernel_sweep(n, c);
  else
    kernel_stages(n, b, c, a);
  SHOW((double *)b, n * n);
  SHOW((double *)c, n * n);
}
