// The calling thread runs a worker too, so both frames together must stay within 32 KiB. The second nest
// is too small for threads, and takes its packed panel from the heap.
//
// RUN: %plain-clang -O2 -fno-unroll-loops %s -o %t.plain
// RUN: %forced %clang -O2 -fno-unroll-loops -mllvm -lory-parallel -fstack-usage -c %s -o %t.o -Rpass=lory 2>&1 | FileCheck %s
// RUN: awk '$1 ~ /kernel/ { all += $2; n++ } END { exit all > 32768 || n < 2 }' %t.su
// RUN: %plain-clang %t.o %gomp -o %t
// RUN: %passes %t 150
#include "support.h"

KERNEL void kernel(long n, double c[n][n], double a[n][n], double d[][56]) {
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} packed{{.*}} parallelized
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++)
        c[i][j] += a[i][k] * a[k][j];
  fflush(stdout);
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} packed{{.*}} wide [
  for (long i = 0; i < 56; i++)
    for (long j = 0; j < 56; j++)
      for (long k = 0; k < (i < j ? i : j); k++)
        d[i][j] -= d[i][k] * d[k][j] * 0.01;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *c = doubles(n * n), *a = doubles(n * n), *d = doubles(56 * 56);
  kernel(n, (void *)c, (void *)a, (void *)d);
  SHOW(c, n * n);
  SHOW(d, 56 * 56);
}
