// A batch of small matrices gets unrolled code for each side, or a plan for short loops if the sides differ.
//
// RUN: %plain-clang -O3 %s -o %t.plain
// RUN: %traced %clang -O3 -g %s -o %t -Rpass=lory 2>&1 | FileCheck %s
// RUN: sh -ec 'for n in 2 3 4 5 6 7 8 9; do for k in product solve; do %passes %t $k $n | grep "version 1 of 2"; done; done'
// RUN: %agrees %t product 1 | not grep 'version 1'
// RUN: %agrees %t product 10 | not grep 'version 1'
// RUN: %agrees %t solve 10 | not grep 'version 1'
// RUN: %fails %t product 4 overlapping
// RUN: %passes %t oblong 6 | grep 'version 1 of 2'
#include "support.h"

KERNEL void kernel_product(long count, long n, double *c, const double *a, const double *b) {
  // CHECK: :[[@LINE+1]]:{{.*}} remark: where 2 <= n <= 9: unrolled for each size; otherwise
  for (long e = 0; e < count; e++)
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++) {
        double sum = 0;
        for (long k = 0; k < n; k++)
          sum += a[(e * n + i) * n + k] * b[(e * n + k) * n + j];
        c[(e * n + i) * n + j] = sum;
      }
}

KERNEL void kernel_solve(long count, long n, double x[][n], double l[][n][n]) {
  // CHECK: :[[@LINE+1]]:{{.*}} remark: where 2 <= n <= 9: unrolled for each size; otherwise
  for (long e = 0; e < count; e++)
    for (long i = 0; i < n; i++) {
      for (long j = 0; j < i; j++)
        x[e][i] -= l[e][i][j] * x[e][j];
      x[e][i] /= l[e][i][i];
    }
}

KERNEL void kernel_oblong(long count, long m, long n, long p, double c[][m][n], double a[][m][p], double b[][p][n]) {
  // CHECK: :[[@LINE+1]]:{{.*}} remark: where m, n, p <= 9: {{.*}}vectorized{{.*}}; otherwise
  for (long e = 0; e < count; e++)
    for (long i = 0; i < m; i++)
      for (long j = 0; j < n; j++)
        for (long k = 0; k < p; k++)
          c[e][i][j] += a[e][i][k] * b[e][k][j];
}

int main(int argc, char **argv) {
  long count = 5001, n = ARG(2), cells = count * 121;
  void *c = doubles(cells), *a = argc > 3 ? c : doubles(cells), *b = doubles(cells);
  if (*argv[1] == 'p')
    kernel_product(count, n, c, a, b);
  else if (*argv[1] == 's')
    kernel_solve(count, n, c, a);
  else
    kernel_oblong(count, n + 2, n, n + 1, c, a, b);
  SHOW((double *)c, cells);
}
