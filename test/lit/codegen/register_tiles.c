// Full and partial register tiles, for a product, a triangular product and an integer min-plus product.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// RUN: %forced %clang -O2 %s -o %t -Rpass=lory 2>&1 | FileCheck %s
// RUN: %passes %t 1 1 1 | count 3
// RUN: %passes %t 48 64 32 | count 3
// RUN: %passes %t 47 65 3 | count 3
// RUN: %passes %t 5 301 530 | count 3
#include "support.h"

KERNEL void kernel_product(long n, long m, long l, double c[n][m], double a[n][l], double b[l][m]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}register-tiled {{.*}}vectorized
  for (long i = 0; i < n; i++)
    for (long j = 0; j < m; j++)
      for (long k = 0; k < l; k++)
        c[i][j] += a[i][k] * b[k][j];
}

KERNEL void kernel_triangular(long n, long l, double c[n][n], double a[n][l]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}register-tiled {{.*}}vectorized
  for (long i = 0; i < n; i++)
    for (long j = 0; j <= i; j++)
      for (long k = 0; k < l; k++)
        c[i][j] += a[i][k] * a[j][k];
}

KERNEL void kernel_min_plus(long n, long m, long l, int c[n][m], int a[n][l], int b[l][m]) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}register-tiled {{.*}}vectorized
  for (long i = 0; i < n; i++)
    for (long j = 0; j < m; j++)
      for (long k = 0; k < l; k++)
        c[i][j] = a[i][k] + b[k][j] < c[i][j] ? a[i][k] + b[k][j] : c[i][j];
}

int main(int argc, char **argv) {
  long n = ARG(1), m = ARG(2), l = ARG(3), size = n * m + 64;
  double *c = doubles(size);
  kernel_product(n, m, l, (void *)c, (void *)doubles(n * l), (void *)doubles(l * m));
  kernel_triangular(n, l, (void *)c, (void *)doubles(n * l));
  SHOW(c, size);
  int *distances = ints(size, 9999);
  kernel_min_plus(n, m, l, (void *)distances, (void *)ints(n * l, 9999), (void *)ints(l * m, 9999));
  SHOW(distances, size);
}
