// Freestanding code gets no call to the heap, nor to anything else, and is still optimized.
//
// RUN: %clang -O2 -c %s -o %t.o
// RUN: llvm-nm --undefined-only %t.o | FileCheck %s --check-prefix=HOSTED
// HOSTED: w malloc
//
// RUN: %clang -O2 -ffreestanding -c %s -o %t.o -Rpass=lory 2>&1 | FileCheck %s
// RUN: llvm-nm --undefined-only %t.o | count 0
// RUN: %stressed %clang -O2 -ffreestanding -c %s -o %t.o
// RUN: llvm-nm --undefined-only %t.o | not grep -E 'alloc|free'
// CHECK: product.c:{{.*}}register-tiled
#define KERNEL_ONLY
#include "product.c"

// The check that rows are apart sorts them in a heap block.
void copy_rows(long n, double **a, double **b) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      a[i][j] = b[i][j];
}

void normalize_columns(long n, double a[n][n]) {
  for (long j = 0; j < n; j++) {
    double norm = 0;
    for (long i = 0; i < n; i++)
      norm += a[i][j];
    for (long i = 0; i < n; i++)
      a[i][j] /= norm;
  }
}
