// To walk along rows, this nest needs a norm for each column at once: an array on the heap.
//
// DEFINE: %{link} = -O2 %s -Wl,--wrap=malloc,--wrap=free
// RUN: %plain-clang %{link} -o %t.plain
// RUN: %traced %clang %{link} -o %t
//
// The block is freed, and is smaller than the matrix.
// RUN: %passes %t 700 0
// RUN: FileCheck %s --check-prefix=FREED < %t.errors
// FREED: 1 requests, 0 live, small
//
// Without memory, the original loops run.
// RUN: %fails %t 700 1
// RUN: FileCheck %s --check-prefix=REFUSED < %t.errors
// REFUSED: 1 requests, 0 live
//
// Nothing is left behind where another part of the check fails.
// RUN: %fails %t 700 2
// RUN: FileCheck %s --check-prefix=OVERLAP < %t.errors
// OVERLAP: requests, 0 live
#include "counted_heap.h"
#include "support.h"

KERNEL void kernel(long n, double to[n][n], double from[n][n]) {
  for (long j = 0; j < n; j++) {
    double norm = 0;
    for (long i = 0; i < n; i++)
      norm += from[i][j];
    for (long i = 0; i < n; i++)
      to[i][j] = from[i][j] / norm;
  }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *from = doubles(n * n), *to = ARG(2) == 2 ? from : doubles(n * n);
  watch_heap(ARG(2) == 1);
  kernel(n, (void *)to, (void *)from);
  report_heap(8 * n * n - 1);
  SHOW(to, n * n);
}
