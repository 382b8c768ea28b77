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

void *__real_malloc(size_t);
void __real_free(void *);
static volatile long requests, live, bytes, refuse;

void *__wrap_malloc(size_t size) {
  requests++;
  bytes += size;
  live += !refuse;
  return refuse ? NULL : __real_malloc(size);
}

void __wrap_free(void *block) {
  live -= block != NULL;
  __real_free(block);
}

int main(int argc, char **argv) {
  long n = ARG(1);
  double *from = doubles(n * n), *to = ARG(2) == 2 ? from : doubles(n * n);
  requests = live = bytes = 0;
  refuse = ARG(2) == 1;
  kernel(n, (void *)to, (void *)from);
  fprintf(stderr, "%ld requests, %ld live, %s\n", requests, live, bytes < 8 * n * n ? "small" : "large");
  SHOW(to, n * n);
}
