// A kernel for each way of sharing out work. The argument is the size.
#include "dense.c"
#include "support.h"

KERNEL void kernel_gauss_seidel(long steps, long n, double a[n][n]) {
  for (long t = 0; t < steps; t++)
    for (long i = 1; i < n - 1; i++)
      for (long j = 1; j < n - 1; j++)
        a[i][j] = (a[i - 1][j] + a[i][j - 1] + a[i][j + 1] + a[i + 1][j]) / 4;
}

KERNEL void kernel_cheapest_path(long n, int cost[n][n]) {
  for (long i = 1; i < n; i++)
    for (long j = 1; j < n; j++)
      cost[i][j] += cost[i - 1][j] < cost[i][j - 1] ? cost[i - 1][j] : cost[i][j - 1];
}

KERNEL void kernel_private_scalar(long n, double a[n][n]) {
  for (long i = 0; i < n; i++) {
    double norm = 0;
    for (long j = 0; j < n; j++)
      norm += a[i][j];
    for (long j = 0; j < n; j++)
      a[i][j] /= norm;
  }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *a = doubles(n * n), *b = doubles(n * n), *c = doubles(n * n);
  float *x = calloc(n * n, sizeof *x), *y = calloc(n * n, sizeof *y);
  int *cost = ints(n * n, 100);
  for (long i = 0; i < n * n; i++)
    y[i] = a[i];
  for (long i = 0; i < n; i++)
    b[i * n + i] += n;
  kernel_product(n, (void *)c, (void *)a, (void *)b);
  kernel_rank2k(n, (void *)x, (void *)y, (void *)y);
  kernel_lu(n, (void *)b);
  SHOW(b, n * n);
  SHOW(x, n * n);
  kernel_jacobi(n / 8, n, (void *)c, (void *)b);
  kernel_gauss_seidel(n / 8, n, (void *)c);
  kernel_cheapest_path(n, (void *)cost);
  kernel_private_scalar(n, (void *)c);
  SHOW(c, n * n);
  SHOW(cost, n * n);
}
