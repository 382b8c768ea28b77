// A matrix product that Lory transforms by default. It is C and C++.
#include <stdio.h>

enum { N = 200 };
static double a[N * N], b[N * N], c[N * N];

__attribute__((noinline)) void product(long n, double *z, const double *x, const double *y) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++)
        z[i * n + j] += x[i * n + k] * y[k * n + j];
}

int main(void) {
  volatile long n = N;
  for (int at = 0; at < N * N; at++)
    a[at] = at % 7, b[at] = at % 11;
  product(n, c, a, b);
  long sum = 0;
  for (int at = 0; at < N * N; at++)
    sum += (long)c[at] * (at % 5);
  printf("%ld\n", sum);
}
