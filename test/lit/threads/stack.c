// Each frame stays under a page, a worker's too. The first nest has a packed panel on the heap for each thread.
// The second is too small for threads, and has one.
//
// RUN: %plain-clang -O2 -fno-unroll-loops %s -o %t.plain
// RUN: %forced %clang -O2 -fno-unroll-loops -mllvm -lory-parallel -fstack-usage -c %s -o %t.o -Rpass=lory 2>&1 | FileCheck %s
// RUN: awk '$1 ~ /kernel/ { large += $2 >= 4064; n++ } END { exit large || n < 4 }' %t.su
// RUN: %plain-clang %t.o %gomp -o %t
// RUN: %passes %t 150
#include "support.h"

KERNEL void kernel(long n, double c[n][n], double a[n][n], double d[][64]) {
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} packed{{.*}} parallelized
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++)
        c[i][j] += a[i][k] * a[k][j];
  fflush(stdout);
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} packed{{.*}} wide [
  for (long i = 0; i < 64; i++)
    for (long j = 0; j < 64; j++)
      for (long k = 0; k < (i < j ? i : j); k++)
        d[i][j] -= d[i][k] * d[k][j] * 0.01;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *c = doubles(n * n), *a = doubles(n * n), *d = doubles(64 * 64);
  kernel(n, (void *)c, (void *)a, (void *)d);
  SHOW(c, n * n);
  SHOW(d, 64 * 64);
}
