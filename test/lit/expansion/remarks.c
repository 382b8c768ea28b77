// A remark says what cannot be expanded, and why. The other arrays of the region still are.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// DEFINE: %{build} = %forced %clang -O2 -fno-discard-value-names -fno-caret-diagnostics %s -o %t -mllvm -lory-enable-mse \
// DEFINE:   -Rpass=lory -Rpass-missed=lory
// RUN: %{build} 2>&1 | FileCheck %s
// RUN: %passes %t 12
#include "support.h"

// CHECK: remark: MemRef_a expanded,
// CHECK: remark: MemRef_counts not expanded: a subscript depends on data
KERNEL void scatter_kernel(long n, int a[restrict n][n], int *restrict counts) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      counts[a[j][i] /= 2]++;
}

// CHECK: remark: MemRef_best not expanded: whether it is written depends on data
KERNEL void conditional_kernel(long n, int a[n][n], int best[n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      if (a[i][j] > 3)
        best[j] = i;
}

// CHECK: remark: MemRef_bytes not expanded: its accesses differ in size
KERNEL void mixed_kernel(long n, unsigned char *bytes) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      ((int *)bytes)[j] += bytes[i];
}

// CHECK: remark: MemRef_a not expanded: its copies would take more than -lory-mse-memory-limit
void huge(double a[1000]) {
  for (long t = 0; t < 1000000; t++)
    for (long i = 1; i < 1000; i++)
      a[i] = a[i] / 3 + t;
}

int main(int argc, char **argv) {
  long n = ARG(1);
  int *a = ints(n * n, n), *b = ints(n, n);
  conditional_kernel(n, (void *)a, b);
  scatter_kernel(n, (void *)a, b);
  mixed_kernel(n, (void *)a);
  SHOW(a, n * n);
  SHOW(b, n);
}
