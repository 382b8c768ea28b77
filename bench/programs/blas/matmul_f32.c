// Single-precision matrix product with a scalar accumulator.
#include "../textbook/harness.h"

KERNEL kernel(int n, int m, float c[n][n], float a[n][m], float b[m][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int k = 0; k < m; k++) sum += a[i][k] * b[k][j];
      c[i][j] = sum;
    }
}

static void run(int n, int m) {
  void *c = floats(n * n), *a = floats(n * m), *b = floats(m * n);
  TIMED(kernel(n, m, c, a, b));
  print_hash(c, 4L * n * n);
}

MAIN(1000, 1000)
