// The loops after a wavefront reuse the numbers of its variables, and must not inherit their values.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %threaded %clang -O3 -Rpass=lory %s %gomp -o %t 2>&1 | FileCheck %s
// RUN: %shares %t 47 16 4
#include "support.h"

KERNEL void kernel(long n, long m, long p, float a[][16], float b[][49], float d[][16], float e[][16]) {
  float s = 1;
  // CHECK: :[[@LINE+1]]:{{.*}} parallelized
  for (long i = 0; i < m - 2; i++)
    for (long j = 1; j < p; j++) {
      for (long k = 0; k < p; k++) {
        b[j][k] = d[k - 2 > 0 ? k - 2 : 0][0];
        a[i][j] = b[j][k + 1] * 0.3125f;
      }
      for (long k = 0; k < n; k++) {
        s = a[i][j] * 0.3125f;
        b[j][k + 2] = 0.3125f + s;
        a[0][j] = s * 0.6875f;
      }
    }
  for (long i = 0; i < m; i++)
    for (long j = 0; j < m; j++) {
      s *= d[0][0];
      for (long k = 0; k < n; k++) {
        a[0][0] = a[i + 1][j] > e[46 - k][j] ? a[i + 1][j] : e[46 - k][j];
        s += d[0][j];
      }
      b[m - 1][1] = s;
    }
}

SUPPORT void *floats(size_t count) {
  float *values = malloc(count * sizeof *values);
  for (size_t i = 0; i < count; i++)
    values[i] = next_random() % 1000 / 997.0f;
  return values;
}

int main(int argc, char **argv) {
  float *a = floats(17 * 16), *b = floats(16 * 49);
  kernel(ARG(1), ARG(2), ARG(3), (void *)a, (void *)b, floats(2 * 16), floats(47 * 16));
  SHOW(a, 17 * 16);
  SHOW(b, 16 * 49);
}
