// A matrix product. Idiom: each matrix has a row stride and a column stride, as in BLIS. The large case is column-major.
#include "../textbook/harness.h"

KERNEL product_kernel(long m, long n, long depth, const double *a, long rs_a, long cs_a, const double *b, long rs_b,
                      long cs_b, double *c, long rs_c, long cs_c) {
  for (long i = 0; i < m; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < depth; k++)
        c[i * rs_c + j * cs_c] += a[i * rs_a + k * cs_a] * b[k * rs_b + j * cs_b];
}

static void run(int m, int n) {
  double *a = doubles((long)m * m), *b = doubles((long)m * n), *c = doubles((long)m * n);
  if (m % 2 == 0)
    TIMED(product_kernel(m, n, m, a, 1, m, b, 1, m, c, 1, m));
  else
    TIMED(product_kernel(m, n, m, a, m, 1, b, n, 1, c, n, 1));
  print_hash(c, 8L * m * n);
}

MAIN(560, 600)
