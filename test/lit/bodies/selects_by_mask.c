// LLVM merges a select with the masked load or the fill that has the same mask. Neither may then move or vanish.
//
// RUN: %forced %clang -O3 --target=x86_64-linux-gnu -march=znver4 -mllvm -lory-bodies-first -S -emit-llvm %s -o - | FileCheck %s

// The load of `a[i + 3]` comes before the stores of later iterations.
// CHECK-LABEL: define {{.*}} @ahead(
// CHECK-NOT: call void @llvm.masked.store
// CHECK: call <16 x float> @llvm.masked.load
void ahead(long n, float *restrict a, const int *first, const int *second) {
  for (long i = 0; i < n; i++) {
    if (first[i])
      a[i] = 1;
    if (second[i])
      a[i] = a[i + 3] * 3;
  }
}

// The lanes in which `x[i]` is zero do not divide by it.
// CHECK-LABEL: define {{.*}} @blended(
// CHECK: %[[FILLED:[0-9]+]] = {{.*}}call <8 x double> @llvm.arithmetic.fence
// CHECK: fdiv <8 x double> %[[FILLED]]
void blended(int n, const double *restrict x, double *y, double *z) {
  for (int i = 0; i < n; i++) {
    if (x[i] != 0)
      y[i] = i / x[i];
    z[i] += 1;
    y[i] += 2;
  }
}
