// Scalars and phis are expanded too, including one that comes from before the region and is used after it.
//
// RUN: %plain-clang -O2 %s -o %t.plain
// DEFINE: %{build} = %clang -O2 -fno-discard-value-names %s -o %t -mllvm -lory-only-func=kernel -mllvm -lory-enable-mse %asan
// RUN: %traced %{build} -mllvm -lory-print-scops 2>&1 | FileCheck %s
// RUN: %passes %t 1 && %passes %t 2 && %passes %t 19
// RUN: %stressed %{build} && %passes %t 19
#include "support.h"

// CHECK-DAG: Scalar_sum{{.*}}_Stmt{{[0-9]+}}: new, Heap
// CHECK-DAG: Scalar_carried{{.*}}_Stmt{{[0-9]+}}: new, Heap
// CHECK:     Escapes: [[RESULT:.*]]
// CHECK:     Statement WriteBack_[[RESULT]]_Stmt
KERNEL void kernel(long n, int a[n][n]) {
  double carried = 1;
#pragma nounroll
  for (int round = 0; round < 3; round++) {
    for (long i = 0; i < n; i++) {
      unsigned sum = i;
      for (long j = 0; j < n; j++) {
        sum = 3 * sum + a[i][j];
        a[j][i] = sum >> 8;
      }
      carried = carried / 3 + sum;
    }
    printf("%a\n", carried);
    SHOW(a, n);
  }
}

int main(int argc, char **argv) {
  long n = ARG(1);
  int *a = ints(n * n, 1000);
  kernel(n, (void *)a);
  free(a);
}
