// Nests under `collapse` and `simd` gain, and keep their threads. A `simd` loop with a floating-point sum stays LLVM's.
//
// REQUIRES: libomp
// RUN: %plain-clang -O3 -fopenmp %s -o %t.plain
// RUN: %traced %clang -O3 -fopenmp %s -o %t -Rpass=lory -Rpass-missed=lory -fno-caret-diagnostics 2>&1 | FileCheck %s
// RUN: env OMP_NUM_THREADS=1 %agrees %t 101 | grep -E 'kernel_(collapse|batch|simd).*check passed' | count 3
// RUN: env OMP_NUM_THREADS=3 %agrees %t 101 | grep -E 'kernel_(collapse|batch|simd).*check passed' | count 3
// RUN: grep 'threads 3' %t.actual
// RUN: env OMP_NUM_THREADS=3 %agrees %t 2
#include "../Inputs/support.h"
#include <omp.h>

KERNEL void kernel_collapse(int n, const double *a, const double *b, double *c) {
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} uncollapsed, {{.*}}register-tiled
#pragma omp parallel for collapse(2)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i * n + j] += a[i * n + k] * b[k * n + j];
}

KERNEL void kernel_batch(long members, long n, const double *a, const double *b, double *c) {
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} uncollapsed, {{.*}}vectorized
#pragma omp parallel for collapse(3)
  for (long member = 0; member < members; member++)
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++)
        for (long k = 0; k < n; k++)
          c[(member * n + i) * n + j] += a[(member * n + i) * n + k] * b[(member * n + k) * n + j];
}

KERNEL void kernel_simd(long n, const double *a, const double *b, double *c) {
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} register-tiled
#pragma omp parallel for
  for (long i = 0; i < n; i++)
    for (long k = 0; k < n; k++)
#pragma omp simd
      for (long j = 0; j < n; j++)
        c[i * n + j] += a[i * n + k] * b[k * n + j];
}

KERNEL void kernel_reduction(long n, const double *a, const double *b, double *c) {
  // CHECK-DAG: :[[@LINE+1]]:{{.*}} has its own optimization hint
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      double sum = 0;
#pragma omp simd reduction(+ : sum)
      for (long k = 0; k < n; k++)
        sum += a[i * n + k] * b[j * n + k];
      c[i * n + j] += sum;
    }
}

SUPPORT int start(long n) {
  long members = 7, count = members * n * n;
  double *a = doubles(count), *b = doubles(count), *c = doubles(count);
  kernel_collapse(n, a, b, c), SHOW(c, count);
  kernel_batch(members, n, a, b, c), SHOW(c, count);
  kernel_simd(n, a, b, c), SHOW(c, count);
  kernel_reduction(n, a, b, c), SHOW(c, count);
  return printf("threads %d\n", omp_get_max_threads()) < 0;
}

int main(int argc, char **argv) { return start(ARG(1)); }
