// The loops after a wavefront reuse the numbers of its variables, and must not inherit their values.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %threaded %clang -O3 -Rpass=lory %s %gomp -o %t 2>&1 | FileCheck %s
// RUN: %shares %t 47 16 4
#include "support.h"

KERNEL void kernel(long n, long m, long p, double a[][16], double b[][49], double d[][16]) {
  // CHECK: :[[@LINE+1]]:{{.*}} parallelized
  for (long i = 0; i < m; i++)
    for (long j = 1; j < p; j++) {
      for (long k = 0; k < p; k++) {
        b[j][k] = d[k > 2 ? k - 2 : 0][0];
        a[i][j] = b[j][k + 1] * 0.3125;
      }
      for (long k = 0; k < n; k++) {
        double s = a[i][j] * 0.3125;
        b[j][k + 2] = 0.3125 + s;
        a[0][j] = s * 0.6875;
      }
    }
}

int main(int argc, char **argv) {
  double *a = doubles(16 * 16), *b = doubles(16 * 49), *d = doubles(16 * 16);
  kernel(ARG(1), ARG(2), ARG(3), (void *)a, (void *)b, (void *)d);
  SHOW(a, 16 * 16);
  SHOW(b, 16 * 49);
}
