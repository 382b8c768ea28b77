// Each thread has one copy of a scratch vector, however many rows it takes.
//
// DEFINE: %{link} = -O2 %s %gomp -Wl,--wrap=malloc,--wrap=free
// RUN: %plain-clang %{link} -o %t.plain
// RUN: %threaded %clang %{link} -o %t
// RUN: %shares %t 500 40
// RUN: FileCheck %s < %t.errors
// RUN: env OMP_NUM_THREADS=8 %shares %t 500 40
// RUN: FileCheck %s < %t.errors
// RUN: %threaded %clang %{link} -mllvm -lory-num-threads=5 -o %t
// RUN: env OMP_NUM_THREADS=1 %shares %t 500 40
// RUN: FileCheck %s < %t.errors
// CHECK: 1 requests, 0 live, small
#include "counted_heap.h"
#include "support.h"

KERNEL void kernel(long n, long m, double a[n][m][m], double *scratch) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < m; j++)
      scratch[j] = a[i][j][0] * 0.5;
    for (long j = 0; j < m; j++)
      for (long k = 0; k < m; k++)
        a[i][j][k] += scratch[j] * scratch[m - 1 - k];
  }
}

int main(int argc, char **argv) {
  long n = ARG(1), m = ARG(2);
  double *a = doubles(n * m * m), *scratch = doubles(m);
  watch_heap(0);
  kernel(n, m, (void *)a, scratch);
  report_heap(9 * m * sizeof *scratch);
  SHOW(a, n * m * m);
  SHOW(scratch, m);
}
