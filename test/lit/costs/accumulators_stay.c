// A register tile that fills AVX2's registers keeps its accumulators in them, whatever its edges need.
//
// RUN: %clang -O3 --target=x86_64-linux-gnu -march=haswell -S %s -o - -Rpass=lory 2>%t.remarks | FileCheck %s
// RUN: grep 'register-tiled 6x16' %t.remarks
// CHECK-LABEL: product.lory:
// CHECK: vfmadd231ps
// CHECK-NOT: {{Spill|Reload}}
// CHECK: {{^[[:space:]]+j[a-z]+[[:space:]]}}

void product(int m, int n, int k, float *a, int lda, float *b, int ldb, float *c, int ldc) {
  for (int i = 0; i < m; i++)
    for (int p = 0; p < k; p++) {
      float factor = a[i * lda + p];
      for (int j = 0; j < n; j++)
        c[i * ldc + j] += factor * b[p * ldb + j];
    }
}
