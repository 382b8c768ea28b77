// A sum that is scaled afterwards needs a cell for each element of a tile, not of the matrix.
//
// DEFINE: %{link} = -O3 %s -Wl,--wrap=malloc,--wrap=free
// RUN: %plain-clang %{link} -o %t.plain
// RUN: %traced %clang %{link} -o %t -Rpass=lory 2>&1 | FileCheck %s
// RUN: %passes %t 2100 16 && grep '1 requests, 0 live, small' %t.errors
//
// The limit is an option, and the tiles follow it.
// RUN: env 'LORY_OPTIONS=-lory-codegen-emit-rtc-print -lory-max-memory=1' %clang %{link} -o %t
// RUN: %passes %t 701 1 && grep '1 requests, 0 live, small' %t.errors
//
// Threads work within each tile.
// RUN: env 'LORY_OPTIONS=-lory-codegen-emit-rtc-print -lory-max-memory=1 -lory-parallel' %clang %{link} %gomp -o %t
// RUN: env OMP_NUM_THREADS=3 %shares %t 701 1 && grep '1 requests, 0 live, small' %t.errors
//
// A script without the tiles would pass the limit, so the original loops run.
// RUN: rm -f %t.written && env LORY_OPTIONS=-lory-write-schedules=%t.written %clang %{link} -o %t
// RUN: grep -v '^ *tile' %t.written > %t.untiled
// RUN: env 'LORY_OPTIONS=-lory-codegen-emit-rtc-print -lory-max-memory=1 -lory-schedules=%t.untiled' %clang %{link} -o %t
// RUN: %fails %t 701 1 && grep '0 requests' %t.errors
// RUN: %passes %t 201 1
#include "counted_heap.h"
#include "support.h"

KERNEL void kernel(long n, long depth, double *restrict c, const double *a, const double *b) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}register-tiled
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      double sum = 0;
      for (long k = 0; k < depth; k++)
        sum += a[i * depth + k] * b[k * n + j];
      c[i * n + j] = 2 * c[i * n + j] + sum;
    }
}

int main(int argc, char **argv) {
  long n = ARG(1), depth = 61 + argc;
  double *a = doubles(n * depth), *b = doubles(n * depth), *c = doubles(n * n);
  watch_heap(0);
  kernel(n, depth, c, a, b);
  report_heap(ARG(2) << 20);
  SHOW(c, n * n);
}
