// Each row overwrites the same scratch vector. With a copy for each row, the nest is a matrix product.
//
// DEFINE: %{link} = -O2 %s -Wl,--wrap=malloc,--wrap=free
// RUN: %plain-clang %{link} -o %t.plain
// RUN: %traced %clang %{link} -o %t -Rpass=lory -mllvm -lory-print-scops > %t.log 2>&1
// RUN: FileCheck %s < %t.log
// RUN: FileCheck %s --check-prefix=MODEL < %t.log
// MODEL: in 'kernel':
// MODEL: _private[
// MODEL: in 'carrying':
// MODEL-NOT: _private
//
// The caller's vector ends as the last row left it. The copies are freed, and smaller than the arrays.
// RUN: %passes %t 203 131 0
// RUN: FileCheck %s --check-prefix=FREED < %t.errors
// FREED: {{^[1-9]}} requests, 0 live, small
//
// Without memory, or with the vector inside the matrix, the original loops run.
// RUN: %fails %t 203 131 1
// RUN: FileCheck %s --check-prefix=REFUSED < %t.errors
// REFUSED: {{^[1-9]}} requests, 0 live
// RUN: %fails %t 203 131 2
//
// RUN: %stressed %clang %{link} -o %t
// RUN: %passes %t 1 1 0
// RUN: %passes %t 13 7 0
//
// Freestanding code makes do without the heap.
// RUN: %clang -O2 -ffreestanding -DKERNEL_ONLY -c %s -o %t.o
// RUN: llvm-nm --undefined-only %t.o | count 0
// RUN: %stressed %clang -O2 -ffreestanding -DKERNEL_ONLY -c %s -o %t.o
// RUN: llvm-nm --undefined-only %t.o | not grep -E 'alloc|free'

__attribute__((noinline)) void kernel(long n, long m, double a[n][m], double b[m][m], double *scratch) {
  // CHECK: :[[@LINE+1]]:3: remark: {{.*}}register-tiled
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < m; j++) {
      scratch[j] = 0;
      for (long k = 0; k < m; k++)
        scratch[j] += a[i][k] * b[k][j];
    }
    for (long j = 0; j < m; j++)
      a[i][j] = scratch[j];
  }
}

// Here each row starts from what the one before left, so there can be only one vector.
__attribute__((noinline)) void carrying(long n, long m, double a[n][m], double b[m][m], double *scratch) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < m; j++)
      for (long k = 0; k < m; k++)
        scratch[j] += a[i][k] * b[k][j] / m;
    for (long j = 0; j < m; j++)
      a[i][j] = scratch[j] / m;
  }
}

#ifndef KERNEL_ONLY
#include "counted_heap.h"
#include "support.h"

int main(int argc, char **argv) {
  long n = ARG(1), m = ARG(2);
  double *a = doubles(n * m), *b = doubles(m * m), *scratch = ARG(3) == 2 ? a + m : doubles(m + 8);
  watch_heap(ARG(3) == 1);
  kernel(n, m, (void *)a, (void *)b, scratch);
  report_heap(8 * (n * m + m * m));
  SHOW(a, n * m);
  SHOW(scratch, m + 8);
  carrying(n, m, (void *)a, (void *)b, scratch);
  SHOW(a, n * m);
}
#endif
